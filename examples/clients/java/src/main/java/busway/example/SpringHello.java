package busway.example;

import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;

/** Sends a persistent message to orders, and receives one. */
public final class SpringHello {
    public static void main(String[] args) {
        var factory = new CachingConnectionFactory(new JmsConnectionFactory("failover:(" + args[0] + ")"));
        factory.setCacheConsumers(false);
        try {
            var template = new JmsTemplate(factory);
            template.convertAndSend("orders", "hello");
            System.out.println(template.receiveAndConvert("orders"));
        } finally {
            factory.destroy();
        }
    }
}
