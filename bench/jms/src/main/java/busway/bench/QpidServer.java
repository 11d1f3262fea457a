package busway.bench;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Runs a load through Qpid JMS for each request to the given port. It stays up, so that it is warm. */
public final class QpidServer {
    private QpidServer() {
    }

    public static void main(String[] args) throws IOException {
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0]));
        HttpServer server = HttpServer.create(address, 0);
        server.createContext("/load", QpidServer::serve);
        server.start();
        System.out.println("ready");
    }

    private static void serve(HttpExchange exchange) throws IOException {
        Map<String, String> settings = new HashMap<>();
        for (String pair : exchange.getRequestURI().getRawQuery().split("&")) {
            String[] parts = pair.split("=", 2);
            settings.put(parts[0], URLDecoder.decode(parts[1], StandardCharsets.UTF_8));
        }
        String answer;
        try {
            Load load = new Load(new JmsConnectionFactory(settings.get("broker")), settings::get);
            answer = load.run(() -> ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos());
            exchange.sendResponseHeaders(200, 0);
        } catch (Exception e) {
            answer = e.toString();
            exchange.sendResponseHeaders(500, 0);
        }
        try (exchange) {
            exchange.getResponseBody().write(answer.getBytes(StandardCharsets.UTF_8));
        }
    }
}
