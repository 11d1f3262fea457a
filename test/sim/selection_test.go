package sim_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

func selecting(selector string) *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{Credit: 50, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(selector)}}
}

// deep returns more than an engine has memory for, in mixed priorities, each with its number as n.
func deep() (sent []*amqp.Message) {
	for i := range 600 {
		m := sim.Message(fmt.Sprint("m", i), sim.Size(2000), sim.Priority(uint8(i%3*4)))
		m.ApplicationProperties = map[string]any{"n": int32(i), "fifth": i%5 == 0}
		sent = append(sent, m)
	}
	return sent
}

// inTurn returns all the messages, the fifths and the others, each in the order in which a consumer gets them.
func inTurn(sent []*amqp.Message) (all, fifths, others []*amqp.Message) {
	all = slices.Clone(sent)
	slices.SortStableFunc(all, func(a, b *amqp.Message) int { return int(b.Header.Priority) - int(a.Header.Priority) })
	for _, m := range all {
		if m.ApplicationProperties["fifth"] == true {
			fifths = append(fifths, m)
		} else {
			others = append(others, m)
		}
	}
	return all, fifths, others
}

// fromEitherEngine runs a test with a consumer's engine that owns the queue in, and with one that does not.
func fromEitherEngine(t *testing.T, busFile string, test func(t *testing.T, w *sim.World, owner, e *sim.Engine)) {
	for name, at := range map[string]string{"local": "A", "remote": "C"} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) { test(t, w, w.Engine("A"), w.Engine(at)) })
		})
	}
}

func TestASelectorTakesItsMessagesFromADeepQueueInTurnAndLeavesTheRest(t *testing.T) {
	fromEitherEngine(t, triangle, func(t *testing.T, w *sim.World, owner, e *sim.Engine) {
		_, fifths, others := inTurn(deep())
		owner.Send("in", deep()...)
		sim.Expect(t, e.Connect().ConsumerWith("in", selecting("fifth")).TakeAll(), fifths...)
		sim.Expect(t, e.Take("in"), others...)
		w.AwaitEmpty()
	})
}

func TestABrowserSeesADeepQueueInTurnAndTakesNothing(t *testing.T) {
	fromEitherEngine(t, triangle, func(t *testing.T, w *sim.World, owner, e *sim.Engine) {
		all, fifths, _ := inTurn(deep())
		owner.Send("in", deep()...)
		owner.Restart()
		w.Settle()
		sim.Expect(t, e.Browse("in", ""), all...)
		sim.Expect(t, e.Browse("in", "fifth"), fifths...)
		owner.PowerCut()
		owner.Start()
		got := owner.Take("in")
		sim.Expect(t, got, all...)
		equal(t, "earlier deliveries", earlierDeliveries(got[0]), 0)
		w.AwaitEmpty()
	})
}

func TestABadSelectorIsRefusedWithItsPosition(t *testing.T) {
	fromEitherEngine(t, triangle, func(t *testing.T, _ *sim.World, _, e *sim.Engine) {
		mentions(t, refusal(t.Context(), e, "in", selecting("colour = = 1")), "10")
	})
}

func TestFetchingByCorrelationIDReadsLittleOfADeepQueue(t *testing.T) {
	for _, level := range []message.Level{message.ExpressNonpersistent, message.AssuredPersistent} {
		t.Run(level.String(), func(t *testing.T) { fetchByCorrelationID(t, level) })
	}
}

func fetchByCorrelationID(t *testing.T, level message.Level) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		const depth, size = 2000, 2000
		a, sent := w.Engine("A"), sim.Series("m", depth, sim.Size(size))
		for i, m := range sent {
			m.Properties.CorrelationID = fmt.Sprint("order-", i%(depth/2))
		}
		if a.Send(at("q", level), sent...); level.Persistent() {
			a.Restart()
		}
		for _, i := range []int{990, 500, 3} {
			before := a.BytesRead()
			r := a.Connect().ConsumerWith("q", selecting(fmt.Sprintf("JMSCorrelationID = 'order-%d'", i)))
			sim.Expect(t, r.TakeAll(), sent[i], sent[i+depth/2])
			r.Close()
			if read := a.BytesRead() - before; read > depth*size/10 {
				t.Errorf("fetching number %d read %d bytes", i, read)
			}
		}
		equal(t, "the rest", len(a.Take("q")), depth-6)
		w.AwaitEmpty()
	})
}

func TestAGroupStaysWithOneConsumerInOrderUntilThatEnds(t *testing.T) {
	fromEitherEngine(t, triangle, func(t *testing.T, w *sim.World, owner, e *sim.Engine) {
		sent, groups := sim.Series("m", 90, sim.Size(20_000)), map[string][]*amqp.Message{}
		for i, m := range sent {
			group := fmt.Sprint("g", i%2)
			m.Properties.GroupID, groups[group] = &group, append(groups[group], m)
		}
		slow := e.Connect().Consumer("in", -1)
		slow.Grant(1)
		owner.Send("in", sent...)
		equal(t, "the first", sim.Name(slow.Next()), "m0")
		quick := e.Connect().Consumer("in", 5)
		sim.Expect(t, quick.TakeAll(), groups["g1"]...)
		slow.Grant(10)
		sim.Expect(t, hold(slow, 10), groups["g0"][1:11]...)
		slow.Close()
		sim.Expect(t, quick.TakeAll(), groups["g0"]...)
		w.AwaitEmpty()
	})
}

func TestStrictOrderAllowsOneConsumerAndLetsNothingPassAFailure(t *testing.T) {
	busFile := edit(triangle, "in: {member: A}", "in: {member: A, strict-order: true, max-deliveries: 2, redelivery-delays: [1s]}")
	fromEitherEngine(t, busFile, func(t *testing.T, w *sim.World, owner, e *sim.Engine) {
		sent := sim.Series("m", 3)
		owner.Send("in", sent...)
		r := e.Connect().Consumer("in", -1)
		mentions(t, refusal(t.Context(), w.Engine("B"), "in", nil), "strict-order")
		for range 4 {
			r.Grant(1)
			m := r.Next()
			equal(t, "message", sim.Name(m), "m0")
			r.Modify(m, failed)
		}
		r.Grant(3)
		sim.Expect(t, r.TakeAll(), sent...)
		w.AwaitEmpty()
	})
}

func TestAQueueThatBlocksKeepsARejectedMessageInPlace(t *testing.T) {
	sim.Run(t, oneEngine("q: {on-failure: block, max-deliveries: 1, redelivery-delays: [30s]}"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 3)
		a.Send("q", sent...)
		r := a.Connect().Consumer("q", -1)
		r.Grant(1)
		r.Reject(r.Next(), "no")
		time.Sleep(time.Second)
		sim.Expect(t, a.Take("q"))
		mentions(t, a.Point(engine.QueuePoint, "q").WaitingFor, "nothing may pass")
		time.Sleep(15 * time.Second)
		sim.Expect(t, a.Take("q"), sent...)
		w.AwaitEmpty()
	})
}

func TestALinkThatBlocksLeavesUndeliverableMessagesAtTheirSender(t *testing.T) {
	blocking := edit(linked("q: {}"), "{gateway: B}", "{gateway: B, on-failure: block}")
	sim.Run(t, blocking, func(t *testing.T, w *sim.World) {
		a, b, sent := w.Engine("A"), w.Engine("B"), sim.Series("m", 3)
		a.Send("missing@Y", sent...)
		a.Send("q@Y", sim.Message("other"))
		sim.Expect(t, b.Take("q"), sim.Message("other"))
		p := a.Point(engine.LinkTransmitter, "Y")
		equal(t, "depth", p.Depth, 3)
		mentions(t, p.WaitingFor, "on-failure: block")
		b.Reconfigure(edit(blocking, "q: {}", "missing: {}"))
		w.Settle()
		sim.Expect(t, b.Take("missing"), sent...)
		w.AwaitEmpty()
	})
}
