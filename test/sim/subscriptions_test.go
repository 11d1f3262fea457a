package sim_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/store"
	"busway/test/sim"
)

// durable asks for a subscription that belongs to no client, so that any connection finds it.
func durable(name string) *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{Name: name, Credit: 100, SourceDurability: amqp.DurabilityUnsettledState, SourceCapabilities: []string{"global"}}
}

// subscribe makes a durable subscription, and leaves it without a consumer.
func subscribe(e *sim.Engine, name, address string) {
	c := e.Connect()
	c.ConsumerWith(address, durable(name))
	c.Close()
	time.Sleep(time.Second)
}

// collect consumes what a durable subscription has, and then ends it.
func collect(e *sim.Engine, name, address string) []*amqp.Message {
	c := e.Connect()
	defer c.Close()
	r := c.ConsumerWith(address, durable(name))
	defer r.Close()
	return r.TakeAll()
}

// waitingFor counts the publications that one engine holds for another.
func waitingFor(from, to *sim.Engine) (depth int64) {
	for _, p := range from.Points() {
		if p.Kind == engine.RemotePublicationPoint && p.Owner == to.Name {
			depth += p.Depth
		}
	}
	return depth
}

func TestAPublicationGoesOnceToEachEngineThatWantsItAndToNoOther(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		first, second := b.Connect().Consumer("news/sport/*", 10), b.Connect().Consumer("news//.", 10)
		other := a.Connect().Consumer("news/weather", 10)
		w.Settle()
		w.Net.Break("C", "A")
		w.Net.Break("C", "B")
		sent := sim.Series("m", 3)
		c.Send("news/sport/golf", sent...)
		equal(t, "copies for B", waitingFor(c, b), 3)
		equal(t, "copies for A", waitingFor(c, a), 0)
		w.Net.Heal("C", "A")
		w.Net.Heal("C", "B")
		sim.Expect(t, first.TakeAll(), sent...)
		sim.Expect(t, second.TakeAll(), sent...)
		sim.Expect(t, other.TakeAll())

		first.Close()
		second.Close()
		w.Settle()
		w.Net.Break("C", "B")
		c.Send("news/sport/golf", sent...)
		w.AwaitEmpty()
	})
}

func TestASubscriptionHasWhatIsPublishedAfterItAndNothingFromBefore(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		for _, pair := range []string{"AB", "AC", "BC"} {
			w.Net.SetLatency(pair[:1], pair[1:], 200*time.Millisecond)
		}
		w.Settle()
		producer := c.Connect().Producer("")
		for i, options := range []*amqp.ReceiverOptions{{Credit: 10}, durable("s")} {
			topic := fmt.Sprint("news/", i)
			producer.Send(sim.Message("before", sim.To(topic)))
			r := b.Connect().ConsumerWith(topic, options)
			producer.Send(sim.Message("after", sim.To(topic)))
			sim.Expect(t, r.TakeAll(), sim.Message("after"))
		}
		equal(t, "subscriptions at the home", a.Keys(store.Subscriptions), 1)
	})
}

func TestASubscriptionMadeDuringABriefCutMissesNothing(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		w.Settle()
		w.Net.SetLatency("A", "C", 50*time.Millisecond)
		client, producer := a.Connect(), c.Connect().Producer("news/t")
		w.Net.CutAfter("A", "C", 20)
		r := client.ConsumerWith("news/t", durable("s"))
		producer.Send(sim.Message("after"))
		sim.Expect(t, r.TakeAll(), sim.Message("after"))
	})
}

func TestASubscriptionWhoseMakingWasInterruptedIsKnownWhenItIsMadeAgain(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		w.Settle()
		w.Net.Silence("A", "C")
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := a.Connect().Session.NewReceiver(soon, "news/t", durable("s"))
		equal(t, "the first attempt", err, context.DeadlineExceeded)
		a.PowerCut()
		w.Net.Break("A", "C")
		w.Net.Heal("A", "C")
		w.Net.SetLatency("A", "C", 50*time.Millisecond)
		a.Start()
		r := a.Connect().ConsumerWith("news/t", durable("s"))
		c.Send("news/t", sim.Message("after"))
		sim.Expect(t, r.TakeAll(), sim.Message("after"))
	})
}

func TestAPublisherThatHasJustRestartedMissesNoSubscriber(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		_, b, c := corners(w)
		r := b.Connect().Consumer("news/t", 10)
		w.Net.SetLatency("B", "C", 50*time.Millisecond)
		c.PowerCut()
		time.Sleep(time.Minute)
		c.Start()
		sent := sim.Series("m", 8)
		for _, m := range sent {
			c.Send("news/t", m)
			time.Sleep(time.Second)
		}
		sim.Expect(t, r.TakeAll(), sent...)
	})
}

func TestDurableSubscriptionsGetEachPublicationOnceWhateverFails(t *testing.T) {
	eachSeed(t, triangle, func(t *testing.T, w *sim.World, random *rand.Rand) {
		a, b, c := corners(w)
		subscribe(b, "first", "news/t")
		subscribe(c, "second", "news/*")
		book := &ledger{t: t, confirmed: map[string]int{}}
		publisher := func(e *sim.Engine) func(context.Context) {
			return func(ctx context.Context) {
				number := 0
				reconnecting(ctx, e, func(session *amqp.Session) error {
					link, err := session.NewSender(ctx, "news/t", nil)
					for ; err == nil; time.Sleep(10 * time.Millisecond) {
						number++
						size := 20 + number%7*200
						if number%150 == 0 {
							size = 110_000
						}
						m := sim.Message(fmt.Sprint(e.Name, " ", number), sim.Size(size))
						if err = link.Send(ctx, m, nil); err == nil {
							book.mu.Lock()
							book.confirmed[sim.Name(m)] = size
							book.mu.Unlock()
						}
					}
					return err
				})
			}
		}
		stop := inBackground(t, publisher(a), publisher(b), publisher(c))
		defer stop()
		shake(w, random, 3)
		stop()
		w.Settle()
		for name, address := range map[string]string{"first": "news/t", "second": "news/*"} {
			book.seen, book.last = map[string]bool{}, map[string]int{}
			for _, m := range collect(b, name, address) {
				book.record(m, false)
			}
			book.balance()
		}
		w.AwaitEmpty()
	})
}

func TestADurableSubscriptionMadeWhileThePublishersEngineWasDownMissesNothing(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		w.Settle()
		c.PowerCut()
		subscribe(b, "s", "news/t")
		a.PowerCut()
		sent := sim.Series("m", 2)
		for _, m := range sent {
			c.Start()
			time.Sleep(10 * time.Minute)
			c.Send("news/t", m)
			c.PowerCut()
		}
		mentions(t, refusal(t.Context(), b, "news/t", durable("s")), "cannot be reached")
		a.Start()
		c.Start()
		w.Settle()
		sim.Expect(t, collect(b, "s", "news/t"), sent...)
		w.AwaitEmpty()
	})
}

func TestAFullSubscriptionHoldsPublishersBack(t *testing.T) {
	for _, publisher := range []string{"A", "C"} {
		t.Run(publisher, func(t *testing.T) {
			sim.Run(t, edit(triangle, "news: {}", "news: {max-depth: 5}"), func(t *testing.T, w *sim.World) {
				a, e, sent := w.Engine("A"), w.Engine(publisher), sim.Series("m", 30)
				subscribe(a, "s", "news/t")
				confirmed := e.Connect().Producer("news/t").SendUntilHeld(sent...)
				equal(t, "held back", confirmed <= 11, true)
				equal(t, "depth", a.Point(engine.Subscription, "news").Depth, 5)
				sim.Expect(t, collect(a, "s", "news/t"), sent[:confirmed+1]...)
				w.AwaitEmpty()
			})
		})
	}
}

func TestEndingAFullSubscriptionLetsPublishersGoOn(t *testing.T) {
	sim.Run(t, edit(triangle, "news: {}", "news: {max-depth: 5}"), func(t *testing.T, w *sim.World) {
		_, b, c := corners(w)
		stalled, reader := b.Connect().Consumer("news/t", -1), b.Connect().Consumer("news/t", 100)
		await := sendInBackground(t, c, "news/t", "m", 30)
		got := reader.TakeAll()
		equal(t, "before", len(got), 5)
		stalled.Close()
		sim.Expect(t, append(got, reader.TakeAll()...), sim.Series("m", 30)...)
		await()
	})
}

func TestAFullSubscriptionMaySetItsOwnCopiesAside(t *testing.T) {
	sim.Run(t, edit(triangle, "news: {}", "news: {max-depth: 5, when-full: exception}"), func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		sent := sim.Series("m", 12, sim.Size(1000))
		subscribe(a, "first", "news/t")
		subscribe(a, "second", "news/t")
		c.Send("news/t", sent[:5]...)
		reader := a.Connect().ConsumerWith("news/t", durable("second"))
		got := reader.TakeAll()
		for _, m := range sent[5:] {
			c.Send("news/t", m)
			got = append(got, reader.TakeAll()...)
		}
		sim.Expect(t, got, sent...)
		a.Restart()
		sim.Expect(t, collect(a, "first", "news/t"), sent[:5]...)
		aside := a.Take(exceptionsOfA)
		sim.Expect(t, aside, sent[5:]...)
		excepted(t, aside[0], message.ReasonLimit, "full")
		w.AwaitEmpty()
	})
}

func TestAbsentSubscribersShareOneStoredCopyWithinMaxMemory(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		subscribe(b, "absent", "news/t")
		subscribe(b, "absent too", "news/t")
		sent := sim.Series("m", 80, sim.Size(20_000))
		c.Send("news/t", sent...)
		w.Settle()
		equal(t, "within max-memory", a.MemoryUsed() <= 1<<20, true)
		equal(t, "bodies stored for two subscriptions", a.Keys(store.Bodies), len(sent))
		sim.Expect(t, collect(b, "absent", "news/t"), sent...)
	})
}

func TestUnsubscribingFreesTheStore(t *testing.T) {
	for name, after := range map[string]func(*sim.Engine){
		"at once":           func(*sim.Engine) {},
		"after a power cut": func(e *sim.Engine) { e.PowerCut(); e.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
				a, b, c := corners(w)
				subscribe(b, "first", "news/t")
				subscribe(b, "second", "news/t")
				c.Send("news/t", sim.Series("m", 120, sim.Size(10_000))...)
				c.Send("news/t", sim.Message("large", sim.Size(300_000)), sim.Message("delayed", delayed(time.Hour)))
				w.Settle()
				for _, name := range []string{"first", "second"} {
					options := durable(name)
					options.Credit = -1
					b.Connect().ConsumerWith("news/t", options).Close()
				}
				after(a)
				w.AwaitEmpty()
				w.Settle()
				for _, e := range w.Engines {
					equal(t, "records on "+e.Name, e.Keys(store.Subscriptions, store.Interests), 0)
				}
			})
		})
	}
}

func TestASubscriptionStaysWhereItIsWhenTheHomeChanges(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		sent := sim.Series("m", 2)
		subscribe(c, "old", "news/t")
		c.Send("news/t", sent[0])
		for _, e := range w.Engines {
			e.Reconfigure(edit(triangle, "subscription-home: A", "subscription-home: B"))
		}
		w.Settle()
		subscribe(c, "new", "news/t")
		c.Send("news/t", sent[1])
		equal(t, "subscriptions on A", a.Keys(store.Subscriptions), 1)
		equal(t, "subscriptions on B", b.Keys(store.Subscriptions), 1)
		sim.Expect(t, collect(b, "old", "news/t"), sent...)
		sim.Expect(t, collect(a, "new", "news/t"), sent[1])
		w.AwaitEmpty()
	})
}

func TestOnlyASharedSubscriptionHasSeveralConsumers(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		b.Connect().ConsumerWith("news/other", durable("own"))
		mentions(t, refusal(t.Context(), c, "news/other", durable("own")), "in use")

		shared := durable("shared")
		shared.SourceCapabilities = append(shared.SourceCapabilities, "shared")
		first, second := b.Connect().ConsumerWith("news/t", shared), c.Connect().ConsumerWith("news/t", shared)
		w.Settle()
		a.Send("news/t", sim.Series("m", 10)...)
		equal(t, "the first's share", len(first.TakeAll()), 5)
		equal(t, "the second's share", len(second.TakeAll()), 5)
	})
}

func TestAClientIDIsUniqueAcrossTheBus(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		w.Settle()
		first, err := a.ConnectAs(t.Context(), "billing")
		equal(t, "the first connection", err, nil)
		for _, e := range w.Engines {
			_, err = e.ConnectAs(t.Context(), "billing")
			mentions(t, err, "in use on A")
		}
		first.Close(nil)
		w.Settle()
		_, err = b.ConnectAs(t.Context(), "billing")
		equal(t, "once that has closed", err, nil)
		b.PowerCut()
		_, err = c.ConnectAs(t.Context(), "billing")
		equal(t, "once its engine has died", err, nil)
	})
}

func TestAnIdleSubscriptionKeepsNoOtherSubscriptionsBytes(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		subscribe(a, "idle", "news/quiet")
		subscribe(a, "all", "news/*")
		subscribe(a, "busy", "news/busy")
		for i := range 3 {
			a.Send("news/quiet", sim.Message(fmt.Sprint("quiet", i), sim.Size(1000)))
			a.Send("news/busy", sim.Series(fmt.Sprint("busy", i), 20, sim.Size(1000))...)
		}
		collect(a, "all", "news/*")
		collect(a, "busy", "news/busy")
		w.Settle()
		equal(t, "stored publications", a.Keys(store.Bodies), 3)
	})
}
