package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"busway/internal/admin/api"
	"busway/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// onEachEngine runs a test through the engine that keeps the messages, and through another.
func onEachEngine(t *testing.T, test func(t *testing.T, u user)) {
	for _, engine := range []string{"ME1", "ME2"} {
		t.Run(engine, func(t *testing.T) {
			r := rig.New(t, `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672}
  ME2: {address: 127.0.0.1:5673}
queues:
  orders: {member: ME1}
topic-spaces:
  prices: {}
`)
			r.StartAll()
			test(t, user{t, r.URL(engine)})
		})
	}
}

// A user runs commands against one engine.
type user struct {
	t   *testing.T
	url string
}

func (u user) command(args ...string) rig.Command {
	return rig.Command{Args: append(args, "--url", u.url)}
}

func (u user) want(want string, args ...string) {
	u.t.Helper()
	if got := u.command(args...).Output(u.t); got != want {
		u.t.Fatalf("%q: got %.200q (%d bytes), want %.200q (%d bytes)", args, got, len(got), want, len(want))
	}
}

func (u user) wantFailure(phrase string, args ...string) {
	u.t.Helper()
	if got := u.command(args...).Run(u.t); got.Code != 1 || !strings.Contains(got.Stderr, phrase) {
		u.t.Errorf("%q: got %+v, want a failure with %q", args, got, phrase)
	}
}

func TestBrowseEndsAtTheEndAndTakesNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, u user) {
		u.want("", "browse", "orders")
		var lines strings.Builder
		for n := range 9000 { // more than two grants of credit
			fmt.Fprintln(&lines, n)
		}
		send := u.command("send", "orders")
		send.Stdin = lines.String()
		send.Output(t)
		u.want("", "send", "orders", "grouped", "--group", "g")
		u.want("", "send", "orders", "not yet due", "--delay", "1h")
		// Once the last has reached the queue, all have.
		u.want("", "send", "orders", "last", "--correlation-id", "last")
		u.want("last\n", "receive", "orders", "--selector", "JMSCorrelationID = 'last'", "--count", "1")

		all := lines.String() + "grouped\n"
		u.want(all, "browse", "orders")
		u.want("0\n1\n", "browse", "orders", "--count", "2")
		u.want("grouped\n", "browse", "orders", "--selector", "JMSXGroupID = 'g'", "--count", "5")
		u.want(all, "receive", "orders", "--count", "9001")
		u.wantFailure("cannot browse orders", "browse", "orders", "--selector", "a = = 1")
	})
}

func TestSubscriptionLastsUntilUnsubscribed(t *testing.T) {
	onEachEngine(t, func(_ *testing.T, u user) {
		u.want("", "receive", "prices/fx/*", "--subscription", "audit", "--timeout", "1ms")
		u.want("", "send", "prices/metals/gold", "gold")
		u.want("", "send", "prices/fx/eur", "euro")
		u.want("euro\n", "receive", "prices/fx/*", "--subscription", "audit", "--count", "1")
		u.wantFailure("cannot have a |", "receive", "--unsubscribe", "audit|2")
		u.want("", "receive", "--unsubscribe", "audit")
		u.wantFailure("not-found", "receive", "--unsubscribe", "audit")
	})
}

func TestBenchWithTransactionsAndSubscribers(t *testing.T) {
	onEachEngine(t, func(t *testing.T, u user) {
		got := u.command("bench", "--count", "1000", "--transaction", "300", "--subscribers", "3", "--message-ids", "--json").Output(t)
		if !strings.Contains(got, `"confirmed":1000,"received":3000,`) {
			t.Errorf("got %s", got)
		}
		u.wantFailure("not-found", "receive", "--unsubscribe", "busway-bench-1")
	})
}

func TestANewcomersMistakesLeadToTheFix(t *testing.T) {
	r := rig.New(t, `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues:
  orders: {}
foreign-buses:
  Bank: {link: {gateway: ME1}}
`)
	r.StartAll()
	address, admin := r.Address("ME1"), r.Admin("ME1")
	for want, command := range map[string]string{
		"not its `admin` address":    "send orders x --url " + admin,
		"takes amqp:// or amqps://":  "send orders x --url amqps://" + address,
		"send to QUEUE@BUS":          "send payments x --url " + address,
		"speaks AMQP":                "status --admin " + address,
		"start --admin with http://": "status --admin https://" + admin,
		`did you mean "orders"?`:     "messages list ordres --admin " + admin,
		"name Bank for the messages": "messages list payments@Bank --admin " + admin,
		"or with --listen":           "run --data " + t.TempDir() + " " + r.File,
	} {
		if got := (rig.Command{Args: strings.Fields(command)}).Run(t); got.Code != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want a failure with %q", command, got, want)
		}
	}
}

func TestMetricsAgreeWithStatusThatAnEngineIsDrained(t *testing.T) {
	r := rig.New(t, `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672}
  ME2: {address: 127.0.0.1:5673, admin: 127.0.0.1:8673, draining: true}
`)
	r.StartAll()
	r.AwaitStatus("ME2", "ME2 is drained", func(s api.Status) bool { return s.Engines[1].State == api.StateDrained })
	if got := r.Probe("ME2", "/metrics"); !strings.Contains(got, `state="drained"} 1`) {
		t.Errorf("got %s", got)
	}
}
