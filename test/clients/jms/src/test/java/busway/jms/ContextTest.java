package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import jakarta.jms.CompletionListener;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.TextMessage;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The simplified API, and asynchronous sends. */
class ContextTest extends EitherEngineTest {
    @Test
    void transactedContextMovesAMessageToASubscription() throws JMSException {
        send(near, "work");
        try (JMSContext context = factory(engine).createContext(JMSContext.SESSION_TRANSACTED)) {
            JMSConsumer subscriber = context.createSharedDurableConsumer(topic, id, "done");
            String body = context.createConsumer(near).receiveBody(String.class, PATIENCE);
            context.createProducer().send(topic, "unselected").setProperty("done", true).send(topic, body);
            context.commit();
            assertEquals("work", subscriber.receiveBody(String.class, PATIENCE));
            context.commit();
            subscriber.close();
            context.unsubscribe(id);
        }
        expectEmpty(near);
    }

    @ParameterizedTest
    @ValueSource(ints = {JMSContext.AUTO_ACKNOWLEDGE, JMSContext.SESSION_TRANSACTED})
    void completionListenerHearsOfEachSendInOrder(int mode) throws JMSException, InterruptedException {
        Completions completions = new Completions();
        String[] texts = new String[100];
        Arrays.setAll(texts, Integer::toString);
        try (JMSContext context = factory(engine).createContext(mode)) {
            JMSProducer producer = context.createProducer().setAsync(completions);
            for (String text : texts) {
                producer.send(near, text);
            }
            for (String text : texts) {
                assertEquals(text, assertInstanceOf(TextMessage.class, next(completions.events)).getText());
            }
            if (context.getTransacted()) {
                context.commit();
            }
        }
        expectAll(session().createConsumer(near), texts);
    }

    @Test
    void completionListenerHearsOfARefusal() throws InterruptedException {
        Completions completions = new Completions();
        try (JMSContext context = factory(engine).createContext()) {
            context.createProducer().setAsync(completions).send(context.createQueue("nowhere"), "lost");
            assertMentions("nowhere", assertInstanceOf(Exception.class, next(completions.events)));
        }
    }

    /** Keeps each message that was sent, or else its exception. */
    private static final class Completions implements CompletionListener {
        private final BlockingQueue<Object> events = new LinkedBlockingQueue<>();

        @Override
        public void onCompletion(Message message) {
            events.add(message);
        }

        @Override
        public void onException(Message message, Exception exception) {
            events.add(exception);
        }
    }
}
