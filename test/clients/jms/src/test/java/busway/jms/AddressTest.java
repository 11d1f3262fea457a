package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;

/** The ways to name a destination, and what a wrong name gets. */
class AddressTest extends BusTest {
    @Test
    void webSphereSpellingReachesTheForeignBus() throws JMSException {
        Session consumer = session("ME5");
        send(consumer.createQueue("queue://Q1?busName=Bus2"), "spelt");
        expect("spelt", consumer.createConsumer(consumer.createQueue("queue://Q1")));
    }

    @Test
    void contextRoutesEachMessageByItsOwnDestination() {
        try (JMSContext bus1 = factory("ME1").createContext(); JMSContext bus2 = factory("ME5").createContext()) {
            bus1.createProducer().send(farFromBus1, "away").send(near, "home");
            assertEquals("away", bus2.createConsumer(far).receiveBody(String.class, PATIENCE));
            assertEquals("home", bus1.createConsumer(near).receiveBody(String.class, PATIENCE));
        }
    }

    @Test
    void unknownBusIsAnInvalidDestination() throws JMSException {
        Session session = session("ME1");
        Queue nowhere = session.createQueue("Q1@Bus9");
        assertMentions("Bus9", assertThrows(InvalidDestinationException.class, () -> session.createProducer(nowhere)));
    }

    @Test
    void anonymousProducerOutlivesABadAddress() throws JMSException {
        Session session = session("ME1");
        MessageProducer producer = session.createProducer(null);
        Queue nowhere = session.createQueue("Q1@Bus9");
        assertThrows(InvalidDestinationException.class, () -> producer.send(nowhere, session.createMessage()));
        producer.send(near, session.createTextMessage("after"));
        expect("after", session.createConsumer(near));
    }

    @Test
    void consumerOnAForeignBusIsRefusedAndTheSessionGoesOn() throws JMSException {
        Session session = session("ME1");
        assertMentions("can only send", assertThrows(JMSException.class, () -> session.createConsumer(farFromBus1)));
        send(near, "after");
        expect("after", session.createConsumer(near));
    }
}
