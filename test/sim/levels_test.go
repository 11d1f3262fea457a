package sim_test

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

func eachLevel(t *testing.T, busFile string, test func(*testing.T, *sim.World, message.Level)) {
	for level := message.BestEffort; level <= message.AssuredPersistent; level++ {
		t.Run(level.String(), func(t *testing.T) {
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) { test(t, w, level) })
		})
	}
}

// mixed is more than a point keeps in memory on an engine of the least, with a large message in the middle.
func mixed() []*amqp.Message {
	messages := sim.Series("m", 150, sim.Size(3000))
	messages[70] = sim.Message("large", sim.Size(200_000))
	return messages
}

func TestEveryLevelCrossesALinkThatKeepsBreakingOnceAndInOrder(t *testing.T) {
	eachLevel(t, linked("q: {}"), func(t *testing.T, w *sim.World, level message.Level) {
		w.Net.SetLatency("A", "B", 10*time.Millisecond)
		w.Net.Break("A", "B")
		w.Engine("A").Send(at("q@Y", level), mixed()...)
		w.Net.Heal("A", "B")
		for _, bytes := range []int{50_000, 300_000, 100_000} {
			w.Net.CutAfter("A", "B", bytes)
			w.Eventually("the link is up", func() bool { return w.Net.Dialled("A", "B") == 1 })
			for w.Net.Dialled("A", "B") == 1 {
				time.Sleep(time.Millisecond)
			}
		}
		sim.Expect(t, w.Engine("B").Take("q"), mixed()...)
		w.AwaitEmpty()
	})
}

func TestOnlyPersistentLevelsOutliveTheirEngine(t *testing.T) {
	for name, end := range map[string]func(*sim.Engine){
		"clean stop": (*sim.Engine).Stop,
		"power cut": func(e *sim.Engine) {
			time.Sleep(100 * time.Millisecond)
			e.PowerCut()
		},
	} {
		t.Run(name, func(t *testing.T) {
			busFile := edit(linked("q: {}"), `:1"}}`, `:1", max-memory: 1MiB}}`+"\nqueues: {own: {}}")
			eachLevel(t, busFile, func(t *testing.T, w *sim.World, level message.Level) {
				a := w.Engine("A")
				w.Net.Break("A", "B")
				a.Send(at("q@Y", level), mixed()...)
				a.Connect().Producer(at("own", level)).Send(mixed()...)
				end(a)
				a.Start()
				w.Net.Heal("A", "B")
				var want []*amqp.Message
				if level.Persistent() {
					want = mixed()
				}
				sim.Expect(t, a.Take("own"), want...)
				sim.Expect(t, w.Engine("B").Take("q"), want...)
				w.AwaitEmpty()
			})
		})
	}
}

func TestAConfirmedAssuredMessageSurvivesAPowerCutAtThatInstant(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a, want := w.Engine("A"), []*amqp.Message{sim.Message("small"), sim.Message("large", sim.Size(500_000))}
		for _, m := range want {
			a.Connect().Producer("q").Send(m)
			a.PowerCut()
			a.Start()
		}
		sim.Expect(t, a.Take("q"), want...)
	})
}

func TestOnlyAssuredMessagesWaitForTheirSync(t *testing.T) {
	eachLevel(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World, level message.Level) {
		a := w.Engine("A")
		p := a.Connect().Producer(at("q", level))
		a.Disk.SetCommitTime(50 * time.Millisecond)
		start := time.Now()
		p.Send(sim.Message("m"))
		equal(t, "it waited", time.Since(start) > 0, level == message.AssuredPersistent)
	})
}

func TestReliablePersistentIsNotConfirmedEarlyWhileSyncsLag(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		p := a.Connect().Producer(at("q", message.ReliablePersistent))
		a.Disk.SetCommitTime(time.Second)
		p.Send(sim.Message("early"))
		time.Sleep(101 * time.Millisecond)
		p.Send(sim.Message("late"))
		a.PowerCut()
		a.Start()
		sim.Expect(t, a.Take("q"), sim.Message("early"), sim.Message("late"))
	})
}

func TestNothingIsDeliveredOrTransmittedBeforeItsSync(t *testing.T) {
	sim.Run(t, twoEngines("here: {member: A}, there: {member: B}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		c := a.Connect()
		r, p := c.Consumer("here", 1), c.Producer("")
		p.Send(sim.Message("first", sim.To("there")))
		w.Settle()
		a.Disk.SetCommitTime(4 * time.Second)
		for _, to := range []string{"here", "there"} {
			p.Send(sim.Message("early", sim.To(at(to, message.ReliablePersistent))))
		}
		equal(t, "delivery", r.Poll(3*time.Second), nil)
		equal(t, "depth", w.Engine("B").Point(engine.QueuePoint, "there").Depth, 1)
		sim.Expect(t, r.TakeAll(), sim.Message("early"))
	})
}

func TestAMessageAboveMaxReliabilityIsRefusedOrExcepted(t *testing.T) {
	sim.Run(t, linked("q: {max-reliability: express-nonpersistent}"), func(t *testing.T, w *sim.World) {
		b := w.Engine("B")
		mentions(t, b.Connect().Producer("q").Link.Send(t.Context(), sim.Message("m"), nil), "max-reliability")
		w.Engine("A").Send("q@Y", sim.Message("m"))
		excepted(t, b.Connect().Consumer("_SYSTEM.Exception.Destination.B", 1).Next(), message.ReasonReliability, "max-reliability")
	})
}
