package busway.bench;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.UnaryOperator;
import org.springframework.jms.core.JmsTemplate;

/** Sends numbered messages, and checks that each arrives once, in order and unchanged. It knows only JMS. */
final class Load {
    private static final long PATIENCE_MILLIS = 30_000;

    private final ConnectionFactory factory;
    private final String queue;
    private final int count;
    private final int producers;
    private final int transaction;
    private final int deliveryMode;
    private final boolean template;
    private final byte[] filler;
    private final long[] latencies;
    private final CyclicBarrier connected;
    private volatile long began;
    private volatile long ended;

    Load(ConnectionFactory factory, UnaryOperator<String> setting) {
        this.factory = factory;
        queue = setting.apply("queue");
        count = Integer.parseInt(setting.apply("count"));
        producers = Integer.parseInt(setting.apply("producers"));
        transaction = Integer.parseInt(setting.apply("transaction"));
        boolean persistent = Boolean.parseBoolean(setting.apply("persistent"));
        deliveryMode = persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
        template = Boolean.parseBoolean(setting.apply("template"));
        filler = new byte[Integer.parseInt(setting.apply("size")) - Integer.BYTES];
        new Random(count).nextBytes(filler);
        latencies = new long[count];
        connected = new CyclicBarrier(producers + 1, () -> began = System.nanoTime());
    }

    /** Returns the times, in nanoseconds, as JSON. */
    String run(LongSupplier cpuTime) throws Exception {
        List<Callable<Void>> parties = new ArrayList<>(List.of(this::consume));
        for (int i = 0; i < producers; i++) {
            int producer = i;
            parties.add(() -> template ? produceByTemplate(producer) : produce(producer));
        }
        long cpuBefore = cpuTime.getAsLong();
        ExecutorService threads = Executors.newCachedThreadPool();
        try {
            for (Future<Void> party : threads.invokeAll(parties)) {
                party.get();
            }
        } finally {
            threads.shutdownNow();
        }
        long cpu = cpuTime.getAsLong() - cpuBefore;
        long[] waits = Arrays.stream(latencies).filter(wait -> wait > 0).sorted().toArray();
        return "{\"elapsed\": %d, \"p50\": %d, \"p99\": %d, \"cpu\": %d}"
                .formatted(ended - began, waits[waits.length / 2], waits[(int) (waits.length * 99L / 100)], cpu);
    }

    private Session session(Connection connection) throws JMSException {
        return connection.createSession(transaction > 0, Session.AUTO_ACKNOWLEDGE);
    }

    private Message message(Session session, int number) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeInt(number);
        message.writeBytes(filler);
        return message;
    }

    private Void produce(int producer) throws Exception {
        try (Connection connection = factory.createConnection()) {
            Session session = session(connection);
            MessageProducer sender = session.createProducer(session.createQueue(queue));
            sender.setDeliveryMode(deliveryMode);
            connected.await(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
            for (int number = producer, sent = 1; number < count; number += producers, sent++) {
                long start = System.nanoTime();
                sender.send(message(session, number));
                if (transaction == 0) {
                    latencies[number] = System.nanoTime() - start;
                } else if (sent % transaction == 0 || number + producers >= count) {
                    session.commit();
                    latencies[number] = System.nanoTime() - start;
                }
            }
        }
        return null;
    }

    private Void produceByTemplate(int producer) throws Exception {
        JmsTemplate sender = new JmsTemplate(factory);
        sender.setExplicitQosEnabled(true);
        sender.setDeliveryMode(deliveryMode);
        connected.await(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
        for (int i = producer; i < count; i += producers) {
            int number = i;
            long start = System.nanoTime();
            sender.send(queue, session -> message(session, number));
            latencies[number] = System.nanoTime() - start;
        }
        return null;
    }

    private Void consume() throws Exception {
        try (Connection connection = factory.createConnection()) {
            Session session = session(connection);
            MessageConsumer receiver = session.createConsumer(session.createQueue(queue));
            connection.start();
            int[] taken = new int[producers];
            byte[] body = new byte[filler.length];
            connected.await(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
            for (int received = 1; received <= count; received++) {
                if (!(receiver.receive(PATIENCE_MILLIS) instanceof BytesMessage message)) {
                    throw new IllegalStateException("only " + (received - 1) + " of " + count + " messages came");
                }
                int number = message.readInt();
                if (number / producers != taken[number % producers]++) {
                    throw new IllegalStateException("message " + number + " is out of its turn");
                } else if (message.readBytes(body) != body.length || !Arrays.equals(body, filler)) {
                    throw new IllegalStateException("message " + number + " has changed");
                } else if (message.getJMSDeliveryMode() != deliveryMode) {
                    throw new IllegalStateException("message " + number + " has another delivery mode");
                }
                if (transaction > 0 && (received % transaction == 0 || received == count)) {
                    session.commit();
                }
            }
            ended = System.nanoTime();
        }
        return null;
    }
}
