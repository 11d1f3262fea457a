package busway.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.policy.JmsDefaultMessageIDPolicy;
import org.junit.jupiter.api.Test;

/** A queue that deduplicates confirms a repeated message and drops it. */
class DuplicateTest extends EitherEngineTest {
    @Test
    void keyIsRememberedOnceCommittedWhicheverEngineRepeatsIt() throws JMSException {
        Session session = session(Session.SESSION_TRANSACTED);
        order(session, 1, "rolled back");
        session.rollback();
        order(session, 1, "first");
        order(session, 1, "repeated within");
        session.commit();
        MessageConsumer consumer = session().createConsumer(queue("keyed"));
        expect("first", consumer);

        Session other = session(THIRD);
        order(other, 1, "repeated elsewhere");
        order(other, 2, "second");
        send(other, queue("keyed"), "no key", "no key");
        expectAll(consumer, "second", "no key", "no key");
    }

    @Test
    void messageIdIsTheDefaultKey() throws JMSException {
        JmsConnectionFactory repeating = new JmsConnectionFactory(url(engine));
        ((JmsDefaultMessageIDPolicy) repeating.getMessageIDPolicy()).setMessageIDBuilder((producer, n) -> "ID:same");
        send(connect(repeating).createSession(), queue("unique"), "first", "repeated");
        send(session(), queue("unique"), "second");
        expectAll(session().createConsumer(queue("unique")), "first", "second");
    }

    private void order(Session session, int number, String text) throws JMSException {
        Message message = session.createTextMessage(text);
        message.setIntProperty("order_id", number);
        session.createProducer(queue("keyed")).send(message);
    }
}
