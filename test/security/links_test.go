package security

import (
	"crypto/x509"
	"errors"
	"strings"
	"testing"

	"busway/internal/admin/api"
	"busway/test/qmgr"
	"busway/test/rig"
)

// In twoBuses, each bus has its own authority once ownAuthorities has run. The shop dials.
const twoBuses = `
bus: Shop
tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}
engines: {A: {address: PORT1, admin: PORT11}}
queues: {answers: {}}
topic-spaces: {copied: {}}
foreign-buses:
  Bank:
    link: {gateway: A, remote: PORT2, ca: other-ca.pem}
    subscribe-to: {copied: rates}
---
bus: Bank
tls: {cert: Bank.pem, key: Bank.key, ca: both.pem}
engines: {K: {address: PORT2, admin: PORT12}}
queues: {payments: {}, refused: {}}
topic-spaces: {rates: {}}
foreign-buses:
  Shop: {link: {gateway: K, exception: refused}}
users:
  partner: {password: HASH(partner)}
roles:
  connector: [root]
  sender: {payments: [Shop, partner], rates: [root], "*@Shop": [root]}
  receiver: {"*": [root], rates: [Shop]}
  admin: [root]
`

// runTwoBuses gives the bank a certificate from the other authority.
func runTwoBuses(t *testing.T, busFile, bankName string, changes ...func(*x509.Certificate)) *lab {
	t.Helper()
	t.Parallel()
	l := newLab(t, busFile)
	l.other.Issue("Bank", bankName, changes...)
	l.write("both.pem", l.read("ca.pem")+l.read("other-ca.pem"))
	l.start()
	return l
}

func noHosts(c *x509.Certificate) { c.DNSNames, c.IPAddresses = nil, nil }

func TestALinkProvesItself(t *testing.T) {
	const ours, theirs = "remote: PORT2, ca: other-ca.pem", "gateway: K, exception: refused"
	credentials := func(password string) string {
		return edit(twoBuses, ours, ours+", credentials: {user: partner, password: "+password+"}", theirs, theirs+", user: partner")
	}
	byHost := edit(twoBuses, "queues: {answers: {}}", "queues: {answers: {}}\nusers: {Bank: {password: HASH(Bank)}}\n"+
		`roles: {connector: [root], admin: [root], sender: {answers: [Bank], "*@Bank": [root]}, receiver: {"*": [root]}}`)
	for name, c := range map[string]struct {
		busFile, bankName string
		change            func(*x509.Certificate)
		reason            string // why it stays down
	}{
		"by certificate":               {twoBuses, "Bank", nil, ""},
		"by password":                  {credentials("hush-partner"), "Bank", nil, ""},
		"by pattern":                   {edit(twoBuses, "  Shop: {link", `  "Sh*": {link`), "Bank", nil, ""},
		"by the host's name":           {byHost, "bank.example", nil, ""},
		"a wrong password":             {credentials("hush-wrong"), "Bank", nil, `login as "partner" refused`},
		"the caller has another name":  {edit(twoBuses, theirs, theirs+", user: partner"), "Bank", nil, `common name "Shop"`},
		"the caller's is another's":    {edit(twoBuses, theirs, theirs+", ca: other-ca.pem"), "Bank", nil, "unknown authority"},
		"the dialled has another name": {twoBuses, "Depot", nil, `it has not proved to be "Bank": its certificate has the common name "Depot"`},
		"the dialled's is another's":   {edit(twoBuses, ours, "remote: PORT2"), "Bank", nil, "unknown authority"},
		"the dialled is another host":  {byHost, "bank.example", noHosts, "127.0.0.1"},
		"the dialled has no TLS": {edit(twoBuses, "tls: {cert: Bank.pem, key: Bank.key, ca: both.pem}\n", ""), "Bank", nil,
			"does not speak TLS"},
	} {
		t.Run(name, func(t *testing.T) {
			var changes []func(*x509.Certificate)
			if c.change != nil {
				changes = append(changes, c.change)
			}
			l := runTwoBuses(t, c.busFile, c.bankName, changes...)
			check(t, l.connect("A", l.root()).send("payments@Bank", text("pay")))
			if c.reason != "" {
				l.awaitLink("Bank", api.StateRetrying, c.reason)
				l.awaitDepth("A", "link-transmitter:Bank:A", 1)
				return
			}
			w := l.watch("K", "payments", "refused").also("A", "answers")
			w.expect("pay", "payments")
			check(t, l.connect("K", l.root()).send("answers@Shop", text("paid")))
			w.expect("paid", "answers")
		})
	}
}

func TestALinksCAMakesABusWithoutTLSDialWithIt(t *testing.T) {
	l := runTwoBuses(t, edit(twoBuses, "tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}\n", "",
		"ca: other-ca.pem", "ca: other-ca.pem, credentials: {user: partner, password: hush-partner}", "gateway: K", "gateway: K, user: partner"), "Bank")
	check(t, l.connect("A", login{noTLS: true}).send("payments@Bank", text("pay")))
	l.watch("K", "payments").expect("pay", "payments")
}

func TestAReloadChangesWhatALinkMayDo(t *testing.T) {
	l := runTwoBuses(t, twoBuses, "Bank")
	w := l.watch("A", "copied/t")
	shop, bank := l.connect("A", l.root()), l.connect("K", l.root())
	awaitRates := func(body string) {
		eventually(t, body, func() bool {
			check(t, bank.send("rates/t", text(body)))
			return w.has(body)
		})
	}
	awaitRates("before")

	l.reload("K", edit(twoBuses, "payments: [Shop, partner]", "payments: [partner]", ", rates: [Shop]", ""))
	check(t, bank.send("rates/t", text("meanwhile")))
	check(t, shop.send("payments@Bank", text("pay")))
	l.restart("K")
	w.also("K", "payments")
	bank = l.connect("K", l.root())
	check(t, bank.send("rates/t", text("after a restart")))
	l.awaitDepth("K", "queue:refused:K", 1)

	l.reload("K", twoBuses)
	call[api.Progress](l, "K", l.root(), api.MessageActionPath, api.MessageAction{Point: "refused", Action: api.Retry, All: true})
	w.expect("pay", "payments")
	if awaitRates("again"); w.has("meanwhile") || w.has("after a restart") {
		t.Error("a publication has crossed the link while its user lacked the role")
	}

	l.reload("K", edit(twoBuses, "gateway: K", "gateway: K, user: partner"))
	l.awaitLink("Bank", api.StateRetrying, `"partner"`)
}

func TestALinkEndsWithItsProof(t *testing.T) {
	t.Run("its password", func(t *testing.T) {
		file := edit(twoBuses, "ca: other-ca.pem", "ca: other-ca.pem, credentials: {user: partner, password: hush-partner}", "gateway: K", "gateway: K, user: partner")
		l := runTwoBuses(t, file, "Bank")
		l.awaitLink("Bank", api.StateRunning, "")
		file = edit(file, "HASH(partner)", "HASH(new)")
		l.reload("K", file)
		l.awaitLink("Bank", api.StateRetrying, "refused")
		l.reload("A", edit(file, "hush-partner", "hush-new"))
		l.awaitLink("Bank", api.StateRunning, "")
	})
	t.Run("its authority", func(t *testing.T) {
		l := runTwoBuses(t, twoBuses, "Bank")
		l.awaitLink("Bank", api.StateRunning, "")
		l.write("other-ca.pem", l.read("ca.pem"))
		l.awaitLink("Bank", api.StateRetrying, "unknown authority")
	})
}

const withMQ = `
bus: Shop
tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}
engines: {A: {address: PORT1, admin: PORT11}}
queues: {in: {}}
foreign-buses:
  QM:
    mq-link:
      gateway: A
      ca: other-ca.pem
      virtual-queue-manager: SHOP
      sender: {channel: SHOP.TO.QM, remote: PORT90}
      receiver: {channel: QM.TO.SHOP, listen: PORT91}
`

// awaitMQRefusal waits until neither channel runs, and the bus has said why.
func (l *lab) awaitMQRefusal(m *qmgr.Manager, reason string) {
	l.t.Helper()
	l.awaitLink("QM", api.StateRetrying, reason)
	check(l.t, m.Put("in", "SHOP", mqText("unwelcome"))) // an idle sender would learn of it only by its heartbeat
	eventually(l.t, "the queue manager's sender to be refused", func() bool {
		status := m.Channel("QM.TO.SHOP")
		_, told := errors.AsType[qmgr.Refusal](status.Ended)
		return told && !status.Running && strings.Contains(l.logged(), "the MQ channel QM.TO.SHOP: it has not proved")
	})
}

func TestMQChannelsRunOverTLSWhileTheirAuthorityIsTrusted(t *testing.T) {
	t.Parallel()
	l := run(t, withMQ)
	m, a := l.manager("A", l.other.Issue("QM", "QM", noHosts)), l.connect("A", l.root())
	large := "large" + strings.Repeat(" ", 300<<10)
	check(t, m.Put("in", "SHOP", mqText(large)))
	l.watch("A", "in").expect("large", "in")
	check(t, a.send("Q@QM", text(large)))
	must(m.AwaitDepth(a.ctx, "Q", func(depth int) bool { return depth == 1 }))
	if got := m.Take("Q")[0].Data; string(got) != large {
		t.Errorf("the queue manager has got %d bytes, which differ", len(got))
	}
	l.write("other-ca.pem", l.read("ca.pem"))
	l.awaitMQRefusal(m, "unknown authority")
}

func TestAQueueManagerWithAnotherCertificateIsRefusedBothWays(t *testing.T) {
	for reason, ofOtherCA := range map[string]bool{`common name "QM2"`: true, "unknown authority": false} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			l := run(t, withMQ)
			id := l.ca.Issue("QM", "QM")
			if ofOtherCA {
				id = l.other.Issue("QM", "QM2")
			}
			m := l.manager("A", id)
			check(t, l.connect("A", l.root()).send("Q@QM", text("out")))
			l.awaitMQRefusal(m, reason)
			if l.awaitDepth("A", "queue:in:A", 0); m.Depth("Q") != 0 {
				t.Error("the queue manager has been sent a message")
			}
		})
	}
}

func TestAnInsecureMQLinkHasNoTLS(t *testing.T) {
	t.Parallel()
	l := run(t, edit(withMQ, "ca: other-ca.pem", "insecure: true"))
	m := l.startManager("A", qmgr.Config{})
	check(t, m.Put("in", "SHOP", mqText("in")))
	l.watch("A", "in").expect("in", "in")
	check(t, l.connect("A", l.root()).send("Q@QM", text("out")))
	must(m.AwaitDepth(rig.Context(t), "Q", func(depth int) bool { return depth == 1 }))
}

// In withBroker, the bank is only a broker to the shop.
const withBroker = `
bus: Shop
tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}
engines: {A: {address: PORT1, admin: PORT11}}
queues: {in: {}}
foreign-buses:
  Bank: {amqp-link: {gateway: A, remote: "amqps://PORT2", ca: other-ca.pem, pull: {loop: in}}}
---
bus: Bank
tls: {cert: Bank.pem, key: Bank.key, ca: ca.pem}
engines: {K: {address: PORT2}}
queues: {loop: {}}
users: {partner: {password: HASH(partner)}}
roles: {connector: [Shop], sender: {loop: [Shop]}, receiver: {loop: [Shop]}}
`

func TestAnAMQPLinkRunsOverTLSWhileItsAuthorityIsTrusted(t *testing.T) {
	for name, busFile := range map[string]string{
		"by certificate": withBroker,
		"by password":    edit(withBroker, "[Shop]", "[partner]", "pull:", "credentials: {user: partner, password: hush-partner}, pull:"),
	} {
		t.Run(name, func(t *testing.T) {
			l := runTwoBuses(t, busFile, "any name")
			check(t, l.connect("A", l.root()).send("loop@Bank", text("there and back")))
			l.watch("A", "in").expect("there and back", "in")
			l.write("other-ca.pem", l.read("ca.pem"))
			l.awaitLink("Bank", api.StateRetrying, "unknown authority")
		})
	}
}

func TestAnAMQPLinkSaysWhyItIsRefused(t *testing.T) {
	t.Run("another host", func(t *testing.T) {
		runTwoBuses(t, withBroker, "Bank", noHosts).awaitLink("Bank", api.StateRetrying, "127.0.0.1")
	})
	t.Run("no authority", func(t *testing.T) {
		runTwoBuses(t, edit(withBroker, "ca: other-ca.pem, ", ""), "Bank").awaitLink("Bank", api.StateRetrying, "certificate")
	})
	t.Run("a wrong password", func(t *testing.T) {
		file := edit(withBroker, "pull:", "credentials: {user: partner, password: hush-wrong}, pull:")
		runTwoBuses(t, file, "Bank").awaitLink("Bank", api.StateRetrying, "refused")
	})
}

func TestAUserIDDoesNotStopAMessageAtASecureBroker(t *testing.T) {
	l := runTwoBuses(t, withBroker, "Bank")
	m := text("signed")
	m.Properties.UserID = []byte("root")
	check(t, l.connect("A", l.root()).send("loop@Bank", m))
	l.watch("A", "in").expect("signed", "in")
}
