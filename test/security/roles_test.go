package security

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/client"
	"busway/test/qmgr"
	"busway/test/rig"
)

// In everyDoor, each role is granted to a group of its own. A owns every point, and is the gateway.
const everyDoor = `
bus: Shop
tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}
engines:
  A: {address: PORT1, admin: PORT11}
  B: {address: PORT2, admin: PORT12}
subscription-home: A
queues:
  in: {member: A}
  out: {member: A}
  screened: {member: A}
  other: {member: A}
  refused: {member: A}
topic-spaces: {news: {}, feed: {}}
aliases:
  in-alias: {target: in}
  out-alias: {target: out}
  far-alias: {target: there@Far}
mediations:
  screened: {member: A, external: true}
foreign-buses:
  Far:
    link: {gateway: A, remote: PORT3, exception: refused}
    subscribe-to: {feed: far-feed}
  Next:
    link: {gateway: A, remote: PORT4}
  QM:
    mq-link:
      gateway: A
      exception: refused
      virtual-queue-manager: SHOP
      sender: {channel: SHOP.TO.QM, remote: PORT90}
      receiver: {channel: QM.TO.SHOP, listen: PORT91}
  Broker:
    amqp-link: {gateway: A, remote: "amqps://PORT5", ca: ca.pem, exception: refused, pull: {outbox: in}}
users:
  stranger: {password: HASH(stranger)}
  connector: {password: HASH(connector), groups: [apps]}
  sender: {password: HASH(sender), groups: [apps, senders]}
  receiver: {password: HASH(receiver), groups: [apps, receivers]}
  browser: {password: HASH(browser), groups: [apps, browsers]}
  mediator: {password: HASH(mediator), groups: [apps, mediators]}
  viewer: {password: HASH(viewer), groups: [viewers]}
  auditor: {password: HASH(auditor), groups: [viewers, browsers]}
  admin: {password: HASH(admin), groups: [admins]}
  exporter: {password: HASH(exporter), groups: [apps, exporters]}
  treasurer: {password: HASH(treasurer), groups: [apps, treasurers]}
  outsider: {password: HASH(outsider), groups: [senders, receivers, browsers, mediators, exporters]}
  neighbour: {password: HASH(neighbour), groups: [apps, neighbours]}
  Far: {groups: [LINKS]}
  QM: {groups: [LINKS]}
  Broker: {groups: [LINKS]}
roles:
  connector: [root, apps]
  sender:
    "*": [root]
    "i*": [senders]
    news: [senders]
    feed: [senders]
    screened: [senders]
    other: [neighbours]
    "*@Far": [exporters]
    "*@Next": [exporters]
    "*@QM": [exporters]
    "*@Broker": [exporters]
    payroll@Far: [treasurers]
  receiver: {"*": [root], out: [receivers], news: [receivers], screened: [receivers], other: [neighbours]}
  browser: {out: [browsers], screened: [browsers], other: [neighbours]}
  mediator: {screened: [mediators], other: [neighbours]}
  viewer: [viewers]
  admin: [root, admins]
---
bus: Far
tls: {cert: Far.pem, key: Far.key, ca: ca.pem}
engines: {F: {address: PORT3}}
queues: {there: {}, payroll: {}}
topic-spaces: {far-feed: {}, far-news: {}}
foreign-buses:
  Shop:
    link: {gateway: F}
    subscribe-to: {far-news: news}
  Next: {via: Shop}
---
bus: Next
tls: {cert: Next.pem, key: Next.key, ca: ca.pem}
engines: {N: {address: PORT4}}
queues: {beyond: {}}
foreign-buses:
  Shop: {link: {gateway: N}}
---
bus: Broker
tls: {cert: Broker.pem, key: Broker.key, ca: ca.pem, mutual: true}
engines: {R: {address: PORT5}}
queues: {inbox: {}, outbox: {}}
`

// The users of everyDoor. The stranger has no role, the outsider all but `connector`, and the neighbour all on
// another queue.
var (
	connectors = []string{"connector", "sender", "receiver", "browser", "mediator", "exporter", "treasurer", "neighbour"}
	everyone   = append([]string{"anonymous", "stranger", "outsider", "viewer", "auditor", "admin"}, connectors...)
)

func loginOf(user string) login {
	if user == "anonymous" {
		return login{}
	}
	return password(user)
}

func TestEveryRoleAtEveryDoor(t *testing.T) {
	t.Parallel()
	l := run(t, everyDoor)
	manager := l.manager("A", l.certificate("QM").certificate[0])
	w := l.watch("A", "in", "screened", "refused", "news/t", "feed/t").
		also("F", "there", "payroll", "far-news/abroad").also("N", "beyond").also("R", "inbox")
	denied := slices.Concat(w.tryApplications(), w.tryLinks(manager))
	l.tryAdmin()
	for _, body := range denied {
		if w.has(body) {
			t.Errorf("%s was denied, but has arrived", body)
		}
	}
	if exported := manager.Take("Q"); len(exported) != 2 {
		t.Errorf("the queue manager has %d messages, and the exporter sent 2", len(exported))
	}
}

// An attempt is one user's try at an operation. body names it.
type attempt struct {
	*lab
	*app
	engine, user, body string
}

type operation func(attempt) error

func sending(address string) operation {
	return func(a attempt) error { return a.send(address, text(a.body)) }
}

func sendingLarge(address string, anonymously bool) operation {
	return func(a attempt) error {
		m := text(a.body + strings.Repeat(" ", 200<<10))
		if m.Properties.To = &address; anonymously {
			return a.send("", m)
		}
		return a.send(address, m)
	}
}

// relaying sends through an anonymous producer, which has first sent where the neighbour may.
func relaying(address string) operation {
	return func(a attempt) error {
		sender, err := a.NewSender(a.ctx, "", nil)
		check(a.t, err)
		defer func() { check(a.t, sender.Close(a.ctx)) }()
		first, m := text("first"), text(a.body)
		first.Properties.To, m.Properties.To = new("other"), &address
		if err := sender.Send(a.ctx, first, nil); (err == nil) != (a.user == "neighbour") {
			a.t.Errorf("%s: sending to the neighbour's queue gives %v", a.body, err)
		}
		return sender.Send(a.ctx, m, nil)
	}
}

// owning runs an operation on a connection of Busway's own client.
func owning(do func(attempt, *client.Conn) error) operation {
	return func(a attempt) error {
		conn, err := a.own(a.engine, password(a.user), "")
		check(a.t, err)
		defer func() { check(a.t, conn.Close()) }()
		return do(a, conn)
	}
}

func committing(address string) operation {
	return owning(func(a attempt, conn *client.Conn) error {
		transactions, err := conn.Transact(a.ctx)
		check(a.t, err)
		sender, err := conn.Sender(a.ctx, address, client.SenderOptions{Window: 1})
		if err != nil {
			return err
		}
		check(a.t, sender.Send(a.ctx, &client.Outgoing{Durable: true, Body: []byte(a.body)}))
		return transactions.Commit(a.ctx)
	})
}

func browsing(address string) operation {
	return owning(func(a attempt, conn *client.Conn) error {
		browser, err := conn.Receiver(a.ctx, address, client.ReceiverOptions{Browse: true, Limit: 1})
		if err == nil {
			_, err = browser.Fetch(a.ctx)
		}
		return err
	})
}

func receiving(address string) operation {
	return func(a attempt) error {
		_, err := a.take(address)
		return err
	}
}

func subscribing(o amqp.ReceiverOptions) operation {
	return func(a attempt) error { return a.attach("news/t", &o) }
}

// tryApplications returns the bodies that must never arrive.
func (w *watcher) tryApplications() (denied []string) {
	operations := []struct {
		name    string
		do      operation
		allowed string
		arrives string // where, if that is watched
	}{
		{"send", sending("in"), "sender", "in"},
		{"send by the full name", sending("in@Shop"), "sender", "in"},
		{"send by an alias", sending("in-alias"), "sender", "in"},
		{"send anonymously", relaying("in"), "sender", "in"},
		{"send anonymously by an alias", relaying("in-alias"), "sender", "in"},
		{"send in a transaction", committing("in"), "sender", "in"},
		{"send a large message", sendingLarge("in", false), "sender", "in"},
		{"send a large message anonymously", sendingLarge("in", true), "sender", "in"},
		{"send to an exception destination", sending("_SYSTEM.Exception.Destination.A"), "", ""},
		{"publish", sending("news/t"), "sender", "news/t"},
		{"publish anonymously", relaying("news/t"), "sender", "news/t"},
		{"publish in the default space", sending("Default.Topic.Space/t"), "", ""},
		{"send to a mediation", sending("screened"), "sender mediator", ""},
		{"send past a mediation", sending("screened?point=mediation"), "mediator", "screened"},
		{"send past a mediation anonymously", relaying("screened?point=mediation"), "mediator", "screened"},
		{"send to a foreign bus", sending("there@Far"), "exporter", "there"},
		{"send to a foreign bus by an alias", sending("far-alias"), "exporter", "there"},
		{"send to a foreign bus anonymously", relaying("there@Far"), "exporter", "there"},
		{"send to a foreign destination", sending("payroll@Far"), "treasurer", "payroll"},
		{"send to a queue manager", sending("Q@QM"), "exporter", ""},
		{"send to a broker", sending("inbox@Broker"), "exporter", "inbox"},
		{"receive", receiving("out"), "receiver", ""},
		{"receive by an alias", receiving("out-alias"), "receiver", ""},
		{"receive from an exception destination", receiving("_SYSTEM.Exception.Destination.A"), "", ""},
		{"browse", browsing("out"), "browser", ""},
		{"browse by an alias", browsing("out-alias"), "browser", ""},
		{"browse a mediation point", browsing("screened?point=mediation"), "mediator", ""},
		{"receive from a mediation point", receiving("screened?point=mediation"), "mediator", ""},
		{"subscribe", subscribing(amqp.ReceiverOptions{}), "receiver", ""},
		{"subscribe durably", subscribing(amqp.ReceiverOptions{Name: "d", SourceDurability: amqp.DurabilityUnsettledState}), "receiver", ""},
		{"share a subscription", subscribing(amqp.ReceiverOptions{Name: "s", SourceCapabilities: []string{"shared"}}), "receiver", ""},
	}
	root := w.connect("A", w.root())
	for range 6 {
		check(w.t, root.send("out", text("stock")))
	}
	for _, engine := range []string{"A", "B"} {
		for _, user := range everyone {
			a, err := w.dial(engine, loginOf(user))
			if !slices.Contains(connectors, user) {
				refused(w.t, user+" connecting to "+engine, err, denial, "connector role")
				continue
			}
			check(w.t, err)
			for _, o := range operations {
				body := fmt.Sprintf("%s at %s: %s", user, engine, o.name)
				switch err := o.do(attempt{w.lab, a, engine, user, body}); {
				case !slices.Contains(strings.Fields(o.allowed), user):
					refused(w.t, body, err, "not authorised", "lacks the", user)
					denied = append(denied, body)
				case err != nil:
					w.t.Errorf("%s: %v", body, err)
				case o.arrives != "":
					w.expect(body, o.arrives)
				}
			}
		}
	}
	return denied
}

// tryLinks gives the links' users each role in turn. It returns the bodies that must never arrive.
func (w *watcher) tryLinks(manager *qmgr.Manager) (denied []string) {
	shop, far, broker := w.connect("A", w.root()), w.connect("F", w.root()), w.connect("R", w.root())
	arrivals := []struct {
		name    string
		send    func(body string) error
		allowed string
		arrives string
	}{
		{"a link", func(b string) error { return far.send("in@Shop", text(b)) }, "senders", "in"},
		{"a link, by an alias", func(b string) error { return far.send("in-alias@Shop", text(b)) }, "senders", "in"},
		{"a link, to a topic", func(b string) error { return far.send("feed@Shop/t", text(b)) }, "senders", "feed/t"},
		{"a link, passing through", func(b string) error { return far.send("beyond@Next", text(b)) }, "exporters", "beyond"},
		{"subscribe-to", func(b string) error { return far.send("far-feed/t", text(b)) }, "senders", "feed/t"},
		{"an MQ channel", func(b string) error { return manager.Put("in", "SHOP", mqText(b)) }, "senders", "in"},
		{"a pull", func(b string) error { return broker.send("outbox", text(b)) }, "senders", "in"},
	}
	for _, group := range []string{"apps", "senders", "receivers", "browsers", "mediators", "viewers", "admins", "exporters", "neighbours"} {
		reload := func() { w.reload("B", edit(everyDoor, "LINKS", group)) }
		if body := group + ": a foreign subscription"; group == "receivers" {
			reload()
			eventually(w.t, body, func() bool {
				check(w.t, shop.send("news/abroad", text(body)))
				return w.has(body)
			})
		} else {
			w.awaitLog("a subscription from another bus is ignored", reload)
			check(w.t, shop.send("news/abroad", text(body)))
			denied = append(denied, body)
		}
		for _, a := range arrivals {
			check(w.t, a.send(group+": "+a.name))
		}
		for _, a := range arrivals {
			if a.allowed == group {
				w.expect(group+": "+a.name, a.arrives)
			} else {
				w.expectRefused(group + ": " + a.name)
			}
		}
	}
	_, err := manager.AwaitDepth(rig.Context(w.t), "Q", func(depth int) bool { return depth >= 2 })
	check(w.t, err)
	return denied
}

func (l *lab) tryAdmin() {
	const viewers, auditors, out = "viewer auditor admin", "auditor admin", "?point=queue:out:A"
	number := call[api.MessagePage](l, "A", l.root(), api.MessagesPath+out, nil).Messages[0].Number
	content, selector := fmt.Sprint("&number=", number), "selector=x%3D1"
	// One with a body is a post. Those that are let in get 200, or 422 if they ask for what is not there.
	requests := []struct {
		path, query string
		body        any
		allowed     string
	}{
		{"/healthz", "", nil, strings.Join(everyone, " ")},
		{"/readyz", "", nil, strings.Join(everyone, " ")},
		{"/", "", nil, viewers},
		{"/metrics", "", nil, viewers},
		{api.OpenAPIPath + ".json", "", nil, viewers},
		{api.StatusPath, "", nil, viewers},
		{api.RoutePath, "?address=in", nil, viewers},
		{api.ScriptPath, "?bus=QM", nil, viewers},
		{api.SubscriptionsPath, "", nil, viewers},
		{api.FindPath, "?id=x", nil, viewers},
		{api.FindPath, out + "&" + selector, nil, "admin"},
		{api.MessagesPath, out, nil, viewers},
		{api.MessagesPath, out + "&" + selector, nil, auditors},
		{api.MessagesPath, "?point=in&" + selector, nil, "admin"},
		{api.MessagesPath, "?point=in&selector=&" + selector, nil, "admin"},
		{api.MessagePath, out + content, nil, auditors},
		{api.MessagePath, "?point=out" + content, nil, auditors},
		{api.MessagePath, "?point=queue:other:A" + content, nil, "admin"},
		{api.MessagePath, "?point=queue:other:A&point=out" + content, nil, "admin"},
		{api.MessagePath, "?point=mediation:screened:A" + content, nil, "admin"},
		{api.MessageActionPath, "", api.MessageAction{Point: "out", Action: api.Delete, All: true, DryRun: true}, "admin"},
		{api.DeleteSubscriptionPath, "", api.Deletion{Subscription: "none"}, "admin"},
		{api.ReloadPath, "", api.Reload{DryRun: true}, "admin"},
		{api.BackupPath, "", api.Backup{Dir: "relative"}, "admin"},
		{api.LinkPath, "", api.LinkAction{Bus: "Far", Action: api.LinkStart}, "admin"},
	}
	untried := map[string]bool{}
	for path, methods := range call[struct{ Paths map[string]map[string]any }](l, "A", l.root(), api.OpenAPIPath+".json", nil).Paths {
		for method := range methods {
			untried[strings.ToUpper(method)+" "+path] = true
		}
	}
	for _, r := range requests {
		method := http.MethodGet
		if r.body != nil {
			method = http.MethodPost
		}
		delete(untried, method+" "+r.path)
		for _, user := range everyone {
			want := []int{http.StatusForbidden}
			if slices.Contains(strings.Fields(r.allowed), user) {
				want = []int{http.StatusOK, http.StatusUnprocessableEntity}
			} else if user == "anonymous" {
				want = []int{http.StatusUnauthorized}
			}
			got, answer := l.request("B", loginOf(user), method, r.path+r.query, r.body)
			if !slices.Contains(want, got) {
				l.t.Errorf("%s %s%s as %s gives %d, not %v: %.200s", method, r.path, r.query, user, got, want, answer)
			} else if strings.Contains(answer, `"stock"`) != (got == http.StatusOK && r.path == api.MessagePath && r.allowed == auditors) {
				l.t.Errorf("%s%s as %s shows a body where it should not, or the reverse: %.200s", r.path, r.query, user, answer)
			}
		}
	}
	if len(untried) > 0 {
		l.t.Errorf("the table lacks %v", slices.Sorted(maps.Keys(untried)))
	}
}
