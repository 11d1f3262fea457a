package busway.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Logs in over TLS to the bus of security_test.go. Its name keeps it out of the other tests' run. */
class SecurityScenario extends BusTest {
    private static final Path FOLDER = Path.of(System.getProperty("busway.certificates"));
    private static final String STORE_PASSWORD = "changeit";
    private static final String ALICE = "&jms.username=alice&jms.password=wonderland";
    private static final String TELLER = "&transport.keyStoreLocation=" + FOLDER.resolve("teller.p12")
        + "&transport.keyStorePassword=" + STORE_PASSWORD;

    private final Queue orders = new JmsQueue("orders." + id);
    private final Queue vault = new JmsQueue("vault");

    @BeforeAll
    static void makeStores() throws GeneralSecurityException, IOException {
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        store.setCertificateEntry("ca", certificate("ca.pem"));
        save(store, "ca.p12");
        String pem = Files.readString(FOLDER.resolve("teller.key")).replaceAll("-----.*-----", "");
        var key = KeyFactory.getInstance("EC").generatePrivate(
            new PKCS8EncodedKeySpec(Base64.getMimeDecoder().decode(pem)));
        store.setKeyEntry("teller", key, STORE_PASSWORD.toCharArray(), new Certificate[] {certificate("teller.pem")});
        save(store, "teller.p12");
    }

    private static Certificate certificate(String name) throws GeneralSecurityException, IOException {
        try (InputStream in = Files.newInputStream(FOLDER.resolve(name))) {
            return CertificateFactory.getInstance("X.509").generateCertificate(in);
        }
    }

    private static void save(KeyStore store, String name) throws GeneralSecurityException, IOException {
        try (OutputStream out = Files.newOutputStream(FOLDER.resolve(name))) {
            store.store(out, STORE_PASSWORD.toCharArray());
        }
    }

    private Session logIn(String options) throws JMSException {
        String trust = "?transport.trustStoreLocation=" + FOLDER.resolve("ca.p12")
            + "&transport.trustStorePassword=" + STORE_PASSWORD;
        return connect(new JmsConnectionFactory(url("ME1") + trust + "&jms.populateJMSXUserID=true" + options))
            .createSession();
    }

    private void expectToBe(String user, Session session) throws JMSException {
        MapMessage sent = session.createMapMessage();
        sent.setBytes("scan", new byte[300_000]);
        session.createProducer(orders).send(sent);
        Message got = receive(session.createConsumer(orders));
        assertEquals(300_000, ((MapMessage) got).getBytes("scan").length);
        assertEquals(user, got.getStringProperty("JMSXUserID"));
    }

    @Test
    void byPassword() throws JMSException {
        expectToBe("alice", logIn(ALICE));
    }

    @Test
    void byCertificate() throws JMSException {
        expectToBe("teller", logIn(TELLER + "&jms.username=teller")); // the client takes JMSXUserID from there
    }

    @Test
    void givenBothItGoesByItsCertificate() throws JMSException {
        Session session = logIn(ALICE + TELLER);
        assertMentions("teller", assertThrows(JMSSecurityException.class, () -> session.createProducer(vault)));
    }

    @Test
    void refusedLoginsAreSecurityExceptions() {
        assertThrows(JMSSecurityException.class, () -> logIn("&jms.username=alice&jms.password=wrong"));
        assertMentions("connector role", assertThrows(JMSSecurityException.class, () -> logIn("")));
        assertMentions("connector role",
            assertThrows(JMSSecurityException.class, () -> logIn(ALICE.replace("alice", "outsider"))));
    }

    @Test
    void missingRolesAreSecurityExceptions() throws JMSException {
        Session session = logIn(ALICE);
        assertMentions("sender role", assertThrows(JMSSecurityException.class, () -> session.createProducer(vault)));
        assertMentions("sender role", assertThrows(JMSSecurityException.class,
            () -> session.createProducer(null).send(vault, session.createMessage())));
        assertMentions("receiver role", assertThrows(JMSSecurityException.class, () -> session.createConsumer(vault)));
        assertMentions("browser role",
            assertThrows(JMSSecurityException.class, () -> session.createBrowser(orders).getEnumeration()));
        expectToBe("alice", session);
    }
}
