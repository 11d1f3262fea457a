package busway.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages cross MQ channels between two buses, each of which takes the other for a queue manager. */
class MqTest {
    private static final String TEXT = " <Grüße> & 'κόσμε' \"😀\" $1\r\n\t";
    private static final byte[] BYTES = {0, -1, 21, 37, -128};
    private static final List<Object> PROPERTY_VALUES = Arrays.asList(true, false, Byte.MIN_VALUE, Short.MIN_VALUE,
            Integer.MIN_VALUE, Long.MIN_VALUE, 0.1f, Float.NaN, Double.MIN_VALUE, Double.NEGATIVE_INFINITY, -0.0,
            TEXT, "", "7", null);

    /** What the descriptor alone carries, and so holds with an MQRFH2 and without. */
    abstract static class Crossing extends BusTest {
        private final String pair;
        private final String name = "Q." + id.replace("-", "");
        Session here;
        Session there;
        MessageProducer producer;

        Crossing(String pair) {
            this.pair = pair;
        }

        @BeforeEach
        void open() throws JMSException {
            here = session(pair + "A");
            there = session(pair + "B");
            producer = here.createProducer(here.createQueue(name + "@" + pair + "B"));
        }

        Message arrival() throws JMSException {
            try (var consumer = there.createConsumer(there.createQueue(name))) {
                return receive(consumer);
            }
        }

        Message cross(Message message) throws JMSException {
            producer.send(message);
            return arrival();
        }

        @Test
        void text() throws JMSException {
            for (String text : List.of(TEXT, "", TEXT.repeat(20_000))) {
                assertEquals(text, assertInstanceOf(TextMessage.class, cross(here.createTextMessage(text))).getText());
            }
        }

        @Test
        void bytes() throws JMSException {
            BytesMessage sent = here.createBytesMessage();
            assertEquals(0, assertInstanceOf(BytesMessage.class, cross(sent)).getBodyLength());
            sent.clearBody();
            sent.writeBytes(BYTES);
            assertArrayEquals(BYTES, assertInstanceOf(BytesMessage.class, cross(sent)).getBody(byte[].class));
        }

        @ParameterizedTest
        @ValueSource(strings = {"IBM037", "IBM500", "IBM1047", "IBM01141", "ISO-8859-1", "UTF-16"})
        void textInAnotherCharacterSet(String charset) throws JMSException {
            Message sent = here.createTextMessage("Grüße [1|2]!\n");
            sent.setStringProperty("JMS_IBM_Character_Set", charset);
            assertEquals("Grüße [1|2]!\n", cross(sent).getBody(String.class));
        }

        @Test
        void priorityAndPersistence() throws JMSException {
            for (int mode : new int[] {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT}) {
                for (int priority : new int[] {0, 4, 9}) {
                    producer.send(here.createTextMessage("x"), mode, priority, Message.DEFAULT_TIME_TO_LIVE);
                    Message got = arrival();
                    assertEquals(mode, got.getJMSDeliveryMode());
                    assertEquals(priority, got.getJMSPriority());
                    assertEquals(0, got.getJMSExpiration());
                    assertFalse(got.getJMSRedelivered());
                    assertNull(got.getJMSReplyTo());
                    assertNull(got.getJMSCorrelationID());
                }
            }
        }

        @Test
        void expiryTravelsAsTheTimeLeft() throws JMSException {
            producer.setTimeToLive(3_600_000);
            Message sent = here.createTextMessage("x");
            long later = cross(sent).getJMSExpiration() - sent.getJMSExpiration();
            assertTrue(0 <= later && later < PATIENCE, "it expires " + later + " ms later");
        }

        @Test
        void groups() throws JMSException {
            Message sent = here.createTextMessage("x");
            sent.setStringProperty("JMSXGroupID", "order 7");
            sent.setIntProperty("JMSXGroupSeq", 3);
            sent.setBooleanProperty("JMS_IBM_Last_Msg_In_Group", true);
            Message got = cross(sent);
            assertEquals("order 7", got.getStringProperty("JMSXGroupID"));
            assertEquals(3, got.getIntProperty("JMSXGroupSeq"));
            assertTrue(got.getBooleanProperty("JMS_IBM_Last_Msg_In_Group"));
        }

        @Test
        void delayedMessageWaitsAtTheGateway() throws JMSException {
            Message sent = here.createTextMessage("late");
            producer.setDeliveryDelay(300);
            Message got = cross(sent);
            assertTrue(System.currentTimeMillis() >= sent.getJMSDeliveryTime(), "it came early");
            assertEquals("late", got.getBody(String.class));
        }

        @ParameterizedTest
        @ValueSource(strings = {"", "UUID", "PREFIXED_UUID_STRING"})
        void replyIsSelectedByTheRequestsMessageId(String idType) throws JMSException {
            String option = idType.isEmpty() ? "" : "?jms.messageIDPolicy.messageIDType=" + idType;
            here = connect(new JmsConnectionFactory(url(pair + "A") + option)).createSession();
            producer = here.createProducer(producer.getDestination());
            Queue replies = here.createQueue(name);
            Message request = request(replies);
            Message got = cross(request);
            assertEquals(request.getJMSMessageID(), got.getJMSMessageID());
            reply(got, got.getJMSMessageID());
            expectReply(replies, request.getJMSMessageID());
        }

        @ParameterizedTest
        @ValueSource(strings = {"order 7", "Grüße", "ID:mine", "ID:414d5120514d31202020202020202020a1b2c3d400000001",
            "0b1e5c1e-8f0a-4c57-9d55-3f6a4f0e2b11"})
        void replyIsSelectedByTheRequestsCorrelationId(String correlationId) throws JMSException {
            correlate(correlationId);
        }

        @Test
        void replyComesToATemporaryQueue() throws JMSException {
            Queue replies = here.createTemporaryQueue();
            Message request = request(replies);
            Message got = cross(request);
            reply(got, got.getJMSMessageID());
            expectReply(replies, request.getJMSMessageID());
        }

        @Test
        void receivedMessageCanBeSentBack() throws JMSException {
            Queue replies = here.createQueue(name);
            Message got = cross(request(replies));
            there.createProducer(got.getJMSReplyTo()).send(got);
            assertEquals(got.getJMSMessageID(), expect("ping", here.createConsumer(replies)).getJMSMessageID());
        }

        void correlate(String correlationId) throws JMSException {
            Queue replies = here.createQueue(name);
            Message request = request(replies);
            request.setJMSCorrelationID(correlationId);
            Message got = cross(request);
            assertEquals(correlationId, got.getJMSCorrelationID());
            reply(got, got.getJMSCorrelationID());
            expectReply(replies, correlationId);
        }

        private Message request(Queue replies) throws JMSException {
            Message request = here.createTextMessage("ping");
            request.setJMSReplyTo(replies);
            return request;
        }

        /** Sends a reply that the requester's selector must pass over, and then its own. */
        private void reply(Message request, String correlationId) throws JMSException {
            MessageProducer replier = there.createProducer(request.getJMSReplyTo());
            Message reply = there.createTextMessage("another's");
            reply.setJMSCorrelationID(UUID.randomUUID().toString());
            replier.send(reply);
            reply = there.createTextMessage("pong");
            reply.setJMSCorrelationID(correlationId);
            replier.send(reply);
        }

        private void expectReply(Queue replies, String correlationId) throws JMSException {
            Message reply = expect("pong", here.createConsumer(replies, "JMSCorrelationID = '" + correlationId + "'"));
            assertEquals(correlationId, reply.getJMSCorrelationID());
        }
    }

    /** Both ends see what a plain MQ program would. */
    @Nested
    class WithoutRfh2 extends Crossing {
        WithoutRfh2() {
            super("Plain");
        }

        @Test
        void onlyTheDescriptorsPropertiesCross() throws JMSException {
            Message sent = here.createTextMessage("x");
            sent.setJMSType("order");
            sent.setIntProperty("count", 7);
            sent.setIntProperty("JMS_IBM_Feedback", 65_537);
            Message got = cross(sent);
            assertNull(got.getJMSType());
            assertFalse(got.propertyExists("count"));
            assertEquals(65_537, got.getIntProperty("JMS_IBM_Feedback"));
            assertEquals("PlainA", got.getStringProperty("JMSXAppID"));
            assertEquals(sent.getJMSTimestamp() / 10 * 10, got.getJMSTimestamp());
        }

        @Test
        void binaryCorrelationIdReadsAsMqSpellsIt() throws JMSException {
            Message sent = here.createTextMessage("x");
            sent.setJMSCorrelationIDAsBytes(BYTES);
            assertEquals("ID:00ff152580" + "00".repeat(19), cross(sent).getJMSCorrelationID());
        }

        @Test
        void mapAndStreamAreTheirMarkup() throws JMSException {
            MapMessage map = here.createMapMessage();
            map.setInt("n", 7);
            assertEquals("<map><elt name=\"n\" dt='i4'>7</elt></map>", cross(map).getBody(String.class));
            StreamMessage stream = here.createStreamMessage();
            stream.writeString("a<b");
            assertEquals("<stream><elt>a&lt;b</elt></stream>", cross(stream).getBody(String.class));
        }

        @Test
        void objectIsItsSerialisation() throws JMSException, IOException, ClassNotFoundException {
            byte[] got = cross(here.createObjectMessage(TEXT)).getBody(byte[].class);
            assertEquals(TEXT, new ObjectInputStream(new ByteArrayInputStream(got)).readObject());
        }

        @Test
        void ebcdicFromJavaIsRead() throws JMSException {
            BytesMessage sent = here.createBytesMessage();
            sent.writeBytes("Grüße [1|2]!".getBytes(Charset.forName("IBM500")));
            sent.setStringProperty("JMS_IBM_Format", "MQSTR");
            sent.setIntProperty("JMS_IBM_Character_Set", 500);
            Message got = cross(sent);
            assertEquals("Grüße [1|2]!", got.getBody(String.class));
            assertEquals("500", got.getStringProperty("JMS_IBM_Character_Set"));
        }
    }

    /** Both ends see all of a JMS message. */
    @Nested
    class WithRfh2 extends Crossing {
        WithRfh2() {
            super("Rfh2");
        }

        private List<Object> bodyValues() {
            List<Object> values = new ArrayList<>(PROPERTY_VALUES);
            values.addAll(List.of('<', ' ', 'κ', BYTES, new byte[0]));
            return values;
        }

        @Test
        void propertiesKeepTheirTypes() throws JMSException {
            Message sent = here.createMessage();
            sent.setJMSType("order <1>");
            for (int i = 0; i < PROPERTY_VALUES.size(); i++) {
                sent.setObjectProperty("größe$" + i, PROPERTY_VALUES.get(i));
            }
            Message got = cross(sent);
            for (int i = 0; i < PROPERTY_VALUES.size(); i++) {
                assertTrue(got.propertyExists("größe$" + i));
                assertEquals(PROPERTY_VALUES.get(i), got.getObjectProperty("größe$" + i));
            }
            assertEquals("order <1>", got.getJMSType());
            assertEquals(sent.getJMSTimestamp(), got.getJMSTimestamp());
            assertEquals(sent.getClass(), got.getClass());
        }

        @ParameterizedTest
        @ValueSource(strings = {"UTF-8", "UTF-16"})
        void map(String charset) throws JMSException {
            List<Object> values = bodyValues();
            MapMessage sent = here.createMapMessage();
            sent.setStringProperty("JMS_IBM_Character_Set", charset);
            for (int i = 0; i < values.size(); i++) {
                sent.setObject(TEXT + i, values.get(i));
            }
            MapMessage got = assertInstanceOf(MapMessage.class, cross(sent));
            List<Object> read = new ArrayList<>();
            for (int i = 0; got.itemExists(TEXT + i); i++) {
                read.add(got.getObject(TEXT + i));
            }
            assertArrayEquals(values.toArray(), read.toArray());
        }

        @Test
        void stream() throws JMSException {
            List<Object> values = bodyValues();
            StreamMessage sent = here.createStreamMessage();
            for (Object value : values) {
                sent.writeObject(value);
            }
            StreamMessage got = assertInstanceOf(StreamMessage.class, cross(sent));
            Object[] read = new Object[values.size()];
            for (int i = 0; i < read.length; i++) {
                read[i] = got.readObject();
            }
            assertArrayEquals(values.toArray(), read);
        }

        @Test
        void object() throws JMSException {
            ArrayList<String> list = new ArrayList<>(List.of(TEXT));
            Message got = cross(here.createObjectMessage(list));
            assertEquals(list, assertInstanceOf(ObjectMessage.class, got).getObject());
        }

        @Test
        void emptyBodiesKeepTheirClass() throws JMSException {
            assertNull(assertInstanceOf(ObjectMessage.class, cross(here.createObjectMessage())).getObject());
            assertFalse(assertInstanceOf(MapMessage.class, cross(here.createMapMessage())).getMapNames()
                    .hasMoreElements());
            assertInstanceOf(StreamMessage.class, cross(here.createStreamMessage()));
            assertEquals("", assertInstanceOf(TextMessage.class, cross(here.createTextMessage())).getText());
        }

        @ParameterizedTest
        @ValueSource(strings = {"longer than the 24 bytes of MQ", "ID:another-broker-41234-1:1:1:1"})
        void longCorrelationIdComesBackWhole(String correlationId) throws JMSException {
            correlate(correlationId);
        }

        @Test
        void binaryCorrelationIdStaysBinary() throws JMSException {
            Message sent = here.createTextMessage("x");
            sent.setJMSCorrelationIDAsBytes(BYTES);
            assertArrayEquals(BYTES, cross(sent).getJMSCorrelationIDAsBytes());
        }

        @Test
        void longGroupIdCrossesWhole() throws JMSException {
            Message sent = here.createTextMessage("x");
            sent.setStringProperty("JMSXGroupID", "group " + id);
            assertEquals("group " + id, cross(sent).getStringProperty("JMSXGroupID"));
        }
    }
}
