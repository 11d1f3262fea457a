package sim_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin"
	"busway/internal/admin/api"
	"busway/internal/message"
	"busway/test/sim"
)

// everyPoint has a way to make messages wait on each kind of point of A. C is the engine that is asked.
const everyPoint = `
bus: X
engines:
  A: {address: "127.0.0.1:1", max-memory: 1MiB}
  B: {address: "127.0.0.1:2"}
  C: {address: "127.0.0.1:3"}
queues: {near: {member: A}, far: {member: B}, held: {member: A}, checked: {member: A}, parked: {member: C}}
topic-spaces: {news: {}}
subscription-home: A
mediations:
  held: {member: A, external: true}
  checked: {member: B, external: true}
foreign-buses: {Y: {link: {gateway: A, remote: "127.0.0.1:4"}}}
---
bus: Y
engines: {D: {address: "127.0.0.1:4"}}
queues: {q: {}}
foreign-buses: {X: {link: {gateway: D}}}
`

// backlog is more than A has memory for, with one message that is large. Each has its number as n.
func backlog() []*amqp.Message {
	sent := sim.Series("m", 250, sim.Size(2000))
	sim.Size(200_000)(sent[120])
	for i, m := range sent {
		m.ApplicationProperties = map[string]any{"n": int32(i)}
	}
	return sent
}

func TestMessagesCanBeListedMovedAndDeletedOnEveryKindOfPoint(t *testing.T) {
	type rest func(w *sim.World) []*amqp.Message
	take := func(engine, address string) rest {
		return func(w *sim.World) []*amqp.Message { return w.Engine(engine).Take(address) }
	}
	for point, way := range map[string]struct {
		address string
		rest    rest
	}{
		"queue:near:A":                {"near", take("A", "near")},
		"remote-queue:far:A":          {"far", take("B", "far")},
		"mediation:held:A":            {"held", take("A", "held?point=mediation")},
		"remote-mediation:checked:A":  {"checked", take("B", "checked?point=mediation")},
		"link-transmitter:Y:A":        {"q@Y", take("D", "q")},
		"subscription:news:A:##audit": {"news/a", func(w *sim.World) []*amqp.Message { return collect(w.Engine("A"), "audit", "news/a") }},
	} {
		t.Run(point, func(t *testing.T) {
			sim.Run(t, everyPoint, func(t *testing.T, w *sim.World) {
				a, c := w.Engine("A"), w.Engine("C")
				subscribe(a, "audit", "news/a")
				w.Net.Break("A", "B")
				w.Net.Break("A", "D")
				w.Settle()
				sent := backlog()
				a.Send(way.address, sent...)
				listMoveAndDelete(operator{t, c}, point, sent)
				a.PowerCut()
				a.Start()
				w.Net.Heal("A", "B")
				w.Net.Heal("A", "D")
				sim.Expect(t, c.Take("parked"), sent[100:200]...)
				sim.Expect(t, way.rest(w), slices.Concat(sent[1:100], sent[200:249])...)
				w.AwaitEmpty()
			})
		})
	}
}

// listMoveAndDelete moves the messages 100 to 199 of a backlog to parked, and deletes its first and last.
func listMoveAndDelete(o operator, point string, sent []*amqp.Message) {
	t := o.t
	listed := o.list(api.MessageQuery{Point: point, Limit: 70})
	equal(t, "listed", len(listed), len(sent))
	for i, m := range listed {
		equal(t, "message", m.ID, sim.Name(sent[i]))
	}
	equal(t, "by selector", len(o.list(api.MessageQuery{Point: point, Selector: "n >= 240"})), 10)
	equal(t, "by ID", len(o.list(api.MessageQuery{Point: point, ID: "m120"})), 1)
	large, err := o.e.Admin().Message(t.Context(), api.MessageKey{Point: point, Number: listed[120].Number})
	noError(t, err)
	equal(t, "the large message", fmt.Sprint(large.Properties["n"], large.Truncated), "120 true")
	equal(t, "its body's start", large.Body, string(sent[120].GetData()[:64<<10]))

	move := api.MessageAction{Point: point, Action: api.Move, To: "parked", Selector: "n BETWEEN 100 AND 199", DryRun: true}
	o.act(move, 100)
	equal(t, "depth after a dry run", o.point(point).Depth, 250)
	move.DryRun = false
	o.act(move, 100)
	o.act(api.MessageAction{Point: point, Action: api.Delete, IDs: []string{"m0", "never sent"}}, 1)
	o.act(api.MessageAction{Point: point, Action: api.Delete, Numbers: []uint64{listed[249].Number}}, 1)
	equal(t, "depth", o.point(point).Depth, 148)
	o.expectFates("m0", "deleted at "+point)
	mentions(t, o.sighting("m120", "moved").Detail, "parked")
}

func TestPublicationsForAnotherEngineCanBeListedMovedAndDeleted(t *testing.T) {
	sim.Run(t, edit(everyPoint, "subscription-home: A", "subscription-home: B"), func(t *testing.T, w *sim.World) {
		a, b, c := corners(w)
		subscribe(b, "audit", "news/a")
		w.Settle()
		w.Net.Break("A", "B")
		w.Settle()
		sent := backlog()
		a.Send("news/a", sent...)
		listMoveAndDelete(operator{t, c}, "remote-publication:news:A:B", sent)
		w.Net.Heal("A", "B")
		sim.Expect(t, c.Take("parked"), sent[100:200]...)
		sim.Expect(t, collect(b, "audit", "news/a"), slices.Concat(sent[1:100], sent[200:249])...)
		w.AwaitEmpty()
	})
}

func TestAMoveKeepsLevelPriorityAndDeliveryTime(t *testing.T) {
	sim.Run(t, oneEngine("q: {}, parked: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("later", delayed(2*time.Minute)), sim.Message("never", delayed(time.Hour)), sim.Message("urgent", sim.Priority(9)))
		a.Send(at("q", message.ExpressNonpersistent), sim.Series("express", 300, sim.Size(6000))...)
		o := operator{t, a}
		equal(t, "state", o.list(api.MessageQuery{Point: "q", ID: "later"})[0].State, "delayed")
		equal(t, "cause", o.sighting("later", api.FateWaiting).Cause, "delayed")
		o.act(api.MessageAction{Point: "q", Action: api.Delete, IDs: []string{"never"}}, 1)
		o.act(api.MessageAction{Point: "q", Action: api.Move, To: "parked", All: true}, 302)
		equal(t, "level", o.list(api.MessageQuery{Point: "parked", ID: "express0"})[0].Reliability, "express-nonpersistent")
		sim.Expect(t, a.Take("parked"), append([]*amqp.Message{sim.Message("urgent")}, sim.Series("express", 300, sim.Size(6000))...)...)
		time.Sleep(2 * time.Minute)
		sim.Expect(t, a.Take("parked"), sim.Message("later"))
		w.AwaitEmpty()
	})
}

func TestAJobLeavesWhatAConsumerHoldsAndWhatComesLater(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Series("m", 5)...)
		r := a.Connect().Consumer("q", -1)
		r.Grant(1)
		held := r.Next()
		o := operator{t, a}
		equal(t, "state", o.list(api.MessageQuery{Point: "q"})[0].State, "delivered")
		equal(t, "skipped", skipped(o.act(api.MessageAction{Point: "q", Action: api.Move, To: "q", All: true}, 4)), 1)
		equal(t, "skipped", skipped(o.act(api.MessageAction{Point: "q", Action: api.Delete, All: true}, 4)), 1)
		r.Release(held)
		sim.Expect(t, a.Take("q"), sim.Message("m0"))
	})
}

func TestAMoveWaitsForRoomAndABadOneChangesNothing(t *testing.T) {
	sim.Run(t, oneEngine("q: {}, small: {max-depth: 10}, closed: {send-allowed: false}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Series("m", 25)...)
		for phrase, action := range map[string]api.MessageAction{
			"nowhere":      {Point: "q", Action: api.Move, To: "nowhere", All: true},
			"send-allowed": {Point: "q", Action: api.Move, To: "closed", All: true},
			"missing":      {Point: "missing", Action: api.Delete, All: true},
			"selector":     {Point: "q", Action: api.Delete, Selector: "a = = 1"},
			"all":          {Point: "q", Action: api.Delete},
			"pick":         {Point: "q", Action: api.Delete, Selector: " "},
		} {
			_, err := a.Admin().ActOnMessages(t.Context(), action)
			mentions(t, err, phrase)
		}
		action := api.MessageAction{Point: "q", Action: api.Move, To: "small", All: true}
		var progress api.Progress
		w.Eventually("the move waits", func() bool {
			var err error
			progress, err = a.Admin().ActOnMessages(t.Context(), action)
			noError(t, err)
			action.After = progress.Next
			return progress.Waiting != ""
		})
		mentions(t, progress.Waiting, "small")
		equal(t, "moved", progress.Done, 10)
		r := a.Connect().ConsumerWith("small", &amqp.ReceiverOptions{Credit: 100, RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})
		operator{t, a}.act(action, 25)
		sim.Expect(t, r.TakeAll(), sim.Series("m", 25)...)
	})
}

func TestRetrySendsEachExceptionMessageWhereItWasGoing(t *testing.T) {
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		const exceptions = "_SYSTEM.Exception.Destination.B"
		a, b := w.Engine("A"), w.Engine("B")
		a.Send("missing@Y", sim.Message("early", sim.Size(200_000)))
		a.Send("q@Y", sim.Message("poison"))
		r := b.Connect().Consumer("q", -1)
		r.Grant(1)
		r.Reject(r.Next(), "not yet")
		r.Close()
		b.Send(exceptions, sim.Message("stray"))
		w.Settle()

		o, retry := operator{t, b}, api.MessageAction{Point: exceptions, Action: api.Retry, All: true}
		mentions(t, o.list(api.MessageQuery{Point: exceptions, ID: "early"})[0].RetryTo, "missing")
		equal(t, "skipped", skipped(o.act(retry, 1)), 2)
		w.Reload("B", linked("q: {}, missing: {}"))
		equal(t, "skipped", skipped(o.act(retry, 1)), 1)
		sim.Expect(t, b.Take("missing"), sim.Message("early", sim.Size(200_000)))
		again := b.Take("q")
		sim.Expect(t, again, sim.Message("poison"))
		equal(t, "earlier deliveries", earlierDeliveries(again[0]), 0)
		sim.Expect(t, b.Take(exceptions), sim.Message("stray"))
		w.AwaitEmpty()
	})
}

func TestARetriedMessageIsNoDuplicateOfItself(t *testing.T) {
	sim.Run(t, oneEngine("q: {deduplicate: {window: 1h}}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("m"))
		r := a.Connect().Consumer("q", 10)
		r.Reject(r.Next(), "not yet")
		w.Settle()
		operator{t, a}.act(api.MessageAction{Point: exceptionsOfA, Action: api.Retry, All: true}, 1)
		sim.Expect(t, r.TakeAll(), sim.Message("m"))
	})
}

func TestAnMQTransmittersMessagesCanBeMovedAndDeleted(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		w.Net.Break("QM1", "West")
		w.Settle()
		w.east.Send("Q@QM1", append(sim.Series("m", 4), sim.Message("later", delayed(time.Hour)))...)
		const point = "link-transmitter:QM1:West"
		expectStuck(t, w.World, "East", point, "m3", "link-down", "QM1")
		o := operator{t, w.east}
		equal(t, "listed", len(o.list(api.MessageQuery{Point: point})), 5)
		o.act(api.MessageAction{Point: point, Action: api.Delete, IDs: []string{"m2", "later"}}, 2)
		o.act(api.MessageAction{Point: point, Action: api.Move, To: "Q@QM2", IDs: []string{"m3"}}, 1)
		w.Net.Heal("QM1", "West")
		w.qm1.expectBodies("Q", sim.Series("m", 2)...)
		w.qm2.expectBodies("Q", sim.Message("m3"))
		w.AwaitEmpty()
		mentions(t, o.find(api.FindQuery{ID: "m0"}).Sightings[1].Summary, "to bus QM1")
	})
}

func TestARetriedPublicationGoesOnlyToTheSubscriptionThatFailed(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		subscribe(a, "sound", "news/a")
		r := a.Connect().ConsumerWith("news/a", durable("fussy"))
		a.Send("news/a", sim.Message("m"))
		r.Reject(r.Next(), "not yet")
		w.Settle()
		operator{t, a}.act(api.MessageAction{Point: exceptionsOfA, Action: api.Retry, All: true}, 1)
		sim.Expect(t, r.TakeAll(), sim.Message("m"))
		sim.Expect(t, collect(a, "sound", "news/a"), sim.Message("m"))
	})
}

func TestMessagesThatMayHaveArrivedAreMovedOnlyWhenAskedForAsInDoubt(t *testing.T) {
	sim.Run(t, edit(linked("q: {}"), "bus: X\n", "bus: X\nqueues: {parked: {}}\n"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		w.Settle()
		w.Net.Mute("B", "A")
		a.Send("q@Y", sim.Series("sent", 2)...)
		w.Settle()
		w.Net.Break("A", "B")
		w.Settle()
		a.Send("q@Y", sim.Series("unsent", 3)...)
		o, move := operator{t, a}, api.MessageAction{Point: "link-transmitter:Y:A", Action: api.Move, To: "parked", All: true}
		equal(t, "state", o.list(api.MessageQuery{Point: move.Point})[0].State, "sent")
		equal(t, "skipped", skipped(o.act(move, 3)), 2)
		sim.Expect(t, a.Take("parked"), sim.Series("unsent", 3)...)
		move.InDoubt = true
		o.act(move, 2)
		sim.Expect(t, a.Take("parked"), sim.Series("sent", 2)...)
		w.Net.Heal("A", "B")
		a.Send("q@Y", sim.Message("later"))
		sim.Expect(t, w.Engine("B").Take("q"), append(sim.Series("sent", 2), sim.Message("later"))...)
		w.AwaitEmpty()
	})
}

func TestPinsInDoubtCanBeReleasedOrDeletedOneByOne(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.commitUnheard()
		x.c.Stop()
		x.c.Disk.Wipe()
		x.c.Start()
		x.w.Net.Heal("A", "C")
		x.w.Settle()
		expectStuck(t, x.w, "B", "queue:in:A", "m1", "in-doubt", "transaction")
		o := operator{t, x.b}
		equal(t, "listed", len(o.list(api.MessageQuery{Point: "queue:in:A", InDoubt: true})), 3)
		o.act(api.MessageAction{Point: "queue:in:A", Action: api.Delete, All: true}, 0)
		o.act(api.MessageAction{Point: "queue:in:A", Action: api.Delete, IDs: []string{"m0"}, InDoubt: true}, 1)
		o.act(api.MessageAction{Point: "queue:in:A", Action: api.Release, IDs: []string{"m1"}}, 1)
		x.a.PowerCut()
		x.a.Start()
		sim.Expect(t, x.a.Take("in"), x.sent[1])
		operator{t, x.a}.act(api.MessageAction{Point: "queue:in:A", Action: api.Release, All: true}, 1)
		sim.Expect(t, x.a.Take("in"), x.sent[2])
		x.b.Take("out")
		x.w.AwaitEmpty()
	})
}

func TestAPowerCutInTheMiddleOfAMoveLosesAndDoublesNothing(t *testing.T) {
	for seed, to := range []string{"near", "parked", "q@Y"} {
		t.Run(to, func(t *testing.T) {
			sim.RunSeed(t, uint64(seed), everyPoint, func(t *testing.T, w *sim.World) {
				a, sent := w.Engine("A"), sim.Series("m", 800, sim.Size(1200))
				sim.Size(200_000)(sent[400])
				a.Send("held", sent...)
				a.Disk.SetCommitTime(10 * time.Millisecond)
				action, halfDone := api.MessageAction{Point: "mediation:held:A", Action: api.Move, To: to, All: true}, 0
				for try, left := 0, int64(len(sent)); left > 0 && try < 4; try++ {
					ctx, cancel := context.WithCancel(t.Context())
					ended, service := make(chan struct{}), a.Admin()
					go func() {
						defer close(ended)
						_, _ = service.ActOnMessages(ctx, action) // it is cut short
					}()
					time.Sleep(time.Duration(try) * 8 * time.Millisecond)
					a.PowerCutInSync(50)
					cancel()
					<-ended
					a.Start()
					w.Settle()
					if left = (operator{t, a}).point(action.Point).Depth; left > 0 && left < int64(len(sent)) {
						halfDone++
					}
				}
				if halfDone == 0 {
					t.Fatal("no power cut fell in the middle")
				}
				o := operator{t, a}
				o.act(action, int(o.point(action.Point).Depth))
				if name, foreign := strings.CutSuffix(to, "@Y"); foreign {
					sim.Expect(t, w.Engine("D").Take(name), sent...)
				} else {
					sim.Expect(t, a.Take(to), sent...)
				}
				w.AwaitEmpty()
			})
		})
	}
}

func TestEachChangeIsLoggedWithWhoMadeItAndNothingElseIs(t *testing.T) {
	sim.Run(t, everyPoint, func(t *testing.T, w *sim.World) {
		a, c := w.Engine("A"), w.Engine("C")
		w.Settle()
		before := w.Log()
		subscribe(c, "audit", "news/a")
		c.Send("q@Y", sim.Series("m", 100)...)
		w.Engine("D").Take("q")
		c.Send("near", sim.Series("m", 3)...)
		o := operator{t, c}
		o.find(api.FindQuery{ID: "m1"})
		o.list(api.MessageQuery{Point: "queue:near:A"})
		o.act(api.MessageAction{Point: "queue:near:A", Action: api.Delete, All: true, DryRun: true}, 3)
		time.Sleep(2 * time.Minute)
		equal(t, "the log while all is well", strings.TrimPrefix(w.Log(), before), "")

		ctx := admin.WithOperator(t.Context(), "alice")
		_, err := c.Admin().ActOnMessages(ctx, api.MessageAction{Point: "queue:near:A", Action: api.Move, To: "parked", IDs: []string{"m0"}})
		noError(t, err)
		_, err = a.Admin().ActOnMessages(ctx, api.MessageAction{Point: "queue:near:A", Action: api.Delete, All: true})
		noError(t, err)
		_, err = c.Admin().DeleteSubscription(ctx, api.Deletion{Subscription: "##audit"})
		noError(t, err)
		lines := slices.Collect(strings.Lines(strings.TrimPrefix(w.Log(), before)))
		equal(t, "lines in "+fmt.Sprint(lines), len(lines), 3)
		for i, phrases := range [][]string{{"move", "queue:near:A", "parked"}, {"delete", "queue:near:A"}, {"delete", "##audit"}} {
			for _, phrase := range append(phrases, "operator action", "by=alice", "engine=A@X") {
				mentions(t, lines[i], phrase)
			}
		}
	})
}
