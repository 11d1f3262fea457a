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

const changing = `
bus: X
engines:
  A: {address: 127.0.0.1:1}
  B: {address: 127.0.0.1:2}
queues:
  q: {member: A}
  other: {member: B}
aliases: {name: {target: q}}
`

func TestReloadsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		sim.RunSeed(t, seed, figure, func(t *testing.T, w *sim.World) {
			book := &ledger{t: t, confirmed: map[string]int{}, seen: map[string]bool{}, last: map[string]int{}}
			producing, stopProducing := context.WithCancel(t.Context())
			consuming, stopConsuming := context.WithCancel(t.Context())
			var apps sync.WaitGroup
			defer apps.Wait()
			defer stopConsuming()
			defer stopProducing()
			for i, name := range []string{"ME1", "ME2", "ME3"} {
				e, random := w.Engine(name), rand.New(rand.NewPCG(seed, uint64(i)))
				apps.Go(func() { book.produce(producing, e, random) })
			}
			var attaches int
			gateway := w.Engine("ME4")
			apps.Go(func() {
				attaches = book.consumeFrom(consuming, "Q1", &amqp.ReceiverOptions{Credit: 20}, false, gateway)
			})
			random := rand.New(rand.NewPCG(seed, 100))
			for round := range 12 {
				pause(random, 400*time.Millisecond)
				file := edit(figure, "Q1: {member: ME5}", []string{"Q1: {member: ME5, max-depth: 20}", "Q1: {member: ME5}\n  new: {member: ME4}"}[round%2])
				if round%3 == 0 {
					file = strings.ReplaceAll(file, "link: {", "link: {on-failure: block, ")
				}
				w.Reload("ME1", file)
				w.Reload("ME5", file)
			}
			stopProducing()
			w.Settle()
			stopConsuming()
			apps.Wait()
			book.balance()
			if w.AwaitEmpty(); attaches != 1 {
				t.Errorf("the consumer had to attach %d times", attaches)
			}
		})
	}
}

func TestABadFileIsRefusedWhole(t *testing.T) {
	sim.Run(t, changing, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		w.Settle()
		good := edit(changing, "  other:", "  new: {member: A, max-depth: 5}\n  other:")
		for file, want := range map[string]string{
			good + "topic-spaces: {t: {max-dept: 1}}": `did you mean "max-depth"`,
			// B cannot bind A's address, which only B can find out.
			good + "foreign-buses: {QM: {mq-link: {gateway: B, receiver: {channel: R, listen: 127.0.0.1:9}}}}": "already in use",
		} {
			taken, err := w.Machine("squatter").Listen(t.Context(), "127.0.0.1:9")
			if err != nil {
				t.Fatal(err)
			}
			w.Rewrite(file)
			report, err := a.Admin().Reload(t.Context(), api.Reload{})
			if _ = taken.Close(); err != nil || report.OK || !strings.Contains(report.Engines[1].Error, want) {
				t.Errorf("the reload gives %+v (%v); want %q", report, err, want)
			}
		}
		w.Rewrite(good)
		report, err := a.Admin().Reload(t.Context(), api.Reload{DryRun: true})
		if err != nil || !report.OK || !slices.Equal(report.Engines[1].Lines, []string{"queues.new: added"}) {
			t.Errorf("the dry run gives %+v (%v)", report, err)
		}
		if a.Point(engine.QueuePoint, "new").ID != "" {
			t.Error("a queue was added all the same")
		}
	})
}

func TestAttachedProducersAndConsumersFollowTheFile(t *testing.T) {
	sim.Run(t, changing, func(t *testing.T, w *sim.World) {
		c := w.Engine("A").Connect()
		producer, consumer := c.Producer("name"), c.Consumer("name", 1)
		producer.Send(sim.Series("m", 3)...)
		held := consumer.Next()

		file := edit(changing, "q: {member: A}", "q: {member: B}")
		w.Reload("A", file)
		w.Settle()
		consumer.Accept(held)
		producer.Send(sim.Message("moved"))
		sim.Expect(t, consumer.TakeAll(), sim.Message("m1"), sim.Message("m2"), sim.Message("moved"))
		if w.Engine("A").Point(engine.QueuePoint, "q").ID != "" {
			t.Error("the old point is still shown")
		}

		file = edit(file, "target: q", "target: other, receive-allowed: false")
		w.Reload("A", file)
		producer.Send(sim.Message("renamed"))
		sim.Expect(t, consumer.TakeAll())
		file = edit(file, ", receive-allowed: false", "")
		w.Reload("A", file)
		sim.Expect(t, consumer.TakeAll(), sim.Message("renamed"))

		w.Reload("A", edit(file, "aliases: {name: {target: other}}", ""))
		if err := producer.Link.Send(t.Context(), sim.Message("late"), nil); err == nil || !strings.Contains(err.Error(), "unknown destination") {
			t.Errorf("a send to a removed name gives %v", err)
		}
		if _, err := consumer.Link.Receive(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "unknown destination") {
			t.Errorf("its consumer gets %v", err)
		}
		w.AwaitEmpty()
	})
}

func TestRaisingALimitOrAddingAMediationTakesEffectOnWhatWaits(t *testing.T) {
	limited := edit(changing, "q: {member: A}", "q: {member: A, max-depth: 2}")
	sim.Run(t, limited, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		producer := a.Connect().Producer("q")
		if confirmed := producer.SendUntilHeld(sim.Series("m", 3)...); confirmed != 2 {
			t.Fatalf("%d were confirmed", confirmed)
		}
		external := changing + "mediations: {q: {external: true}}\n"
		w.Reload("A", external)
		producer.Send(sim.Series("n", 3)...)
		a.AwaitDepth(engine.MediationPoint, "q", 3)
		w.Reload("A", changing+`mediations: {q: {steps: [{drop: "message_id == 'n1'"}]}}`)
		a.AwaitDepth(engine.QueuePoint, "q", 4)
		w.Reload("A", external)
		producer.Send(sim.Message("last"))
		w.Reload("A", changing)
		sim.Expect(t, a.Take("q"), sim.Message("m0"), sim.Message("m1"), sim.Message("n0"), sim.Message("n2"), sim.Message("last"))
		w.AwaitEmpty()
	})
}

func TestEnginesAndLinksComeAndGo(t *testing.T) {
	const far = "---\nbus: Y\nengines: {F: {address: 127.0.0.1:9}}\nqueues: {in: {}}\nforeign-buses: {X: {link: {gateway: F}}}\n"
	linked := func(gateway string) string {
		return changing + "foreign-buses: {Y: {link: {gateway: " + gateway + ", remote: 127.0.0.1:9}}}\n" + far
	}
	sim.Run(t, changing+far, func(t *testing.T, w *sim.World) {
		a, f := w.Engine("A"), w.Engine("F")
		sent := sim.Series("m", 4)
		w.Settle()
		w.Reload("A", linked("A"))
		producer := a.Connect().Producer("in@Y")
		producer.Send(sent[0])
		w.Reload("A", linked("B"))
		producer.Send(sent[1])
		f.AwaitDepth(engine.QueuePoint, "in", 2)

		w.Settle()
		f.Stop()
		producer.Send(sent[2])
		w.Reload("A", changing+far)
		if p := a.Point(engine.LinkTransmitter, "Y"); p.Depth != 1 || p.Cause != engine.Removed {
			t.Errorf("the removed link's transmitter is %+v", p)
		}
		f.Start()
		grown := edit(linked("C"), "queues:\n  q:", "  C: {address: 127.0.0.1:3}\nqueues:\n  q:")
		w.Reload("A", grown)
		producer.Send(sent[3])
		w.Engine("C").Start()
		sim.Expect(t, f.Take("in"), sent...)
		w.AwaitEmpty()
	})
}

func TestAnEngineThatHasLeftItsFileConfirmsNothingMore(t *testing.T) {
	const file = "bus: Bus1\nengines:\n  A: {address: 127.0.0.1:1}\n  B: {address: 127.0.0.1:2}\nqueues: {q: {member: A}}\n"
	sim.Run(t, file, func(t *testing.T, w *sim.World) {
		b := w.Engine("B")
		link, err := b.Connect().Session.NewSender(t.Context(), "q", nil)
		if err != nil {
			t.Fatal(err)
		}
		w.Settle()
		w.Reload("A", edit(file, "  B: {address: 127.0.0.1:2}\n", ""))
		if err := link.Send(t.Context(), sim.Message("it would stay on a disk that nobody looks at"), nil); err == nil {
			t.Error("it was confirmed")
		}
		if err := b.AwaitExit(); err != nil {
			t.Error(err)
		}
	})
}

func TestAConsumerWaitsForAnOwnerWhoseFileIsBehind(t *testing.T) {
	const before = `
bus: X
engines: {A: {address: 127.0.0.1:1}, B: {address: 127.0.0.1:2}}
clusters: {both: [A, B]}
queues: {q: {member: A}, other: {member: B}}
`
	for _, member := range []string{"B", "both"} {
		t.Run(member, func(t *testing.T) {
			sim.Run(t, before, func(t *testing.T, w *sim.World) {
				a, b, after := w.Engine("A"), w.Engine("B"), edit(before, "q: {member: A}", "q: {member: "+member+"}")
				a.Reconfigure(after)
				w.Settle()
				consumer, bystander := a.Connect().Consumer("q", 10), a.Connect().Consumer("other", 10)
				b.Send("other", sim.Message("held"))
				bystander.Next()
				equal(t, "a bystander's message comes again", bystander.Poll(10*time.Second) != nil, false)
				w.Reload("B", after)
				w.Settle()
				equal(t, "consumers on B", b.Point(engine.QueuePoint, "q").Consumers, 1)
				b.Send("q", sim.Message("m"))
				sim.Expect(t, consumer.TakeAll(), sim.Message("m"))
			})
		})
	}
}

func TestAnAcknowledgementThatAMovedQueuesOldOwnerMissedIsNotConfirmed(t *testing.T) {
	sim.Run(t, changing, func(t *testing.T, w *sim.World) {
		w.Engine("A").Send("q", sim.Message("m"))
		consumer := w.Engine("B").Connect().ConsumerWith("q", &amqp.ReceiverOptions{Credit: -1, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
		consumer.Grant(1)
		held := consumer.Next()
		w.Reload("A", edit(changing, "q: {member: A}", "q: {member: B}"))
		w.Net.Break("A", "B")
		w.Settle()
		mentions(t, fmt.Sprint(consumer.Link.AcceptMessage(t.Context(), held)), "may be delivered again")
	})
}
