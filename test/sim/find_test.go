package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/message"
	"busway/test/sim"
)

func withHistory(busFile, history string) string { return busFile + "history: {" + history + "}\n" }

func forOrder(id string) sim.Trait {
	return func(m *amqp.Message) { m.ApplicationProperties = map[string]any{"order_id": id, "secret": "s"} }
}

func TestFindFollowsAMessageThroughBothBuses(t *testing.T) {
	sim.Run(t, figure, func(t *testing.T, w *sim.World) {
		here, there := operator{t, w.Engine("ME2")}, operator{t, w.Engine("ME4")}
		w.Engine("ME1").Send("Q1@Bus2", sim.Message("m"))
		w.Settle()
		mentions(t, here.expectFates("m", "handed-on at "+transmitterOfME1).Detail, "Bus2")
		there.expectFates("m", "handed-on at remote-queue:Q1:ME4", "waiting at queue:Q1:ME5")
		w.Engine("ME5").Take("Q1")
		there.expectFates("m", "handed-on at remote-queue:Q1:ME4", "consumed at queue:Q1:ME5")
		there.expectFates("never sent")
	})
}

func TestFindSaysWhoConsumedAMessageAndWhen(t *testing.T) {
	for _, name := range []string{"A", "C"} {
		t.Run("on "+name, func(t *testing.T) {
			sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
				a, o := w.Engine("A"), operator{t, w.Engine("B")}
				a.Send("in", sim.Message("m"))
				w.Settle()
				r := w.Engine(name).Connect().Consumer("in", 1)
				r.Accept(r.Next())
				taken := time.Now()
				w.Settle()
				s := o.expectFates("m", "consumed at queue:in:A")
				mentions(t, s.Detail, " at "+sim.Apps)
				if s.Time.Sub(taken).Abs() > time.Second {
					t.Errorf("it was consumed at %v, not %v", taken, s.Time)
				}
			})
		})
	}
}

func TestATransactionsMessagesAreConsumedOnlyIfItCommits(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		o := operator{t, x.b}
		o.expectFates("m0", "waiting at queue:in:A")
		noError(t, x.worker.Commit(t.Context()))
		x.w.Settle()
		o.expectFates("m0", "consumed at queue:in:A", "handed-on at remote-queue:out:C", "waiting at queue:out:B")
	})
}

func TestFindKnowsEachWayOfNotBeingConsumed(t *testing.T) {
	busFile := oneEngine("q: {}, once: {deduplicate: {window: 1h}}, filtered: {}, small: {max-depth: 1}") +
		"mediations: {filtered: {steps: [{drop: 'true'}]}}\n"
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("rejected"), sim.Message("brief", sim.Lifetime(time.Second)))
		r := a.Connect().Consumer("q", -1)
		r.Grant(1)
		r.Reject(r.Next(), "no such customer")
		a.Send("once", sim.Message("twice"), sim.Message("twice"))
		a.Send("filtered", sim.Message("unwanted"))
		a.Send(at("small", message.BestEffort), sim.Series("effort", 2)...)
		w.Settle()

		o := operator{t, a}
		o.expectFates("brief", "expired at queue:q:A")
		o.expectFates("twice", "waiting at queue:once:A", "duplicate at queue:once:A")
		o.expectFates("unwanted", "dropped-by-mediation at mediation:filtered:A")
		mentions(t, o.sighting("effort1", "dropped").Summary, "small")
		mentions(t, o.sighting("rejected", "failed").Detail, "no such customer")
		mentions(t, o.sighting("rejected", api.FateException).Summary, "no such customer")
	})
}

func TestFindKnowsWhatBecameOfEachCopyOfAPublication(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		subscribe(a, "early", "news/a")
		subscribe(a, "late", "news/a")
		a.Send("news/a", sim.Message("m", sim.Size(5000)))
		collect(a, "early", "news/a")
		operator{t, w.Engine("B")}.expectFates("m", "consumed at subscription:news:A:##early", "waiting at subscription:news:A:##late")
	})
}

func TestASelectorSeesAllOfAWaitingMessageAndOnlyListedPropertiesInHistory(t *testing.T) {
	sim.Run(t, withHistory(oneEngine("q: {}"), "properties: [order_id]"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("gone", forOrder("7")), sim.Message("other", forOrder("8")))
		a.Take("q")
		a.Send("q", sim.Message("here", forOrder("7")))
		o := operator{t, a}
		for selector, want := range map[string]string{"order_id = '7'": "gone consumed;here waiting;", "secret = 's'": "here waiting;"} {
			got := ""
			for _, s := range o.find(api.FindQuery{Selector: selector}).Sightings {
				got += s.ID + " " + s.Fate + ";"
			}
			equal(t, selector, got, want)
		}
		mentions(t, o.find(api.FindQuery{Selector: "secret = 's'"}).Notes, "history")
		_, err := a.Admin().Find(t.Context(), api.FindQuery{Selector: "a = = 1"})
		mentions(t, err, "selector")
	})
}

func TestHistorySurvivesRestartsUntilItsTimeIsUp(t *testing.T) {
	sim.Run(t, withHistory(oneEngine("q: {}"), "keep: 5m"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		o := operator{t, a}
		a.Send("q", sim.Message("m"))
		a.Take("q")
		a.PowerCut()
		a.Start()
		a.Send("q", sim.Message("last"))
		r := a.Connect().Consumer("q", 1)
		r.Accept(r.Next())
		r.Close()
		a.Restart()
		time.Sleep(4 * time.Minute)
		o.expectFates("m", "consumed at queue:q:A")
		o.expectFates("last", "consumed at queue:q:A")
		time.Sleep(3 * time.Minute)
		o.expectFates("m")
	})
}

func TestHistoryDropsItsOldestRecordsAtMaxBytes(t *testing.T) {
	sim.Run(t, withHistory(oneEngine("q: {}"), "max-bytes: 1MiB, properties: [order_id]"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		for round := range 8 {
			sent := sim.Series(fmt.Sprint("r", round, "m"), 1500)
			for _, m := range sent {
				forOrder(strings.Repeat(fmt.Sprintf("%016x", w.Random()), 12))(m)
			}
			a.Send("q", sent...)
			a.Take("q")
			if round == 4 {
				a.Restart()
			}
		}
		w.Settle()
		o := operator{t, a}
		o.expectFates("r0m0")
		o.expectFates("r7m0", "consumed at queue:q:A")
	})
}

func TestHistoryCanBeTurnedOff(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Reconfigure(withHistory(oneEngine("q: {}"), "keep: 0s"))
		a.Send("q", sim.Message("m"))
		o := operator{t, a}
		o.expectFates("m", "waiting at queue:q:A")
		a.Take("q")
		o.expectFates("m")
		mentions(t, o.find(api.FindQuery{ID: "m"}).Notes, "history")
	})
}

func TestAnEngineThatIsSilentMakesAnAnswerPartial(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		subscribe(a, "audit", "news/a")
		a.Send("in", sim.Message("m"))
		b.Send("out", sim.Message("m"))
		equal(t, "partial", c.Status().Partial, false)
		a.PowerCut()

		equal(t, "partial", c.Status().Partial, true)
		o := operator{t, c}
		o.expectFates("m", "waiting at queue:out:B")
		mentions(t, o.find(api.FindQuery{ID: "m"}).Unreachable, "A cannot be reached")
		subscriptions, err := c.Admin().Subscriptions(t.Context(), struct{}{})
		noError(t, err)
		mentions(t, subscriptions.Unreachable, "A cannot be reached")
		for _, point := range []string{"in", "queue:in:A"} {
			_, err = c.Admin().Messages(t.Context(), api.MessageQuery{Point: point})
			mentions(t, err, "cannot be reached")
		}
		equal(t, "messages on an engine that answers", len(o.list(api.MessageQuery{Point: "queue:out:B"})), 1)
	})
}
