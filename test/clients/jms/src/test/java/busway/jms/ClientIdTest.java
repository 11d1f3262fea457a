package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;

/** A client ID has one connection in the whole bus. */
class ClientIdTest extends EitherEngineTest {
    @Test
    void idIsRefusedUntilItsHolderCloses() throws JMSException {
        Connection holder = connect(new JmsConnectionFactory(url("ME1") + "?jms.clientID=" + id));
        try (Connection second = factory(engine).createConnection()) {
            assertMentions("ME1", assertThrows(InvalidClientIDException.class, () -> second.setClientID(id)));
        }
        holder.close();
        assertEquals(id, identified().getClientID());
    }

    @Test
    void anotherBusMayUseTheSameId() throws JMSException {
        identified();
        assertEquals(id, connect(new JmsConnectionFactory(url("ME5") + "?jms.clientID=" + id)).getClientID());
    }
}
