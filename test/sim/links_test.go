package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

const threeBuses = `
bus: X
engines: {A: {address: "127.0.0.1:1"}}
queues: {replies: {}}
foreign-buses: {Y: {link: {gateway: A, remote: "127.0.0.1:2"}}, Z: {via: Y}, Nowhere: {via: Y}}
---
bus: Y
engines: {B: {address: "127.0.0.1:2"}}
queues: {replies: {}}
foreign-buses: {X: {link: {gateway: B}}, Z: {link: {gateway: B, remote: "127.0.0.1:3"}}}
---
bus: Z
engines: {C: {address: "127.0.0.1:3"}}
queues: {replies: {}, q: {}}
foreign-buses: {Y: {link: {gateway: C}}, X: {via: Y}}
`

func TestOneConnectionServesBothDirectionsWhicheverEndDials(t *testing.T) {
	base := edit(linked("q: {}"), "bus: X", "bus: X\nqueues: {q: {}}")
	dials, waits := []string{"gateway: B", `gateway: B, remote: "127.0.0.1:1"`}, []string{`, remote: "127.0.0.1:2"`, ""}
	for name, c := range map[string]struct {
		busFile  string
		from, to string
	}{
		"the first":  {base, "A", "B"},
		"the second": {edit(base, slices.Concat(dials, waits)...), "B", "A"},
		"both":       {edit(base, dials...), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, c.busFile, func(t *testing.T, w *sim.World) {
				a, b := w.Engine("A"), w.Engine("B")
				w.Net.SetLatency("A", "B", 30*time.Millisecond)
				for _, disturb := range []func(){func() {}, a.Restart, b.Restart, func() { b.PowerCut(); b.Start() }} {
					disturb()
					a.Send("q@Y", sim.Message("out"))
					b.Send("q@X", sim.Message("back"))
					w.Settle()
					sim.Expect(t, b.Take("q"), sim.Message("out"))
					sim.Expect(t, a.Take("q"), sim.Message("back"))
					equal(t, "connections", w.Net.Dialled("A", "B")+w.Net.Dialled("B", "A"), 1)
					if c.from != "" {
						equal(t, "connections from "+c.from, w.Net.Dialled(c.from, c.to), 1)
					}
				}
			})
		})
	}
}

func TestAnUnknownDestinationEndsOnTheLinksExceptionDestination(t *testing.T) {
	sim.Run(t, edit(figure, `remote: "127.0.0.1:3"`, `remote: "127.0.0.1:3", exception: Q2`), func(t *testing.T, w *sim.World) {
		sent := []*amqp.Message{sim.Message("small"), sim.Message("large", sim.Size(300_000))}
		w.Engine("ME1").Send("Q9@Bus2", sent...)
		got := w.Engine("ME5").Take("Q2")
		sim.Expect(t, got, sent...)
		excepted(t, got[1], message.ReasonUnknownDestination, `unknown destination "Q9"`)
		w.AwaitEmpty()
	})
}

func TestABusThatTheNextOneDoesNotKnowEndsThere(t *testing.T) {
	sim.Run(t, threeBuses, func(t *testing.T, w *sim.World) {
		w.Engine("A").Send("q@Nowhere", sim.Message("m"))
		excepted(t, w.Engine("B").Connect().Consumer("_SYSTEM.Exception.Destination.B", 1).Next(), message.ReasonUnknownBus, "Nowhere")
	})
}

func TestALoopOfBusesEndsOnAnExceptionDestination(t *testing.T) {
	loop := edit(threeBuses, "X: {link: {gateway: B}}", "X: {link: {gateway: B}}, Nowhere: {via: X}")
	for name, busFile := range map[string]string{
		"unlimited":               loop,
		"full transmitter queues": edit(loop, "gateway: A,", "gateway: A, max-bytes: 1000,", "{gateway: B}", "{gateway: B, max-bytes: 1000}"),
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
				a, sent := w.Engine("A"), sim.Series("m", 10, sim.Size(400))
				a.Send("q@Nowhere", sent...)
				got := a.Take(exceptionsOfA)
				sim.Expect(t, got, sent...)
				excepted(t, got[0], message.ReasonTooManyHops, "A@X, B@Y, A@X")
				w.AwaitEmpty()
			})
		})
	}
}

func TestABacklogShowsWhereItWaitsAndWhyAndDrainsUnaided(t *testing.T) {
	sim.Run(t, figure, func(t *testing.T, w *sim.World) {
		gateway, owner := w.Engine("ME4"), w.Engine("ME5")
		gateway.Stop()
		owner.Stop()
		w.Engine("ME2").Send("Q1@Bus2", mixed()...)
		w.Settle()
		point := func(status api.Status, id string) api.Point {
			return status.Points[slices.IndexFunc(status.Points, func(p api.Point) bool { return p.ID == id })]
		}
		status := w.Engine("ME1").Status()
		equal(t, "link", status.Links[0].State, api.StateRetrying)
		equal(t, "depth", point(status, "link-transmitter:Bus2:ME2").Depth, 150)
		mentions(t, point(status, "link-transmitter:Bus2:ME2").WaitingFor, "connection refused")

		gateway.Start()
		w.Settle()
		status = gateway.Status()
		equal(t, "ME5", status.Engines[1].State, api.StateUnreachable)
		equal(t, "received", *point(status, "link-receiver:Bus1:ME4:ME2").Received, 150)
		equal(t, "depth", point(status, "remote-queue:Q1:ME4").Depth, 150)
		mentions(t, point(status, "remote-queue:Q1:ME4").WaitingFor, "engine ME5 is down")

		owner.Start()
		sim.Expect(t, owner.Take("Q1"), mixed()...)
		w.AwaitEmpty()
	})
}

func TestMessagesWhoseConfirmationsAreSwallowedAreNotSentTwice(t *testing.T) {
	eachLevel(t, linked("q: {}"), func(t *testing.T, w *sim.World, level message.Level) {
		a, b := w.Engine("A"), w.Engine("B")
		w.Settle()
		w.Net.Mute("B", "A")
		a.Send(at("q@Y", level), sim.Series("m", 20)...)
		sim.Expect(t, b.Take("q"), sim.Series("m", 20)...)
		equal(t, "transmitter queue", a.Depth(), 20)
		b.PowerCut()
		b.Start()
		w.Net.Break("A", "B")
		w.Net.Heal("A", "B")
		sim.Expect(t, b.Take("q"))
		w.AwaitEmpty()
	})
}

func TestALongRoundTripDoesNotLimitALink(t *testing.T) {
	const roundTrip, count, size = 200 * time.Millisecond, 400, 40_000
	roomy := edit(figure, "1MiB", "64MiB")
	for name, source := range map[string]string{"from the gateway": "ME3", "relayed": "ME1"} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, roomy, func(t *testing.T, w *sim.World) {
				w.Engine("ME5").Stop()
				w.Net.SetLatency("ME3", "ME4", roundTrip/2)
				w.Settle()
				start := time.Now()
				w.Engine(source).Send(at("Q1@Bus2", message.ExpressNonpersistent), sim.Series("m", count, sim.Size(size))...)
				w.Engine("ME4").AwaitDepth(engine.RemoteQueuePoint, "Q1", count)
				if took := time.Since(start); took > roundTrip {
					t.Errorf("%d MB took %s, so the sender waited for an answer", count*size/1_000_000, took)
				}
			})
		})
	}
}

func TestAnUrgentMessageOvertakesABacklog(t *testing.T) {
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		w.Net.Break("A", "B")
		a.Send("q@Y", append(mixed(), sim.Message("urgent", sim.Priority(9)))...)
		r := w.Engine("B").Connect().Consumer("q", 1)
		w.Net.SetBandwidth("A", "B", 1<<20)
		w.Net.Heal("A", "B")
		equal(t, "first", sim.Name(r.Next()), "urgent")
	})
}
