package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Selectors and browsers on queues. */
class SelectorTest extends EitherEngineTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
        colour = 'red'                                  | red
        colour <> 'red'                                 | green
        NOT (colour = 'red')                            | green
        colour IS NULL                                  | plain
        colour = 'red' OR weight > 2                    | red plain
        NOT (colour = 'red' AND weight < 3)             | green plain
        colour NOT IN ('green', 'blue')                 | red
        colour LIKE 'gr_e%'                             | green
        weight * 1.5 BETWEEN 3 AND 4.5                  | green plain
        JMSPriority = 4 AND JMSType = 'kind2'           | green
        JMSDeliveryMode = 'PERSISTENT' AND weight = 1   | red
        JMSCorrelationID = 'c3' OR weight = '1'         | plain
        """)
    void consumerAndBrowserGetOnlyWhatIsTrue(String selector, String wanted) throws JMSException {
        Session owner = session("ME1");
        MessageProducer producer = owner.createProducer(near);
        int weight = 0;
        for (Message m : List.of(coloured(owner, "red"), coloured(owner, "green"), owner.createTextMessage("plain"))) {
            m.setIntProperty("weight", ++weight);
            m.setJMSType("kind" + weight);
            m.setJMSCorrelationID("c" + weight);
            producer.send(m);
        }
        Session session = session();
        assertEquals(List.of(wanted.split(" ")), texts(session.createBrowser(near, selector)));
        MessageConsumer consumer = session.createConsumer(near, selector);
        expectAll(consumer, wanted.split(" "));
        assertNull(consumer.receiveNoWait());
    }

    @Test
    void waitingConsumersEachGetTheirOwnAndTheRestStays() throws JMSException {
        Session session = session();
        MessageConsumer red = session.createConsumer(near, "colour = 'red'");
        MessageConsumer green = session.createConsumer(near, "colour = 'green'");
        sendColours(session(THIRD), near, "blue", "green", "red");
        expect("red", red);
        expect("green", green);
        expect("blue", session.createConsumer(near));
    }

    @Test
    void messageIsFetchedByItsId() throws JMSException {
        send(near, "other");
        Session session = session();
        Message wanted = session.createTextMessage("wanted");
        session.createProducer(near).send(wanted);
        expect("wanted", session.createConsumer(near, "JMSMessageID = '" + wanted.getJMSMessageID() + "'"));
    }

    @Test
    void browserSeesMoreThanItsPrefetchAndTakesNothing() throws JMSException {
        String[] texts = new String[50];
        Arrays.setAll(texts, Integer::toString);
        Session session = connect("jms.prefetchPolicy.all=7").createSession();
        QueueBrowser browser = session.createBrowser(near);
        assertEquals(List.of(), texts(browser));
        send(session("ME1"), near, texts);
        assertEquals(List.of(texts), texts(browser));
        assertEquals(List.of(texts), texts(browser));
        assertFalse(expect("0", session.createConsumer(near)).getJMSRedelivered());
    }

    @Test
    void badSelectorIsRefusedWithItsPositionAndTheSessionGoesOn() throws JMSException {
        Session session = connect("jms.validateSelector=false&jms.clientID=" + id).createSession();
        String bad = "price > '10'";
        List<Executable> uses = List.of(
            () -> session.createConsumer(near, bad),
            () -> session.createBrowser(near, bad).getEnumeration(),
            () -> session.createConsumer(topic, bad),
            () -> session.createDurableConsumer(topic, "durable", bad, false),
            () -> session.createSharedConsumer(topic, "shared", bad));
        for (Executable use : uses) {
            assertMentions("position 9", assertThrows(JMSException.class, use));
        }
        send(near, "after");
        expect("after", session.createConsumer(near));
    }
}
