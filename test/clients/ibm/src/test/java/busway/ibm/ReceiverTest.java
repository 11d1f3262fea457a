package busway.ibm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.MQException;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.util.Hashtable;
import org.junit.jupiter.api.Test;

/** IBM's client understands why the receiver of an engine, which ibm_test.go has started, turns it away. */
class ReceiverTest {
    private static int reasonFor(String channel) {
        var properties = new Hashtable<String, Object>();
        properties.put(CMQC.HOST_NAME_PROPERTY, System.getProperty("busway.receiver.host"));
        properties.put(CMQC.PORT_PROPERTY, Integer.parseInt(System.getProperty("busway.receiver.port")));
        properties.put(CMQC.CHANNEL_PROPERTY, channel);
        return assertThrows(MQException.class, () -> new MQQueueManager("BRIDGE", properties)).getReason();
    }

    @Test
    void anotherNameIsUnknown() {
        assertEquals(CMQC.MQRC_UNKNOWN_CHANNEL_NAME, reasonFor("NO.SUCH.CHANNEL"));
    }

    @Test
    void theReceiverIsNoClientChannel() {
        assertEquals(CMQC.MQRC_CHANNEL_CONFIG_ERROR, reasonFor("QM1.TO.BRIDGE"));
    }
}
