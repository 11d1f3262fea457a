package process

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/test/rig"
)

var rounds = flag.Int("rounds", 4, "how many times to kill every engine, and to cut the link twice in each direction")

func TestConfirmedMessagesArriveOnceAndInOrderThroughKillsAndCuts(t *testing.T) {
	r, link := rig.NewProxied(t, rig.TwoBuses(t))
	r.StartAll()
	load := startLoad(t, r, course{address: "Q1@Bus2", from: []string{"ME1", "ME1", "ME2", "ME2"}, admins: []string{"ME1", "ME5"}})
	// A fault comes in the first half of a burst, while messages are in flight at every hop.
	someBytes := func() int { return rand.IntN(len(load.producers) * burst * bodySize / 2) }

	kills, cuts := 0, 0
	for range *rounds {
		for _, engine := range r.Engines() {
			load.burstUntil(link.After(someBytes()))
			r.Kill(engine)
			r.Start(engine)
			load.awaitRecovery()
			kills++
		}
		// A cut towards Bus2 loses messages in flight, and one towards Bus1 loses their confirmations.
		for _, towards := range []string{"Bus2", "Bus1", "Bus2", "Bus1"} {
			load.burstUntil(link.CutAfter(someBytes(), towards))
			load.awaitRecovery()
			cuts++
		}
	}
	load.stop()
	t.Logf("%d kills, %d cuts; %s", kills, cuts, load.verify(func(*amqp.Message) {}))
}

func TestAnAcknowledgedMessageStaysConsumedAfterAKill(t *testing.T) {
	r := start(t, oneEngine)
	sendLines(t, r.URL("ME1"), "orders", numbered("order", 20))
	for n := 1; n <= 20; n++ {
		// In this mode, accepting a message waits for the engine to settle it.
		receiver := r.Receiver("ME1", "orders", &amqp.ReceiverOptions{SettlementMode: amqp.ReceiverSettleModeSecond.Ptr(), Credit: -1})
		check(t, receiver.IssueCredit(1))
		m, err := receiver.Receive(rig.Context(t), nil)
		check(t, err)
		if want := fmt.Sprint("order ", n); m.Value != want {
			t.Fatalf("received %v, want %s", m.Value, want)
		}
		check(t, receiver.AcceptMessage(rig.Context(t), m))
		r.Kill("ME1")
		r.Start("ME1")
	}
	r.AwaitDepth("ME1", "queue:orders:ME1", 0)
}

// verify drains Q1, shows each message to inspect, checks every producer's arrivals, and returns the totals.
func (l *load) verify(inspect func(*amqp.Message)) string {
	arrived := l.drainQ1(inspect)
	sent, confirmed, received := 0, 0, 0
	for _, p := range l.producers {
		checkArrivals(l.t, p, arrived[p.id])
		sent, confirmed, received = sent+p.sent, confirmed+len(p.confirmed), received+len(arrived[p.id])
	}
	return fmt.Sprintf("%d messages sent, %d confirmed, %d received", sent, confirmed, received)
}

// drainQ1 waits until no message is on its way, then returns each producer's numbers in the order that Q1 has them.
func (l *load) drainQ1(inspect func(*amqp.Message)) [][]int {
	t, r := l.t, l.rig
	for _, admin := range l.admins {
		r.AwaitStatus(admin, "every point but Q1 to be empty, with nothing in doubt", func(s api.Status) bool {
			return enginesRunning(s) &&
				!slices.ContainsFunc(s.Points, func(p api.Point) bool { return !isQ1(p) && p.Depth+p.InDoubt > 0 })
		})
	}
	depth := depthOfQ1(r.AwaitStatus(l.lastEngine(), "Q1 to have messages", func(s api.Status) bool { return depthOfQ1(s) > 0 }))
	receiver := r.Receiver(l.lastEngine(), "Q1", &amqp.ReceiverOptions{Credit: 1000, RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})
	arrived := make([][]int, len(l.producers))
	for range depth {
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		m, err := receiver.Receive(ctx, nil)
		cancel()
		check(t, err)
		var id, n int
		if _, err := fmt.Sscan(string(m.GetData()), &id, &n); err != nil || !bytes.Equal(m.GetData(), body(id, n)) {
			t.Fatalf("a message has changed: %q", m.GetData())
		}
		inspect(m)
		arrived[id] = append(arrived[id], n)
	}
	r.AwaitStatus(l.lastEngine(), "Q1 to be empty", func(s api.Status) bool { return depthOfQ1(s) == 0 })
	return arrived
}

func enginesRunning(s api.Status) bool {
	return !slices.ContainsFunc(s.Engines, func(e api.Engine) bool { return e.State != api.StateRunning })
}

func checkArrivals(t *testing.T, p *producer, arrived []int) {
	t.Helper()
	if p.refusal != nil {
		t.Errorf("producer %d had a message refused: %+v", p.id, p.refusal)
	}
	if len(p.confirmed) < p.sent/2 {
		t.Errorf("producer %d had only %d of %d messages confirmed", p.id, len(p.confirmed), p.sent)
	}
	for i := 1; i < len(arrived); i++ {
		if arrived[i] <= arrived[i-1] {
			t.Fatalf("producer %d: message %d is duplicated or out of order, coming after %d", p.id, arrived[i], arrived[i-1])
		}
	}
	for _, n := range p.confirmed {
		if _, found := slices.BinarySearch(arrived, n); !found {
			t.Fatalf("producer %d: message %d was confirmed, and is lost", p.id, n)
		}
	}
}
