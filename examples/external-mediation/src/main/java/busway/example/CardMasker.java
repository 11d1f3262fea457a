package busway.example;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.TransactionRolledBackException;
import java.util.regex.Pattern;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsTransactionInDoubtException;

/** An external mediation that masks card numbers in text messages. Its arguments are an engine's URL and a queue. */
public final class CardMasker {
    private static final Pattern CARD_NUMBER = Pattern.compile("\\b\\d{12}(\\d{4})\\b");

    private CardMasker() {
    }

    public static void main(String[] args) throws JMSException {
        if (args.length != 2) {
            System.err.println("usage: CardMasker amqp://HOST:PORT QUEUE");
            System.exit(1);
        }
        try (Connection connection = new JmsConnectionFactory("failover:(" + args[0] + ")").createConnection()) {
            connection.start();
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            // A consumer of this address takes from the mediation point, and a producer sends past it.
            Queue point = session.createQueue(args[1] + "?point=mediation");
            MessageProducer producer = session.createProducer(point);
            while (true) {
                // After a failed commit, Qpid JMS may hand over prefetched messages that it has also given back.
                // Only a new consumer is rid of them.
                try (MessageConsumer consumer = session.createConsumer(point)) {
                    for (Message message; (message = consumer.receive()) != null;) {
                        mask(message);
                        forward(message, producer);
                        session.commit();
                    }
                } catch (TransactionRolledBackException | JmsTransactionInDoubtException e) {
                    // The receipt and the send stand or fall together, so there is nothing to repair.
                    System.err.println("carrying on after a failed commit: " + e.getMessage());
                }
            }
        }
    }

    private static void mask(Message message) throws JMSException {
        if (message instanceof TextMessage text && text.getText() != null) {
            String masked = CARD_NUMBER.matcher(text.getText()).replaceAll("************$1");
            text.clearBody();
            text.setText(masked);
        }
    }

    // A plain send would replace these three headers with the producer's defaults.
    private static void forward(Message message, MessageProducer producer) throws JMSException {
        long expiry = message.getJMSExpiration();
        long timeToLive = expiry == 0 ? 0 : Math.max(1, expiry - System.currentTimeMillis());
        producer.send(message, message.getJMSDeliveryMode(), message.getJMSPriority(), timeToLive);
    }
}
