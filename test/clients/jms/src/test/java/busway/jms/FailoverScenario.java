package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.Test;

/** Sends while failover_test.go kills and freezes the engine's processes. Its name keeps it out of the main run. */
class FailoverScenario extends BusTest {
    @Test
    void oneConnectionOutlivesEachProcessOfItsEngine() throws JMSException {
        String url = "failover:(" + url("first") + "," + url("second") + ")"
            + "?failover.nested.amqp.idleTimeout=3000&failover.maxReconnectDelay=500&jms.connectTimeout=2000";
        Session session = connect(new JmsConnectionFactory(url)).createSession();
        MessageProducer producer = session.createProducer(new JmsQueue("orders"));
        MessageConsumer stop = session.createConsumer(new JmsQueue("stop"));
        int sent = 0;
        while (stop.receiveNoWait() == null) {
            producer.send(session.createTextMessage("order " + sent++));
        }
        producer.send(session.createTextMessage("the end"));

        // The client sends again what was not confirmed, and the queue drops any that it had already.
        MessageConsumer consumer = session.createConsumer(new JmsQueue("orders"));
        for (int n = 0; n < sent; n++) {
            assertEquals("order " + n, receive(consumer).getBody(String.class));
        }
        expect("the end", consumer);
    }
}
