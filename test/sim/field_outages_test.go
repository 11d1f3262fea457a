package sim_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/test/sim"
)

func TestFieldALinkThatIsCutAgainAndAgainRepeatsNothing(t *testing.T) {
	const size = 200
	count, cuts := scaled(900, 100_000), scaled(18, 200)
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		a, b, sent := w.Engine("A"), w.Engine("B"), sim.Series("m", count, sim.Size(size))
		w.Net.SetLatency("A", "B", 5*time.Millisecond)
		producer := a.Connect().Producer("q@Y")
		for i, lot := range slices.Collect(slices.Chunk(sent, count/cuts)) {
			awaitLink(w, a)
			time.Sleep(100 * time.Millisecond)
			switch i % 3 {
			case 0:
				w.Net.CutAfter("A", "B", int(w.Random()%uint64(len(lot)*size)))
				producer.Send(lot...)
			case 1:
				w.Net.CutAfter("B", "A", int(w.Random()%20))
				producer.Send(lot...)
			case 2:
				w.Net.Mute("B", "A")
				producer.Send(lot...)
				b.AwaitDepth(engine.QueuePoint, "q", int64((i+1)*len(lot)))
				equal(t, "arrived but not confirmed", a.Depth(), int64(len(lot)))
				w.Net.Break("A", "B")
				w.Net.Heal("A", "B")
			}
			w.Eventually("the cut, and the lot after it", func() bool {
				return a.Depth() == 0 && logged(w, "msg=disconnected", "engine=A") == i+1
			})
		}
		sim.Expect(t, b.Take("q"), sent...)
		w.AwaitEmpty()
	})
}

// test/process freezes a gateway, and has its standby take over.
func TestFieldEnginesThatRestartInTurnUnderLoadLeaveOneLink(t *testing.T) {
	sim.Run(t, figure, func(t *testing.T, w *sim.World) {
		book := &ledger{t: t, confirmed: map[string]int{}, seen: map[string]bool{}, last: map[string]int{}}
		w.Net.SetLatency("ME3", "ME4", 10*time.Millisecond)
		senders := w.Engines[:3]
		var producers []func(context.Context)
		for i, e := range senders {
			producers = append(producers, func(ctx context.Context) {
				book.produceWith(ctx, e, rand.New(rand.NewPCG(1, uint64(i))), "Q1@Bus2", func(number, _ int) *amqp.Message {
					time.Sleep(10 * time.Millisecond)
					return sim.Message(fmt.Sprint(e.Name, " ", number))
				})
			})
		}
		stop := inBackground(t, producers...)
		defer stop()
		for _, e := range slices.Repeat(senders, scaled(1, 20)) {
			time.Sleep(300 * time.Millisecond)
			e.Restart()
			time.Sleep(700 * time.Millisecond)
			equal(t, "connections after the restart of "+e.Name, w.Net.Dialled("ME3", "ME4")+w.Net.Dialled("ME4", "ME3"), 1)
		}
		stop()
		equal(t, "receivers for three senders", len(linkPoints(w.Engine("ME4"), engine.LinkReceiver, "Bus1", "")), len(senders))
		for _, m := range w.Engine("ME5").Take("Q1") {
			book.record(m, false)
		}
		book.balance()
		w.AwaitEmpty()
	})
}

func TestFieldASenderKeepsItsMessagesThroughASilentMinuteAndThenFreesThem(t *testing.T) {
	perSecond := scaled(5, 500)
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		a, b, sent := w.Engine("A"), w.Engine("B"), sim.Series("m", 60*perSecond, sim.Size(1000))
		sim.Size(300_000)(sent[1])
		time.Sleep(5 * time.Minute)
		equal(t, "an idle link", a.Status().Links[0].State, api.StateRunning)

		w.Net.Silence("A", "B")
		producer := a.Connect().Producer("q@Y")
		for i, lot := range slices.Collect(slices.Chunk(sent, perSecond)) {
			producer.Send(lot...)
			time.Sleep(time.Second)
			equal(t, "kept", a.Depth(), int64((i+1)*perSecond))
			if i == 30 {
				equal(t, "a link that is silent for its idle-timeout", a.Status().Links[0].State, api.StateRetrying)
			}
		}
		equal(t, "arrivals in the outage", b.Depth(), 0)
		equal(t, "they are on disk", a.Leftovers() >= len(sent), true)

		b.Disk.SetCommitTime(100 * time.Millisecond)
		w.Net.Heal("A", "B")
		for kept := a.Depth(); kept > 0; kept = a.Depth() {
			equal(t, "each is at one end or the other", kept+b.Depth() >= int64(len(sent)), true)
			w.Eventually("more are confirmed", func() bool { return a.Depth() < kept })
		}
		w.Eventually("the sender has freed its memory and its store", func() bool { return a.MemoryUsed() == 0 && a.Leftovers() == 0 })
		b.PowerCut()
		b.Start()
		sim.Expect(t, b.Take("q"), sent...)
		w.AwaitEmpty()
	})
}

func TestFieldALinkThatIsRemovedAndDefinedAgainKeepsItsMessagesInView(t *testing.T) {
	whole := linked("q: {}")
	entries := map[string]string{
		"A": `foreign-buses: {Y: {link: {gateway: A, remote: "127.0.0.1:2"}}}`,
		"B": `foreign-buses: {X: {link: {gateway: B}}}`,
	}
	for name, change := range map[string]func(w *sim.World, at, busFile string){
		"by reloading":  (*sim.World).Reload,
		"by restarting": func(w *sim.World, at, busFile string) { w.Engine(at).Reconfigure(busFile) },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, whole, func(t *testing.T, w *sim.World) {
				a, b := w.Engine("A"), w.Engine("B")
				for _, ends := range [][]string{{"A"}, {"B"}, {"A", "B"}} {
					// Half of those that wait have arrived, which the sender does not know.
					waiting := sim.Series(fmt.Sprint(ends), 100)
					w.Settle()
					w.Net.Mute("B", "A")
					a.Send("q@Y", waiting[:50]...)
					b.AwaitDepth(engine.QueuePoint, "q", 50)
					w.Net.Break("A", "B")
					a.Send("q@Y", waiting[50:]...)

					for _, end := range ends {
						change(w, end, edit(whole, entries[end], ""))
					}
					w.Net.Heal("A", "B")
					w.Settle()
					p := operator{t, a}.point("link-transmitter:Y:A")
					equal(t, "in view", p.Depth, 100)
					mentions(t, p.WaitingFor, map[string]string{"A": "no longer in the bus file", "B": `has no link to "X"`}[ends[0]])

					for _, end := range ends {
						change(w, end, whole)
					}
					a.Send("q@Y", sim.Message("new"))
					sim.Expect(t, b.Take("q"), append(waiting, sim.Message("new"))...)
					w.AwaitEmpty()
				}
			})
		})
	}
}

// The times are those of docs/remote-points.md, and are simulated.
func TestFieldUnacknowledgedMessagesComeBackInTimeWhicheverEngineIsKilled(t *testing.T) {
	const idleTimeout, redial = 5 * time.Second, 5 * time.Second
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		owner, other, through := corners(w)
		expectBack := func(limit time.Duration, fault func() (since time.Time)) {
			sent := sim.Series("m", 50)
			owner.Send("in", sent...)
			hold(through.Connect().Consumer("in", 50), 50)
			heir := other.Connect().Consumer("in", -1)
			since := fault()
			heir.Grant(50)
			back := hold(heir, 50)
			if waited := time.Since(since); waited > limit {
				t.Errorf("they came back after %v, and should within %v", waited, limit)
			}
			expectRedelivered(t, back, sent...)
			for _, m := range back {
				heir.Accept(m)
			}
			heir.Close()
		}
		expectBack(idleTimeout+time.Second, func() time.Time {
			defer through.PowerCut()
			return time.Now()
		})
		through.Start()
		expectBack(redial, func() time.Time {
			owner.PowerCut()
			time.Sleep(time.Minute)
			w.Net.Break(sim.Apps, through.Name) // or the first consumer would have its share again
			defer owner.Start()
			return time.Now()
		})
		w.AwaitEmpty()
	})
}
