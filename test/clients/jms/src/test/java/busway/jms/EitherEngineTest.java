package busway.jms;

import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs each test on ME1, which has the queues and is the subscription home, and again on ME2, which is neither. */
@ParameterizedClass(name = "on {0}")
@ValueSource(strings = {"ME1", "ME2"})
abstract class EitherEngineTest extends BusTest {
    /** The engine of Bus1 that is neither the owner nor the application's. */
    static final String THIRD = "ME3Gateway";

    /** The engine that the application under test connects to. */
    @Parameter
    String engine;

    final Topic topic = new JmsTopic("prices/" + id);

    /** Returns this test's queue of one of the patterns in main_test.go. */
    Queue queue(String pattern) {
        return new JmsQueue(pattern + "." + id);
    }

    /** Connects with options of the Qpid JMS URI. */
    Connection connect(String options) throws JMSException {
        return connect(new JmsConnectionFactory(url(engine) + "?" + options));
    }

    /** Connects with this test's client ID. */
    Connection identified() throws JMSException {
        return connect("jms.clientID=" + id);
    }

    Session session() throws JMSException {
        return session(engine);
    }

    Session session(int mode) throws JMSException {
        return connect(factory(engine)).createSession(mode);
    }

    /** Publishes persistent text messages through the third engine. */
    void publish(Topic to, String... texts) throws JMSException {
        try (Session session = session(THIRD)) {
            send(session, to, texts);
        }
    }

    static void send(Session session, Destination to, String... texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(to)) {
            for (String text : texts) {
                producer.send(session.createTextMessage(text));
            }
        }
    }

    /** Returns a message whose text is also its property {@code colour}. */
    static Message coloured(Session session, String colour) throws JMSException {
        Message message = session.createTextMessage(colour);
        message.setStringProperty("colour", colour);
        return message;
    }

    static void sendColours(Session session, Destination to, String... colours) throws JMSException {
        try (MessageProducer producer = session.createProducer(to)) {
            for (String colour : colours) {
                producer.send(coloured(session, colour));
            }
        }
    }

    static List<String> texts(QueueBrowser browser) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements();) {
            texts.add(((Message) messages.nextElement()).getBody(String.class));
        }
        return texts;
    }

    /** Checks that a queue has nothing for a new consumer. */
    void expectEmpty(Queue queue) throws JMSException {
        try (Session session = session()) {
            assertNull(session.createConsumer(queue).receiveNoWait());
        }
    }

    /** A call of the JMS API. */
    interface Call {
        void run() throws JMSException;
    }

    /** Starts a call that must be held back, and returns its outcome to come. */
    static FutureTask<Void> expectToWait(Call call) {
        FutureTask<Void> task = new FutureTask<>(() -> {
            call.run();
            return null;
        });
        new Thread(task).start();
        assertThrows(TimeoutException.class, () -> task.get(200, TimeUnit.MILLISECONDS));
        return task;
    }

    /** Takes a message from the exception destination that all tests share. */
    Message expectFailed(String text, String selector) throws JMSException {
        try (Session session = session()) {
            return expect(text, session.createConsumer(session.createQueue("failed"), selector));
        }
    }
}
