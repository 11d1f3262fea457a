package busway.jms;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Producers and consumers that go beyond one grant of credit. */
class FlowTest extends EitherEngineTest {
    @ParameterizedTest
    @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
    void backlogOfManyMegabytesComesInOrderThroughRollbacks(int mode) throws JMSException {
        int count = 3000;
        Session sender = connect(factory(THIRD)).createSession(Session.SESSION_TRANSACTED);
        MessageProducer producer = sender.createProducer(near);
        producer.setDeliveryMode(mode);
        for (int n = 0; n < count; n++) {
            producer.send(sender.createTextMessage(padded(n)));
        }
        sender.commit();

        try (Session session = session(Session.SESSION_TRANSACTED)) {
            MessageConsumer consumer = session.createConsumer(near);
            for (int n = 0; n < count; n++) {
                if (n % 1000 == 0) {
                    session.commit();
                    expect(padded(n), consumer);
                    session.rollback();
                }
                expect(padded(n), consumer);
            }
            session.commit();
        }
        expectEmpty(near);
    }

    @Test
    void sendToAFullQueueWaitsForRoom() throws Exception {
        Queue small = queue("small");
        send(small, "one", "two");
        FutureTask<Void> third = expectToWait(() -> send(small, "three"));
        expectAll(session().createConsumer(small), "one", "two", "three");
        third.get(PATIENCE, TimeUnit.MILLISECONDS);
    }

    private static String padded(int number) {
        return number + " ".repeat(4000);
    }
}
