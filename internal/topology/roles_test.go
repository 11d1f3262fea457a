package topology

import (
	"errors"
	"strings"
	"testing"
)

const (
	aHash  = "$2a$04$abcdefghijklmnopqrstuuPp7HPfoAs8I2dCQCQ/fW7zEJv8I8C8e"
	secret = "hunter2"
)

const withRoles = oneEngine + `queues: {orders: {}, "replies.*": {}, open: {}}
foreign-buses: {Bus2: {link: {gateway: ME1}}, "shop*": {link: {gateway: ME1}}}
users:
  alice: {groups: [shop]}
  bob: {password: "` + aHash + `"}
roles:
  connector: [AllAuthenticated]
  sender: {"*": [bob], orders: [shop], open: [Everyone], "*@Bus2": [shop], PAY@Bus2: [bob], "in.*@shop*": [shop]}
  receiver: {"replies.*": [shop], orders@Bus1: [carol]}
  mediator: {orders: [scanner]}
  admin: [bob]
`

func TestRolesOnDestinations(t *testing.T) {
	bus := mustParse(t, withRoles)
	for _, c := range []struct {
		user             string
		role             Role
		destination, bus string
		allowed          bool
	}{
		{"alice", Sender, "orders", "", true},
		{"bob", Sender, "orders", "", true},      // a pattern counts beside a name
		{"shop", Sender, "orders", "", false},    // a group's name is no user's
		{"alice", Receiver, "orders", "", false}, // one role is not another
		{"carol", Receiver, "orders", "", true},  // who need not be among the users
		{"carol", Browser, "orders", "", false},  // nor does it bring another
		{"scanner", Sender, "orders", "", true},  // but for this one
		{"alice", Mediator, "orders", "", false},
		{"", Sender, "open", "", true},
		{"", Sender, "orders", "", false},
		{Everyone, Sender, "orders", "", false},
		{"alice", Receiver, "replies.7", "", true},
		{"alice", Sender, "Q", "Bus2", true},
		{"bob", Sender, "Q", "Bus2", false}, // * is this bus's only
		{"alice", Sender, "PAY", "Bus2", false},
		{"bob", Sender, "PAY", "Bus2", true},
		{"alice", Sender, "in.x", "shop9", true},
		{"alice", Sender, "out.x", "shop9", false},
		{"carol", Sender, "_QME1_0123", "", true},
		{"carol", Sender, "_QME1_0123", "Bus2", false},
	} {
		if err := bus.MayOn(c.user, c.role, c.destination, c.bus); (err == nil) != c.allowed || err != nil && !errors.Is(err, ErrDenied) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestRolesOnTheBus(t *testing.T) {
	bus, usersOnly := mustParse(t, withRoles), mustParse(t, oneEngine+"users: {alice: {}}")
	for i, c := range []struct {
		err     error
		allowed bool
	}{
		{bus.May("anyone", Connector), true},
		{bus.May("", Connector), false},
		{bus.May(Everyone, Connector), false},
		{bus.May("bob", Viewer), true},
		{bus.May("alice", Viewer), false},
		{usersOnly.May("alice", Connector), false},
		{mustParse(t, oneEngine+"roles:").May("alice", Connector), false},
		{mustParse(t, oneEngine+"tls: {cert: a, key: b}").May("", Admin), true},
	} {
		if (c.err == nil) != c.allowed {
			t.Errorf("case %d: %v", i, c.err)
		}
	}
}

func TestSecurityMistakes(t *testing.T) {
	const far = "bus: B\nengines: {E: {address: 'far.example.com:1'}}\n"
	const mq = "mq-link: {gateway: ME1, receiver: {channel: IN, listen: '127.0.0.1:9'}"
	for text, want := range map[string]string{
		twoEngines + "roles: {}":                                                                          "the engines must prove who they are",
		twoEngines + "tls: {cert: a, key: b}":                                                             `"ca" is missing`,
		oneEngine + "tls: {cert: a, key: b, mutual: true}":                                                `"ca" is missing`,
		oneEngine + "tls: {cert: a}":                                                                      `"key" is missing`,
		far + "tls: {cert: a, key: b}":                                                                    "beyond loopback",
		far + "roles: {}":                                                                                 "beyond loopback",
		far + "roles: {}\ntls: {cert: a, key: b}":                                                         "",
		oneEngine + "users: {Everyone: {}}":                                                               "every bus has a group of this name",
		oneEngine + "roles:\n  connector: shop, audit":                                                    "put a list in brackets",
		oneEngine + "roles:\n  connector: 'Shop, Inc'":                                                    "",
		oneEngine + "history:\n  properties: a, b":                                                        "put a list in brackets",
		oneEngine + "roles: {connector: ['*']}":                                                           "write AllAuthenticated",
		oneEngine + "queues: {orders: {}}\nroles: {sender: {order: [a]}}":                                 `did you mean "orders"?`,
		oneEngine + "queues: {q: {}}\naliases: {a: {target: q}}\nroles: {sender: {a: [a]}}":               `is an alias, and roles go by where a message really goes; name "q"`,
		oneEngine + "queues: {q: {}}\nroles: {sender: {q: [a], q@Bus1: [b]}}":                             "has an entry already",
		oneEngine + "roles: {sender: {'*@Bus2': [a]}}":                                                    "is not a foreign bus",
		oneEngine + "foreign-buses: {Bus2: {link: {gateway: ME1}}}\nroles: {receiver: {q@Bus2: [a]}}":     "can only be sent to",
		oneEngine + "roles: {}\nforeign-buses: {Bus2: {link: {gateway: ME1, remote: 'x.example.com:1'}}}": "without TLS",
		oneEngine + "foreign-buses: {Bus2: {link: {gateway: ME1, remote: 'x.example.com:1', credentials: {user: a, password: b}}}}": "without TLS",
		oneEngine + "foreign-buses: {Bus2: {link: {gateway: ME1, ca: a.pem, insecure: true}}}":                                      "leaves it unused",
		oneEngine + "foreign-buses: {R: {amqp-link: {gateway: ME1, remote: 'amqp://x', ca: a.pem}}}":                                "amqps://",
		oneEngine + "roles: {}\nforeign-buses: {QM: {" + mq + "}}}":                                                                 "only by a certificate",
		oneEngine + "roles: {}\nforeign-buses: {QM: {" + mq + ", insecure: true}}}":                                                 "",
	} {
		_, err := Parse("f", []byte(text))
		if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s\ngives %v, want %q", text, err, want)
		}
	}
}

func TestNoMistakeQuotesASecret(t *testing.T) {
	t.Setenv("TEST_SECRET", secret)
	const link = "foreign-buses: {B2: {link: {gateway: ME1, credentials: %}}}"
	for _, text := range []string{
		"users: {alice: {password: hunter2}}",
		"users: {alice: {password: '${TEST_SECRET}'}}",
		"users: {alice: hunter2}",
		"users: {alice: {password:hunter2}}",
		"users: {alice: {password: !hunter2 }}",
		"users: {alice: {password: *hunter2 }}",
		"users: {alice: {password: {hunter2}}}",
		"users: {alice: {password: 'hunter2}}",
		"users: [alice, hunter2]",
		"tls: {key: a, cert: '-----BEGIN hunter2'}",
		"foreign-buses: {B2: {link: {gateway: ME1, remote: 'u:hunter2@x:5671'}}}",
		"foreign-buses: {R: {amqp-link: {gateway: ME1, remote: 'amqp://u:hunter2@far.example.com'}}}",
		"history: {store:postgres://u:hunter2@h/db}",
		"tls: {cert: a, key: '-----BEGIN hunter2'}",
		strings.Replace(link, "%", "bus1:hunter2", 1),
		strings.Replace(link, "%", "{user: a, password: x,hunter2}", 1),
		strings.Replace(link, "%", "{user: a, password: '${hunter2!'}", 1),
		"foreign-buses: {R: {amqp-link: {gateway: ME1, remote: 'http://u:hunter2@x'}}}",
		"foreign-buses: {R: {amqp-link: {gateway: ME1, remote: 'amqp://u:hunter2@x}}}",
		"foreign-buses: {B2: {link: {gateway: ME1, remote: 'amqps://u:hunter2@x:5671'}}}",
	} {
		if _, err := Parse("f", []byte(oneEngine+text)); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s\ngives %v", text, err)
		}
	}
}
