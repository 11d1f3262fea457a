package busway.jms;

import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Durable, shared and shared durable subscriptions. */
class SubscriptionTest extends EitherEngineTest {
    @Test
    void durableOneKeepsPublicationsForItsClientOnAnyEngine() throws JMSException {
        try (Connection connection = identified()) {
            connection.createSession().createDurableConsumer(topic, "d");
        }
        publish(topic, "one", "two");
        try (Connection connection = identified()) {
            expect("one", connection.createSession().createDurableConsumer(topic, "d"));
        }
        Connection elsewhere = connect(new JmsConnectionFactory(url(THIRD) + "?jms.clientID=" + id));
        expect("two", elsewhere.createSession().createDurableConsumer(topic, "d"));
    }

    @Test
    void clientsWithTheSameSubscriptionNameEachHaveTheirOwn() throws JMSException {
        MessageConsumer mine = identified().createSession().createDurableConsumer(topic, "d");
        MessageConsumer theirs = connect("jms.clientID=other" + id).createSession().createDurableConsumer(topic, "d");
        publish(topic, "both");
        expect("both", mine);
        expect("both", theirs);
    }

    @Test
    void unsubscribeDiscardsWhatWasKept() throws JMSException {
        Session session = identified().createSession();
        session.createDurableConsumer(topic, "d").close();
        publish(topic, "discarded");
        session.unsubscribe("d");
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("d"));
        MessageConsumer consumer = session.createDurableConsumer(topic, "d");
        publish(topic, "new");
        expect("new", consumer);
    }

    @Test
    void unsubscribeIsRefusedWhileAnotherConnectionConsumes() throws JMSException {
        MessageConsumer consumer = session(THIRD).createSharedDurableConsumer(topic, id);
        Session session = session();
        assertMentions("in use", assertThrows(JMSException.class, () -> session.unsubscribe(id)));
        publish(topic, "still");
        expect("still", consumer);
        consumer.close();
        session.unsubscribe(id);
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe(id));
    }

    @ParameterizedTest
    @ValueSource(strings = {"topic", "selector", "no-local"})
    void changedDurableOneStartsAfresh(String change) throws JMSException {
        Session session = identified().createSession();
        session.createDurableConsumer(topic, "d").close();
        Session publisher = session(THIRD);
        sendColours(publisher, topic, "old");
        MessageConsumer consumer = session.createDurableConsumer(
            change.equals("topic") ? new JmsTopic(topic.getTopicName() + "//.") : topic, "d",
            change.equals("selector") ? "colour IS NOT NULL" : null, change.equals("no-local"));
        sendColours(publisher, topic, "new");
        expect("new", consumer);
    }

    @Test
    void durableOneAppliesItsSelectorAndNoLocalWhileItsClientIsAway() throws JMSException {
        String selector = "colour <> 'green'";
        try (Connection connection = identified()) {
            connection.createSession().createDurableConsumer(topic, "d", selector, true);
        }
        Session session = identified().createSession();
        sendColours(session, topic, "own");
        sendColours(session(), topic, "green", "red");
        expect("red", session.createDurableConsumer(topic, "d", selector, true));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sharedOneGivesEachPublicationToOneConsumer(boolean durable) throws JMSException {
        List<MessageConsumer> consumers = new ArrayList<>();
        for (String at : List.of(engine, THIRD)) {
            Session session = connect(new JmsConnectionFactory(url(at) + "?jms.prefetchPolicy.all=0")).createSession();
            consumers.add(share(session, durable, null));
        }
        publish(topic, "0", "1", "2", "3");
        for (int i = 0; i < 4; i++) {
            expect(Integer.toString(i), consumers.get(i % 2));
        }
        for (MessageConsumer consumer : consumers) {
            assertNull(consumer.receiveNoWait());
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sharedOneOutlastsItsLastConsumerOnlyIfDurable(boolean durable) throws JMSException {
        Session session = session();
        MessageConsumer first = share(session, durable, null);
        MessageConsumer second = share(session, durable, null);
        first.close();
        publish(topic, "one left");
        expect("one left", second);
        second.close();
        publish(topic, "none left");
        MessageConsumer third = share(session, durable, null);
        publish(topic, "back");
        expect(durable ? "none left" : "back", third);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sharedOneCannotChangeWhileInUse(boolean durable) throws JMSException {
        MessageConsumer consumer = share(session(THIRD), durable, null);
        Session session = session();
        assertMentions("in use", assertThrows(JMSException.class, () -> share(session, durable, "colour = 'red'")));
        publish(topic, "still");
        expect("still", consumer);
    }

    @Test
    void sharedAndUnsharedDurableOnesCannotHaveOneName() throws JMSException {
        Session session = identified().createSession();
        session.createDurableConsumer(topic, id).close();
        assertMentions("unsubscribe first", assertThrows(JMSException.class, () -> share(session, true, null)));
    }

    @Test
    void durableAndNonDurableNamesAreApart() throws JMSException {
        Session session = identified().createSession();
        List<MessageConsumer> consumers = List.of(share(session, true, null), share(session, false, null));
        publish(topic, "both");
        for (MessageConsumer consumer : consumers) {
            expect("both", consumer);
        }
    }

    private MessageConsumer share(Session session, boolean durable, String selector) throws JMSException {
        return durable
            ? session.createSharedDurableConsumer(topic, id, selector)
            : session.createSharedConsumer(topic, id, selector);
    }
}
