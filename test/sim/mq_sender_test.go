package sim_test

import (
	"testing"
	"time"

	"busway/internal/admin/api"
	"busway/test/qmgr"
	"busway/test/sim"
)

// While the command waits for the channel, that settles the batch by itself and goes on to the next.
func TestAnOperatorsVerdictAppliesOnlyToTheBatchThatWasInDoubt(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		sent := leaveInDoubt(w, qmgr.Committed, func(*qmgr.Config) {})
		w.Net.Break("QM1", "West")
		w.west.Send("Q@QM1", sim.Message("later"))
		w.Settle()

		// A reset on a slow disk holds the channel.
		results := make(chan error, 2)
		w.west.Disk.SetCommitTime(20*time.Second + 10*time.Millisecond)
		for _, action := range []api.LinkAction{{Action: api.LinkReset, Sequence: 4}, resolving(true)} {
			action.Bus = "QM1"
			go func() { results <- w.west.Link(action) }()
			time.Sleep(time.Second)
		}
		w.west.Disk.SetCommitTime(0)
		pause := w.qm1.PauseAt(qmgr.GotRequest)
		w.Net.Heal("QM1", "West")
		w.qm1.reach(pause)
		noError(t, <-results)
		equal(t, "the verdict is refused", <-results != nil, true)
		pause.Cut()
		w.qm1.expectBodies("Q", append(sent, sim.Message("later"))...)
	})
}

func TestHeartbeatsGoOnWhileEveryMessageIsUnfitForMQ(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		w.carry(w.qm2, w.qm2.message("before", 10))
		before := w.qm1.receiver()
		for _, m := range sim.Series("m", 20, sim.ReplyTo("no-mq-name")) {
			w.west.Send("Q@QM1", m)
			time.Sleep(5 * time.Second)
		}
		equal(t, "the bus sends heartbeats", w.qm1.receiver().Heartbeats >= before.Heartbeats+5, true)
		equal(t, "starts of the bus's sender", w.qm1.receiver().Starts, before.Starts)
	})
}
