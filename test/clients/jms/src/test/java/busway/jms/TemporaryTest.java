package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Temporary queues and topics belong to one connection, and can be answered from any engine. */
class TemporaryTest extends EitherEngineTest {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void transactedResponderOnAThirdEngineAnswers(boolean toTopic) throws JMSException {
        Session requester = session();
        Destination replies = temporary(requester, toTopic);
        MessageConsumer answers = requester.createConsumer(replies);
        Message request = requester.createTextMessage("ping");
        request.setJMSReplyTo(replies);
        requester.createProducer(near).send(request);

        Session responder = connect(factory(THIRD)).createSession(Session.SESSION_TRANSACTED);
        Destination replyTo = expect("ping", responder.createConsumer(near)).getJMSReplyTo();
        assertEquals(replies, replyTo);
        send(responder, replyTo, "pong");
        responder.commit();
        expect("pong", answers);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anotherConnectionMayNotConsume(boolean isTopic) throws JMSException {
        Destination theirs = temporary(session("ME1"), isTopic);
        // By name, since Qpid JMS itself refuses the object.
        Destination named = isTopic
            ? new JmsTopic(((Topic) theirs).getTopicName()) : new JmsQueue(((Queue) theirs).getQueueName());
        Session session = session();
        assertMentions("only the connection", assertThrows(JMSException.class, () -> session.createConsumer(named)));
    }

    @Test
    void temporaryTopicServesEachSubscriberUntilItIsDeleted() throws JMSException {
        Session session = session();
        TemporaryTopic temporary = session.createTemporaryTopic();
        Topic named = new JmsTopic(temporary.getTopicName());
        try (MessageConsumer a = session.createConsumer(temporary);
             MessageConsumer b = session.createConsumer(temporary)) {
            publish(named, "both");
            expect("both", a);
            expect("both", b);
        }
        temporary.delete();
        assertThrows(InvalidDestinationException.class, () -> session.createProducer(named));
    }

    private static Destination temporary(Session session, boolean isTopic) throws JMSException {
        return isTopic ? session.createTemporaryTopic() : session.createTemporaryQueue();
    }
}
