package sim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

// bridgingBus has an amqp-link, on A, to whatever listens on port 2.
const bridgingBus = `
bus: X
engines: {A: {address: "127.0.0.1:1"}, A2: {address: "127.0.0.1:3"}}
queues: {in: {member: A}, replies: {member: A2}, failed: {member: A}}
foreign-buses:
  Far:
    amqp-link:
      gateway: A
      remote: "amqp://127.0.0.1:2"
      credentials: {user: bus, password: sesame}
      exception: failed
      pull: {out: in, answers: replies}
  Beyond: {via: Far}
`

// bridgedToBusway has B play the broker.
const bridgedToBusway = bridgingBus + `---
bus: Broker
engines: {B: {address: "127.0.0.1:2"}}
queues:
  q: {}
  out: {redelivery-delays: 0s, max-deliveries: 1000}
  answers: {}
  small: {max-depth: 10, redelivery-delays: 0s}
  weak: {max-reliability: express-nonpersistent}
aliases: {q@Beyond: {target: q}}
topic-spaces: {prices: {}}
`

func withBroker(t *testing.T, busFile string, test func(t *testing.T, w *sim.World, a, b *sim.Engine)) {
	t.Helper()
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) { test(t, w, w.Engine("A"), w.Engine("B")) })
}

func linkToFar(e *sim.Engine) api.Link { return e.Status().Links[0] }

func awaitWaiting(w *sim.World, kind engine.Kind, text string) {
	w.Eventually("the status says: "+text, func() bool {
		return strings.Contains(w.Engine("A").Point(kind, "Far").WaitingFor, text)
	})
}

// awaitArrival returns the moment that a queue's depth changes.
func awaitArrival(t *testing.T, e *sim.Engine, queue string) {
	t.Helper()
	for depth, start := e.Point(engine.QueuePoint, queue).Depth, time.Now(); e.Point(engine.QueuePoint, queue).Depth == depth; {
		if time.Sleep(time.Millisecond); time.Since(start) > time.Minute {
			t.Fatal("nothing arrives on " + queue)
		}
	}
}

func firstCopies(messages []*amqp.Message) []*amqp.Message {
	seen := map[string]bool{}
	return slices.DeleteFunc(messages, func(m *amqp.Message) bool {
		defer func() { seen[sim.Name(m)] = true }()
		return seen[sim.Name(m)]
	})
}

func TestAnAMQPLinkSendsAndPullsMessagesOfAnySize(t *testing.T) {
	withBroker(t, bridgedToBusway, func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		sent := slices.Concat(sim.Series("s", 500), sim.Series("large", 2, sim.Size(1<<20)), sim.Series("t", 10))
		w.Engine("A2").Send("q@Far", sent...)
		b.Send("out", sent...)
		sim.Expect(t, b.Take("q"), sent...)
		sim.Expect(t, a.Take("in"), sent...)

		subscriber := listen(b, "prices/fx/*")
		a.Send("prices@Far/fx/eur", sim.Message("eur"))
		a.Send("q@Beyond", sim.Message("beyond"))
		sim.Expect(t, subscriber.TakeAll(), sim.Message("eur"))
		sim.Expect(t, b.Take("q"), sim.Message("beyond"))
		w.AwaitEmpty()
	})
}

func TestAnAMQPLinkCarriesRequestsAndRepliesBothWays(t *testing.T) {
	withBroker(t, bridgedToBusway, func(t *testing.T, _ *sim.World, a, b *sim.Engine) {
		a.SetClockSkew(time.Hour)
		a.Send("q@Far", sim.Message("request", withoutHeader, sim.ReplyTo("replies"), sim.To("q@Far")), sim.Message("brief", sim.Lifetime(time.Minute)))
		got := b.Take("q")
		if ttl := got[1].Header.TTL; !got[0].Header.Durable || *got[0].Properties.To != "q" || ttl <= 0 || ttl > time.Minute {
			t.Fatalf("got %+v to %s, and a lifetime of %s", got[0].Header, *got[0].Properties.To, ttl)
		}
		b.Send(*got[0].Properties.ReplyTo, sim.Message("answer", sim.ReplyTo("q")))
		answer := a.Take("replies")[0]
		equal(t, "reply-to", *answer.Properties.ReplyTo, "q@Far")
		a.Send(*answer.Properties.ReplyTo, sim.Message("thanks"))
		sim.Expect(t, b.Take("q"), sim.Message("thanks"))
	})
}

func TestAnAMQPLinkLosesNothingAndKeepsOrderThroughCutsAndPowerCuts(t *testing.T) {
	// A broker that is not told of a break keeps the old consumer's messages from the new one, so B is always told.
	eachSeed(t, bridgedToBusway, func(t *testing.T, w *sim.World, random *rand.Rand) {
		a, b := w.Engine("A"), w.Engine("B")
		w.Net.SetLatency("A", "B", time.Millisecond)
		w.Net.SetBandwidth("A", "B", 4<<20)
		a.Disk.SetCommitTime(5 * time.Millisecond)
		b.Disk.SetCommitTime(5 * time.Millisecond)
		var sent []*amqp.Message
		for round := range 6 {
			burst := append(sim.Series(fmt.Sprint(round, "-"), 60, sim.Size(2000)), sim.Message(fmt.Sprint("large", round), sim.Size(120_000)))
			sent = append(sent, burst...)
			w.Net.Break("A", "B")
			a.Send("q@Far", burst...)
			b.Send("out", burst...)
			w.Net.Heal("A", "B")
			// Each fault comes once messages are moving, in one direction or the other.
			e, queue := a, "in"
			if round%2 == 0 {
				e, queue = b, "q"
			}
			awaitArrival(t, e, queue)
			pause(random, 20*time.Millisecond)
			switch round % 3 {
			case 0:
				b.PowerCut()
				b.Start()
			case 1:
				a.PowerCut()
				w.Net.Break("A", "B")
				a.Start()
			}
		}
		w.Net.Heal("A", "B")
		w.Settle()
		sim.Expect(t, firstCopies(b.Take("q")), sent...)
		sim.Expect(t, firstCopies(a.Take("in")), sent...)
		w.AwaitEmpty()
	})
}

func TestAnAMQPLinkAcceptsNothingThatIsNotOnItsDisk(t *testing.T) {
	withBroker(t, bridgedToBusway, func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		w.Settle()
		a.Disk.SetCommitTime(2 * time.Second)
		b.Send("out", sim.Message("pulled"))
		time.Sleep(time.Second)
		equal(t, "depth there", b.Point(engine.QueuePoint, "out").Depth, 1)
		a.Disk.SetCommitTime(0)
		b.AwaitDepth(engine.QueuePoint, "out", 0)
		sim.Expect(t, a.Take("in"), sim.Message("pulled"))
	})
}

func TestAnAMQPLinkKeepsWhatASilentBrokerHasNotAnswered(t *testing.T) {
	withBroker(t, bridgedToBusway, func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		sent := sim.Series("m", 20)
		a.Send("q@Far", sent[0])
		b.AwaitDepth(engine.QueuePoint, "q", 1)
		w.Settle()
		w.Net.Silence("A", "B")
		a.Send("q@Far", sent[1:]...)
		w.Eventually("the link gives up", func() bool { return strings.Contains(linkToFar(a).Reason, "idle timeout") })
		b.PowerCut()
		w.Net.Break("A", "B")
		awaitWaiting(w, engine.LinkTransmitter, "dial 127.0.0.1:2: connection refused")
		awaitWaiting(w, engine.LinkReceiver, "cannot pull out: dial 127.0.0.1:2: connection refused")
		equal(t, "state", linkToFar(a).State, engine.LinkRetrying)
		logged := w.Log()
		time.Sleep(time.Minute)
		w.Settle()
		equal(t, "warnings about sending", strings.Count(w.Log(), "for=sending"), strings.Count(logged, "for=sending"))
		b.Start()
		w.Net.Heal("A", "B")
		w.Settle()
		sim.Expect(t, b.Take("q"), sent...)
		equal(t, "the password is shown", strings.Contains(w.Log()+fmt.Sprint(a.Status()), "sesame"), false)
	})
}

func TestStoppingAnAMQPLinkRepeatsNothingAndLeavesNoConnection(t *testing.T) {
	withBroker(t, bridgedToBusway, func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		act := func(action string) { equal(t, action, a.Link(api.LinkAction{Bus: "Far", Action: action}), nil) }
		w.Net.SetLatency("A", "B", 50*time.Millisecond)
		w.Settle()
		sent := sim.Series("m", 1000)
		a.Send("q@Far", sent...)
		b.Send("out", sent...)
		awaitArrival(t, b, "q")
		act(api.LinkStop)
		w.Settle()
		equal(t, "state", linkToFar(a).State, engine.LinkStopped)
		equal(t, "connections", w.Net.Dialled("A", "B"), 0)
		equal(t, "all have crossed", a.Point(engine.LinkTransmitter, "Far").Depth == 0, false)
		act(api.LinkStart)
		sim.Expect(t, b.Take("q"), sent...)
		sim.Expect(t, a.Take("in"), sent...)
	})
}

func TestASlowOrFullQueueOnABrokerHoldsOnlyItsOwnMessages(t *testing.T) {
	withBroker(t, bridgedToBusway, func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		held := sim.Series("held", 440, sim.Size(90_000)) // more than the export's window
		w.Settle()
		a.Send(at("small@Far", message.ExpressNonpersistent), held...)
		time.Sleep(500 * time.Millisecond)
		a.Send("q@Far", sim.Series("fast", 10, sim.Size(90_000), sim.Priority(0))...)
		slow := b.Connect().Consumer("small", 1)
		const taken = 10
		for range taken {
			slow.Accept(slow.Next())
			time.Sleep(100 * time.Millisecond)
		}
		equal(t, "depth", b.Point(engine.QueuePoint, "q").Depth, 10)
		slow.Close()

		time.Sleep(3 * time.Minute)
		awaitWaiting(w, engine.LinkTransmitter, "small on Far")
		a.Send("q@Far", sim.Message("passes", sim.Priority(0)))
		b.AwaitDepth(engine.QueuePoint, "q", 11)
		sim.Expect(t, b.Take("small"), held[taken:]...)
	})
}

func TestWhatABrokerCanNeverTakeIsSetAside(t *testing.T) {
	withBroker(t, bridgedToBusway, func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		lost := append(sim.Series("lost", 100), sim.Message("large", sim.Size(300_000)))
		a.Send("missing@Far", lost...)
		failed := a.Take("failed")
		sim.Expect(t, failed, lost...)
		excepted(t, failed[100], message.ReasonUnknownDestination, "missing on Far")

		light := func(m *amqp.Message) { m.Header.Durable = false }
		a.Send("weak@Far", sim.Message("light", light), sim.Message("heavy"))
		sim.Expect(t, b.Take("weak"), sim.Message("light"))
		excepted(t, a.Take("failed")[0], message.ReasonRefused, "max-reliability")
		w.AwaitEmpty()
	})
}

func TestWithBlockMessagesAndPullsWaitForAMissingQueue(t *testing.T) {
	file := edit(bridgedToBusway, "exception: failed", "on-failure: block", "answers: {}", "other: {}")
	withBroker(t, file, func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		sent := sim.Series("m", 50)
		a.Send("answers@Far", sent...)
		awaitWaiting(w, engine.LinkTransmitter, "on-failure: block")
		awaitWaiting(w, engine.LinkReceiver, `cannot pull answers: unknown destination "answers"`)
		time.Sleep(time.Minute)
		equal(t, "warnings", strings.Count(w.Log(), "on-failure: block"), 1)
		b.Reconfigure(bridgedToBusway)
		w.Settle()
		sim.Expect(t, a.Take("replies"), sent...)
	})
}

func TestAFullTargetHoldsBackOnlyItsOwnPull(t *testing.T) {
	withBroker(t, edit(bridgedToBusway, "in: {member: A}", "in: {member: A, max-depth: 100}"), func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		sent := sim.Series("m", 300, sim.Size(20_000))
		b.Send("out", sent...)
		awaitWaiting(w, engine.LinkReceiver, "queue in is full")
		b.Send("answers", sim.Message("passes"))
		sim.Expect(t, a.Take("replies"), sim.Message("passes"))
		time.Sleep(2 * time.Minute)
		equal(t, "depth here", a.Point(engine.QueuePoint, "in").Depth, 100)
		equal(t, "depth there", b.Point(engine.QueuePoint, "out").Depth, 200)
		sim.Expect(t, a.Take("in"), sent...)
	})
}

func TestAMessageInALoopOfAMQPLinksIsSetAside(t *testing.T) {
	file := edit(bridgedToBusway, "answers: replies", "answers: q@Far", "  q: {}\n", "", "{q@Beyond: {target: q}}", "{q: {target: answers}}")
	withBroker(t, file, func(t *testing.T, w *sim.World, a, b *sim.Engine) {
		b.Send("answers", sim.Message("dizzy"))
		excepted(t, a.Take("failed")[0], message.ReasonTooManyHops, "loop")
		w.AwaitEmpty()
	})
}
