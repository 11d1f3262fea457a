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
	"busway/internal/message"
	"busway/test/qmgr"
	"busway/test/sim"
)

// mqFaults strike while one of a queue manager's channels is held at a step.
var mqFaults = map[string]func(q *queueManager, p *qmgr.Pause){
	"the connection is closed": func(_ *queueManager, p *qmgr.Pause) { p.Cut() },
	"the connection is reset": func(q *queueManager, p *qmgr.Pause) {
		q.disconnect()
		p.Resume()
	},
	"the queue manager crashes": func(q *queueManager, _ *qmgr.Pause) { q.crash() },
	"the gateway loses power": func(q *queueManager, p *qmgr.Pause) {
		q.gateway.PowerCut()
		p.Resume()
		time.Sleep(time.Second)
		q.gateway.Start()
	},
	"the gateway loses power in its next sync": func(q *queueManager, p *qmgr.Pause) {
		p.Resume()
		q.gateway.PowerCutInSync(50)
		q.gateway.Start()
	},
	"the gateway restarts": func(q *queueManager, p *qmgr.Pause) {
		q.gateway.Stop()
		p.Resume()
		q.gateway.Start()
	},
	"both crash": func(q *queueManager, _ *qmgr.Pause) {
		q.gateway.PowerCut()
		q.crash()
		q.gateway.Start()
	},
}

// otherForms makes QM2 take the other reading wherever the protocol has two.
func otherForms(c *qmgr.Config) {
	if c.Name == "QM2" {
		c.LoneConfirm, c.SkipResync, c.Resync = true, true, qmgr.WithStatus
	}
}

func TestAFaultAtAnyStepOfAnMQBatchLosesAndRepeatsNothing(t *testing.T) {
	for name, strike := range mqFaults {
		t.Run(name, func(t *testing.T) {
			// A heartbeat of a second finds a dead connection soon.
			tune := func(c *qmgr.Config) { otherForms(c); c.BatchSize, c.TransmissionSize, c.Heartbeat = 4, 1000, 1 }
			eachMQ(t, mqLinksWith("heartbeat: 2s"), tune, func(t *testing.T, w *mqWorld, q *queueManager) {
				for i, step := range slices.Concat(qmgr.SenderSteps, qmgr.ReceiverSteps) {
					from := q
					if slices.Contains(qmgr.ReceiverSteps, step) {
						from = w.other(q)
					}
					if step == qmgr.SenderAskedResync && q == w.qm2 {
						continue // it does not ask
					}
					t.Logf("%s: %s", q.name, step)
					sent, pause := from.series(fmt.Sprint(i, "."), 10, 1200), q.PauseAt(step)
					q.disconnect() // so that the steps of a start come again
					from.put("Q", w.other(from).name, sent...)
					q.reach(pause)
					strike(q, pause)
					w.other(from).expect("Q", sent...)
					equal(t, "messages left at the sender", from.Depth("BRIDGE"), 0)
				}
				w.AwaitEmpty()
			})
		})
	}
}

func TestMQChannelsCutInsideTransmissionsLoseAndRepeatNothing(t *testing.T) {
	eachMQ(t, mqBridge, otherForms, func(_ *testing.T, w *mqWorld, from *queueManager) {
		to, sent := w.other(from), from.series("m", 600, 900)
		for some := range slices.Chunk(sent, 15) {
			for _, q := range []*queueManager{from, to} {
				w.Net.CutAfter(q.name, q.gateway.Name, int(w.Random()%map[bool]uint64{true: 30_000, false: 400}[q == from]))
				w.Net.CutAfter(q.gateway.Name, q.name, int(w.Random()%map[bool]uint64{true: 400, false: 30_000}[q == from]))
			}
			from.put("Q", to.name, some...)
			time.Sleep(3 * time.Second)
		}
		to.expect("Q", sent...)
		w.AwaitEmpty()
	})
}

func TestNonPersistentMessagesLeaveTheSequenceInStepAfterAPowerCut(t *testing.T) {
	eachMQ(t, mqBridge, nil, func(_ *testing.T, w *mqWorld, q *queueManager) {
		fleeting := q.message("fleeting", 10)
		fleeting.Persistence = 0
		w.carry(q, fleeting, fleeting)
		for _, e := range w.Engines {
			e.PowerCut()
			e.Start()
		}
		w.carry(q, q.message("kept", 10))
	})
}

// leaveInDoubt has the bus send a batch of three to QM1, whose answer it never hears.
func leaveInDoubt(w *mqWorld, step qmgr.Step, afterwards func(*qmgr.Config)) []*amqp.Message {
	w.Net.Break("QM1", "West")
	sent, pause := sim.Series("m", 3), w.qm1.PauseAt(step)
	w.west.Send("Q@QM1", sent...)
	w.Net.Heal("QM1", "West")
	w.qm1.reach(pause)
	w.qm1.Change(afterwards)
	pause.Cut()
	return sent
}

func TestAnUnclearAnswerStopsTheChannelUntilTheOperatorResolvesIt(t *testing.T) {
	for name, c := range map[string]struct {
		step   qmgr.Step
		answer qmgr.Segment
		first  bool // no batch has gone before
	}{
		"yes, to no batch":      {qmgr.GotRequest, qmgr.Segment{Type: qmgr.TypeStatus, Flags: qmgr.FlagAccepted}, false},
		"no, to no batch":       {qmgr.Committed, qmgr.Segment{Type: qmgr.TypeStatus}, false},
		"no, to the first":      {qmgr.Committed, qmgr.Segment{Type: qmgr.TypeStatus}, true},
		"yes, to another batch": {qmgr.GotRequest, qmgr.Segment{Type: qmgr.TypeStatus, Flags: qmgr.FlagAccepted, LUWID: qmgr.LUWID{9}}, false},
		"a batch never sent":    {qmgr.Committed, qmgr.Segment{Type: qmgr.TypeResync, LUWID: qmgr.LUWID{9}, Words: []int32{4}}, false},
		"a heartbeat":           {qmgr.Committed, qmgr.Segment{Type: qmgr.TypeHeartbeat}, false},
	} {
		t.Run(name, func(t *testing.T) {
			runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
				if !c.first {
					w.carry(w.qm2, w.qm2.message("earlier", 10))
				}
				doubted := make(chan qmgr.LUWID, 100)
				sent := leaveInDoubt(w, c.step, func(config *qmgr.Config) {
					config.Resync = func(asked, _ qmgr.LUWID, _ int32) qmgr.Segment {
						doubted <- asked
						return c.answer
					}
				})
				w.qm1.awaitLink(api.StateStopped)
				id := <-doubted
				w.west.Send("Q@QM1", sim.Message("later"))
				w.west.PowerCut()
				w.west.Start()
				w.Settle()
				reason := strings.ToLower(w.qm1.awaitLink(api.StateStopped).Reason)
				for _, hint := range []string{fmt.Sprintf("%x", id), "chstatus", "bridge.to.qm1", "busway link resolve qm1", "--commit", "--backout"} {
					mentions(t, reason, hint)
				}
				equal(t, "in doubt", w.west.Point(engine.LinkTransmitter, "QM1").InDoubt, 3)

				// The operator does as told. A partner that answers with a status stays as unclear as it was.
				committed := w.qm1.receiver().LUWID == id
				equal(t, "committed", committed, c.step == qmgr.Committed)
				if c.answer.Type != qmgr.TypeStatus {
					w.qm1.Change(func(c *qmgr.Config) { c.Resync = qmgr.WithOwnLUWID })
				}
				w.qm1.operate(resolving(committed))
				w.qm1.expectBodies("Q", append(sent, sim.Message("later"))...)
				w.AwaitEmpty()
			})
		})
	}
}

// A batch spans lanes, and some of its messages may be gone by the time that it is settled.
func TestSettlingABatchAfterAPowerCutTouchesOnlyItsOwnMessages(t *testing.T) {
	for _, step := range []qmgr.Step{qmgr.GotRequest, qmgr.Committed} {
		t.Run(string(step), func(t *testing.T) {
			runMQ(t, mqBridge, nil, func(_ *testing.T, w *mqWorld) {
				send := func(prefix string) (kept, fleeting []*amqp.Message) {
					kept = slices.Concat(sim.Series(prefix+"urgent", 2, sim.Priority(9)), sim.Series(prefix+"large", 2, sim.Size(200_000)))
					fleeting = sim.Series(prefix+"fleeting", 3)
					w.west.Send("Q@QM1", kept...)
					w.west.Send(at("REPLY@QM1", message.ReliableNonpersistent), fleeting...)
					return kept, fleeting
				}
				w.Net.Break("QM1", "West")
				kept, fleeting := send("old")
				pause := w.qm1.PauseAt(step)
				w.Net.Heal("QM1", "West")
				w.qm1.reach(pause)
				w.west.PowerCut()
				pause.Cut()
				w.Net.Break("QM1", "West")
				w.west.Start()
				newKept, newFleeting := send("new")
				w.Net.Heal("QM1", "West")
				if step == qmgr.Committed {
					w.qm1.expectBodies("Q", slices.Concat(kept, newKept)...)
					w.qm1.expectBodies("REPLY", slices.Concat(fleeting, newFleeting)...)
				} else {
					w.qm1.expectBodies("Q", slices.Concat(kept[:2], newKept[:2], kept[2:], newKept[2:])...)
					w.qm1.expectBodies("REPLY", newFleeting...)
				}
				w.AwaitEmpty()
			})
		})
	}
}

func TestRandomFaultsBetweenMQNetworksLoseAndRepeatNothing(t *testing.T) {
	runMQ(t, mqLinksWith("heartbeat: 2s"), func(c *qmgr.Config) { otherForms(c); c.Heartbeat = 1 }, func(t *testing.T, w *mqWorld) {
		type lane struct {
			to       *queueManager
			priority int32
		}
		want, got := map[lane][]string{}, map[lane][]string{}
		random := func(n int) int { return int(w.Random() % uint64(n)) }
		for round := range 20 * *seedCount {
			for _, q := range w.managers {
				w.Net.SetLatency(q.name, q.gateway.Name, time.Millisecond)
				for _, m := range q.series(fmt.Sprint(round, "."), random(150), 50+random(1000)) {
					m.Priority = int32(random(3))
					q.put("Q", w.other(q).name, m)
					want[lane{w.other(q), m.Priority}] = append(want[lane{w.other(q), m.Priority}], string(m.Data))
				}
			}
			time.Sleep(time.Duration(random(15_000)) * time.Microsecond)
			switch q := w.managers[random(2)]; random(4) {
			case 0:
				q.disconnect()
			case 1:
				q.crash()
			default:
				q.gateway.PowerCutInSync(random(101))
				q.gateway.Start()
			}
			time.Sleep(time.Duration(random(8000)) * time.Millisecond)
		}
		time.Sleep(time.Minute)
		w.AwaitEmpty()
		for _, q := range w.managers {
			for _, m := range q.Take("Q") {
				got[lane{q, m.Priority}] = append(got[lane{q, m.Priority}], string(m.Data))
			}
		}
		for l := range want {
			equal(t, "messages at "+l.to.name, len(got[l]), len(want[l]))
			equal(t, "they are intact and in order", slices.Equal(got[l], want[l]), true)
		}
	})
}

func TestABatchInDoubtIsNotResolvedAgainstAnotherQueueManager(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		sent := leaveInDoubt(w, qmgr.Committed, func(c *qmgr.Config) {
			c.Name = "QM9"
			c.Resync = func(_, _ qmgr.LUWID, _ int32) qmgr.Segment { return qmgr.WithOwnLUWID(qmgr.LUWID{}, qmgr.LUWID{}, 0) }
		})
		mentions(t, w.qm1.awaitLink(api.StateStopped).Reason, "QM9")
		equal(t, "in doubt", w.west.Point(engine.LinkTransmitter, "QM1").InDoubt, 3)
		w.qm1.Change(func(c *qmgr.Config) { c.Name, c.Resync = "QM1", qmgr.WithOwnLUWID })
		w.qm1.operate(api.LinkAction{Action: api.LinkStart})
		w.qm1.expectBodies("Q", sent...)
		w.AwaitEmpty()
	})
}

func TestThereIsNothingToResolveOnAHealthyMQLink(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		w.carry(w.qm2, w.qm2.message("m", 10))
		action := resolving(true)
		action.Bus = "QM1"
		mentions(t, w.west.Link(action), "in doubt")
	})
}

func TestABatchThatThePartnerRefusesIsKeptAndSentAgain(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		sent := sim.Series("m", 3)
		w.west.Send("LATE@QM1", sent...)
		w.Settle()
		equal(t, "QM1's objection", w.qm1.TakeFaults()[0].Code, qmgr.CodeUnknownQueue)
		equal(t, "the link gives a reason", w.qm1.link().Reason != "", true)
		w.qm1.run("DEFINE QLOCAL(LATE)")
		w.qm1.TakeFaults()
		w.qm1.operate(api.LinkAction{Action: api.LinkStart})
		w.qm1.expectBodies("LATE", sent...)
		w.AwaitEmpty()
	})
}

func TestANewConnectionAdoptsTheReceiverFromAStaleOne(t *testing.T) {
	// With no heartbeat for an hour, only adoption can free the channel in time.
	runMQ(t, mqLinksWith("heartbeat: 1h"), nil, func(t *testing.T, w *mqWorld) {
		for _, step := range []qmgr.Step{qmgr.SentMessage, qmgr.Asked} {
			w.west.Disk.SetCommitTime(time.Second) // the new connection asks while the old one's batch is being stored
			sent, pause := w.qm1.series(string(step[:10]), 5, 100), w.qm1.PauseAt(step)
			w.qm1.put("Q", "QM2", sent...)
			w.qm1.reach(pause)
			w.qm1.crash()
			w.qm2.expect("Q", sent...)
			equal(t, "messages left at the sender", w.qm1.Depth("BRIDGE"), 0)
		}
	})
}

func TestANewConnectionIsToldOfNoBatchThatIsNotYetOnDisk(t *testing.T) {
	runMQ(t, mqBridge, nil, func(_ *testing.T, w *mqWorld) {
		w.Settle()
		w.west.Disk.SetCommitTime(4 * time.Second)
		sent, pause := w.qm1.series("m", 5, 100), w.qm1.PauseAt(qmgr.Asked)
		w.qm1.put("Q", "QM2", sent...)
		w.qm1.reach(pause)
		time.Sleep(time.Millisecond)
		w.qm1.crash()
		time.Sleep(time.Second)
		w.west.PowerCut()
		w.west.Disk.SetCommitTime(time.Millisecond)
		w.west.Start()
		w.qm2.expect("Q", sent...)
	})
}

func resolving(commit bool) api.LinkAction {
	if commit {
		return api.LinkAction{Action: api.LinkCommit}
	}
	return api.LinkAction{Action: api.LinkBackout}
}
