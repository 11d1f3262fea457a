package sim_test

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

// sendInBackground returns a function that waits for every confirmation.
func sendInBackground(t *testing.T, e *sim.Engine, address, prefix string, n int, traits ...sim.Trait) (await func()) {
	link, done := e.Connect().Producer(address).Link, make(chan error, 1)
	go func() {
		_, err := sim.Pipeline(t.Context(), link, sim.Series(prefix, n, traits...))
		done <- err
	}()
	return func() {
		t.Helper()
		equal(t, "sending", <-done, nil)
	}
}

func TestAFullQueueHoldsItsProducersBackExactly(t *testing.T) {
	for _, limit := range []string{"max-depth: 10", "max-bytes: 100000"} {
		t.Run(limit, func(t *testing.T) {
			sim.Run(t, oneEngine("q: {"+limit+"}"), func(t *testing.T, w *sim.World) {
				a := w.Engine("A")
				awaitFirst := sendInBackground(t, a, "q", "a", 30, sim.Size(10_000))
				awaitSecond := sendInBackground(t, a, "q", "b", 30, sim.Size(10_000))
				r, next := a.Connect().Consumer("q", -1), map[byte]int{}
				for left := int64(60); left > 0; left-- {
					time.Sleep(time.Second)
					equal(t, "depth", a.Point(engine.QueuePoint, "q").Depth, min(left, 10))
					r.Grant(1)
					m := r.Next()
					from := sim.Name(m)[0]
					equal(t, "message", sim.Name(m), sim.Name(sim.Series(string(from), 30)[next[from]]))
					next[from]++
					r.Accept(m)
				}
				awaitFirst()
				awaitSecond()
			})
		})
	}
}

func TestCreditFromBeforeAQueueFilledDoesNotEndInRefusals(t *testing.T) {
	const count, size = 450, 80_000
	sim.Run(t, edit(oneEngine("q: {max-depth: 500}"), "1MiB", "256MiB"), func(t *testing.T, w *sim.World) {
		a, address := w.Engine("A"), at("q", message.ExpressNonpersistent)
		link, done := a.Connect().Producer(address).Link, make(chan error, 1)
		a.Send(address, sim.Series("filler", 500)...)
		go func() {
			_, err := sim.Pipeline(t.Context(), link, sim.Series("m", count, sim.Size(size)))
			done <- err
		}()
		w.Settle()
		a.Connect().ConsumerWith("q", &amqp.ReceiverOptions{Credit: 500, RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})
		equal(t, "sending", <-done, nil)
	})
}

func TestAFullQueueHoldsProducersBackAcrossEveryHopAndHoldsUpNoOther(t *testing.T) {
	busFile := edit(figure, "Q1: {member: ME5}", "Q1: {member: ME5, max-depth: 20}", `:4"}}`, `:4", max-bytes: 100000}}`)
	for _, level := range []message.Level{message.ExpressNonpersistent, message.AssuredPersistent} {
		t.Run(level.String(), func(t *testing.T) {
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
				source, gateway, owner := w.Engine("ME1"), w.Engine("ME4"), w.Engine("ME5")
				await := sendInBackground(t, source, at("Q1@Bus2", level), "m", 45, sim.Size(10_000))
				await()
				w.Settle()
				source.Send(at("Q2@Bus2", level), sim.Series("other", 50)...)
				sim.Expect(t, owner.Take("Q2"), sim.Series("other", 50)...)

				await = sendInBackground(t, source, at("Q1@Bus2", level), "n", 200, sim.Size(10_000))
				w.Settle()
				equal(t, "queue", owner.Point(engine.QueuePoint, "Q1").Depth, 20)
				remote, transmitter := gateway.Point(engine.RemoteQueuePoint, "Q1"), source.Point(engine.LinkTransmitter, "Bus2")
				equal(t, "remote queue point", remote.Depth, 20)
				mentions(t, remote.WaitingFor, "queue Q1 is full on ME5@Bus2")
				equal(t, "transmitter queue", transmitter.Depth, 10)
				mentions(t, transmitter.WaitingFor, "the remote queue point for Q1 is full on ME4@Bus2")

				sim.Expect(t, owner.Take("Q1"), append(sim.Series("m", 45, sim.Size(10_000)), sim.Series("n", 200, sim.Size(10_000))...)...)
				await()
				w.AwaitEmpty()
			})
		})
	}
}

func TestLargeMessagesPassOneByOneThroughAQueueWithRoomForOne(t *testing.T) {
	sim.Run(t, linked("q: {max-depth: 1}"), func(t *testing.T, w *sim.World) {
		sent := sim.Series("m", 6, sim.Size(250_000))
		w.Net.SetLatency("A", "B", 10*time.Millisecond)
		w.Engine("A").Send("q@Y", sent...)
		sim.Expect(t, w.Engine("B").Take("q"), sent...)
		w.AwaitEmpty()
	})
}

func TestAnAnonymousProducerIsHeldOnlyForTheFullQueue(t *testing.T) {
	sim.Run(t, oneEngine("full: {max-depth: 1}, other: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		p := a.Connect().Producer("")
		equal(t, "confirmed", p.SendUntilHeld(sim.Series("m", 3, sim.To("full"))...), 1)
		p.Send(sim.Message("past", sim.To("other")))
		sim.Expect(t, a.Take("full"), sim.Series("m", 2)...)
	})
}

func TestOnlyBestEffortIsDroppedForWantOfRoom(t *testing.T) {
	sim.Run(t, linked("q: {max-depth: 2}"), func(t *testing.T, w *sim.World) {
		b := w.Engine("B")
		w.Engine("A").Send(at("q@Y", message.BestEffort), sim.Series("far", 5)...)
		w.Settle()
		b.Send(at("q", message.BestEffort), sim.Series("near", 5)...)
		sim.Expect(t, b.Take("q"), sim.Series("far", 2)...)
		w.AwaitEmpty()
	})
}

func TestAFailedSyncStopsTheEngineAndConfirmsNothing(t *testing.T) {
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		p := b.Connect().Producer("q")
		w.Settle()
		b.Disk.FailNextSync()
		if p.Link.Send(t.Context(), sim.Message("unconfirmed"), nil) == nil {
			t.Error("the message was confirmed")
		}
		mentions(t, b.AwaitExit(), "nothing in it was confirmed")

		b.Start()
		b.Take("q")
		b.Disk.FailNextSync()
		a.Send("q@Y", sim.Message("kept"))
		mentions(t, b.AwaitExit(), "nothing in it was confirmed")
		equal(t, "transmitter queue", a.Depth(), 1)
		b.Start()
		sim.Expect(t, b.Take("q"), sim.Message("kept"))
	})
}
