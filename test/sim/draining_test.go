package sim_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/test/sim"
)

const threeWorkers = `
bus: X
engines:
  A: {address: 127.0.0.1:1}
  B: {address: 127.0.0.1:2}
  C: {address: 127.0.0.1:3}
clusters: {all: [A, B, C]}
queues: {q: {member: all}, idle: {member: all}}
topic-spaces: {news: {}}
`

var (
	drainingA = edit(threeWorkers, "127.0.0.1:1}", "127.0.0.1:1, draining: true}")
	withoutA  = edit(edit(threeWorkers, "  A: {address: 127.0.0.1:1}\n", ""), "[A, B, C]", "[B, C]")
)

func engineRow(at *sim.Engine, name string) api.Engine {
	engines := at.Status().Engines
	return engines[slices.IndexFunc(engines, func(e api.Engine) bool { return e.Name == name })]
}

// newUnorderedLedger is for messages whose route changes, which costs them their order.
func newUnorderedLedger(t *testing.T) *ledger {
	return &ledger{t: t, confirmed: map[string]int{}, seen: map[string]bool{}, last: map[string]int{}, unordered: true}
}

// light makes a numbered message for a load that need not fill the memory. Few are large, because each sync of a
// simulated disk costs as much as the store's log is long.
func light(from *sim.Engine, number int) *amqp.Message {
	size := 20 + number%7*30
	if number%150 == 40 {
		size = 100_000
	}
	return sim.Message(fmt.Sprint(from.Name, " ", number), sim.Size(size))
}

// consumeFrom consumes at each engine in turn, as a client with a failover list does. It counts its attaches.
func (l *ledger) consumeFrom(ctx context.Context, address string, options *amqp.ReceiverOptions, mayBeRedelivered bool, engines ...*sim.Engine) (attaches int) {
	for turn := 0; ctx.Err() == nil; turn++ {
		c, err := engines[turn%len(engines)].Dial(ctx)
		var link *amqp.Receiver
		if err == nil {
			link, err = c.Session.NewReceiver(ctx, address, options)
			attaches++
		}
		for err == nil {
			var m *amqp.Message
			if m, err = link.Receive(ctx, nil); err == nil {
				time.Sleep(time.Millisecond)
				l.record(m, mayBeRedelivered)
				err = link.AcceptMessage(context.WithoutCancel(ctx), m)
			}
		}
		if time.Sleep(20 * time.Millisecond); c != nil {
			c.Vanish()
		}
	}
	return attaches
}

func TestAnEngineIsDrainedAndRemovedUnderLoad(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		for _, faults := range []bool{false, true} {
			t.Run(fmt.Sprintf("seed=%d,faults=%v", seed, faults), func(t *testing.T) {
				sim.RunSeed(t, seed, threeWorkers, func(t *testing.T, w *sim.World) { drainUnderLoad(t, w, seed, faults) })
			})
		}
	}
}

func drainUnderLoad(t *testing.T, w *sim.World, seed uint64, faults bool) {
	a, b, c := w.Engine("A"), w.Engine("B"), w.Engine("C")
	subscribe(b, "live", "news//.")
	subscribe(b, "away", "news//.")
	books := map[string]*ledger{"q": newUnorderedLedger(t), "idle": newUnorderedLedger(t), "news/t": newUnorderedLedger(t)}
	producing, stopProducing := context.WithCancel(t.Context())
	consuming, stopConsuming := context.WithCancel(t.Context())
	var apps sync.WaitGroup
	defer apps.Wait()
	defer stopConsuming()
	defer stopProducing()
	for address, book := range books {
		for i, e := range w.Engines {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			apps.Go(func() {
				book.produceWith(producing, e, random, address, func(n, _ int) *amqp.Message {
					time.Sleep(20 * time.Millisecond)
					return light(e, n)
				})
			})
		}
	}
	var attaches [2]int
	apps.Go(func() { books["q"].consumeFrom(consuming, "q", &amqp.ReceiverOptions{Credit: 20}, faults, a, b) })
	apps.Go(func() {
		attaches[0] = books["q"].consumeFrom(consuming, "q", &amqp.ReceiverOptions{Credit: 20}, faults, c)
	})
	apps.Go(func() { attaches[1] = books["news/t"].consumeFrom(consuming, "news//.", durable("live"), faults, c) })
	time.Sleep(2 * time.Second)

	w.Reload("B", drainingA)
	for random, round := rand.New(rand.NewPCG(seed, 100)), 0; faults && round < 6; round++ {
		pause(random, time.Second)
		crashAndRestart(w.Engines[random.IntN(3)], random)
	}
	w.Eventually("A is drained", func() bool { return engineRow(b, "A").State == api.StateDrained })
	w.Reload("B", withoutA)
	if err := a.AwaitExit(); err != nil {
		t.Fatal(err)
	}
	w.Engines = w.Engines[1:]
	time.Sleep(time.Second)
	stopProducing()
	w.Settle()
	stopConsuming()
	apps.Wait()

	away := newUnorderedLedger(t)
	away.confirmed = books["news/t"].confirmed
	for _, m := range collect(c, "away", "news//.") {
		away.record(m, false)
	}
	for _, m := range c.Take("idle") {
		books["idle"].record(m, false)
	}
	for _, book := range []*ledger{books["q"], books["idle"], books["news/t"], away} {
		book.balance()
	}
	if w.AwaitEmpty(); !faults && attaches != [2]int{1, 1} {
		t.Errorf("the consumers on another engine had to attach %v times", attaches)
	}
}

func TestADrainingEngineSaysWhatIsLeft(t *testing.T) {
	file := threeWorkers + "foreign-buses: {Y: {link: {gateway: A}}}\n"
	file = edit(file, "idle: {member: all}", "own: {member: A}")
	sim.Run(t, file, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		kept := sim.Series("m", 5)
		a.Send("own", kept...)
		a.Send("_SYSTEM.Exception.Destination.A", sim.Message("failed"))
		a.Send("far@Y", sim.Message("far"))
		file = edit(file, "127.0.0.1:1}", "127.0.0.1:1, draining: true}")
		w.Reload("B", file)
		w.Settle()
		left := strings.Join(engineRow(b, "A").Left, "\n")
		for _, want := range []string{"the queue own has no other engine", "queue:own:A has 5", "gateway for Y", "link-transmitter:Y:A has 1"} {
			if !strings.Contains(left, want) {
				t.Errorf("%q is not among what is left:\n%s", want, left)
			}
		}
		if _, err := a.Dial(t.Context()); err == nil || !strings.Contains(err.Error(), "draining") {
			t.Errorf("a new connection gets %v", err)
		}
		w.Rewrite(withoutA)
		if report, _ := b.Admin().Reload(t.Context(), api.Reload{}); report.OK || !strings.Contains(report.Engines[0].Error, "draining: true") {
			t.Errorf("removing an engine that has messages gives %+v", report)
		}

		w.Reload("B", edit(file, "own: {member: A}", "own: {member: C}"))
		w.Settle()
		sim.Expect(t, b.Take("own"), kept...)
		sim.Expect(t, b.Take("_SYSTEM.Exception.Destination.B"), sim.Message("failed"))
	})
}

func TestASubscriptionThatHasMovedTwiceGetsEachPublicationOnce(t *testing.T) {
	sim.Run(t, threeWorkers, func(t *testing.T, w *sim.World) {
		a, c := w.Engine("A"), w.Engine("C")
		subscribe(c, "s", "news//.")
		var want []*amqp.Message
		publish := func(stage string, from ...*sim.Engine) {
			for _, e := range from {
				want = append(want, sim.Message(stage+e.Name))
				e.Send("news/t", want[len(want)-1])
				w.Settle()
			}
		}
		publish("before", w.Engines...)
		w.Reload("C", drainingA)
		w.Settle()
		// A is back at work, and takes the subscription back. With a subscriber of its own, publications also reach the
		// one that it left behind.
		w.Reload("C", edit(threeWorkers, "127.0.0.1:2}", "127.0.0.1:2, draining: true}"))
		w.Settle()
		w.Reload("C", threeWorkers)
		a.Restart()
		plain := a.Connect().Consumer("news//.", 100)
		publish("after", w.Engines...)
		sim.Expect(t, plain.TakeAll(), want[3:]...)
		sim.Expect(t, collect(c, "s", "news//."), want...)
		if depth := a.Point(engine.Subscription, "news").Depth; depth != 0 {
			t.Errorf("%d copies are left", depth)
		}
	})
}

func TestADrainingEngineLetsAConsumerFinishWhatItHasAndGivesItNoMore(t *testing.T) {
	sim.Run(t, threeWorkers, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		sent := sim.Series("m", 3)
		a.Send("q", sent...)
		consumer := a.Connect().Consumer("q", 1)
		held := consumer.Next()
		w.Reload("B", drainingA)
		w.Settle()
		consumer.Accept(held)
		if m, err := consumer.Link.Receive(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "draining") {
			t.Errorf("the consumer gets %v, %v", m, err)
		}
		if got := b.Take("q"); len(got) != 2 || slices.ContainsFunc(got, func(m *amqp.Message) bool { return sim.Name(m) == "m0" }) {
			t.Errorf("%d messages are left, and should be the two that it never had", len(got))
		}
	})
}
