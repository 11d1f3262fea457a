package sim_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

func TestFieldAFullQueueHoldsUpNoOtherOnTheNextBusOrBeyondIt(t *testing.T) {
	const queues, rounds = "free: {}, full: {max-depth: 1}", 3
	busFile := edit(threeBuses, `:3"}}}`, `:3", max-bytes: 10000}}}`, "queues: {replies: {}}", "queues: {"+queues+"}", "q: {}", queues)
	perRound := scaled(10, 2000)
	for _, level := range []message.Level{message.ExpressNonpersistent, message.AssuredPersistent} {
		t.Run(level.String(), func(t *testing.T) {
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
				a, ends := w.Engine("A"), map[string]*sim.Engine{"Y": w.Engine("B"), "Z": w.Engine("C")}
				stuck, flowing := sim.Series("stuck", rounds*perRound, sim.Size(1000)), sim.Series("m", rounds*perRound)
				w.Settle()
				for sent := 0; sent < len(stuck); sent += perRound {
					for bus, end := range ends {
						a.Send(at("full@"+bus, level), stuck[sent:][:perRound]...)
						time.Sleep(time.Second)
						a.Send(at("free@"+bus, level), flowing[sent:][:perRound]...)
						time.Sleep(time.Second)
						equal(t, "the full queue of "+bus, end.Point(engine.QueuePoint, "full").Depth, 1)
						equal(t, "the other queue of "+bus, end.Point(engine.QueuePoint, "free").Depth, int64(sent+perRound))
					}
				}
				equal(t, "the transmitter in the middle", ends["Y"].Point(engine.LinkTransmitter, "Z").Depth, 10)
				for _, end := range ends {
					sim.Expect(t, end.Take("free"), flowing...)
					sim.Expect(t, end.Take("full"), stuck...)
				}
				w.AwaitEmpty() // the exception destinations too
			})
		})
	}
}

func TestFieldAFullTargetLeavesTheRestAtTheSenderAndThenHoldsItsProducers(t *testing.T) {
	const size = 100
	count, roomy := scaled(800, 100_000), linked("q: {max-depth: 100}")
	sim.Run(t, roomy, func(t *testing.T, w *sim.World) {
		a, b, sent := w.Engine("A"), w.Engine("B"), sim.Series("m", count, sim.Size(size))
		expectWaiting := func() {
			t.Helper()
			w.Settle()
			equal(t, "at the target", b.Depth(), 100)
			equal(t, "at the sender", a.Depth(), int64(count-100))
			mentions(t, a.Point(engine.LinkTransmitter, "Y").WaitingFor, "queue q is full")
		}
		a.Send("q@Y", sent...)
		expectWaiting()

		w.Reload("A", edit(roomy, "gateway: A,", fmt.Sprintf("gateway: A, max-bytes: %d,", (count-100)*size)))
		late := sim.Series("late", 20)
		link, done := a.Connect().Producer("q@Y").Link, make(chan error, 1)
		go func() {
			_, err := sim.Pipeline(t.Context(), link, late)
			done <- err
		}()
		expectWaiting()
		equal(t, "the sender is full", a.Point(engine.LinkTransmitter, "Y").Full, true)
		equal(t, "producers that have been answered", len(done), 0)

		sim.Expect(t, b.Take("q"), append(sent, late...)...)
		noError(t, <-done)
		w.AwaitEmpty()
	})
}

func TestFieldAFullDiskStopsArrivalsServesConsumersAndRecoversUnaided(t *testing.T) {
	const size, reserve = 10_000, 256 << 20
	count := scaled(120, 12_000)
	room := int64(count * size / 4)
	sim.Run(t, linked("q: {}, own: {}"), func(t *testing.T, w *sim.World) {
		a, b, sent := w.Engine("A"), w.Engine("B"), sim.Series("m", count, sim.Size(size))
		// The volume has room for a quarter of the messages, beside what an engine keeps free.
		pass := func(d time.Duration) {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
				b.Disk.SetFree(uint64(reserve + room - b.Point(engine.QueuePoint, "q").Bytes))
			}
		}
		w.Net.SetBandwidth("A", "B", room/4)
		a.Send("q@Y", sent...)
		pass(10 * time.Second)
		taken := b.Depth()
		equal(t, "it stopped soon after it was full", taken > int64(count/4) && taken < int64(count/2), true)

		b.Restart()
		await := sendInBackground(t, b, "own", "own", 5)
		pass(30 * time.Second)
		equal(t, "at the receiver after its restart", b.Depth(), taken)
		equal(t, "at the sender", a.Depth(), int64(count)-taken)
		mentions(t, a.Point(engine.LinkTransmitter, "Y").WaitingFor, "disk of B@Y is nearly full")

		r := b.Connect().Consumer("q", 100)
		got := r.TakeAll()
		sim.Expect(t, got, sent[:taken]...)
		pass(time.Second)
		sim.Expect(t, append(got, r.TakeAll()...), sent...)
		await()
		sim.Expect(t, b.Take("own"), sim.Series("own", 5)...)
		w.AwaitEmpty()
	})
}

func TestFieldAStalledSubscriberCostsNeitherMemoryNorTheOthersTheirRate(t *testing.T) {
	const size, lots = 40_000, 10
	memory := scaled(1<<20, 16<<20)
	sim.Run(t, edit(triangle, "1MiB", fmt.Sprint(memory>>20, "MiB")), func(t *testing.T, w *sim.World) {
		_, b, c := corners(w)
		for _, pair := range []string{"AB", "AC", "BC"} {
			w.Net.SetBandwidth(pair[:1], pair[1:], 100<<20)
		}
		slow, reader, producer := b.Connect().Consumer("news/t", -1), b.Connect().Consumer("news/t", 100), c.Connect().Producer("news/t")
		perLot := memory/size + 1
		// publish returns the simulated time that the reader takes to get a lot as large as max-memory.
		publish := func(lot []*amqp.Message) time.Duration {
			start := time.Now()
			producer.Send(lot...)
			got := hold(reader, len(lot))
			took := time.Since(start)
			for _, m := range got {
				reader.Accept(m)
			}
			sim.Expect(t, got, lot...)
			time.Sleep(20 * time.Millisecond)
			for _, e := range w.Engines {
				if used := e.MemoryUsed(); used > int64(memory) {
					t.Fatalf("%s has %d bytes in memory", e.Name, used)
				}
			}
			return took
		}
		w.Settle()
		first := sim.Series("first", perLot, sim.Size(size))
		slow.Grant(uint32(perLot))
		usual := publish(first)
		sim.Expect(t, slow.TakeAll(), first...)

		backlog := sim.Series("m", lots*perLot, sim.Size(size))
		for lot := range slices.Chunk(backlog, perLot) {
			if took := publish(lot); took > 2*usual {
				t.Errorf("a lot took %v beside the stalled subscriber, and %v before", took, usual)
			}
		}
		equal(t, "the backlog", b.Depth(), int64(len(backlog)))
		for lot := range slices.Chunk(backlog, perLot) {
			slow.Grant(uint32(perLot))
			sim.Expect(t, slow.TakeAll(), lot...)
			equal(t, "within max-memory as it catches up", b.MemoryUsed() <= int64(memory), true)
		}
		w.AwaitEmpty()
	})
}

func TestFieldPublicationsLeaveEveryOutboundPointWithNoTrafficToPushThem(t *testing.T) {
	count := scaled(300, 10_000)
	sim.Run(t, mapped("A1>B1", "A2", "B2"), func(t *testing.T, w *sim.World) {
		w.Net.SetLatency("A1", "B1", 10*time.Millisecond)
		w.Settle()
		// Durable subscriptions are at their homes, A1 and B1. None of these takes anything until the end.
		subscribers := []struct {
			engine  string
			options *amqp.ReceiverOptions
			every   int
		}{{"A1", durable("all"), 1}, {"A1", new(amqp.ReceiverOptions), 2}, {"B1", durable("some"), 3}, {"B2", new(amqp.ReceiverOptions), 5}}
		var consumers []*sim.Consumer
		for _, s := range subscribers {
			s.options.Credit, s.options.Filters = -1, selecting(fmt.Sprint("n / ", s.every, " * ", s.every, " = n")).Filters
			consumers = append(consumers, w.Engine(s.engine).Connect().ConsumerWith("news/t", s.options))
		}
		w.Settle()

		publisher, number := w.Engine("A2"), int32(0)
		next := func() *amqp.Message {
			m := sim.Message(fmt.Sprint("m", number))
			m.ApplicationProperties, number = map[string]any{"n": number}, number+1
			return m
		}
		var workers [2]*sim.Worker
		for i := range workers {
			var err error
			workers[i], err = publisher.Worker(t.Context())
			noError(t, err)
		}
		var published []*amqp.Message
		for round, plain := 0, publisher.Connect().Producer("news/t"); len(published) < count; round++ {
			var open [len(workers)][]*amqp.Message
			for i := range 8 {
				m := next()
				open[i%2] = append(open[i%2], m)
				noError(t, workers[i%2].Send(t.Context(), "news/t", m))
			}
			published = append(published, next())
			plain.Send(published[len(published)-1])
			// The one that began last ends first, and the very last to end is rolled back.
			for _, i := range []int{1, 0} {
				if (round+i)%3 == 0 || i == 0 && len(published)+len(open[i]) >= count {
					noError(t, workers[i].Rollback(t.Context()))
				} else {
					noError(t, workers[i].Commit(t.Context()))
					published = append(published, open[i]...)
				}
			}
		}

		time.Sleep(time.Second)
		for _, e := range w.Engines {
			for _, p := range e.Points() {
				if p.Kind != engine.Subscription {
					equal(t, "left on "+p.ID, p.Depth+p.InDoubt, 0)
				}
			}
		}
		for i, r := range consumers {
			r.Grant(uint32(number))
			sim.Expect(t, r.TakeAll(), slices.DeleteFunc(slices.Clone(published), func(m *amqp.Message) bool {
				return int(m.ApplicationProperties["n"].(int32))%subscribers[i].every != 0
			})...)
		}
		w.AwaitEmpty()
	})
}
