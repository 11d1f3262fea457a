package busway.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A message is the same after it has crossed the link. */
class MessageTest extends BusTest {
    @Test
    void largeBytesMessageKeepsEveryByte() throws JMSException {
        byte[] content = new byte[20 << 20];
        new Random(1).nextBytes(content);
        Session session = session("ME1");
        BytesMessage sent = session.createBytesMessage();
        sent.writeBytes(content);
        session.createProducer(farFromBus1).send(sent);

        assertArrayEquals(content, receive(session("ME5").createConsumer(far)).getBody(byte[].class));
    }

    @ParameterizedTest
    @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
    void headersPropertiesAndTypeSurvive(int mode) throws JMSException {
        Session session = session("ME2");
        MapMessage sent = session.createMapMessage();
        sent.setDouble("total", 12.5);
        sent.setJMSType("order");
        sent.setJMSCorrelationID("c7");
        sent.setByteProperty("tier", (byte) -3);
        sent.setStringProperty("city", "Zürich");
        session.createProducer(farFromBus1).send(sent, mode, 7, 3_600_000);

        Message got = receive(session("ME5").createConsumer(far));
        assertEquals(12.5, assertInstanceOf(MapMessage.class, got).getObject("total"));
        assertEquals(sent.getJMSMessageID(), got.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp(), got.getJMSTimestamp());
        assertEquals(sent.getJMSExpiration(), got.getJMSExpiration());
        assertEquals(mode, got.getJMSDeliveryMode());
        assertEquals(7, got.getJMSPriority());
        assertEquals("order", got.getJMSType());
        assertEquals("c7", got.getJMSCorrelationID());
        assertEquals((byte) -3, got.getObjectProperty("tier"));
        assertEquals("Zürich", got.getStringProperty("city"));
    }
}
