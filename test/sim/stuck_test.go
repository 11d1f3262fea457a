package sim_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"busway/internal/admin/api"
	"busway/test/qmgr"
	"busway/test/sim"
)

// expectStuck checks that status and find give one cause for a message on a point, and that the runbook has it.
func expectStuck(t *testing.T, w *sim.World, asked, point, id, cause, phrase string) api.Sighting {
	t.Helper()
	w.Settle()
	o, fate := operator{t, w.Engine(asked)}, api.FateWaiting
	if cause == "in-doubt" {
		fate = api.FateInDoubt
	}
	p, all := o.point(point), o.find(api.FindQuery{ID: id}).Sightings
	i := slices.IndexFunc(all, func(s api.Sighting) bool { return s.Fate == fate && s.Point == point })
	if i < 0 {
		t.Fatalf("%s is not %s on %s: %+v", id, fate, point, all)
	}
	s := all[i]
	equal(t, "the cause in status", p.Cause, cause)
	equal(t, "the cause in find", s.Cause, cause)
	for _, text := range []string{p.WaitingFor, s.WaitingFor, s.Summary} {
		mentions(t, text, phrase)
	}
	if p.WaitingSince.IsZero() || time.Since(p.WaitingSince) < 5*time.Second {
		t.Fatalf("it is %v, and the point has waited since %v", time.Now(), p.WaitingSince)
	}
	runbook, err := os.ReadFile("../../docs/runbook.md")
	noError(t, err)
	mentions(t, string(runbook), "\n### "+cause+"\n")
	return s
}

// expectUnstuck checks that a point no longer gives a cause.
func expectUnstuck(t *testing.T, e *sim.Engine, point string) {
	t.Helper()
	for _, p := range e.Status().Points {
		if p.ID == point && (p.Cause != "" || p.WaitingFor != "" || !p.WaitingSince.IsZero()) {
			t.Fatalf("the point still waits: %+v", p)
		}
	}
}

// acrossFigure runs a test in which some messages, once mended, must reach Q1 and leave the point at rest.
func acrossFigure(t *testing.T, busFile, asked, point, cause, phrase string, fault, remedy func(*testing.T, *sim.World)) {
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		w.Settle()
		fault(t, w)
		w.Engine("ME1").Send("Q1@Bus2", sim.Series("m", 5)...)
		if s := expectStuck(t, w, asked, point, "m4", cause, phrase); s.Behind != (operator{t, w.Engine(asked)}).point(point).Depth-1 {
			t.Fatalf("the last message is behind %d", s.Behind)
		}
		remedy(t, w)
		sim.Expect(t, w.Engine("ME5").Take("Q1"), sim.Series("m", 5)...)
		expectUnstuck(t, w.Engine(asked), point)
	})
}

const transmitterOfME1 = "link-transmitter:Bus2:ME1"

func TestStuckForALinkThatIsDown(t *testing.T) {
	acrossFigure(t, figure, "ME2", transmitterOfME1, "link-down", "link to Bus2 is down",
		func(_ *testing.T, w *sim.World) { w.Net.Break("ME3", "ME4") },
		func(_ *testing.T, w *sim.World) { w.Net.Heal("ME3", "ME4") })
}

func TestStuckForALinkThatIsStopped(t *testing.T) {
	link := func(action string) func(*testing.T, *sim.World) {
		return func(t *testing.T, w *sim.World) {
			noError(t, w.Engine("ME2").Link(api.LinkAction{Bus: "Bus2", Action: action}))
		}
	}
	acrossFigure(t, figure, "ME2", transmitterOfME1, "link-stopped", "stopped", link(api.LinkStop), link(api.LinkStart))
}

func TestStuckForAnOwnerThatIsDown(t *testing.T) {
	acrossFigure(t, figure, "ME4", "remote-queue:Q1:ME4", "owner-down", "ME5 is down",
		func(_ *testing.T, w *sim.World) { w.Engine("ME5").PowerCut() },
		func(_ *testing.T, w *sim.World) { w.Engine("ME5").Start() })
}

func TestStuckForAnOwnerThatIsLostForGood(t *testing.T) {
	sim.Run(t, twoEngines("q: {member: B}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		w.Engine("B").Stop()
		a.Send("q", sim.Series("m", 3)...)
		expectStuck(t, w, "A", "remote-queue:q:A", "m1", "owner-down", "B is down")
		w.Reload("A", oneEngine("q: {}"))
		expectStuck(t, w, "A", "remote-queue:q:A:B", "m1", "removed", "no longer")
		operator{t, a}.act(api.MessageAction{Point: "remote-queue:q:A:B", Action: api.Move, To: "q", All: true}, 3)
		sim.Expect(t, a.Take("q"), sim.Series("m", 3)...)
	})
}

func TestStuckOnAQueueThatMayNotBeConsumedFrom(t *testing.T) {
	acrossFigure(t, edit(figure, "Q1: {member: ME5}", "Q1: {member: ME5, receive-allowed: false}"), "ME4", "queue:Q1:ME5",
		"receive-not-allowed", "receive-allowed", func(*testing.T, *sim.World) {}, func(_ *testing.T, w *sim.World) { w.Reload("ME4", figure) })
}

func TestStuckForATargetThatIsFull(t *testing.T) {
	acrossFigure(t, edit(figure, "Q1: {member: ME5}", "Q1: {member: ME5, max-depth: 3}"), "ME5", "remote-queue:Q1:ME4", "target-full", "Q1 is full",
		func(*testing.T, *sim.World) {},
		func(t *testing.T, w *sim.World) {
			equal(t, "full", operator{t, w.Engine("ME4")}.point("queue:Q1:ME5").Full, true)
			w.Reload("ME4", figure)
		})
}

func TestStuckForADiskThatIsNearlyFull(t *testing.T) {
	acrossFigure(t, figure, "ME4", "remote-queue:Q1:ME4", "disk-low", "nearly full",
		func(_ *testing.T, w *sim.World) {
			w.Engine("ME5").Disk.SetFree(1 << 20)
			w.Settle()
		},
		func(t *testing.T, w *sim.World) {
			owner := w.Engine("ME4").Status().Engines[1]
			equal(t, "disk_low", owner.DiskLow, true)
			mentions(t, owner.Warnings, "disk")
			w.Engine("ME5").Disk.SetFree(1 << 30)
		})
}

func TestStuckForWantOfAConsumer(t *testing.T) {
	acrossFigure(t, figure, "ME4", "queue:Q1:ME5", "no-consumer", "no consumer", func(*testing.T, *sim.World) {}, func(*testing.T, *sim.World) {})
}

func TestStuckForASelectorThatMatchesNothing(t *testing.T) {
	for _, consumersEngine := range []string{"ME5", "ME4"} {
		t.Run(consumersEngine, func(t *testing.T) {
			acrossFigure(t, figure, "ME4", "queue:Q1:ME5", "no-match", "selector",
				func(_ *testing.T, w *sim.World) {
					w.Engine(consumersEngine).Connect().ConsumerWith("Q1", selecting("region = 'eu'"))
				},
				func(*testing.T, *sim.World) {})
		})
	}
}

func TestStuckForConsumersThatAskForNothing(t *testing.T) {
	acrossFigure(t, figure, "ME4", "queue:Q1:ME5", "consumers-busy", "consumer",
		func(_ *testing.T, w *sim.World) { w.Engine("ME5").Connect().Consumer("Q1", -1) },
		func(*testing.T, *sim.World) {})
}

func TestStuckBehindAPoisonMessage(t *testing.T) {
	sim.Run(t, oneEngine("q: {strict-order: true, redelivery-delays: [1h]}, parked: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("poison"), sim.Message("behind"))
		r := a.Connect().Consumer("q", -1)
		r.Grant(1)
		r.Modify(r.Next(), failed)
		r.Grant(1)
		equal(t, "behind", expectStuck(t, w, "A", "queue:q:A", "behind", "blocked", "failed").Behind, 1)

		o := operator{t, a}
		head := o.list(api.MessageQuery{Point: "q"})[0]
		equal(t, "failed deliveries", head.Deliveries, 1)
		o.act(api.MessageAction{Point: "q", Action: api.Move, To: "parked", Numbers: []uint64{head.Number}}, 1)
		sim.Expect(t, r.TakeAll(), sim.Message("behind"))
		sim.Expect(t, a.Take("parked"), sim.Message("poison"))
		expectUnstuck(t, a, "queue:q:A")
	})
}

func TestStuckForAMediationThatHasStopped(t *testing.T) {
	sim.Run(t, mediating("q: {member: B, external: true}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("m"))
		expectStuck(t, w, "C", "mediation:q:B", "m", "mediation-stopped", "mediation")

		program, err := a.Worker(t.Context())
		noError(t, err)
		defer program.Close()
		m, err := program.Receive(t.Context(), "q?point=mediation")
		noError(t, err)
		noError(t, program.Send(t.Context(), "q", m))
		noError(t, program.Commit(t.Context()))
		sim.Expect(t, a.Take("q"), sim.Message("m"))
		expectUnstuck(t, a, "mediation:q:B")
	})
}

// putInDoubt leaves the messages "m0" and so on in doubt at A of linked, by wiping B after they were sent.
func putInDoubt(w *sim.World, n int, traits ...sim.Trait) {
	b := w.Engine("B")
	w.Settle()
	w.Net.Mute("B", "A")
	w.Engine("A").Send("q@Y", sim.Series("m", n, traits...)...)
	w.Settle()
	w.Net.Break("A", "B")
	b.Stop()
	b.Disk.Wipe()
	b.Start()
	w.Net.Heal("A", "B")
	w.Settle()
}

func TestStuckInDoubt(t *testing.T) {
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		const point = "link-transmitter:Y:A"
		putInDoubt(w, 3)
		expectStuck(t, w, "A", point, "m1", "in-doubt", "wiped or restored")

		o := operator{t, w.Engine("A")}
		equal(t, "listed", len(o.list(api.MessageQuery{Point: point, InDoubt: true})), 3)
		o.act(api.MessageAction{Point: point, Action: api.Delete, All: true}, 0)
		o.act(api.MessageAction{Point: point, Action: api.Delete, IDs: []string{"m2"}, InDoubt: true}, 1)
		o.act(api.MessageAction{Point: point, Action: api.Release, All: true}, 2)
		sim.Expect(t, w.Engine("B").Take("q"), sim.Series("m", 2)...)
		expectUnstuck(t, o.e, point)
		w.AwaitEmpty()
	})
}

func TestStuckInAnMQBatchInDoubt(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		const point = "link-transmitter:QM1:West"
		sent := leaveInDoubt(w, qmgr.GotRequest, func(c *qmgr.Config) {
			c.Resync = func(_, _ qmgr.LUWID, _ int32) qmgr.Segment { return qmgr.Segment{Type: qmgr.TypeHeartbeat} }
		})
		w.qm1.awaitLink(api.StateStopped)
		expectStuck(t, w.World, "East", point, "m1", "in-doubt", "busway link resolve")
		equal(t, "listed", len(operator{t, w.east}.list(api.MessageQuery{Point: point, InDoubt: true})), 3)
		w.qm1.Change(func(c *qmgr.Config) { c.Resync = qmgr.WithOwnLUWID })
		w.qm1.operate(resolving(false))
		w.qm1.expectBodies("Q", sent...)
		w.AwaitEmpty()
	})
}

func TestStuckBehindAMessageThatTheOtherBusRefuses(t *testing.T) {
	busFile := edit(linked("q: {max-reliability: express-nonpersistent}"), "{gateway: B}", "{gateway: B, on-failure: block}")
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		const point = "link-transmitter:Y:A"
		a := w.Engine("A")
		a.Send("q@Y", sim.Message("refused"))
		expectStuck(t, w, "A", point, "refused", "held", "on-failure: block")
		operator{t, a}.act(api.MessageAction{Point: point, Action: api.Move, To: exceptionsOfA, All: true}, 1)
		sim.Expect(t, a.Take(exceptionsOfA), sim.Message("refused"))
		expectUnstuck(t, a, point)
		w.Reload("B", linked("q: {}"))
		a.Send("q@Y", sim.Message("later"))
		sim.Expect(t, w.Engine("B").Take("q"), sim.Message("later"))
	})
}

func TestTheWordsOfAReasonDoNotDecideItsCause(t *testing.T) {
	sim.Run(t, edit(linked("q: {}"), "{gateway: B}", "{gateway: B, on-failure: block}"), func(t *testing.T, w *sim.World) {
		w.Engine("A").Send("no room@Y", sim.Message("refused"))
		expectStuck(t, w, "A", "link-transmitter:Y:A", "refused", "held", "no room")
	})
}

func TestStuckForALinkThatTheOtherBusHasStopped(t *testing.T) {
	link := func(action string) func(*testing.T, *sim.World) {
		return func(t *testing.T, w *sim.World) {
			noError(t, w.Engine("ME4").Link(api.LinkAction{Bus: "Bus1", Action: action}))
		}
	}
	acrossFigure(t, figure, "ME2", transmitterOfME1, "link-stopped", "an operator of Bus2", link(api.LinkStop), link(api.LinkStart))
}

func TestStuckForAReceiverThatConfirmsNothing(t *testing.T) {
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		w.Settle()
		b.Disk.SetCommitTime(30 * time.Second)
		a.Send("q@Y", sim.Message("m"))
		expectStuck(t, w, "A", "link-transmitter:Y:A", "m", "stalled", "confirmed nothing")
		b.Disk.SetCommitTime(time.Millisecond)
		time.Sleep(time.Minute)
		sim.Expect(t, b.Take("q"), sim.Message("m"))
		expectUnstuck(t, a, "link-transmitter:Y:A")
	})
}

func TestStuckInATransaction(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.commitUnheard()
		expectStuck(t, x.w, "A", "queue:in:A", "m1", "transaction", "transaction")
		x.w.Net.Heal("A", "C")
		x.expectCommitted()
	})
}

func TestStuckOnAQueueThatIsGone(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Series("m", 3)...)
		w.Reload("A", oneEngine("other: {}"))
		expectStuck(t, w, "A", "queue:q:A", "m1", "removed", "no longer")
		operator{t, a}.act(api.MessageAction{Point: "queue:q:A", Action: api.Move, To: "other", All: true}, 3)
		sim.Expect(t, a.Take("other"), sim.Series("m", 3)...)
		w.AwaitEmpty()
	})
}

func TestAPointThatMovesGivesNoCause(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Series("m", 100)...)
		r := a.Connect().Consumer("q", 1)
		for range 50 {
			r.Accept(r.Next())
			time.Sleep(300 * time.Millisecond)
		}
		p := operator{t, a}.point("queue:q:A")
		equal(t, "cause", p.Cause, "")
		equal(t, "added and removed", [2]uint64{p.Added, p.Removed}, [2]uint64{100, 50})
	})
}
