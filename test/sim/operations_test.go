package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/test/sim"
)

func TestHistoryNamesThePointThatAMessageFailedOn(t *testing.T) {
	sim.Run(t, oneEngine("q: {}")+"topic-spaces: {news: {}}\n", func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		for _, r := range []*sim.Consumer{a.Connect().Consumer("q", 1), a.Connect().ConsumerWith("news/a", durable("fussy"))} {
			a.Send(r.Link.Address(), sim.Message(r.Link.Address()))
			r.Reject(r.Next(), "no")
		}
		w.Settle()
		equal(t, "point", operator{t, a}.sighting("q", "failed").Point, "queue:q:A")
		equal(t, "point", operator{t, a}.sighting("news/a", "failed").Point, "subscription:news:A:##fussy")
	})
}

func TestAMessageBehindOthersThatAreInDoubtHasItsOwnCause(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.commitUnheard()
		x.a.Send("in", sim.Message("plain"))
		x.w.Settle()
		cause := func(id string) string {
			found := operator{t, x.a}.find(api.FindQuery{ID: id}).Sightings
			return found[slices.IndexFunc(found, func(s api.Sighting) bool { return s.Point == "queue:in:A" })].Cause
		}
		equal(t, "the cause of a pinned message", cause("m0"), "transaction")
		x.c.Stop()
		x.c.Disk.Wipe()
		x.c.Start()
		x.w.Net.Heal("A", "C")
		x.w.Settle()
		equal(t, "the cause of one in doubt", cause("m0"), "in-doubt")
		equal(t, "the cause of another", cause("plain"), "no-consumer")
	})
}

func TestAJobCatchesUpWithDelayedMessagesWhoseTimeNearsMeanwhile(t *testing.T) {
	sim.Run(t, oneEngine("q: {}, small: {max-depth: 2}"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), append(sim.Series("m", 3), sim.Message("due", delayed(20*time.Second)), sim.Message("near", delayed(5*time.Minute)))
		a.Send("q", sent...)
		time.Sleep(time.Second)
		action := api.MessageAction{Point: "q", Action: api.Move, To: "small", All: true}
		progress, err := a.Admin().ActOnMessages(t.Context(), action)
		noError(t, err)
		equal(t, "moved before it had to wait", progress.Done, 2)
		a.Send("q", sim.Message("newer", delayed(time.Second)))
		time.Sleep(4 * time.Minute)

		action.After = progress.Next
		r := a.Connect().ConsumerWith("small", &amqp.ReceiverOptions{Credit: 100, RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})
		equal(t, "looked at", operator{t, a}.act(action, 5).Scanned, 5)
		time.Sleep(time.Minute)
		sim.Expect(t, r.TakeAll(), sent...)
		sim.Expect(t, a.Take("q"), sim.Message("newer"))
	})
}

func TestAFullTransmittersMessagesCanBeGivenAnotherAddressBeyondIt(t *testing.T) {
	sim.Run(t, edit(linked("q: {}, other: {}"), "gateway: A,", "gateway: A, max-bytes: 1MiB,"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 2, sim.Size(600_000))
		w.Net.Break("A", "B")
		w.Settle()
		a.Send("q@Y", sent...)
		o := operator{t, a}
		equal(t, "full", o.point("link-transmitter:Y:A").Full, true)
		o.act(api.MessageAction{Point: "link-transmitter:Y:A", Action: api.Move, To: "other@Y", All: true}, 2)
		w.Net.Heal("A", "B")
		sim.Expect(t, w.Engine("B").Take("other"), sent...)
	})
}

func TestOfTwoBackupsAtOnceOneIsWholeAndTheOtherIsRefused(t *testing.T) {
	sim.Run(t, threeWorkers, func(t *testing.T, w *sim.World) {
		w.Settle()
		w.Net.SetLatency("A", "C", time.Second)
		backUp := func(at, dir string) api.Report {
			report, _ := w.Engine(at).Admin().Backup(t.Context(), api.Backup{Dir: dir})
			return report
		}
		first := make(chan api.Report)
		go func() { first <- backUp("A", "/first") }()
		time.Sleep(3500 * time.Millisecond)
		second := backUp("B", "/second")
		equal(t, "the first is whole", (<-first).OK, true)
		mentions(t, fmt.Sprint(second), "another backup is under way")
		equal(t, "a later one is whole", backUp("B", "/second").OK, true)
	})
}

func subscriptionPoints(at *sim.Engine) string {
	var ids []string
	for _, p := range at.Status().Points {
		if p.Kind == string(engine.Subscription) {
			ids = append(ids, p.ID)
		}
	}
	return strings.Join(ids, ", ")
}

func TestAConsumerOnADrainingEngineCanUnsubscribe(t *testing.T) {
	sim.Run(t, threeWorkers, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		client := a.Connect()
		r := client.ConsumerWith("news//.", durable("s"))
		a.Send("q", sim.Message("m"))
		client.Consumer("q", 1).Next() // which keeps the connection open
		w.Reload("B", drainingA)
		w.Settle()
		r.Close()
		w.Settle()
		equal(t, "subscriptions", subscriptionPoints(b), "")
	})
}

func TestWhatAMovedSubscriptionLeftBehindEndsWithIt(t *testing.T) {
	sim.Run(t, threeWorkers, func(t *testing.T, w *sim.World) {
		a, c := w.Engine("A"), w.Engine("C")
		subscribe(c, "s", "news//.")
		w.Reload("C", drainingA)
		w.Settle()
		w.Reload("C", threeWorkers)
		collect(c, "s", "news//.")
		w.Settle()
		w.Net.Break("A", "B")
		a.Send("news/t", sim.Message("m"))
		w.Settle()
		equal(t, "messages kept", a.Depth(), 0)
	})
}

func TestASharedSubscriptionWhoseLastConsumerLeftInItsMoveEnds(t *testing.T) {
	sim.Run(t, threeWorkers, func(t *testing.T, w *sim.World) {
		c := w.Engine("C")
		client := c.Connect()
		client.ConsumerWith("news//.", &amqp.ReceiverOptions{Name: "s", SourceCapabilities: []string{"shared", "global"}})
		w.Reload("C", drainingA)
		w.Net.Break("B", "C") // so the move gets no further than its first step
		w.Settle()
		client.Close()
		w.Net.Heal("B", "C")
		time.Sleep(3 * time.Minute)
		equal(t, "subscriptions", subscriptionPoints(c), "")
	})
}

func TestASubscriptionStaysIfTheEngineThatItWasMovingToLeavesTheBus(t *testing.T) {
	sim.Run(t, threeWorkers, func(t *testing.T, w *sim.World) {
		c := w.Engine("C")
		subscribe(c, "s", "news//.")
		w.Engine("B").Stop()
		w.Rewrite(drainingA)
		_, err := c.Admin().Reload(t.Context(), api.Reload{})
		noError(t, err)
		w.Settle()
		w.Reload("C", edit(edit(threeWorkers, "  B: {address: 127.0.0.1:2}\n", ""), "[A, B, C]", "[A, C]"))
		w.Settle()
		_, err = c.Admin().DeleteSubscription(t.Context(), api.Deletion{Subscription: "##s"})
		noError(t, err)
	})
}

func TestUnsubscribingInTheMiddleOfAMoveLeavesTheSubscriptionWhole(t *testing.T) {
	sim.Run(t, threeWorkers, func(t *testing.T, w *sim.World) {
		c := w.Engine("C")
		r := c.Connect().ConsumerWith("news//.", durable("s"))
		w.Reload("C", drainingA)
		w.Net.Break("B", "C") // so the move gets no further than its first step
		w.Settle()
		c.Send("news/t", sim.Message("m"))
		r.Next()
		_ = r.Link.Close(t.Context()) // this client does not pass on the error in a detach's answer
		w.Net.Heal("B", "C")
		w.Settle()
		sim.Expect(t, collect(c, "s", "news//."), sim.Message("m"))
		w.Settle()
		equal(t, "subscriptions", subscriptionPoints(c), "")
	})
}

func TestHistoryNamesThePointThatAMessageWasDroppedAt(t *testing.T) {
	sim.Run(t, oneEngine("q: {}")+"topic-spaces: {news: {}}\n", func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("news/a", sim.Message("m"))
		operator{t, a}.expectFates("m", "dropped at publication:news:A")
	})
}
