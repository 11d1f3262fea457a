package security

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/client"
	"busway/internal/message"
)

// shop has two engines. A owns every point, and is the gateway. Nobody dials for its links.
const shop = `
bus: Shop
tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}
engines:
  A: {address: PORT1, admin: PORT11}
  B: {address: PORT2, admin: PORT12, user: engine-b}
subscription-home: A
queues:
  q: {member: A}
  small: {member: A, max-depth: 1}
  refused: {member: A}
topic-spaces: {news: {}}
foreign-buses:
  Bank: {link: {gateway: A, ca: other-ca.pem, user: bank-gateway}}
  Depot: {link: {gateway: A}}
  "branch*": {link: {gateway: A}}
users:
  alice: {password: HASH(alice), groups: [staff]}
  bob: {password: HASH(bob), groups: [staff]}
  Shop: {password: HASH(Shop)}
  Depot: {password: HASH(Depot)}
  carol: {groups: [staff]}
roles:
  connector: [root, staff]
  sender: {"*": [root, staff]}
  receiver: {"*": [root, staff]}
  browser: {"*": [root, staff]}
  viewer: [staff]
  admin: [root]
`

func expired(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }

func TestLoginsAtBothDoors(t *testing.T) {
	t.Parallel()
	open := edit(shop, "connector: [root, staff]", "connector: [Everyone]", "viewer: [staff]", "viewer: [Everyone]")
	l := run(t, open)
	alice, carol, foreign := password("alice"), l.certificate("carol"), showing(l.other.Issue("foreign", "carol"))
	const nobody, anonymous = "", "one who has not logged in"
	logins := []struct {
		name              string
		who               login
		is, isWhereMutual string
	}{
		{"nothing", login{}, anonymous, nobody},
		{"a password", alice, "alice", nobody},
		{"a certificate", carol, "carol", "carol"},
		{"both", alice.and(carol), "alice", "alice"},
		{"a certificate that the file does not list", l.certificate("dave"), "dave", "dave"},
		{"a wrong password", login{user: "bob", password: passwordOf("alice")}, nobody, nobody},
		{"a wrong password and a certificate", login{user: "Depot", password: passwordOf("alice")}.and(carol), nobody, nobody},
		{"a password for one who has none", password("carol"), nobody, nobody},
		{"a password as the name", login{user: passwordOf("alice"), password: "alice"}, nobody, nobody},
		{"a certificate from a link's authority", foreign, nobody, nobody},
		{"that, and a password", alice.and(foreign), "alice", nobody},
		{"an expired certificate", showing(l.ca.Issue("old", "carol", expired)), nobody, nobody},
		{"a certificate only for servers", showing(l.ca.Issue("server", "carol", func(c *x509.Certificate) {
			c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		})), nobody, nobody},
		{"a certificate with no name", l.certificate(""), nobody, nobody},
		{"a certificate for Everyone", l.certificate("Everyone"), nobody, nobody},
	}
	for _, mutual := range []bool{false, true} {
		l.reload("A", edit(open, "ca: ca.pem}", fmt.Sprintf("ca: ca.pem, mutual: %t}", mutual)))
		for _, c := range logins {
			what, want := fmt.Sprintf("%s (mutual: %t)", c.name, mutual), c.is
			if mutual && c.who.user != "" && c.is == nobody {
				continue // more failures would be throttled
			} else if mutual {
				want = c.isWhereMutual
			}
			a, err := l.dial("A", c.who)
			status, _ := l.request("A", c.who, http.MethodGet, api.StatusPath, nil)
			if (status == http.StatusOK) != (want != nobody) {
				t.Errorf("%s gets %d at the admin address", what, status)
			}
			switch {
			case want == nobody:
				refused(t, what, err)
			case err != nil:
				t.Errorf("%s: %v", what, err)
			default:
				// Nobody has these roles, so each refusal says who asked.
				refused(t, what, a.send("q@Bank", text("")), want)
				_, answer := l.request("A", c.who, http.MethodPost, api.ReloadPath, api.Reload{})
				refused(t, what, errors.New(answer), want)
			}
		}
		if status, _ := l.request("A", login{}, http.MethodGet, "/readyz", nil); status != http.StatusOK {
			t.Errorf("the probe gets %d", status)
		}
	}
}

func TestACertificateGetsNoGroupsRolesByHavingItsName(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	_, err := l.dial("A", l.certificate("staff"))
	refused(t, "a certificate for a group", err, denial)
}

func TestDoorsTakeOnlyTLS(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	plain := password("alice")
	plain.noTLS = true
	_, err := l.dial("A", plain)
	refused(t, "plain AMQP", err)
	if status, _ := l.request("A", plain, http.MethodGet, api.StatusPath, nil); status != http.StatusBadRequest {
		t.Errorf("plain HTTP gets %d", status)
	}
	for _, address := range []string{l.engines["A"].Address, l.engines["A"].Admin} {
		for version, taken := range map[uint16]bool{tls.VersionTLS11: false, tls.VersionTLS12: true, tls.VersionTLS13: true} {
			config := l.tls(login{})
			config.MinVersion, config.MaxVersion = version, version
			conn, err := tls.Dial("tcp", address, config)
			if (err == nil) != taken {
				t.Errorf("%s at %s: %v", tls.VersionName(version), address, err)
			} else if taken {
				check(t, conn.Close())
			}
		}
	}
}

// greet connects to A as an engine of some bus does.
func (l *lab) greet(who login, engine, bus string) error {
	a, err := l.dialWith("A", who, &amqp.ConnOptions{Properties: map[string]any{
		"busway:protocol": uint64(1), "busway:engine": engine, "busway:bus": bus, "busway:run": uint64(1),
	}})
	if err == nil {
		_ = a.conn.Close() // the engine goes on to say what go-amqp does not expect
	}
	return err
}

func TestOnlyEnginesAndLinksAreTakenForThem(t *testing.T) {
	t.Parallel()
	l := newLab(t, shop)
	l.start("A")
	theirs := func(name string) login { return showing(l.other.Issue("their-"+name, name)) }
	logins := map[string]login{
		"nothing": {}, "alice's password": password("alice"), "carol's certificate": l.certificate("carol"),
		"an admin's certificate": l.root(), "a certificate with no name": l.certificate(""),
		"the password of Shop": password("Shop"), "our Shop": l.certificate("Shop"), "our engine-b": l.certificate("engine-b"),
		"their Shop": theirs("Shop"), "their engine-b": theirs("engine-b"),
		"their bank-gateway": theirs("bank-gateway"), "our bank-gateway": l.certificate("bank-gateway"), "their Bank": theirs("Bank"),
		"the password of Depot": password("Depot"), "our Depot": l.certificate("Depot"), "their Depot": theirs("Depot"),
		"our branch1": l.certificate("branch1"), "our branch2": l.certificate("branch2"), "their branch1": theirs("branch1"),
	}
	for bus, proofs := range map[string]string{
		"Shop": "our Shop, our engine-b", "Bank": "their bank-gateway", "Depot": "the password of Depot, our Depot", "branch1": "our branch1", "": "",
	} {
		for name, who := range logins {
			err := l.greet(who, "B", bus)
			// One that is taken may then fail in any other way.
			if taken := err == nil || !strings.Contains(err.Error(), denial); taken != slices.Contains(strings.Split(proofs, ", "), name) {
				t.Errorf("%s, as an engine of %q, gets %v", name, bus, err)
			}
		}
	}
	l.rewrite(edit(shop, "ca: ca.pem}", "ca: ca.pem, mutual: true}"))
	l.restart("A")
	refused(t, "a link's password alone, where TLS is mutual", l.greet(password("Depot"), "B", "Depot"), denial, "no certificate")
	_, err := l.dial("A", logins["their bank-gateway"])
	refused(t, "a link's certificate, as an application's", err, denial)
	_, err = l.dial("A", password("Depot").and(l.certificate("Depot")))
	refused(t, "a link's login, as an application's", err, denial, "connector role")
}

func TestAUserIDMustBeTheSenders(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	a := l.connect("B", password("alice"))
	for _, size := range []int{1, 200 << 10} {
		for id, taken := range map[string]bool{"": true, "alice": true, "bob": false, "Alice": false, "alice\x00": false} {
			m := text(strings.Repeat("x", size))
			m.Properties.UserID = []byte(id)
			m.Annotations = amqp.Annotations{message.RouteAnnotation: "forged", message.MQAnnotation: "forged", "x-opt-busway-retry": "forged"}
			if err := a.send("q", m); !taken {
				refused(t, "the user ID "+id, err, denial, `"alice"`)
				continue
			}
			got, err := a.take("q")
			check(t, err)
			if string(got.Properties.UserID) != id || strings.Contains(fmt.Sprint(got.Annotations), "forged") {
				t.Errorf("sent as %q, it has the user ID %q and the annotations %v", id, got.Properties.UserID, got.Annotations)
			}
		}
	}
	l.awaitDepth("A", "queue:q:A", 0)
}

func TestASubscriptionBelongsToWhoMadeIt(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	ctx := l.connect("A", l.root()).ctx
	kinds := []struct {
		clientID string
		options  client.ReceiverOptions
	}{
		{"app", client.ReceiverOptions{Subscription: "durable", Durable: true}},
		{"app", client.ReceiverOptions{Subscription: "shared", Durable: true, Shared: true}},
		{"", client.ReceiverOptions{Subscription: "global", Durable: true, Shared: true}},
	}
	as := func(user, engine, clientID string, do func(*client.Conn)) {
		conn, err := l.own(engine, password(user), clientID)
		check(t, err)
		do(conn)
		check(t, conn.Close())
	}
	for _, k := range kinds {
		as("alice", "B", k.clientID, func(c *client.Conn) { check(t, c.Subscribe(ctx, "news/t", k.options)) })
	}
	check(t, l.connect("A", l.root()).send("news/t", text("for alice")))
	l.restart("A")

	for _, engine := range []string{"A", "B"} {
		for _, k := range kinds {
			as("bob", engine, k.clientID, func(c *client.Conn) {
				what := fmt.Sprintf("%s at %s", k.options.Subscription, engine)
				refused(t, "attaching to "+what, c.Subscribe(ctx, "news/t", k.options), "another user")
				refused(t, "replacing "+what, c.Subscribe(ctx, "news/other", k.options), "another user")
				refused(t, "resuming and ending "+what, c.Unsubscribe(ctx, k.options.Subscription), "another user")
			})
		}
		as("alice", "B", "", func(alice *client.Conn) {
			volatile := client.ReceiverOptions{Subscription: "volatile", Shared: true}
			_, err := alice.Receiver(ctx, "news/t", volatile)
			check(t, err)
			as("bob", engine, "", func(bob *client.Conn) {
				_, err := bob.Receiver(ctx, "news/t", volatile)
				refused(t, "sharing at "+engine, err, "another user")
			})
		})
	}
	for _, k := range kinds {
		as("alice", "B", k.clientID, func(c *client.Conn) {
			r, err := c.Receiver(ctx, "news/t", k.options)
			check(t, err)
			_, err = r.Fetch(ctx)
			check(t, errors.Join(err, r.Close(), c.Unsubscribe(ctx, k.options.Subscription)))
		})
	}
}

func TestOnlyItsMakerConsumesFromATemporaryDestination(t *testing.T) {
	t.Parallel()
	l := run(t, edit(shop, `sender: {"*": [root, staff]}`, "sender: {}", `receiver: {"*": [root, staff]}`, `receiver: {"*": [root]}`))
	for _, kind := range []string{"temporary-queue", "temporary-topic"} {
		alice := l.connect("A", password("alice"))
		replies, err := alice.NewReceiver(alice.ctx, "", &amqp.ReceiverOptions{DynamicAddress: true, SourceCapabilities: []string{kind}})
		check(t, err)
		for _, engine := range []string{"A", "B"} {
			for _, who := range []login{password("alice"), l.root()} {
				refused(t, "another connection's "+kind, l.connect(engine, who).attach(replies.Address(), nil), "only the connection that made")
				_, err := must(l.own(engine, who, "")).Receiver(alice.ctx, replies.Address(), client.ReceiverOptions{Browse: true})
				refused(t, "browsing a "+kind, err, "only the connection that made")
			}
			check(t, l.connect(engine, password("bob")).send(replies.Address(), text("answer")))
			m, err := replies.Receive(alice.ctx, nil)
			check(t, errors.Join(err, replies.AcceptMessage(alice.ctx, m)))
		}
		refused(t, "another bus's "+kind, alice.send(strings.Replace(replies.Address(), "@Shop", "@Bank", 1), text("")), denial)
	}
}

func TestAMediationPointCannotBeReachedByItsOwnName(t *testing.T) {
	t.Parallel()
	l := run(t, shop+"mediations: {q: {member: A, external: true}}\n")
	a := l.connect("A", password("alice"))
	for _, name := range []string{"_PMq", "_PMq@Shop"} {
		refused(t, "sending to "+name, a.send(name, text("")))
		refused(t, "receiving from "+name, a.attach(name, nil))
	}
}
