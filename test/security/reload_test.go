package security

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/client"
	"busway/test/rig"
)

// atEitherEngine runs a test on the engine that has the points, and on the other.
func atEitherEngine(t *testing.T, busFile string, test func(t *testing.T, l *lab, engine string)) {
	t.Parallel()
	for _, engine := range []string{"A", "B"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, run(t, busFile), engine)
		})
	}
}

// without returns a bus file in which only bob is left of the staff that have a role on destinations.
func without(role, busFile string) string {
	return edit(busFile, role+`: {"*": [root, staff]}`, role+`: {"*": [root, bob]}`)
}

func TestAConnectionEndsWithItsRoleOrPassword(t *testing.T) {
	atEitherEngine(t, shop, func(t *testing.T, l *lab, engine string) {
		alice, bob, carol := l.connect(engine, password("alice")), l.connect(engine, password("bob")), l.connect(engine, l.certificate("carol"))
		l.reload("A", edit(shop, "HASH(alice)", "HASH(new)", "carol: {groups: [staff]}", "carol: {}"))
		refused(t, "a changed password's connection", alice.ended(), "amqp:connection:forced", "log in again")
		refused(t, "one who is no connector", carol.ended(), denial, "connector")
		check(t, bob.send("q", text("")))
		_, err := l.dial(engine, password("alice"))
		refused(t, "the old password", err)
		l.connect(engine, login{user: "alice", password: passwordOf("new")})
		for who, want := range map[*login]int{new(password("alice")): http.StatusUnauthorized, new(l.certificate("carol")): http.StatusForbidden} {
			if got, _ := l.request(engine, *who, http.MethodGet, api.StatusPath, nil); got != want {
				t.Errorf("the status gives %d, not %d", got, want)
			}
		}
	})
}

func TestASenderThatLosesItsRoleSendsNothingMore(t *testing.T) {
	atEitherEngine(t, shop, func(t *testing.T, l *lab, engine string) {
		alice, bob := l.connect(engine, password("alice")), l.connect(engine, password("bob"))
		ctx := alice.ctx
		named, anonymous, kept := must(alice.NewSender(ctx, "q", nil)), must(alice.NewSender(ctx, "", nil)), must(bob.NewSender(ctx, "q", nil))
		relayed := text("relayed")
		relayed.Properties.To = new("refused")
		check(t, anonymous.Send(ctx, relayed, nil))
		conn := must(l.own(engine, password("alice"), ""))
		transactions := must(conn.Transact(ctx))
		transacted := must(conn.Sender(ctx, "q", client.SenderOptions{Window: 1}))
		check(t, transacted.Send(ctx, &client.Outgoing{Durable: true, Body: []byte("uncommitted")}))
		must(transacted.Await(ctx, 1))
		transacted.Close()

		l.reload("A", without("sender", shop))
		refused(t, "a producer", named.Send(ctx, text("named"), nil), denial)
		refused(t, "an anonymous producer", anonymous.Send(ctx, relayed, nil), denial)
		refused(t, "a commit", transactions.Commit(ctx), "not committed", "sender role")
		check(t, kept.Send(ctx, text("bob's"), nil))
		if first := must(bob.take("q")).GetData(); string(first) != "bob's" {
			t.Errorf("the queue has %q", first)
		}
	})
}

func TestAMessageThatWaitsForRoomIsRefusedWithItsSendersRole(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	alice, bob := l.connect("A", password("alice")), l.connect("A", password("bob"))
	ctx := alice.ctx
	// Each gets its credit while there is room.
	named, anonymous := must(alice.NewSender(ctx, "small", nil)), must(alice.NewSender(ctx, "", nil))
	check(t, alice.send("q", text("")))
	check(t, bob.send("small", text("first")))
	volatile, relayed := text("not persistent"), text("relayed")
	volatile.Header.Durable, relayed.Properties.To = false, new("small")
	receipts := []amqp.SendReceipt{must(named.SendWithReceipt(ctx, volatile, nil)), must(anonymous.SendWithReceipt(ctx, relayed, nil))}
	check(t, alice.send("q", text(""))) // so the engine has read those

	l.reload("A", without("sender", shop))
	for _, receipt := range receipts {
		state, err := receipt.Wait(ctx)
		if rejected, ok := state.(*amqp.StateRejected); ok {
			err = rejected.Error
		}
		refused(t, "a waiting message", err, denial)
	}
	must(bob.take("small"))
	check(t, bob.send("small", text("second")))
	if next := must(bob.take("small")).GetData(); string(next) != "second" {
		t.Errorf("the queue has %q", next)
	}
}

func TestAConsumerThatLosesItsRoleIsDetached(t *testing.T) {
	file := shop + "  mediator: {\"*\": [root, staff]}\nmediations: {refused: {member: A, external: true}}\n"
	atEitherEngine(t, file, func(t *testing.T, l *lab, engine string) {
		root, conn := l.connect("A", l.root()), must(l.own(engine, password("alice"), "app"))
		ctx := root.ctx
		consumer := func(address string, o client.ReceiverOptions) *client.Receiver {
			return must(conn.Receiver(ctx, address, o))
		}
		durable := client.ReceiverOptions{Subscription: "d", Durable: true}
		held := consumer("q", client.ReceiverOptions{})
		check(t, root.send("q", text("held")))
		must(held.Fetch(ctx))
		consumers := map[string][]*client.Receiver{
			"browser":  {consumer("small", client.ReceiverOptions{Browse: true})},
			"mediator": {consumer("refused?point=mediation", client.ReceiverOptions{})},
			"receiver": {held, consumer("news/t", client.ReceiverOptions{}), consumer("news/t", durable)},
		}
		stock := must(l.connect(engine, password("alice")).NewReceiver(ctx, "small", nil))
		for _, role := range []string{"browser", "mediator", "receiver"} {
			l.reload("A", without(role, file))
			for _, r := range consumers[role] {
				rig.Receive(t, "a "+role+" to be detached", r.Done())
				refused(t, "a "+role, r.Err(), denial, role+" role")
			}
		}
		_, err := stock.Receive(ctx, nil)
		refused(t, "go-amqp's receiver", err, denial, "receiver role")
		must(root.take("q"))
		refused(t, "unsubscribing", conn.Unsubscribe(ctx, "d"), "receiver role")

		// The subscription has gone on filling.
		check(t, root.send("news/t", text("meanwhile")))
		l.reload("A", file)
		must(consumer("news/t", durable).Fetch(ctx))
	})
}

func TestAReceiverThatLosesItsRoleCannotCommit(t *testing.T) {
	atEitherEngine(t, shop, func(t *testing.T, l *lab, engine string) {
		root, conn := l.connect("A", l.root()), must(l.own(engine, password("alice"), ""))
		ctx := root.ctx
		check(t, root.send("q", text("kept")))
		transactions, receiver := must(conn.Transact(ctx)), must(conn.Receiver(ctx, "q", client.ReceiverOptions{}))
		must(receiver.Fetch(ctx))
		receiver.Accept(1)
		check(t, receiver.Close())
		l.reload("A", without("receiver", shop))
		refused(t, "a commit", transactions.Commit(ctx), "not committed", "receiver role")
		must(root.take("q"))
	})
}

func TestAReloadTurnsSecurityOn(t *testing.T) {
	t.Parallel()
	open, _, _ := strings.Cut(edit(shop, "tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}\n", ""), "foreign-buses:")
	l := run(t, open)
	plain := login{noTLS: true}
	before := l.connect("B", plain)
	durable := client.ReceiverOptions{Subscription: "old", Durable: true, Shared: true}
	check(t, must(l.own("B", plain, "")).Subscribe(before.ctx, "news/t", durable))

	l.rewrite(shop)
	if report := call[api.Report](l, "A", plain, api.ReloadPath, api.Reload{}); !report.OK {
		t.Errorf("the reload reports %+v", report)
	}
	refused(t, "a connection without TLS", before.ended(), "only TLS")
	_, err := l.dial("B", plain)
	refused(t, "plain AMQP", err)
	check(t, l.connect("B", password("alice")).send("news/t", text("secure")))
	// A subscription from before is open to any receiver.
	must(must(must(l.own("A", password("bob"), "")).Receiver(before.ctx, "news/t", durable)).Fetch(before.ctx))
}

func TestNoMistakeInABusFileGivesASecretAway(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	const alice, depot = "alice: {password: HASH(alice), groups: [staff]}", "Depot: {link: {gateway: A}}"
	key := l.read("Shop.key")
	for _, mistake := range [][]string{
		{alice, "alice: {password: hush-alice}"},
		{alice, "alice: {password: [hush-alice]}"},
		{alice, "alice: {password: {hush-alice}}"},
		{alice, "alice: {password:hush-alice}"},
		{alice, "alice: {password hush-alice}"},
		{alice, "alice: {password: *hush-alice}"},
		{alice, "alice: {password: !hush-alice }"},
		{alice, "alice: {password: \"hush-alice}"},
		{alice, "alice: {password: HASH(alice) groups: [staff]}"},
		{alice, "alice: {passwd: HASH(alice)}"},
		{alice, "alice: {password: HASH(alice), password: HASH(bob)}"},
		{alice, "alice: HASH(alice)"},
		{alice, "alice: hush-alice"},
		{alice, "alice:\n  password: HASH(alice)"},
		{"users:", "user:"},
		{"users:\n", ""},
		{depot, "Depot: {link: {gateway: A, credentials: hush-depot}}"},
		{depot, "Depot: {link: {gateway: A, credentials: {password: hush-depot}}}"},
		{depot, "Depot: {link: {gateway: A, credentials: {user: d, password: x,hush-depot}}}"},
		{depot, "Depot: {link: {gateway: A, password: hush-depot}}"},
		{depot, "Depot: {amqp-link: {gateway: A, remote: \"amqpx://d:hush-depot@127.0.0.1:1\"}}"},
		{"key: Shop.key", fmt.Sprintf("key: %q", key)},
	} {
		l.rewrite(edit(shop, mistake...))
		report := call[api.Report](l, "B", l.root(), api.ReloadPath, api.Reload{})
		refused(t, fmt.Sprintf("%.60q", mistake[1]), errors.New(fmt.Sprint(report)), "{false ")
	}
	l.reload("B", edit(shop, "HASH(alice)", "HASH(new)", depot, "Depot: {link: {gateway: A, credentials: {user: d, password: hush-depot}}}"))
}
