package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A local transaction happens whole or not at all, on every engine that it touches. */
class TransactionTest extends EitherEngineTest {
    @Test
    void sendsAppearOnlyOnCommit() throws JMSException {
        Session session = session(Session.SESSION_TRANSACTED);
        send(session, near, "rolled back");
        session.rollback();
        send(session, near, "one", "two");
        MessageConsumer consumer = session().createConsumer(near);
        send(session(), near, "outside");
        expect("outside", consumer);
        session.commit();
        expectAll(consumer, "one", "two");
    }

    @Test
    void rollbackRedeliversInOrderAndCountsOnlyWhatWasReceived() throws JMSException {
        send(near, "one", "two", "prefetched");
        try (Session session = session(Session.SESSION_TRANSACTED)) {
            MessageConsumer consumer = session.createConsumer(near);
            expectAll(consumer, "one", "two");
            session.rollback();
            assertEquals(2, deliveryCount(expect("one", consumer)));
            assertEquals(2, deliveryCount(expect("two", consumer)));
            assertEquals(1, deliveryCount(expect("prefetched", consumer)));
            session.commit();
        }
        expectEmpty(near);
    }

    @Test
    void oneTransactionSpansThreeEnginesATopicAndAForeignBus() throws JMSException {
        List<Queue> inputs = List.of(near, queue("second"), queue("third"));
        Queue output = queue("third.out");
        List<MessageConsumer> results = List.of(session().createConsumer(output),
            session(THIRD).createConsumer(topic), session("ME5").createConsumer(far));
        try (Session session = session(Session.SESSION_TRANSACTED)) {
            List<MessageConsumer> consumers = new ArrayList<>();
            for (Queue input : inputs) {
                send(input, "work");
                consumers.add(session.createConsumer(input));
            }
            for (String result : List.of("undone", "done")) {
                session.rollback();
                for (MessageConsumer consumer : consumers) {
                    expect("work", consumer);
                }
                for (Destination to : List.of(output, topic, farFromBus1)) {
                    send(session, to, result);
                }
            }
            session.commit();
        }
        for (MessageConsumer result : results) {
            expect("done", result);
        }
        for (Queue input : inputs) {
            expectEmpty(input);
        }
    }

    @Test
    void closingTheSessionRollsBack() throws JMSException {
        send(near, "work");
        try (Session session = session(Session.SESSION_TRANSACTED)) {
            expect("work", session.createConsumer(near));
            send(session, near, "lost");
        }
        send(session(), near, "last");
        MessageConsumer consumer = session().createConsumer(near);
        assertEquals(2, deliveryCount(expect("work", consumer)));
        expect("last", consumer);
    }

    @Test
    void receiptCommitsAfterItsConsumerHasClosed() throws JMSException {
        send(near, "taken", "left");
        try (Session session = session(Session.SESSION_TRANSACTED)) {
            try (MessageConsumer consumer = session.createConsumer(near)) {
                expect("taken", consumer);
            }
            session.commit();
        }
        expect("left", session().createConsumer(near));
    }

    @Test
    void committedMessageIsGoneForABrowserAtOnce() throws JMSException {
        Session session = connect("jms.prefetchPolicy.queuePrefetch=0").createSession(Session.SESSION_TRANSACTED);
        send(near, "taken", "left");
        expect("taken", session.createConsumer(near));
        session.commit();
        assertEquals(List.of("left"), texts(session().createBrowser(near)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"nowhere", "weak.refuses-persistent"})
    void failedSendDoomsItsTransactionAndNotTheNext(String address) throws JMSException {
        send(near, "work");
        Queue output = queue("third");
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(near);
        expect("work", consumer);
        send(session, output, "doomed");
        session.createProducer(null).send(session.createQueue(address), session.createTextMessage("refused"));
        assertMentions(address, assertThrows(TransactionRolledBackException.class, session::commit));

        assertTrue(expect("work", consumer).getJMSRedelivered());
        send(session, output, "done");
        session.commit();
        expect("done", session().createConsumer(output));
    }

    @Test
    void commitToAFullQueueWaitsForRoom() throws Exception {
        Queue small = queue("small");
        Session session = connect(factory("ME1")).createSession(Session.SESSION_TRANSACTED);
        send(small, "one", "two");
        send(session, small, "three");
        FutureTask<Void> commit = expectToWait(session::commit);
        expectAll(session().createConsumer(small), "one", "two", "three");
        commit.get(PATIENCE, TimeUnit.MILLISECONDS);
    }

    @Test
    void commitThatWaitsForRoomIsRolledBackIfItsApplicationDies() throws Exception {
        Queue small = queue("small");
        send(small, "one", "two");
        send(queue("third"), "work");
        try (Relay relay = new Relay(url("ME1"))) {
            Session session = connect(new JmsConnectionFactory(relay.url())).createSession(Session.SESSION_TRANSACTED);
            expect("work", session.createConsumer(queue("third")));
            send(session, small, "lost");
            expectToWait(session::commit);
        }
        expect("work", session().createConsumer(queue("third")));
        MessageConsumer consumer = session().createConsumer(small);
        expectAll(consumer, "one", "two");
        assertNull(consumer.receiveNoWait());
    }

    @Test
    void transactionLargerThanItsQueueArrivesWhole() throws JMSException {
        Queue small = queue("small");
        String[] texts = {"1", "2", "3", "4", "5", "6", "7", "8", "9"};
        Session session = session(Session.SESSION_TRANSACTED);
        send(session, small, texts);
        session.commit();
        expectAll(session().createConsumer(small), texts);
    }

    @Test
    void workerMayPutBackOnTheFullQueueThatItTakesFrom() throws JMSException {
        Queue small = queue("small");
        send(small, "one", "two");
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(small);
        expect("one", consumer);
        send(session, small, "one again");
        session.commit();
        expectAll(consumer, "two", "one again");
    }
}
