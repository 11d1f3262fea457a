package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Expiry and delivery delay. */
class TimeTest extends EitherEngineTest {
    private static final long HOUR = 3_600_000;

    @Test
    void expiredMessageIsNeitherBrowsedNorDelivered() throws JMSException, InterruptedException {
        // Left to itself, Qpid JMS would hide an expired message that it was sent.
        Session session = connect("jms.localMessageExpiry=false&jms.clientID=" + id).createSession();
        session.createDurableConsumer(topic, "d").close();
        Session owner = session("ME1");
        for (Destination to : List.of(near, topic)) {
            MessageProducer producer = owner.createProducer(to);
            producer.send(owner.createTextMessage("stale"), DeliveryMode.PERSISTENT, 4, 50);
            producer.send(owner.createTextMessage("fresh"), DeliveryMode.PERSISTENT, 4, HOUR);
        }
        Thread.sleep(100);
        assertEquals(List.of("fresh"), texts(session.createBrowser(near)));
        expect("fresh", session.createConsumer(near));
        expect("fresh", session.createDurableConsumer(topic, "d"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void delayedMessageComesNoSoonerThanItsTimeAndHoldsNothingUp(boolean toTopic) throws JMSException {
        Destination to = toTopic ? topic : near;
        MessageConsumer consumer = session().createConsumer(to);
        Session sender = session(THIRD);
        MessageProducer producer = sender.createProducer(to);
        producer.setDeliveryDelay(HOUR);
        producer.send(sender.createTextMessage("much later"));
        producer.setDeliveryDelay(300);
        Message soon = sender.createTextMessage("soon");
        producer.send(soon);

        assertEquals(soon.getJMSDeliveryTime(), expect("soon", consumer).getJMSDeliveryTime());
        assertTrue(System.currentTimeMillis() >= soon.getJMSDeliveryTime(), "it came early");
        assertNull(consumer.receiveNoWait());
    }

    @Test
    void browserDoesNotSeeADelayedMessage() throws JMSException {
        Session owner = session("ME1");
        MessageProducer producer = owner.createProducer(near);
        producer.setDeliveryDelay(HOUR);
        producer.send(owner.createTextMessage("later"));
        send(near, "now");
        assertEquals(List.of("now"), texts(session().createBrowser(near)));
    }
}
