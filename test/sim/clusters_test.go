package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/test/sim"
)

// clustered has the queue q on A and B, and C outside their cluster. D, of the bus Y, is linked to C.
const clustered = `
bus: X
idle-timeout: 5s
engines:
  A: {address: "127.0.0.1:1"}
  B: {address: "127.0.0.1:2"}
  C: {address: "127.0.0.1:3"}
clusters: {pair: [A, B]}
queues:
  q: {member: pair}
  out: {member: C}
foreign-buses: {Y: {link: {gateway: C, remote: "127.0.0.1:4"}}}
---
bus: Y
engines: {D: {address: "127.0.0.1:4"}}
foreign-buses: {X: {link: {gateway: D}}}
`

// onCluster runs a test once the engines have found each other. keys are further ones for q.
func onCluster(t *testing.T, keys string, test func(t *testing.T, w *sim.World, a, b, c *sim.Engine)) {
	sim.Run(t, edit(clustered, "q: {member: pair", strings.TrimSuffix("q: {member: pair, "+keys, ", ")), func(t *testing.T, w *sim.World) {
		w.Settle()
		a, b, c := corners(w)
		test(t, w, a, b, c)
	})
}

func inGroup(name string) sim.Trait { return func(m *amqp.Message) { m.Properties.GroupID = &name } }

func groupOf(m *amqp.Message) string {
	if m.Properties.GroupID == nil {
		return ""
	}
	return *m.Properties.GroupID
}

// inGroups returns n messages that take turns over some groups.
func inGroups(prefix string, n, groups int) []*amqp.Message {
	messages := sim.Series(prefix, n)
	for i, m := range messages {
		inGroup(fmt.Sprint("g", i%groups))(m)
	}
	return messages
}

func sortedBy(key func(*amqp.Message) string, messages []*amqp.Message) []*amqp.Message {
	return slices.SortedStableFunc(slices.Values(messages), func(a, b *amqp.Message) int { return strings.Compare(key(a), key(b)) })
}

func expectInAnyOrder(t *testing.T, got []*amqp.Message, want ...*amqp.Message) {
	t.Helper()
	sim.Expect(t, sortedBy(sim.Name, got), sortedBy(sim.Name, want)...)
}

func expectInGroupOrder(t *testing.T, got []*amqp.Message, want ...*amqp.Message) {
	t.Helper()
	sim.Expect(t, sortedBy(groupOf, got), sortedBy(groupOf, want)...)
}

func depthOfQ(e *sim.Engine) int64 { return e.Point(engine.QueuePoint, "q").Depth }

func expectDepths(t *testing.T, w *sim.World, onA, onB int64) {
	t.Helper()
	w.Settle()
	equal(t, "depths on A and B", [2]int64{depthOfQ(w.Engine("A")), depthOfQ(w.Engine("B"))}, [2]int64{onA, onB})
}

func TestAProducerPrefersItsLocalPointUntilThatIsFull(t *testing.T) {
	onCluster(t, "max-depth: 10", func(t *testing.T, w *sim.World, _, b, _ *sim.Engine) {
		b.Send("q", sim.Series("m", 10)...)
		expectDepths(t, w, 0, 10)
		b.Send("q", sim.Series("over", 4)...)
		expectDepths(t, w, 4, 10)
	})
}

func TestAFullClusterHoldsItsProducerBackAndLosesNothing(t *testing.T) {
	onCluster(t, "max-depth: 5", func(t *testing.T, w *sim.World, a, _, c *sim.Engine) {
		sent := sim.Series("m", 100)
		confirmed := a.Connect().Producer("q").SendUntilHeld(sent...)
		equal(t, "held back", confirmed < len(sent), true)
		expectDepths(t, w, 5, 5)
		expectInAnyOrder(t, c.Take("q"), sent[:confirmed+1]...)
		w.AwaitEmpty()
	})
}

func TestMessagesFromOutsideAClusterAreSpreadEvenly(t *testing.T) {
	onCluster(t, "", func(t *testing.T, w *sim.World, _, _, c *sim.Engine) {
		c.Send("q", sim.Series("direct", 10)...)
		expectDepths(t, w, 5, 5)
		w.Engine("D").Send("q@X", sim.Series("linked", 10)...)
		expectDepths(t, w, 10, 10)

		worker, err := c.Worker(t.Context())
		equal(t, "connecting", err, nil)
		for _, m := range sim.Series("batch", 10) {
			equal(t, "sending", worker.Send(t.Context(), "q", m), nil)
		}
		equal(t, "committing", worker.Commit(t.Context()), nil)
		expectDepths(t, w, 15, 15)

		// A commit that consumes from another engine chooses its points twice.
		for range 10 {
			m, err := worker.Receive(t.Context(), "q")
			equal(t, "receiving", err, nil)
			equal(t, "sending", worker.Send(t.Context(), "q", m), nil)
			equal(t, "committing", worker.Commit(t.Context()), nil)
		}
		expectDepths(t, w, 15, 15)
	})
}

func TestAProducerPassesOverAPointThatCannotBeReached(t *testing.T) {
	onCluster(t, "", func(t *testing.T, w *sim.World, a, _, c *sim.Engine) {
		a.Stop()
		w.Settle()
		c.Send("q", sim.Series("m", 10)...)
		a.Start()
		expectDepths(t, w, 0, 10)
	})
}

func TestWhatWasNeverSentMovesOnFromADeadPointUnlessItHasAGroup(t *testing.T) {
	onCluster(t, "", func(t *testing.T, w *sim.World, a, b, c *sim.Engine) {
		a.Stop()
		b.Stop()
		w.Settle()
		grouped, free := inGroups("g", 16, 8), sim.Series("m", 10, sim.Size(200_000))
		c.Send("q", slices.Concat(grouped, free)...)
		c.PowerCut()
		c.Start()
		b.Start()
		w.Settle()
		got := b.Take("q")
		expectInAnyOrder(t, slices.DeleteFunc(slices.Clone(got), func(m *amqp.Message) bool { return groupOf(m) != "" }), free...)
		equal(t, "some groups wait for A", c.Depth() > 0, true)

		a.Start()
		w.Settle()
		expectInGroupOrder(t, slices.DeleteFunc(append(got, b.Take("q")...), func(m *amqp.Message) bool { return groupOf(m) == "" }), grouped...)
		w.AwaitEmpty()
	})
}

func TestWhatMayHaveArrivedAtADeadPointStaysForIt(t *testing.T) {
	onCluster(t, "", func(t *testing.T, w *sim.World, a, b, c *sim.Engine) {
		w.Net.Mute("A", "C")
		sent := sim.Series("m", 10)
		c.Send("q", sent...)
		time.Sleep(time.Second)
		a.PowerCut()
		w.Settle()
		w.Settle()
		equal(t, "waiting for A", c.Depth(), 5)
		equal(t, "on B", depthOfQ(b), 5)
		w.Net.Heal("A", "C")
		a.Start()
		expectDepths(t, w, 5, 5)
		expectInAnyOrder(t, c.Take("q"), sent...)
		w.AwaitEmpty()
	})
}

func TestAGroupStaysOnOnePointWhereverItIsSentFrom(t *testing.T) {
	onCluster(t, "", func(t *testing.T, w *sim.World, a, b, _ *sim.Engine) {
		for _, e := range w.Engines {
			e.Send("q@X", sim.Series(e.Name, 5, inGroup("one"))...)
		}
		w.Settle()
		equal(t, "on the fuller point", max(depthOfQ(a), depthOfQ(b)), 20)
	})
}

func TestDuplicatesAreFoundWhicheverEngineTheyEnterBy(t *testing.T) {
	onCluster(t, "deduplicate: {window: 10m}", func(t *testing.T, w *sim.World, a, b, c *sim.Engine) {
		sent := sim.Series("m", 20)
		for _, e := range w.Engines {
			e.Send("q@X", sent...)
		}
		w.Settle()
		equal(t, "both points are used", depthOfQ(a) > 0 && depthOfQ(b) > 0, true)
		expectInAnyOrder(t, c.Take("q"), sent...)
	})
}
