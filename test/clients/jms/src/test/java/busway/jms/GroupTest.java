package busway.jms;

import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;

/** The messages of one JMSXGroupID go to one consumer, in order. */
class GroupTest extends EitherEngineTest {
    @Test
    void groupSticksToItsConsumerAndMovesOnWhenThatCloses() throws JMSException {
        Session owner = session("ME1");
        Session session = session();
        MessageConsumer first = session.createConsumer(near);
        sendGroup(owner, "a", "a1");
        expect("a1", first);

        MessageConsumer second = session(THIRD).createConsumer(near);
        assertNull(second.receiveNoWait());
        sendGroup(owner, "a", "a2", "a3", "a4", "a5", "a6");
        assertNull(second.receiveNoWait());
        expectAll(first, "a2", "a3", "a4");

        session.close();
        expectAll(second, "a5", "a6");
    }

    @Test
    void busyGroupDoesNotHoldUpAnother() throws JMSException {
        Session owner = session("ME1");
        sendGroup(owner, "a", "a1", "a2");
        sendGroup(owner, "b", "b1", "b2");
        Session session = connect("jms.prefetchPolicy.all=0").createSession();
        MessageConsumer first = session.createConsumer(near);
        MessageConsumer second = session.createConsumer(near);
        expect("a1", first);
        expect("b1", second);
        expect("a2", first);
        assertNull(first.receiveNoWait());
        expect("b2", second);
    }

    private void sendGroup(Session session, String group, String... texts) throws JMSException {
        MessageProducer producer = session.createProducer(near);
        for (String text : texts) {
            Message message = session.createTextMessage(text);
            message.setStringProperty("JMSXGroupID", group);
            producer.send(message);
        }
    }
}
