package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the failure keys of the bus file do to a message that is rolled back. */
class FailureTest extends EitherEngineTest {
    @Test
    void messageMovesToTheExceptionDestinationAtMaxDeliveries() throws JMSException {
        Queue fragile = queue("fragile");
        send(fragile, "poison", "next");
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(fragile);
        rollBack(session, consumer, 3);
        assertEquals(1, deliveryCount(expect("next", consumer)));
        Message failed = expectFailed("poison", "JMS_IBM_ExceptionProblemDestination LIKE '%" + id + "%'");
        assertTrue(failed.propertyExists("JMS_IBM_ExceptionReason"));
    }

    @Test
    void subscriptionHasItsTopicSpacesFailureKeys() throws JMSException {
        Topic fragile = new JmsTopic("fragile/" + id);
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createSharedDurableConsumer(fragile, id);
        publish(fragile, "poison", "next");
        rollBack(session, consumer, 2);
        expect("next", consumer);
        expectFailed("poison", "JMS_IBM_ExceptionProblemSubscription LIKE '%" + id + "%'");
    }

    @Test
    void fullSubscriptionSetsItsCopiesAside() throws JMSException {
        Topic small = new JmsTopic("small/" + id);
        Session session = session();
        session.createSharedDurableConsumer(small, id).close();
        publish(small, "one", "two", "three");
        expectFailed("three", "JMS_IBM_ExceptionProblemSubscription LIKE '%" + id + "%'");
        expectAll(session.createSharedDurableConsumer(small, id), "one", "two");
    }

    @Test
    void redeliveryWaitsForItsDelay() throws JMSException {
        Queue slow = queue("slow");
        send(slow, "poison");
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(slow);
        rollBack(session, consumer, 1);
        expect("poison", consumer);
        long failed = System.currentTimeMillis();
        session.rollback();
        assertEquals(3, deliveryCount(expect("poison", consumer)));
        assertTrue(System.currentTimeMillis() - failed >= 400, "it came early");
    }

    @ParameterizedTest
    @ValueSource(strings = {"blocking", "strict"})
    void blockedMessageKeepsItsPlacePastMaxDeliveries(String pattern) throws JMSException {
        send(queue(pattern), "poison", "next");
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue(pattern));
        rollBack(session, consumer, 4);
        expectAll(consumer, "poison", "next");
    }

    @Test
    void strictOrderAllowsOneConsumerAtATimeAndAnyBrowser() throws JMSException {
        Queue strict = queue("strict");
        MessageConsumer first = session(THIRD).createConsumer(strict);
        Session session = session();
        assertMentions("strict-order", assertThrows(JMSException.class, () -> session.createConsumer(strict)));
        assertEquals(List.of(), texts(session.createBrowser(strict)));
        send(strict, "one");
        first.close();
        expect("one", session.createConsumer(strict));
    }

    private static void rollBack(Session session, MessageConsumer consumer, int times) throws JMSException {
        for (int count = 1; count <= times; count++) {
            assertEquals(count, deliveryCount(expect("poison", consumer)));
            session.rollback();
        }
    }
}
