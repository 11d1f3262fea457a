package busway.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Every type of message comes from a third engine unchanged. */
class MessageTypeTest extends EitherEngineTest {
    @Test
    void text() throws JMSException {
        Session session = session(THIRD);
        assertEquals("Zürich 🚌", carry(session, session.createTextMessage("Zürich 🚌"), TextMessage.class).getText());
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 100_000, 5_000_000})
    void bytes(int size) throws JMSException {
        byte[] content = new byte[size];
        new Random(size).nextBytes(content);
        Session session = session(THIRD);
        BytesMessage sent = session.createBytesMessage();
        sent.writeBytes(content);
        assertArrayEquals(content, carry(session, sent, BytesMessage.class).getBody(byte[].class));
    }

    @Test
    void map() throws JMSException {
        Session session = session(THIRD);
        MapMessage sent = session.createMapMessage();
        sent.setChar("grade", 'é');
        sent.setShort("count", (short) -2);
        assertEquals(Map.of("grade", 'é', "count", (short) -2),
            carry(session, sent, MapMessage.class).getBody(Map.class));
    }

    @Test
    void stream() throws JMSException {
        Session session = session(THIRD);
        StreamMessage sent = session.createStreamMessage();
        sent.writeFloat(1.5f);
        sent.writeString("next");
        StreamMessage got = carry(session, sent, StreamMessage.class);
        assertEquals(List.of(1.5f, "next"), List.of(got.readObject(), got.readObject()));
    }

    @Test
    void object() throws JMSException {
        Session session = session(THIRD);
        ArrayList<Integer> value = new ArrayList<>(List.of(3, 1, 4));
        assertEquals(value, carry(session, session.createObjectMessage(value), ObjectMessage.class).getObject());
    }

    @Test
    void noBody() throws JMSException {
        Session session = session(THIRD);
        assertNull(carry(session, session.createMessage(), Message.class).getBody(Object.class));
    }

    @Test
    void largePublicationReachesEachSubscriptionAfterACommitAndARollback() throws JMSException {
        String text = "0123456789".repeat(300_000);
        Session session = identified().createSession(Session.SESSION_TRANSACTED);
        List<MessageConsumer> consumers =
            List.of(session.createConsumer(topic), session.createDurableConsumer(topic, "large"));
        Session publisher = connect(factory(THIRD)).createSession(Session.SESSION_TRANSACTED);
        send(publisher, topic, text);
        publisher.commit();
        for (MessageConsumer consumer : consumers) {
            assertTrue(text.equals(receive(consumer).getBody(String.class)));
            session.rollback();
            assertTrue(text.equals(receive(consumer).getBody(String.class)));
            session.commit();
        }
    }

    private <T extends Message> T carry(Session from, Message sent, Class<T> type) throws JMSException {
        from.createProducer(near).send(sent);
        Message got = receive(session().createConsumer(near));
        assertEquals(sent.getJMSMessageID(), got.getJMSMessageID());
        assertEquals(near, got.getJMSDestination());
        return assertInstanceOf(type, got);
    }
}
