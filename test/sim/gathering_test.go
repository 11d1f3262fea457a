package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/sim"
)

// gathering runs a test with consumers on an engine of the cluster, and on one outside it.
func gathering(t *testing.T, test func(t *testing.T, w *sim.World, e *sim.Engine)) {
	for _, name := range []string{"A", "C"} {
		t.Run("from "+name, func(t *testing.T) {
			onCluster(t, "max-deliveries: 100, redelivery-delays: [0s]", func(t *testing.T, w *sim.World, _, _, _ *sim.Engine) {
				test(t, w, w.Engine(name))
			})
		})
	}
}

// onBothPoints puts n messages on A's point and n on B's.
func onBothPoints(w *sim.World, n int, traits ...sim.Trait) (onA, onB []*amqp.Message) {
	onA, onB = sim.Series("a", n, traits...), sim.Series("b", n, traits...)
	w.Engine("A").Send("q", onA...)
	w.Engine("B").Send("q", onB...)
	return onA, onB
}

func TestConsumersBrowsersSelectorsAndDrainsGatherFromEveryPoint(t *testing.T) {
	gathering(t, func(t *testing.T, w *sim.World, e *sim.Engine) {
		onA, onB := onBothPoints(w, 20)
		urgentA, urgentB := onBothPoints(w, 2, sim.Priority(9), sim.Size(700_000))
		expectInAnyOrder(t, e.Browse("q", "JMSPriority = 4"), slices.Concat(onA, onB)...)
		equal(t, "browsed", len(e.Browse("q", "")), 44)

		r := e.Connect().ConsumerWith("q", selecting("JMSPriority = 9"))
		expectInAnyOrder(t, r.TakeAll(), slices.Concat(urgentA, urgentB)...)

		d := newDrainer(t, e, "q")
		equal(t, "with credit for one", d.drain(1), 1)
		equal(t, "with credit for more than one point has", d.drain(30), 30)
		equal(t, "with credit to spare", d.drain(1000), 9)
		equal(t, "with nothing left", d.drain(1), 0)
		d.conn.Close(nil)
		expectInAnyOrder(t, e.Take("q"), slices.Concat(onA, onB)...)
		w.AwaitEmpty()
	})
}

func TestAConsumerGathersWithoutAPointThatIsDownAndFromItOnceItIsBack(t *testing.T) {
	gathering(t, func(t *testing.T, w *sim.World, e *sim.Engine) {
		onA, onB := onBothPoints(w, 5)
		w.Engine("B").PowerCut()
		sim.Expect(t, e.Browse("q", ""), onA...)
		r := e.Connect().Consumer("q", 1)
		sim.Expect(t, r.TakeAll(), onA...)
		equal(t, "drained", newDrainer(t, e, "q").drain(1), 0)
		w.Engine("B").Start()
		w.Settle()
		sim.Expect(t, r.TakeAll(), onB...)
		w.AwaitEmpty()
	})
}

func TestAnIdleConsumerHoldsOnlyWhatItWasGiven(t *testing.T) {
	gathering(t, func(t *testing.T, w *sim.World, e *sim.Engine) {
		onA, onB := onBothPoints(w, 3, sim.Size(150_000))
		idle := e.Connect().Consumer("q", -1)
		idle.Grant(1)
		first := idle.Next()
		rest := w.Engine("B").Take("q")
		expectInAnyOrder(t, append(rest, first), slices.Concat(onA, onB)...)
		for _, m := range rest {
			equal(t, "earlier deliveries of "+sim.Name(m), earlierDeliveries(m), 0)
		}
		idle.Accept(first)
		w.AwaitEmpty()
	})
}

func TestAnIdleConsumerKeepsNoGroupThatItNeverSaw(t *testing.T) {
	gathering(t, func(t *testing.T, w *sim.World, e *sim.Engine) {
		sent := inGroups("m", 24, 8)
		e.Send("q", sent...)
		w.Settle()
		idle := e.Connect().Consumer("q", -1)
		idle.Grant(1)
		its := groupOf(idle.Next())
		w.Settle()
		expectInGroupOrder(t, w.Engine("B").Take("q"), slices.DeleteFunc(sent, func(m *amqp.Message) bool { return groupOf(m) == its })...)
	})
}

func TestEachGroupReachesOneConsumerInOrder(t *testing.T) {
	onCluster(t, "", func(t *testing.T, w *sim.World, a, b, c *sim.Engine) {
		consumers := []*sim.Consumer{a.Connect().Consumer("q", 1), b.Connect().Consumer("q", 7), c.Connect().Consumer("q", 50)}
		w.Settle()
		sent := inGroups("m", 240, 12)
		c.Send("q", sent...)
		var got []*amqp.Message
		takers := map[string]*sim.Consumer{}
		w.Eventually("all are consumed", func() bool {
			for _, r := range consumers {
				for _, m := range r.TakeAll() {
					if taker := takers[groupOf(m)]; taker != nil && taker != r {
						t.Fatalf("%s reaches two consumers", groupOf(m))
					}
					takers[groupOf(m)], got = r, append(got, m)
				}
			}
			return len(got) >= len(sent)
		})
		expectInGroupOrder(t, got, sent...)
		w.AwaitEmpty()
	})
}

// atDistances runs a test with groups on both points, and the points near to the consumer or far from it.
func atDistances(t *testing.T, test func(t *testing.T, e *sim.Engine, sent []*amqp.Message)) {
	gathering(t, func(t *testing.T, w *sim.World, e *sim.Engine) {
		for _, latency := range []time.Duration{0, 10 * time.Millisecond, 80 * time.Millisecond} {
			w.Net.SetLatency(e.Name, "B", latency)
			w.Net.SetLatency("A", "C", latency/2)
			sent := inGroups("m", 60, 6)
			e.Send("q", sent...)
			w.Settle()
			test(t, e, sent)
			w.AwaitEmpty()
		}
	})
}

func TestAReleaseKeepsAGroupsOrder(t *testing.T) {
	atDistances(t, func(t *testing.T, e *sim.Engine, sent []*amqp.Message) {
		r := e.Connect().Consumer("q", -1)
		defer r.Close()
		var got []*amqp.Message
		for turn := 0; len(got) < len(sent); turn++ {
			r.Grant(2)
			for _, m := range hold(r, 2) {
				if turn%3 == 1 {
					r.Release(m)
				} else {
					r.Accept(m)
					got = append(got, m)
				}
			}
			time.Sleep(time.Duration(1+turn%4*40) * time.Millisecond)
		}
		expectInGroupOrder(t, got, sent...)
	})
}

func TestARollbackKeepsAGroupsOrderAndACommitSpansThePoints(t *testing.T) {
	atDistances(t, func(t *testing.T, e *sim.Engine, sent []*amqp.Message) {
		worker, err := e.Worker(t.Context())
		equal(t, "connecting", err, nil)
		defer worker.Close()
		for turn, moved := 0, 0; moved < len(sent); turn++ {
			n := min(3+9*(turn%2), len(sent)-moved)
			for range n {
				m, err := worker.Receive(t.Context(), "q")
				equal(t, "receiving", err, nil)
				equal(t, "sending", worker.Send(t.Context(), "out", m), nil)
			}
			if turn%2 == 0 {
				equal(t, "rolling back", worker.Rollback(t.Context()), nil)
			} else {
				equal(t, "committing", worker.Commit(t.Context()), nil)
				moved += n
			}
		}
		expectInGroupOrder(t, e.Take("out"), sent...)
	})
}
