package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.Properties;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import org.junit.jupiter.api.Test;

/** An application on Bus1 finds Q1@Bus2 through JNDI, and one on Bus2 answers at the JMSReplyTo. */
class RequestReplyTest extends BusTest {
    @Test
    void answerComesToANamedQueue() throws JMSException, NamingException {
        Context names = names("ME1");
        Queue replies = (Queue) names.lookup("replies");
        Destination seen = converse(session(names), (Queue) names.lookup("requests"), replies);
        assertEquals("replies@Bus1", assertInstanceOf(Queue.class, seen).getQueueName());
    }

    @Test
    void answerComesToATemporaryQueue() throws JMSException, NamingException {
        Context names = names("ME2");
        Session session = session(names);
        TemporaryQueue replies = session.createTemporaryQueue();
        assertEquals(replies, converse(session, (Queue) names.lookup("dynamicQueues/Q1@Bus2"), replies));
    }

    @Test
    void deletedTemporaryQueueTakesNoMoreMessages() throws JMSException {
        TemporaryQueue replies = session("ME1").createTemporaryQueue();
        Session responder = session("ME1");
        Queue address = responder.createQueue(replies.getQueueName());
        replies.delete();
        assertThrows(InvalidDestinationException.class, () -> responder.createProducer(address));
    }

    private static Context names(String engine) throws NamingException {
        Properties settings = new Properties();
        settings.put(Context.INITIAL_CONTEXT_FACTORY, "org.apache.qpid.jms.jndi.JmsInitialContextFactory");
        settings.put("connectionfactory.bus", url(engine));
        settings.put("queue.requests", "Q1@Bus2");
        settings.put("queue.replies", "replies");
        return new InitialContext(settings);
    }

    private Session session(Context names) throws JMSException, NamingException {
        return connect((ConnectionFactory) names.lookup("bus")).createSession();
    }

    /** Returns the JMSReplyTo that the responder saw. */
    private Destination converse(Session requester, Queue requests, Queue replies) throws JMSException {
        MessageConsumer answers = requester.createConsumer(replies);
        Message request = requester.createTextMessage("ping");
        request.setJMSReplyTo(replies);
        requester.createProducer(requests).send(request);

        Session responder = session("ME5");
        Message received = expect("ping", responder.createConsumer(responder.createQueue("Q1")));
        Message answer = responder.createTextMessage("pong");
        answer.setJMSCorrelationID(received.getJMSMessageID());
        responder.createProducer(received.getJMSReplyTo()).send(answer);

        assertEquals(request.getJMSMessageID(), expect("pong", answers).getJMSCorrelationID());
        return received.getJMSReplyTo();
    }
}
