package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Credit, order, acknowledgement and redelivery. */
class ConsumerTest extends EitherEngineTest {
    @ParameterizedTest
    @ValueSource(ints = {0, 1, 1000})
    void receiveNoWaitFindsExactlyWhatIsQueued(int prefetch) throws JMSException {
        MessageConsumer consumer = connect("jms.prefetchPolicy.all=" + prefetch).createSession().createConsumer(near);
        assertNull(consumer.receiveNoWait());
        assertNull(consumer.receive(10));

        String[] texts = {"one", "two", "three"};
        send(near, texts);
        for (String text : texts) {
            Message message = consumer.receiveNoWait();
            assertNotNull(message, text);
            assertEquals(text, message.getBody(String.class));
        }
        assertNull(consumer.receiveNoWait());
    }

    @Test
    void higherPrioritiesComeFirstAndEqualOnesInOrder() throws JMSException {
        Session session = session("ME1");
        MessageProducer producer = session.createProducer(near);
        for (String text : new String[] {"4a", "0a", "9a", "4b", "9b", "7a"}) {
            int priority = Character.digit(text.charAt(0), 10);
            producer.send(session.createTextMessage(text), DeliveryMode.PERSISTENT, priority, 0);
        }
        MessageConsumer consumer = session().createConsumer(near);
        for (String text : new String[] {"9a", "9b", "7a", "4a", "4b", "0a"}) {
            expect(text, consumer);
        }
    }

    @Test
    void unacknowledgedMessageIsRedeliveredAndCounted() throws JMSException {
        send(near, "acknowledged", "seen");
        try (Session session = session(Session.CLIENT_ACKNOWLEDGE)) {
            MessageConsumer consumer = session.createConsumer(near);
            expect("acknowledged", consumer).acknowledge();
            assertFalse(expect("seen", consumer).getJMSRedelivered());
        }
        MessageConsumer consumer = session().createConsumer(near);
        Message again = expect("seen", consumer);
        assertTrue(again.getJMSRedelivered());
        assertEquals(2, again.getIntProperty("JMSXDeliveryCount"));
        assertNull(consumer.receiveNoWait());
    }

    @Test
    void prefetchedMessagesAreNotMarkedByShortLivedConsumers() throws JMSException {
        String[] texts = {"1", "2", "3", "4", "5", "6", "7", "8"};
        send(near, texts);
        for (String text : texts) {
            try (Session session = session()) {
                assertFalse(expect(text, session.createConsumer(near)).getJMSRedelivered(), text);
            }
        }
    }
}
