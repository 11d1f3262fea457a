package process

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/message"
	"busway/test/brokers"
	"busway/test/rig"
)

func TestALinkToRabbitMQ(t *testing.T) {
	b := newFarBroker(t, "amqp://guest:guest@127.0.0.1:5999", "/queues/{name}")
	b.address = func(name string) string { return "/queues/" + url.PathEscape(name) }
	rabbit, err := b.lab.Rabbit(t.Context())
	checkBroker(t, err)
	secure := newFarBroker(t, "amqps://guest:guest@127.0.0.1:5999", "/exchanges/{name}")
	cert, key := selfSigned(t, b.lab)
	node := brokers.RabbitNode{
		Queues: []string{
			brokers.RabbitQueue("loop", `"x-queue-type": "quorum"`),
			brokers.RabbitQueue("small", `"x-max-length": 100, "x-overflow": "reject-publish"`),
		},
		Bindings:  []string{`{"source": "amq.topic", "vhost": "/", "destination": "euros", "destination_type": "queue", "routing_key": "fx/eur", "arguments": {}}`},
		Exchanges: []string{`{"name": "amq.topic", "vhost": "/", "type": "topic", "durable": true, "auto_delete": false, "internal": false, "arguments": {}}`},
		Settings: fmt.Sprintf("max_message_size = %d\nlisteners.ssl.1 = %s\nssl_options.certfile = %s\nssl_options.keyfile = %s\nssl_options.verify = verify_none",
			4<<20, brokers.HostPort(secure.port), cert, key),
	}
	for _, name := range []string{"plain", "answers", "euros", awkwardName} {
		node.Queues = append(node.Queues, brokers.RabbitQueue(name, ""))
	}
	b.Broker, err = rabbit.Start(t.Context(), "rabbit", b.port, node)
	check(t, err)
	b.rig.StartAll()

	t.Run("missing queue", func(t *testing.T) {
		b.wantSetAside(t, "missing@Far", data("lost"), int32(message.ReasonUnknownDestination))
	})
	t.Run("bad address", func(t *testing.T) {
		b.wantSetAside(t, url.PathEscape("/queues/a/b")+"@Far", data("lost"), int32(message.ReasonUnknownDestination))
	})
	t.Run("unroutable", func(t *testing.T) {
		b.wantSetAside(t, url.PathEscape("/exchanges/amq.topic/nobody")+"@Far", data("lost"), int32(message.ReasonUnknownDestination))
	})
	t.Run("too large", func(t *testing.T) {
		b.wantSetAside(t, "plain@Far", amqp.NewMessage(make([]byte, 5<<20)), int32(message.ReasonTooLarge))
	})
	t.Run("full queue", func(t *testing.T) { b.wantHeld(t, "small", 300) })
	t.Run("amqps and topics", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux takes its trusted certificates from SSL_CERT_FILE")
		}
		r := secure.rig
		r.StartAll()
		r.AwaitStatus("ME1", "the certificate to be refused", func(s api.Status) bool { return strings.Contains(s.Links[0].Reason, "unknown authority") })
		r.Kill("ME1")
		t.Setenv("SSL_CERT_FILE", cert)
		r.StartAll()
		secure.send(t, "amq.topic@Far/fx/unwanted", data("dropped"))
		secure.send(t, "amq.topic@Far/fx/eur", data("1.08"))
		if got := bodies(b.takeThere(t, "euros", 1)); got[0] != "1.08" {
			t.Errorf("got %q", got)
		}
		r.AwaitDepth("ME1", transmitterFar, 0)
		r.AwaitDepth("ME1", "queue:failed:ME1", 0)
		r.Kill("ME1")
	})
	b.testCommon(t)
}

// selfSigned writes a certificate for loopback and its key, and returns their paths.
func selfSigned(t *testing.T, lab *brokers.Lab) (cert, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = "broker"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	check(t, lab.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))))
	check(t, lab.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))))
	return lab.Path("cert.pem"), lab.Path("key.pem")
}

const artemisLimits = `
<address-setting match="fixed.#"><auto-create-queues>false</auto-create-queues><auto-create-addresses>false</auto-create-addresses></address-setting>
<address-setting match="blocking"><max-size-bytes>200000</max-size-bytes><address-full-policy>BLOCK</address-full-policy></address-setting>
<address-setting match="failing"><max-size-bytes>200000</max-size-bytes><address-full-policy>FAIL</address-full-policy></address-setting>
`

func TestALinkToArtemis(t *testing.T) {
	b := newFarBroker(t, "amqp://bench:bench@127.0.0.1:5999", "{name}")
	b.address = func(name string) string { return name }
	var err error
	b.Broker, err = b.lab.StartArtemis(t.Context(), "artemis", b.port, artemisLimits, "--no-autotune", "--nio")
	checkBroker(t, err)
	b.rig.StartAll()

	t.Run("missing queue", func(t *testing.T) {
		b.wantSetAside(t, "fixed.missing@Far", data("lost"), int32(message.ReasonUnknownDestination))
	})
	t.Run("properties too large", func(t *testing.T) {
		m := data("wordy")
		m.ApplicationProperties = map[string]any{"text": strings.Repeat("x", 900_000)}
		b.wantSetAside(t, "plain@Far", m, int32(message.ReasonTooLarge))
	})
	t.Run("full queue that fails", func(t *testing.T) { b.wantHeld(t, "failing", 300) })
	t.Run("full queue that blocks", func(t *testing.T) { b.wantHeld(t, "blocking", 1500) })
	t.Run("topic", func(t *testing.T) {
		ctx := rig.Context(t)
		subscriber, err := b.session(t).NewReceiver(ctx, "news", &amqp.ReceiverOptions{SourceCapabilities: []string{"topic"}})
		check(t, err)
		b.send(t, "topic://news?busName=Far", data("headline"))
		m, err := subscriber.Receive(ctx, nil)
		if check(t, err); string(m.GetData()) != "headline" {
			t.Errorf("got %q", m.GetData())
		}
	})
	b.testCommon(t)
}
