package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What each way of acknowledging removes, and what it leaves. */
class AcknowledgementTest extends EitherEngineTest {
    private static final int INDIVIDUAL_ACKNOWLEDGE = 101;
    private static final int NO_ACKNOWLEDGE = 100;

    @ParameterizedTest
    @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE, NO_ACKNOWLEDGE})
    void receivingIsEnough(int mode) throws JMSException {
        send(near, "one", "two");
        try (Session session = session(mode)) {
            expectAll(session.createConsumer(near), "one", "two");
        }
        expectEmpty(near);
    }

    @Test
    void clientAcknowledgementCoversAllThatWasReceivedEvenAfterARecover() throws JMSException {
        send(near, "one", "two", "three");
        try (Session session = session(Session.CLIENT_ACKNOWLEDGE)) {
            MessageConsumer consumer = session.createConsumer(near);
            expect("one", consumer);
            session.recover();
            assertTrue(expect("one", consumer).getJMSRedelivered());
            expect("two", consumer).acknowledge();
        }
        assertEquals(List.of("three"), texts(session().createBrowser(near)));
    }

    @Test
    void individualAcknowledgementCoversOneMessage() throws JMSException {
        send(near, "one", "two");
        try (Session session = session(INDIVIDUAL_ACKNOWLEDGE)) {
            MessageConsumer consumer = session.createConsumer(near);
            expect("one", consumer);
            expect("two", consumer).acknowledge();
        }
        assertEquals(List.of("one"), texts(session().createBrowser(near)));
    }

    @Test
    void messageMayBeAcknowledgedAfterItsConsumerHasClosed() throws JMSException {
        send(near, "one", "two");
        try (Session session = session(Session.CLIENT_ACKNOWLEDGE)) {
            MessageConsumer consumer = session.createConsumer(near);
            Message message = expect("one", consumer);
            consumer.close();
            message.acknowledge();
        }
        assertFalse(expect("two", session().createConsumer(near)).getJMSRedelivered());
    }

    @Test
    void listenerThatThrowsGetsTheMessageAgain() throws JMSException, InterruptedException {
        BlockingQueue<Message> seen = new LinkedBlockingQueue<>();
        Semaphore failures = new Semaphore(1);
        session().createConsumer(near).setMessageListener(message -> {
            seen.add(message);
            if (failures.tryAcquire()) {
                throw new IllegalStateException("not this time");
            }
        });
        send(near, "again");
        assertEquals(next(seen).getJMSMessageID(), next(seen).getJMSMessageID());
    }

    @Test
    void lostConsumersMessagesComeBackMarkedAndAreNeverDeadLettered() throws JMSException, IOException {
        Queue fragile = queue("fragile");
        send(fragile, "one", "two");
        for (int losses = 0; losses < 5; losses++) {
            try (Relay relay = new Relay(url(engine))) {
                Connection doomed = connect(new JmsConnectionFactory(relay.url()));
                MessageConsumer consumer = doomed.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(fragile);
                for (int i = 0; i < 2; i++) {
                    assertEquals(losses > 0, receive(consumer).getJMSRedelivered());
                }
            }
        }
        MessageConsumer consumer = session().createConsumer(fragile);
        assertEquals(Set.of("one", "two"),
            Set.of(receive(consumer).getBody(String.class), receive(consumer).getBody(String.class)));
    }
}
