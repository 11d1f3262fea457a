package busway.jms;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.io.IOException;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsTransactionInDoubtException;

/**
 * Three applications with failover, which print a line for all that they do and see: a producer, a transacted mover
 * from its queue to another, and a transacted consumer of that. Their arguments are the engines' URLs, with commas
 * between, and the two queues. The end of input ends the producer.
 */
final class Witness {
    private static final int LARGEST_BATCH = 5;
    private static final int REST_MILLIS = 50;
    private static volatile boolean finishing;

    private final String name;
    private int count;

    /** What an application does with a connection. */
    private interface Work {
        void on(Witness witness, Connection connection) throws JMSException, InterruptedException;
    }

    private Witness(String name) {
        this.name = name;
    }

    public static void main(String[] args) throws IOException {
        String uri = "failover:(" + args[0] + ")?failover.randomize=true&failover.maxReconnectDelay=1000"
            + "&failover.nested.amqp.idleTimeout=8000&failover.nested.transport.connectTimeout=4000"
            + "&jms.prefetchPolicy.all=10";
        start("jp", uri, (witness, connection) -> witness.produce(connection, args[1]));
        start("jm", uri, (witness, connection) -> witness.consume(connection, args[1], args[2]));
        start("jc", uri, (witness, connection) -> witness.consume(connection, args[2], null));
        System.in.readAllBytes();
        finishing = true;
    }

    private static void start(String name, String uri, Work work) {
        new Thread(() -> new Witness(name).run(uri, work)).start();
    }

    private void run(String uri, Work work) {
        while (true) {
            try (Connection connection = new JmsConnectionFactory(uri).createConnection()) {
                connection.start();
                work.on(this, connection);
                return;
            } catch (JMSException e) {
                say("fails " + e);
            } catch (InterruptedException | RuntimeException e) {
                e.printStackTrace();
                System.exit(1);
            }
        }
    }

    private void say(String event) {
        System.out.println(name + " " + event.replace('\n', ' '));
    }

    private String nextName() {
        return name + "-" + ++count;
    }

    private void produce(Connection connection, String to) throws JMSException, InterruptedException {
        Session session = connection.createSession();
        MessageProducer producer = producer(session, to);
        while (!finishing) {
            say("sent " + send(session, producer, to));
            Thread.sleep(ThreadLocalRandom.current().nextInt(REST_MILLIS));
        }
        say("finishes");
    }

    private static MessageProducer producer(Session session, String to) throws JMSException {
        return session.createProducer(session.createQueue(to + "?reliability=assured-persistent"));
    }

    private String send(Session session, MessageProducer producer, String to) throws JMSException {
        String text = nextName();
        Message message = session.createTextMessage(text);
        message.setJMSCorrelationID(text);
        say("sends " + text + " " + to);
        producer.send(message);
        return text;
    }

    /** Sends a message on for each that it receives, if there is a queue to send to. */
    private void consume(Connection connection, String from, String to) throws JMSException {
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        MessageProducer producer = to == null ? null : producer(session, to);
        while (true) {
            say("attaches " + nextName());
            // After a failed commit, only a new consumer is rid of what Qpid JMS has both released and kept.
            try (MessageConsumer consumer = session.createConsumer(session.createQueue(from))) {
                while (true) {
                    say("begins " + nextName());
                    for (int received = receiveBatch(consumer, from); producer != null && received > 0; received--) {
                        send(session, producer, to);
                    }
                    say("commits");
                    session.commit();
                    say("committed");
                }
            } catch (TransactionRolledBackException | JmsTransactionInDoubtException e) {
                say("fails " + e);
            }
        }
    }

    private int receiveBatch(MessageConsumer consumer, String from) throws JMSException {
        int wanted = 1 + ThreadLocalRandom.current().nextInt(LARGEST_BATCH);
        int received = 0;
        for (Message m; received < wanted && (m = consumer.receive(received == 0 ? 0 : REST_MILLIS)) != null;) {
            String text = m.getJMSCorrelationID();
            say("receives " + text + " " + from + " " + m.getJMSRedelivered() + " "
                + m.getBody(String.class).equals(text));
            received++;
        }
        return received;
    }
}
