package sim_test

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

// hold receives n messages, and leaves them unsettled.
func hold(r *sim.Consumer, n int) (held []*amqp.Message) {
	for range n {
		held = append(held, r.Next())
	}
	return held
}

func expectRedelivered(t *testing.T, got []*amqp.Message, want ...*amqp.Message) {
	t.Helper()
	sim.Expect(t, got, want...)
	for _, m := range got {
		equal(t, "earlier deliveries of "+sim.Name(m), earlierDeliveries(m), 1)
	}
}

func TestARemoteConsumerTakesNoMoreThanItsCredit(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		sent := sim.Series("m", 5)
		r := c.Connect().Consumer("in", -1)
		r.Grant(2)
		w.Settle()
		requests := c.Point(engine.RemoteQueuePoint, "in").Requests
		equal(t, "requests", len(requests), 1)
		equal(t, "credit", requests[0].Credit, 2)

		a.Send("in", sent...)
		sim.Expect(t, r.TakeAll(), sent[:2]...)
		equal(t, "requests once satisfied", len(c.Point(engine.RemoteQueuePoint, "in").Requests), 0)
		sim.Expect(t, a.Take("in"), sent[2:]...)

		r.Grant(1)
		w.Settle()
		r.Close()
		equal(t, "requests once abandoned", len(c.Point(engine.RemoteQueuePoint, "in").Requests), 0)
		w.AwaitEmpty()
	})
}

func TestARemoteDrainGivesWhatTheOwnerHasAndThenEnds(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		w.Net.SetLatency("A", "C", 50*time.Millisecond)
		a.Send("in", mixed()...)
		a.Restart()
		w.Settle()
		d := newDrainer(t, c, "in")
		equal(t, "with credit for one", d.drain(1), 1)
		equal(t, "with credit to spare", d.drain(1000), 149)
		equal(t, "with nothing left", d.drain(1), 0)
		a.Stop()
		equal(t, "with no owner", d.drain(1), 0)
	})
}

func TestLargeMessagesReachARemoteConsumerIntactThroughCuts(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		sent := []*amqp.Message{sim.Message("huge", sim.Size(6<<20)), sim.Message("small"), sim.Message("large", sim.Size(300_000))}
		a.Send("in", sent...)
		w.Net.CutAfter("A", "C", 1<<20)
		sim.Expect(t, c.Take("in"), sent...)
		w.AwaitEmpty()
	})
}

func TestARemoteConsumerThatHardlyReadsIsSentOnlyPartOfWhatItAsksFor(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		slow, sent := c.Connect(), sim.Series("m", 120, sim.Size(60_000))
		slow.Consumer("in", 1000)
		w.Net.SetBandwidth(sim.Apps, "C", 1000)
		a.Send("in", sent...)
		w.Settle()
		rest := a.Take("in")
		equal(t, "some are left for others", len(rest) > 0, true)
		slow.Vanish()
		sim.Expect(t, append(a.Take("in"), rest...), sent...)
		w.AwaitEmpty()
	})
}

func TestARemoteConsumerOutlastsTheLossOfItsOwner(t *testing.T) {
	for name, fault := range map[string]func(*sim.World){
		"restart":   func(w *sim.World) { w.Engine("A").Restart() },
		"power cut": func(w *sim.World) { w.Engine("A").PowerCut(); w.Settle(); w.Engine("A").Start() },
		"cut":       func(w *sim.World) { w.Net.Break("A", "C"); w.Net.Heal("A", "C") },
		"silence":   func(w *sim.World) { w.Net.Silence("A", "C"); w.Settle(); w.Net.Heal("A", "C") },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
				a, _, c := corners(w)
				sent := sim.Series("m", 50)
				a.Send("in", sent...)
				r := c.Connect().Consumer("in", 200)
				stale := hold(r, 50)
				fault(w)
				// Where both engines dial at once, the connection that loses may have brought them too.
				again := hold(r, 50)
				for m := r.Poll(time.Second); m != nil; m = r.Poll(time.Second) {
					stale, again = append(stale, again[0]), append(again[1:], m)
				}
				sim.Expect(t, again, sent...)
				equal(t, "marked redelivered", earlierDeliveries(again[0]) > 0 && earlierDeliveries(again[49]) > 0, true)
				for _, m := range stale {
					r.Accept(m)
				}
				w.Settle()
				equal(t, "depth after stale acknowledgements", a.Point(engine.QueuePoint, "in").Depth, 50)
				for _, m := range again {
					r.Accept(m)
				}
				w.AwaitEmpty()
			})
		})
	}
}

func TestARemoteConsumerThatIsLostGivesItsMessagesBackInTime(t *testing.T) {
	const idleTimeout = 5 * time.Second
	for name, lose := range map[string]func(*sim.World, *sim.Client){
		"it dies":        func(_ *sim.World, c *sim.Client) { c.Vanish() },
		"it goes silent": func(w *sim.World, _ *sim.Client) { w.Net.Silence(sim.Apps, "C") },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
				a, b, c := corners(w)
				sent := sim.Series("m", 50)
				a.Send("in", sent...)
				client := c.Connect()
				hold(client.Consumer("in", 100), 50)
				heir, start := b.Connect().Consumer("in", 100), time.Now()
				lose(w, client)
				expectRedelivered(t, hold(heir, 50), sent...)
				if waited := time.Since(start); waited > idleTimeout+time.Second {
					t.Errorf("they came back after %v", waited)
				}
			})
		})
	}
}

func TestPrefetchedMessagesAreNotBlamedForAConsumersComingsAndGoings(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		sent := sim.Series("m", 5)
		a.Send("in", sent...)
		for range 10 {
			client := c.Connect()
			hold(client.Consumer("in", 100), 5)
			client.Vanish()
			w.Settle()
		}
		sim.Expect(t, c.Take("in"), sent...)
	})
}

func TestARemoteConsumersFailuresCountAtTheOwner(t *testing.T) {
	sim.Run(t, edit(triangle, "in: {member: A}", "in: {member: A, max-deliveries: 2}"), func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		a.Send("in", sim.Message("poison"))
		r := c.Connect().Consumer("in", 1)
		r.Modify(r.Next(), failed)
		r.Modify(r.Next(), failed)
		got := c.Take(exceptionsOfA)
		sim.Expect(t, got, sim.Message("poison"))
		excepted(t, got[0], message.ReasonFailedDeliveries, "2 times")
	})
}

func TestAConsumerMayAttachWhileTheOwnerIsDown(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		a.Stop()
		r := c.Connect().Consumer("in", 10)
		c.Send("in", sim.Message("m"))
		mentions(t, c.Point(engine.RemoteQueuePoint, "in").WaitingFor, "engine A")
		a.Start()
		sim.Expect(t, []*amqp.Message{r.Next()}, sim.Message("m"))
	})
}

// refusal returns why a consumer cannot attach, or nil.
func refusal(ctx context.Context, e *sim.Engine, address string, o *amqp.ReceiverOptions) error {
	c := e.Connect()
	defer c.Close()
	_, err := c.Session.NewReceiver(ctx, address, o)
	return err
}
