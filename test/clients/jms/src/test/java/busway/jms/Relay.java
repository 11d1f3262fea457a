package busway.jms;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** Carries one connection to an engine. Closing it is, to the engine, the death of the application. */
final class Relay implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"));
    private final Socket engine;

    Relay(String url) throws IOException {
        URI target = URI.create(url);
        engine = new Socket(target.getHost(), target.getPort());
        engine.setTcpNoDelay(true);
        inBackground(() -> {
            try (Socket application = listener.accept()) {
                application.setTcpNoDelay(true);
                inBackground(() -> application.getInputStream().transferTo(engine.getOutputStream()));
                return engine.getInputStream().transferTo(application.getOutputStream());
            }
        });
    }

    String url() {
        return "amqp://127.0.0.1:" + listener.getLocalPort();
    }

    /** The task keeps the exception with which each copy ends. */
    private static void inBackground(Callable<Long> copy) {
        new Thread(new FutureTask<>(copy)).start();
    }

    @Override
    public void close() throws IOException {
        engine.close();
        listener.close();
    }
}
