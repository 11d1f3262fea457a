package busway.example;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Sends a persistent message to orders, and receives one. */
public final class Hello {
    public static void main(String[] args) {
        var factory = new JmsConnectionFactory("failover:(" + args[0] + ")");
        try (JMSContext context = factory.createContext()) {
            Queue orders = context.createQueue("orders");
            context.createProducer().setDeliveryMode(DeliveryMode.PERSISTENT).send(orders, "hello");
            System.out.println(context.createConsumer(orders).receiveBody(String.class));
        }
    }
}
