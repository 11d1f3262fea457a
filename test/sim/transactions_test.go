package sim_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/store"
	"busway/test/sim"
)

// triangle has a queue on A and one on B, and none on C. A is the home of its subscriptions.
const triangle = `
bus: X
idle-timeout: 5s
engines:
  A: {address: "127.0.0.1:1", max-memory: 1MiB}
  B: {address: "127.0.0.1:2", max-memory: 1MiB}
  C: {address: "127.0.0.1:3", max-memory: 1MiB}
queues:
  in: {member: A}
  out: {member: B}
topic-spaces:
  news: {}
subscription-home: A
`

func corners(w *sim.World) (a, b, c *sim.Engine) { return w.Engine("A"), w.Engine("B"), w.Engine("C") }

func eachSeed(t *testing.T, busFile string, test func(*testing.T, *sim.World, *rand.Rand)) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			sim.RunSeed(t, seed, busFile, func(t *testing.T, w *sim.World) { test(t, w, rand.New(rand.NewPCG(seed, 100))) })
		})
	}
}

// shake cuts the power of each engine some times, and connections in between. It leaves all healed.
func shake(w *sim.World, random *rand.Rand, times int) {
	var paths [][2]string
	for _, e := range w.Engines {
		e.Disk.SetCommitTime(time.Duration(5+random.IntN(20)) * time.Millisecond)
		for _, other := range w.Engines {
			if other != e {
				paths = append(paths, [2]string{e.Name, other.Name})
				w.Net.SetLatency(e.Name, other.Name, time.Duration(1+random.IntN(5))*time.Millisecond)
			}
		}
	}
	for _, victim := range random.Perm(times * len(w.Engines)) {
		path := paths[random.IntN(len(paths))]
		w.Net.CutAfter(path[0], path[1], random.IntN(3000))
		pause(random, 400*time.Millisecond)
		crashAndRestart(w.Engines[victim%len(w.Engines)], random)
		pause(random, time.Second)
	}
	for _, path := range paths {
		w.Net.Heal(path[0], path[1])
	}
}

// inBackground runs applications until the function that it returns is called.
func inBackground(t *testing.T, apps ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, app := range apps {
		running.Go(func() { app(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// move takes n messages from in and sends them to out, and leaves the transaction open.
func move(ctx context.Context, worker *sim.Worker, n int) error {
	for range n {
		m, err := worker.Receive(ctx, "in")
		if err == nil {
			err = worker.Send(ctx, "out", m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestTransactedWorkersMoveEachMessageExactlyOnceWhateverFails(t *testing.T) {
	busFile := edit(triangle, "in: {member: A}", "in: {member: A, max-deliveries: 1000, redelivery-delays: [0s]}")
	eachSeed(t, busFile, func(t *testing.T, w *sim.World, random *rand.Rand) {
		a, b, c := corners(w)
		sent := sim.Series("m", 900, sim.Size(300))
		for i := 0; i < len(sent); i += 150 {
			sim.Size(110_000)(sent[i])
		}
		a.Send("in", sent...)

		var commits atomic.Int64
		work := func(ctx context.Context) {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				worker, err := c.Worker(ctx)
				for n := 0; err == nil || errors.Is(err, sim.ErrRolledBack); n++ {
					// A batch that the queue cannot fill is given up.
					soon, cancel := context.WithTimeout(ctx, time.Second)
					err = move(soon, worker, 1+n%3)
					if cancel(); err == nil && n%7 == 6 {
						err = worker.Rollback(ctx)
					} else if err == nil {
						err = worker.Commit(ctx)
						commits.Add(1)
					}
				}
				if worker != nil {
					worker.Close()
				}
			}
		}
		stop := inBackground(t, work, work, work)
		defer stop()
		shake(w, random, 4)
		if commits.Load() < 50 {
			t.Errorf("only %d commits fell among the faults, which proves little", commits.Load())
		}
		a.AwaitDepth(engine.QueuePoint, "in", 0)
		stop()

		times := map[string]int{}
		for _, m := range b.Take("out") {
			times[fmt.Sprint(sim.Name(m), len(m.GetData()), sim.Intact(m))]++
		}
		for _, m := range sent {
			equal(t, "arrivals of "+sim.Name(m), times[fmt.Sprint(sim.Name(m), len(m.GetData()), true)], 1)
		}
		equal(t, "messages", len(times), len(sent))
		w.AwaitEmpty()
	})
}

// A transfer is a worker on C that has moved some messages from in to out, and has yet to commit.
type transfer struct {
	t       *testing.T
	w       *sim.World
	a, b, c *sim.Engine
	worker  *sim.Worker
	sent    []*amqp.Message
}

func runTransfer(t *testing.T, busFile string, test func(*testing.T, *transfer), traits ...sim.Trait) {
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		x := &transfer{t: t, w: w, sent: sim.Series("m", 3, traits...)}
		sim.Size(200_000)(x.sent[1])
		x.a, x.b, x.c = corners(w)
		x.a.Send("in", x.sent...)
		var err error
		x.worker, err = x.c.Worker(t.Context())
		equal(t, "connecting", err, nil)
		equal(t, "moving", move(t.Context(), x.worker, len(x.sent)), nil)
		time.Sleep(100 * time.Millisecond)
		test(t, x)
	})
}

func (x *transfer) startCommit() <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- x.worker.Commit(x.t.Context()) }()
	return outcome
}

// pinUnheard starts the commit, and returns once A has stored a pin of which C has not heard.
func (x *transfer) pinUnheard() <-chan error {
	x.w.Net.Mute("A", "C")
	outcome := x.startCommit()
	x.w.Eventually("A has the pin", func() bool { return x.a.Keys(store.Pins) == 1 })
	time.Sleep(10 * time.Millisecond)
	return outcome
}

// commitUnheard commits, and leaves A cut off from C before the decision reaches it.
func (x *transfer) commitUnheard() {
	x.c.Disk.SetCommitTime(400 * time.Millisecond)
	outcome := x.startCommit()
	time.Sleep(100 * time.Millisecond)
	x.w.Net.Break("A", "C")
	equal(x.t, "the commit", <-outcome, nil)
	equal(x.t, "pins", x.a.Keys(store.Pins), 1)
}

func (x *transfer) expectCommitted() {
	x.t.Helper()
	x.w.Settle()
	sim.Expect(x.t, x.a.Take("in"))
	sim.Expect(x.t, x.b.Take("out"), x.sent...)
	x.w.AwaitEmpty()
}

func (x *transfer) expectUndone() {
	x.t.Helper()
	x.w.Settle()
	back := x.a.Take("in")
	sim.Expect(x.t, back, x.sent...)
	for _, m := range back {
		equal(x.t, "earlier deliveries of "+sim.Name(m), earlierDeliveries(m), 1)
	}
	sim.Expect(x.t, x.b.Take("out"))
	x.w.AwaitEmpty()
}

func TestATransactionShowsNothingUntilItCommits(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		sim.Expect(t, x.b.Take("out"))
		sim.Expect(t, x.a.Take("in"))
		equal(t, "the commit", x.worker.Commit(t.Context()), nil)
		x.expectCommitted()
	})
}

func TestATransactionThatEndsWithoutACommitIsUndone(t *testing.T) {
	for name, end := range map[string]func(*transfer){
		"rollback":  func(x *transfer) { equal(x.t, "the rollback", x.worker.Rollback(x.t.Context()), nil) },
		"close":     func(x *transfer) { x.worker.Close() },
		"power cut": func(x *transfer) { x.c.PowerCut(); x.c.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			runTransfer(t, triangle, func(_ *testing.T, x *transfer) {
				end(x)
				x.expectUndone()
			})
		})
	}
}

func TestAPinIsGrantedOnlyOnTheConnectionThatHoldsTheMessages(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.w.Net.Break("A", "C")
		x.w.Net.Heal("A", "C")
		x.w.Settle()
		mentions(t, x.worker.Commit(t.Context()), "gone back to its queue")
		x.expectUndone()
	})
}

func TestAPinThatItsOwnerCouldNotSyncAbortsTheTransaction(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.a.Disk.SetCommitTime(time.Second)
		outcome := x.startCommit()
		time.Sleep(100 * time.Millisecond)
		x.a.PowerCut()
		x.a.Start()
		equal(t, "rolled back", errors.Is(<-outcome, sim.ErrRolledBack), true)
		x.expectUndone()
	})
}

func TestAPinWhoseAnswerIsLostIsReleased(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		equal(t, "rolled back", errors.Is(<-x.pinUnheard(), sim.ErrRolledBack), true)
		x.w.Net.Heal("A", "C")
		x.expectUndone()
	})
}

func TestAPinIsReleasedWhenItsEngineCrashedUndecided(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.pinUnheard()
		x.c.PowerCut()
		x.a.PowerCut()
		x.a.Start()
		sim.Expect(t, x.a.Take("in"))
		mentions(t, x.a.Point(engine.QueuePoint, "in").WaitingFor, "transaction")
		x.w.Net.Heal("A", "C")
		x.c.Start()
		x.expectUndone()
	})
}

func TestAQuestionAboutAPinDoesNotUndoACommitThatIsSyncing(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.c.Disk.SetCommitTime(4 * time.Second)
		equal(t, "the commit", x.worker.Commit(t.Context()), nil)
		x.expectCommitted()
	})
}

func TestAQuestionAboutAPinIsIgnoredWhileAnotherOwnerHasYetToAnswer(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.b.Send("out", sim.Message("other"))
		_, err := x.worker.Receive(t.Context(), "out")
		equal(t, "receiving", err, nil)
		x.b.Disk.SetCommitTime(4 * time.Second)
		equal(t, "the commit", x.worker.Commit(t.Context()), nil)
		x.b.Disk.SetCommitTime(time.Millisecond)
		x.expectCommitted()
	})
}

func TestPinsAndDecisionsSurvivePowerCuts(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.commitUnheard()
		for _, e := range x.w.Engines {
			e.PowerCut()
			e.Start()
		}
		sim.Expect(t, x.a.Take("in"))
		x.w.Net.Heal("A", "C")
		x.expectCommitted()
	})
}

func TestPinnedMessagesDoNotExpire(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.commitUnheard()
		x.a.Restart()
		time.Sleep(time.Minute)
		equal(t, "depth", x.a.Point(engine.QueuePoint, "in").Depth, 3)
		x.w.Net.Heal("A", "C")
		x.w.AwaitEmpty()
	}, sim.Lifetime(20*time.Second))
}

func TestPinsOfAWipedEngineAreInDoubtAndTheRestFlows(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.commitUnheard()
		x.c.Stop()
		x.c.Disk.Wipe()
		x.c.Start()
		x.w.Net.Heal("A", "C")
		for range 2 {
			x.w.Settle()
			equal(t, "in doubt", x.a.Point(engine.QueuePoint, "in").InDoubt, 3)
			x.a.Send("in", sim.Message("later"))
			sim.Expect(t, x.c.Take("in"), sim.Message("later"))
			x.a.Restart()
		}
		equal(t, "a warning", strings.Contains(x.w.Log(), "store was replaced"), true)
	})
}

func TestPinsOfAnEngineThatHasLeftTheBusAreInDoubt(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		x.commitUnheard()
		x.a.Reconfigure(edit(triangle, `C: {address: "127.0.0.1:3", max-memory: 1MiB}`, ""))
		equal(t, "in doubt", x.a.Point(engine.QueuePoint, "in").InDoubt, 3)
		x.a.Reconfigure(triangle)
		x.w.Net.Heal("A", "C")
		x.expectCommitted()
	})
}

func TestACommitWaitsForRoom(t *testing.T) {
	busFile := edit(triangle, "out: {member: B}", "out: {member: C, max-depth: 1}")
	runTransfer(t, busFile, func(t *testing.T, x *transfer) {
		x.c.Send("out", sim.Message("first"))
		outcome := x.startCommit()
		x.w.Settle()
		equal(t, "answers", len(outcome), 0)
		equal(t, "pins", x.a.Keys(store.Pins), 0)
		sim.Expect(t, x.c.Take("out"), append([]*amqp.Message{sim.Message("first")}, x.sent...)...)
		equal(t, "the commit", <-outcome, nil)
		x.w.AwaitEmpty()
	})
}

func TestACommitNeverWaitsForAQueueThatItConsumesFrom(t *testing.T) {
	sim.Run(t, edit(triangle, "in: {member: A}", "in: {member: A, max-depth: 1}"), func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		a.Send("in", sim.Message("first"))
		c.Send("in", sim.Message("second")) // which fills C's remote point
		worker, err := c.Worker(t.Context())
		equal(t, "connecting", err, nil)
		m, err := worker.Receive(t.Context(), "in")
		equal(t, "receiving", err, nil)
		equal(t, "sending", worker.Send(t.Context(), "in", m), nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		equal(t, "the commit", worker.Commit(ctx), nil)
		worker.Close()
		sim.Expect(t, a.Take("in"), sim.Message("second"), sim.Message("first"))
	})
}

func TestATransactionMayUseHalfOfTheDisksReserveToDrainIt(t *testing.T) {
	runTransfer(t, edit(triangle, "in: {member: A}", "in: {member: C}"), func(t *testing.T, x *transfer) {
		x.c.Disk.SetFree(100 << 20)
		x.w.Settle()
		outcome := x.startCommit()
		x.w.Settle()
		equal(t, "answers", len(outcome), 0)
		x.c.Disk.SetFree(200 << 20)
		x.w.Settle()
		equal(t, "answers", len(outcome), 1)
		equal(t, "the commit", <-outcome, nil)
		x.expectCommitted()
	})
}

func TestAMessageThatIsTooLargeDoomsItsTransaction(t *testing.T) {
	runTransfer(t, triangle, func(t *testing.T, x *transfer) {
		// A nearly full disk keeps the engine from storing what it is going to refuse.
		x.c.Disk.SetFree(0)
		x.w.Settle()
		huge := sim.Message("huge")
		huge.Data[0] = make([]byte, message.MaxSize)
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		_ = x.worker.Send(ctx, "out", huge) // JMS does not look at this
		x.c.Disk.SetFree(1 << 30)
		mentions(t, fmt.Sprint(x.worker.Commit(t.Context())), "over the limit")
		x.expectUndone()
	})
}

func TestAPinOfMessagesThatWereNotPersistentEndsWithThem(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		a.Send(at("in", message.ExpressNonpersistent), sim.Message("m"))
		worker, err := c.Worker(t.Context())
		noError(t, err)
		_, err = worker.Receive(t.Context(), "in")
		noError(t, err)
		c.Disk.SetCommitTime(4 * time.Second)
		go func() { _ = worker.Commit(t.Context()) }() // its engine does not live to answer
		time.Sleep(time.Second)
		equal(t, "pins", a.Keys(store.Pins), 1)
		c.PowerCut()
		a.Restart()
		equal(t, "pins after a restart", a.Keys(store.Pins), 0)
	})
}
