package busway.jms;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.time.Instant;
import java.util.Scanner;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsTransactionInDoubtException;

/**
 * Transacted workers that move messages from one queue to another. Their arguments are a URI and the two queues. Each
 * number on standard input allows that many more commits, each commit prints a line, and the end of input ends them.
 */
final class Movers {
    private static final int WORKERS = 4;
    private static final int LARGEST_BATCH = 5;
    private static final Semaphore ALLOWED = new Semaphore(0);

    private Movers() {
    }

    public static void main(String[] args) {
        for (int i = 0; i < WORKERS; i++) {
            // Half of the workers hold no more than they have asked for.
            String uri = args[0] + "&jms.prefetchPolicy.all=" + i % 2 * 10;
            new Thread(() -> work(uri, args[1], args[2])).start();
        }
        for (Scanner input = new Scanner(System.in); input.hasNextInt();) {
            ALLOWED.release(input.nextInt());
        }
        System.exit(0);
    }

    private static void work(String uri, String from, String to) {
        try (Connection connection = new JmsConnectionFactory(uri).createConnection()) {
            connection.start();
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer consumer = session.createConsumer(session.createQueue(from));
            MessageProducer producer = session.createProducer(session.createQueue(to));
            while (true) {
                ALLOWED.acquireUninterruptibly();
                if (moveBatch(session, consumer, producer)) {
                    System.out.println("committed");
                } else {
                    // When a commit fails after a failover, Qpid JMS releases what it has prefetched but keeps its
                    // copies, whose receipts it then never sends. Only a new consumer is rid of them.
                    consumer.close();
                    consumer = session.createConsumer(session.createQueue(from));
                    ALLOWED.release();
                }
            }
        } catch (JMSException | RuntimeException e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private static boolean moveBatch(Session session, MessageConsumer from, MessageProducer to) throws JMSException {
        int wanted = 1 + ThreadLocalRandom.current().nextInt(LARGEST_BATCH);
        String batch = Thread.currentThread().getName() + " at " + Instant.now();
        int moved = 0;
        for (Message message; moved < wanted && (message = from.receive(200)) != null; moved++) {
            // What follows the number tells the story of a duplicate.
            to.send(session.createTextMessage(message.getBody(String.class) + " in " + batch + " as " + (moved + 1)
                + " of " + wanted + " on delivery " + message.getIntProperty("JMSXDeliveryCount")));
        }
        try {
            session.commit();
            return moved > 0;
        } catch (TransactionRolledBackException | JmsTransactionInDoubtException e) {
            // Whichever way it went, the receipts and the sends went together.
            System.err.println(batch + ": " + e);
            return false;
        }
    }
}
