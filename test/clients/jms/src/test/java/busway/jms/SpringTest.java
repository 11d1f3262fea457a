package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.TextMessage;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

/** Spring's template and listener container. */
class SpringTest extends EitherEngineTest {
    private final DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();

    @Test
    void templateSendsBrowsesAndReceivesWithAConnectionForEachCall() throws JMSException {
        JmsTemplate template = template();
        template.convertAndSend(near, "one");
        template.convertAndSend(near, Map.of("total", 3));
        template.send(near, session -> coloured(session, "red"));
        assertEquals("red", template.receiveSelectedAndConvert(near, "colour = 'red'"));
        assertEquals("one", template.receiveAndConvert(near));
        assertEquals(1, template.<Integer>browse(near, (s, b) -> count(b.getEnumeration())));
        assertFalse(template.receive(near).getJMSRedelivered());
        template.setReceiveTimeout(JmsTemplate.RECEIVE_TIMEOUT_NO_WAIT);
        assertNull(template.receive(near));
    }

    @Test
    void templateGetsItsAnswerFromAContainer() throws JMSException {
        listen(near, (request, session) -> send(session, request.getJMSReplyTo(), request.getText() + " pong"));
        assertEquals("ping pong", template().sendAndReceive(near, s -> s.createTextMessage("ping"))
            .getBody(String.class));
    }

    @Test
    void transactedContainerMovesEachMessageOnceThoughEachFailsFirst() throws JMSException {
        Queue output = queue("third");
        String[] texts = new String[30];
        Arrays.setAll(texts, Integer::toString);
        send(session(THIRD), near, texts);
        container.setConcurrentConsumers(3);
        listen(near, (message, session) -> {
            send(session, output, message.getText() + " on delivery " + deliveryCount(message));
            if (!message.getJMSRedelivered()) {
                throw new IllegalStateException("not this time");
            }
        });
        MessageConsumer results = session().createConsumer(output);
        Set<String> wanted = new HashSet<>();
        Set<String> got = new HashSet<>();
        for (String text : texts) {
            wanted.add(text + " on delivery 2");
            got.add(receive(results).getBody(String.class));
        }
        assertEquals(wanted, got);
        container.shutdown();
        expectEmpty(near);
        assertNull(results.receiveNoWait());
    }

    @Test
    void containerTakesOverASharedDurableSubscription() throws JMSException, InterruptedException {
        session().createSharedDurableConsumer(topic, id).close();
        publish(topic, "kept");
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        container.setSubscriptionDurable(true);
        container.setSubscriptionShared(true);
        container.setSubscriptionName(id);
        listen(topic, (message, session) -> seen.add(message.getText()));
        assertEquals("kept", next(seen));
    }

    @AfterEach
    void stopContainer() {
        container.shutdown();
    }

    private static int count(Enumeration<?> messages) {
        return Collections.list(messages).size();
    }

    private JmsTemplate template() {
        JmsTemplate template = new JmsTemplate(factory(engine));
        template.setReceiveTimeout(PATIENCE);
        return template;
    }

    private void listen(Destination from, SessionAwareMessageListener<TextMessage> listener) {
        container.setConnectionFactory(factory(engine));
        container.setDestination(from);
        container.setSessionTransacted(true);
        container.setReceiveTimeout(50);
        container.setMessageListener(listener);
        // Failures are intended, and would otherwise fill the log.
        container.setErrorHandler(failure -> { });
        container.afterPropertiesSet();
        container.start();
    }
}
