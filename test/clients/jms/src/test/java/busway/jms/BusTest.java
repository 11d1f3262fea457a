package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.AfterEach;

/** Gives each test its own queues on the two buses, and closes its connections. */
abstract class BusTest {
    /** Bounds every wait, in milliseconds. Only a hang should reach it. */
    static final long PATIENCE = 60_000;

    /** Keeps the names of this test apart from those of any other. */
    final String id = UUID.randomUUID().toString();

    private final List<Connection> connections = new ArrayList<>();

    /** A queue on ME1. */
    final Queue near = new JmsQueue("near." + id);
    /** A queue on ME5, as Bus2 names it. */
    final Queue far = new JmsQueue("far." + id);
    /** The same queue, as Bus1 names it. */
    final Queue farFromBus1 = new JmsQueue("far." + id + "@Bus2");

    static String url(String engine) {
        String key = "busway.url." + engine;
        return Objects.requireNonNull(System.getProperty(key), key + " is not set: run `go test ./test/clients`");
    }

    static ConnectionFactory factory(String engine) {
        return new JmsConnectionFactory(url(engine));
    }

    Connection connect(ConnectionFactory factory) throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.start();
        return connection;
    }

    /** Returns an auto-acknowledging session on a connection of its own. */
    Session session(String engine) throws JMSException {
        return connect(factory(engine)).createSession();
    }

    /** Sends persistent text messages through ME1. */
    void send(Queue queue, String... texts) throws JMSException {
        try (Session session = session("ME1")) {
            for (String text : texts) {
                session.createProducer(queue).send(session.createTextMessage(text));
            }
        }
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE);
        assertNotNull(message, "no message came");
        return message;
    }

    static Message expect(String text, MessageConsumer consumer) throws JMSException {
        Message message = receive(consumer);
        assertEquals(text, message.getBody(String.class));
        return message;
    }

    static void expectAll(MessageConsumer consumer, String... texts) throws JMSException {
        for (String text : texts) {
            expect(text, consumer);
        }
    }

    static int deliveryCount(Message message) throws JMSException {
        return message.getIntProperty("JMSXDeliveryCount");
    }

    static void assertMentions(String phrase, Exception exception) {
        assertTrue(exception.getMessage().contains(phrase), exception.getMessage());
    }

    /** Waits for what a listener puts in a queue. */
    static <T> T next(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(PATIENCE, TimeUnit.MILLISECONDS);
        assertNotNull(event, "the listener was not called");
        return event;
    }

    @AfterEach
    void closeConnections() throws JMSException {
        for (Connection connection : connections) {
            connection.close();
        }
    }
}
