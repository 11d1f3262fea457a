package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Topics, wildcards and plain subscriptions. */
class TopicTest extends EitherEngineTest {
    @Test
    void eachSubscriberGetsWhatIsPublishedOnceItsCallHasReturned() throws JMSException {
        Session publisher = session(THIRD);
        Session session = session();
        List<MessageConsumer> subscribers = new ArrayList<>();
        for (int i = 0; i < 10; i++) {
            subscribers.add(session.createConsumer(topic));
            send(publisher, topic, "news " + i);
            for (MessageConsumer subscriber : subscribers) {
                expect("news " + i, subscriber);
            }
        }
    }

    @Test
    void publicationFromAnyEngineComesOnce() throws JMSException {
        MessageConsumer subscriber = session().createConsumer(topic);
        for (String from : List.of("ME1", "ME2", THIRD)) {
            send(session(from), topic, from, "end");
            assertEquals(topic, expect(from, subscriber).getJMSDestination());
            expect("end", subscriber);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "fx, fx", "fx/*, fx/eur fx/spot", "*/eur, fx/eur oil/eur", "fx//spot, fx/eur/spot fx/spot",
        "fx//*, fx/eur fx/eur/spot fx/spot", "fx//., fx fx/eur fx/eur/spot fx/spot",
    })
    void wildcardsMatchAsInWebSphere(String pattern, String wanted) throws JMSException {
        String root = topic.getTopicName() + "/";
        MessageConsumer subscriber = session().createConsumer(new JmsTopic(root + pattern));
        Session publisher = session(THIRD);
        MessageProducer producer = publisher.createProducer(null);
        String[] matches = wanted.split(" ");
        for (String name : List.of("fx", "fxo", "fx/eur", "fx/eur/spot", "fx/spot", "oil/eur")) {
            producer.send(new JmsTopic(root + name), publisher.createTextMessage(name));
        }
        producer.send(new JmsTopic(root + matches[0]), publisher.createTextMessage("end"));
        expectAll(subscriber, matches);
        expect("end", subscriber);
    }

    @Test
    void topicSpacesAreApartAndHaveWebSphereSpellings() throws JMSException {
        Session session = session();
        MessageConsumer inPrices = session.createConsumer(new JmsTopic("topic://" + id + "?topicSpace=prices"));
        MessageConsumer inDefault = session.createConsumer(new JmsTopic("topic://" + id));
        publish(new JmsTopic(id), "default");
        expect("default", inDefault);
        publish(topic, "prices");
        expect("prices", inPrices);
        assertNull(inDefault.receiveNoWait());
    }

    @Test
    void subscribersSelectorFilters() throws JMSException {
        MessageConsumer subscriber = session().createConsumer(topic, "colour = 'red'");
        sendColours(session(THIRD), topic, "green", "red");
        expect("red", subscriber);
    }

    @Test
    void noLocalHidesOnlyTheConnectionsOwn() throws JMSException {
        Connection connection = connect(factory(engine));
        MessageConsumer subscriber = connection.createSession().createConsumer(topic, null, true);
        send(connection.createSession(), topic, "own");
        send(session(), topic, "another's");
        expect("another's", subscriber);
    }

    @Test
    void badTopicExpressionIsRefusedWithItsPosition() throws JMSException {
        Session session = identified().createSession();
        Topic bad = new JmsTopic("prices/fx/e*");
        assertMentions("position 5", assertThrows(JMSException.class, () -> session.createConsumer(bad)));
        assertMentions("position 5", assertThrows(JMSException.class, () -> session.createDurableConsumer(bad, "d")));
    }

    @Test
    void wildcardCannotBePublishedTo() throws JMSException {
        Session session = session();
        assertMentions("position 4",
            assertThrows(InvalidDestinationException.class, () -> session.createProducer(new JmsTopic("prices/fx/*"))));
    }
}
