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

const exceptionsOfA = "_SYSTEM.Exception.Destination.A"

var failed = amqp.ModifyMessageOptions{DeliveryFailed: true}

func TestCompetingConsumersTakeTurns(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 6)
		first, second := a.Connect().Consumer("q", 10), a.Connect().Consumer("q", 10)
		w.Settle()
		a.Send("q", sent...)
		got := [][]*amqp.Message{first.TakeAll(), second.TakeAll()}
		if len(got[0]) == 0 || sim.Name(got[0][0]) != "m0" {
			slices.Reverse(got)
		}
		sim.Expect(t, got[0], sent[0], sent[2], sent[4])
		sim.Expect(t, got[1], sent[1], sent[3], sent[5])
	})
}

func TestAReleasedMessageKeepsItsPlaceAndItsCount(t *testing.T) {
	sim.Run(t, oneEngine("q: {max-deliveries: 2}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Series("m", 2)...)
		r := a.Connect().Consumer("q", -1)
		for range 30 {
			r.Grant(1)
			m := r.Next()
			equal(t, "message", sim.Name(m), "m0")
			equal(t, "count", earlierDeliveries(m), 0)
			r.Release(m)
			time.Sleep(time.Millisecond)
		}
	})
}

func TestFailuresAreDelayedCountedAndThenExcepted(t *testing.T) {
	sim.Run(t, oneEngine("q: {max-deliveries: 4, redelivery-delays: [0s, 3s], exception: bad}, bad: {}"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Message("m", sim.Size(200_000))
		a.Send("q", sent)
		r := a.Connect().Consumer("q", 1)
		m := r.Next()
		for i, delay := range []time.Duration{0, 3 * time.Second, 3 * time.Second} {
			start := time.Now()
			r.Modify(m, failed)
			m = r.Next()
			equal(t, "delay", time.Since(start).Round(time.Second), delay)
			equal(t, "count", earlierDeliveries(m), uint32(i+1))
		}
		r.Modify(m, failed)
		bad := a.Take("bad")
		sim.Expect(t, bad, sent)
		excepted(t, bad[0], message.ReasonFailedDeliveries, "max-deliveries")
		w.AwaitEmpty()
	})
}

func TestFailuresAreRememberedThroughAPowerCut(t *testing.T) {
	sim.Run(t, oneEngine("q: {max-deliveries: 3, redelivery-delays: 0s}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("m"))
		for i := range uint32(3) {
			r := a.Connect().Consumer("q", -1)
			r.Grant(1)
			m := r.Next()
			equal(t, "count", earlierDeliveries(m), i)
			r.Modify(m, failed)
			w.Settle()
			a.PowerCut()
			a.Start()
		}
		sim.Expect(t, a.Take(exceptionsOfA), sim.Message("m"))
		w.AwaitEmpty()
	})
}

func TestARejectedMessageIsExceptedEvenOnceItIsPagedOut(t *testing.T) {
	eachLevel(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World, level message.Level) {
		a := w.Engine("A")
		a.Send(at("q", level), mixed()...)
		r := a.Connect().Consumer("q", 1000)
		w.Settle()
		r.Reject(r.Next(), "no such customer")
		sim.Expect(t, r.TakeAll(), mixed()[1:]...)
		bad := a.Take(exceptionsOfA)
		sim.Expect(t, bad, mixed()[0])
		excepted(t, bad[0], message.ReasonFailedDeliveries, "no such customer")
		equal[any](t, "destination", bad[0].ApplicationProperties["JMS_IBM_ExceptionProblemDestination"], "q")
		w.AwaitEmpty()
	})
}

func TestTheEnginesOwnExceptionDestinationTakesWhatAFullOneCannotAndKeepsIt(t *testing.T) {
	sim.Run(t, oneEngine("q: {exception: bad}, bad: {max-depth: 1}"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 2)
		a.Send("q", sent...)
		c := a.Connect()
		r, last := c.Consumer("q", 2), c.Consumer(exceptionsOfA, 1)
		r.Reject(r.Next(), "no")
		r.Reject(r.Next(), "no")
		for range 7 {
			last.Reject(last.Next(), "no")
		}
		sim.Expect(t, []*amqp.Message{last.Next()}, sent[1])
		sim.Expect(t, a.Take("bad"), sent[0])
	})
}

func TestAMessageThatIsUndeliverableHereGoesToAnotherConsumer(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 3)
		a.Send("q", sent...)
		r := a.Connect().Consumer("q", 1)
		r.Modify(r.Next(), amqp.ModifyMessageOptions{UndeliverableHere: true})
		sim.Expect(t, r.TakeAll(), sent[1:]...)
		sim.Expect(t, a.Take("q"), sent[0])
	})
}

func TestWhatAConsumerHeldComesBackInOrderAndMarkedUnlessItClosed(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(*sim.Engine, *sim.Client)
		count uint32
	}{
		"closed":         {func(_ *sim.Engine, c *sim.Client) { c.Close() }, 0},
		"vanished":       {func(_ *sim.Engine, c *sim.Client) { c.Vanish() }, 1},
		"engine stopped": {func(e *sim.Engine, _ *sim.Client) { e.Restart() }, 1},
		"power cut":      {func(e *sim.Engine, _ *sim.Client) { e.PowerCut(); e.Start() }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
				a := w.Engine("A")
				a.Send("q", mixed()...)
				client := a.Connect()
				client.Consumer("q", 1000)
				w.Settle()
				c.end(a, client)
				got := a.Take("q")
				sim.Expect(t, got, mixed()...)
				for _, m := range got {
					equal(t, "count of "+sim.Name(m), earlierDeliveries(m), c.count)
				}
				w.AwaitEmpty()
			})
		})
	}
}

func TestAMessageThatKeepsKillingItsConsumerIsExcepted(t *testing.T) {
	sim.Run(t, oneEngine("q: {max-deliveries: 3}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("poison"))
		for range 3 {
			c := a.Connect()
			c.Consumer("q", 1).Next()
			c.Vanish()
		}
		sim.Expect(t, a.Take(exceptionsOfA), sim.Message("poison"))
	})
}

func TestAnAcknowledgementHoldsOnceTheEngineHasAnsweredIt(t *testing.T) {
	for name, mode := range map[string]amqp.ReceiverSettleMode{"by a detach": amqp.ReceiverSettleModeFirst, "by settling": amqp.ReceiverSettleModeSecond} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
				a := w.Engine("A")
				a.Send("q", sim.Series("m", 2)...)
				r := a.Connect().ConsumerWith("q", &amqp.ReceiverOptions{SettlementMode: &mode})
				if r.Accept(r.Next()); mode == amqp.ReceiverSettleModeFirst {
					r.Close()
				}
				a.PowerCut()
				a.Start()
				sim.Expect(t, a.Take("q"), sim.Message("m1"))
			})
		})
	}
}

func TestAPresettledConsumerConsumesAsItIsSent(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", mixed()...)
		r := a.Connect().ConsumerWith("q", &amqp.ReceiverOptions{Credit: 1000, RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})
		w.AwaitEmpty()
		sim.Expect(t, r.TakeAll(), mixed()...)
	})
}

func TestHigherPrioritiesGoFirstEvenFromDisk(t *testing.T) {
	for _, size := range []int{10, 10_000} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
				a, sent := w.Engine("A"), sim.Series("m", 400, sim.Size(size))
				for i, m := range sent {
					m.Header.Priority = uint8(i * 7 % 10)
				}
				a.Send("q", sent...)
				if used := a.MemoryUsed(); used > 1<<20 {
					t.Errorf("%d bytes are in memory", used)
				}
				slices.SortStableFunc(sent, func(a, b *amqp.Message) int { return int(b.Header.Priority) - int(a.Header.Priority) })
				sim.Expect(t, a.Take("q"), sent...)
			})
		})
	}
}

func TestAnExpiredMessageIsNotDelivered(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("brief", sim.Lifetime(time.Second), sim.Size(200_000)), sim.Message("long", sim.Lifetime(time.Minute)))
		a.Restart()
		w.Settle()
		got := a.Take("q")
		sim.Expect(t, got, sim.Message("long"))
		equal(t, "time left", got[0].Header.TTL.Round(time.Second), 50*time.Second)
		w.AwaitEmpty()
	})
}

func TestAPatternMakesQueuesOnFirstUse(t *testing.T) {
	sim.Run(t, twoEngines(`"tmp.*": {member: B}`), func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		a.Send("", sim.Message("1", sim.To("tmp.one")), sim.Message("2", sim.To("tmp.two")))
		w.Settle()
		b.Restart()
		sim.Expect(t, b.Take("tmp.two"), sim.Message("2"))
		sim.Expect(t, b.Take("tmp.one"), sim.Message("1"))
	})
}

func TestATemporaryQueueIsAnsweredFromAnotherBusAndEndsWithItsLink(t *testing.T) {
	sim.Run(t, figure, func(t *testing.T, w *sim.World) {
		asker, answerer := w.Engine("ME1"), w.Engine("ME5")
		c := asker.Connect()
		one := c.ConsumerWith("", &amqp.ReceiverOptions{DynamicAddress: true})
		two := c.ConsumerWith("", &amqp.ReceiverOptions{DynamicAddress: true})
		_, err := asker.Connect().Session.NewReceiver(t.Context(), one.Link.Address(), nil)
		mentions(t, err, "only the connection that made")

		asker.Send("Q1@Bus2", sim.Message("1", sim.ReplyTo(one.Link.Address())), sim.Message("2", sim.ReplyTo(two.Link.Address())))
		for _, m := range answerer.Take("Q1") {
			answerer.Send(*m.Properties.ReplyTo, sim.Message("re "+sim.Name(m)))
		}
		sim.Expect(t, two.TakeAll(), sim.Message("re 2"))
		sim.Expect(t, one.TakeAll(), sim.Message("re 1"))

		answerer.Send(one.Link.Address(), mixed()...)
		w.Settle()
		one.Close()
		answerer.Send(one.Link.Address(), sim.Message("too late"))
		w.Settle()
		w.AwaitEmpty()
	})
}

func TestABadAddressEndsOnlyItsOwnLinkOrMessage(t *testing.T) {
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		c := w.Engine("A").Connect()
		anonymous := c.Producer("")
		for address, want := range map[string]string{"nowhere": "unknown destination", "q@Z": "unknown bus", "q@Y?colour=red": "colour"} {
			_, err := c.Session.NewSender(t.Context(), address, nil)
			mentions(t, err, want)
			mentions(t, anonymous.Link.Send(t.Context(), sim.Message("m", sim.To(address), sim.Size(300_000)), nil), want)
		}
		_, err := c.Session.NewReceiver(t.Context(), "q@Y", nil)
		mentions(t, err, "can only send")
		anonymous.Send(sim.Message("good", sim.To("q@Y")))
		sim.Expect(t, w.Engine("B").Take("q"), sim.Message("good"))
		w.AwaitEmpty()
	})
}

func TestHalfALargeMessageLeavesNothingBehind(t *testing.T) {
	for name, end := range map[string]func(*sim.Engine, *sim.Client){
		"its producer vanishes": func(_ *sim.Engine, c *sim.Client) { c.Vanish() },
		"the power is cut":      func(e *sim.Engine, _ *sim.Client) { e.PowerCut(); e.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
				a := w.Engine("A")
				c := a.Connect()
				p := c.Producer("q")
				w.Net.SetBandwidth(sim.Apps, "A", 100_000)
				go func() { _ = p.Link.Send(t.Context(), sim.Message("large", sim.Size(2<<20)), nil) }()
				w.Eventually("chunks are staged", func() bool { return a.Leftovers() > 3 })
				end(a, c)
				w.AwaitEmpty()
				equal(t, "depth", a.Point(engine.QueuePoint, "q").Depth, 0)
			})
		})
	}
}
