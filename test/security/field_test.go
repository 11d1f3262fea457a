package security

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/test/pki"
	"busway/test/rig"
)

const sameAuthority = `
bus: Shop
tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}
engines: {A: {address: PORT1, admin: PORT11}}
foreign-buses: {Bank: {link: {gateway: A, remote: PORT2}}}
users: {root: {password: HASH(root)}}
roles: {connector: [root], admin: [root], sender: {"*@Bank": [root]}}
---
bus: Bank
tls: {cert: Bank.pem, key: Bank.key, ca: ca.pem}
engines: {K: {address: PORT2, admin: PORT12}}
queues: {payments: {}}
foreign-buses: {Shop: {link: {gateway: K}}}
users: {root: {password: HASH(root)}}
roles: {connector: [root], admin: [root], sender: {payments: [Shop]}, receiver: {payments: [root]}}
`

// A flow is numbered messages from the shop to the bank, on connections that must last throughout.
type flow struct {
	arrived atomic.Int64
	stop    chan struct{}
	ended   chan error
}

func startFlow(l *lab) *flow {
	const last = "last"
	from, to := l.connect("A", password("root")), l.connect("K", password("root"))
	ctx := l.t.Context()
	sender, receiver := must(from.NewSender(ctx, "payments@Bank", nil)), must(to.NewReceiver(ctx, "payments", &amqp.ReceiverOptions{Credit: 100}))
	f := &flow{stop: make(chan struct{}), ended: make(chan error, 2)}
	go func() {
		for n := 0; ; n++ {
			select {
			case <-f.stop:
				f.ended <- sender.Send(ctx, text(fmt.Sprint(n, last)), nil)
				return
			case <-time.After(5 * time.Millisecond):
			}
			if err := sender.Send(ctx, text(fmt.Sprint(n)), nil); err != nil {
				f.ended <- err
				return
			}
		}
	}()
	go func() {
		for n := 0; ; n++ {
			m, err := receiver.Receive(ctx, nil)
			if err == nil {
				err = receiver.AcceptMessage(ctx, m)
			}
			if err != nil || string(m.GetData()) == fmt.Sprint(n, last) {
				f.ended <- err
				return
			} else if string(m.GetData()) != fmt.Sprint(n) {
				f.ended <- fmt.Errorf("message %s came in the place of %d", m.GetData(), n)
				return
			}
			f.arrived.Add(1)
		}
	}()
	return f
}

func TestFieldALinkUnderLoadChangesItsCertificatesAndTheirAuthority(t *testing.T) {
	t.Parallel()
	l := run(t, sameAuthority)
	f, operator := startFlow(l), password("root")
	reload := func(engine string) api.Report {
		return call[api.Report](l, engine, operator, api.ReloadPath, api.Reload{})
	}
	shown := map[string]pki.Identity{}
	issue := func(by *pki.Authority) { shown["A"], shown["K"] = by.Issue("Shop", "Shop"), by.Issue("Bank", "Bank") }
	reconnect := func() {
		t.Helper()
		for engine, id := range shown {
			if !l.shows(engine, id) {
				t.Fatalf("%s shows another certificate", engine)
			}
		}
		l.awaitLog("msg=disconnected", func() {
			call[api.Outcome](l, "A", operator, api.LinkPath, api.LinkAction{Bus: "Bank", Action: api.LinkStop})
		})
		l.awaitLog("msg=connected", func() {
			call[api.Outcome](l, "A", operator, api.LinkPath, api.LinkAction{Bus: "Bank", Action: api.LinkStart})
		})
		before := f.arrived.Load()
		eventually(t, "messages on the new connection", func() bool { return f.arrived.Load() > before+10 || len(f.ended) > 0 })
	}
	for _, change := range []func(){
		func() { issue(l.ca) },
		func() { l.write("ca.pem", l.read("ca.pem")+l.read("other-ca.pem")) },
		func() { issue(l.other) },
		// From here on, only the new certificates can make a connection.
		func() { l.write("ca.pem", l.read("other-ca.pem")) },
	} {
		change()
		for engine := range shown {
			if report := reload(engine); !report.OK {
				t.Fatalf("the reload fails: %+v", report)
			}
		}
		reconnect()
	}

	l.write("Bank.pem", l.read("Bank.pem")[:300])
	refused(t, "half a certificate", errors.New(fmt.Sprint(reload("K"))), "{false ", "cut short")
	reconnect()

	close(f.stop)
	for range cap(f.ended) {
		check(t, rig.Receive(t, "the last message", f.ended))
	}
}
