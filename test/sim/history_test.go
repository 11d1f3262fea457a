package sim_test

import (
	"strings"
	"testing"

	"busway/internal/engine"
	"busway/test/sim"
)

func TestWhatWasSentToAReceiverThatLostHistoryIsInDoubtAndTheRestFlows(t *testing.T) {
	for sign, lose := range map[string]func(*sim.Disk, sim.Image){
		"different store": func(d *sim.Disk, _ sim.Image) { d.Wipe() },
		"had confirmed":   (*sim.Disk).Restore,
	} {
		t.Run(sign, func(t *testing.T) {
			sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
				a, b := w.Engine("A"), w.Engine("B")
				w.Settle()
				old := b.Disk.Snapshot()
				a.Send("q@Y", sim.Series("confirmed", 3)...)
				w.Settle()
				w.Net.Mute("B", "A")
				a.Send("q@Y", sim.Message("sent"), sim.Message("sent too", sim.Size(200_000)))
				w.Settle()
				w.Net.Break("A", "B")
				w.Settle()
				a.Send("q@Y", sim.Series("unsent", 4)...)
				b.Stop()
				lose(b.Disk, old)
				b.Start()
				a.PowerCut()
				a.Start()
				w.Net.Heal("A", "B")
				sim.Expect(t, b.Take("q"), sim.Series("unsent", 4)...)
				mentions(t, w.Log(), sign)

				a.PowerCut()
				a.Start()
				a.Send("q@Y", sim.Message("later"))
				sim.Expect(t, b.Take("q"), sim.Message("later"))
				p := a.Point(engine.LinkTransmitter, "Y")
				equal(t, "in doubt", p.InDoubt, 2)
				equal(t, "depth", p.Depth, 0)
				equal(t, "warnings", strings.Count(w.Log(), "lost history"), 1)
			})
		})
	}
}

func TestASenderThatLostHistoryNeitherRepeatsOldMessagesNorLosesNewOnes(t *testing.T) {
	for name, lose := range map[string]func(*sim.Disk, sim.Image){
		"wiped":    func(d *sim.Disk, _ sim.Image) { d.Wipe() },
		"restored": (*sim.Disk).Restore,
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
				a, b := w.Engine("A"), w.Engine("B")
				w.Net.Break("A", "B")
				a.Send("q@Y", sim.Series("old", 5)...)
				old := a.Disk.Snapshot()
				w.Net.Heal("A", "B")
				a.Send("q@Y", sim.Series("since", 50)...)
				equal(t, "arrivals", len(b.Take("q")), 55)
				a.Stop()
				lose(a.Disk, old)
				a.Start()
				a.Send("q@Y", sim.Series("new", 5)...)
				sim.Expect(t, b.Take("q"), sim.Series("new", 5)...)
				w.AwaitEmpty()
			})
		})
	}
}

func TestAnArrivalForAnUnknownNameWaitsWhileBusFilesDiffer(t *testing.T) {
	before, after := twoEngines("q: {member: B}"), twoEngines("q: {member: B}, added: {member: B}")
	sim.Run(t, before, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		a.Reconfigure(after)
		a.Send("added", sim.Series("m", 3)...)
		a.Send("q", sim.Message("flows"))
		sim.Expect(t, b.Take("q"), sim.Message("flows"))
		mentions(t, a.Point(engine.RemoteQueuePoint, "added").WaitingFor, "bus files of A and B differ")
		b.Reconfigure(after)
		sim.Expect(t, b.Take("added"), sim.Series("m", 3)...)
		w.AwaitEmpty()
	})
}

func TestARemovedQueueKeepsItsMessagesInView(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", mixed()...)
		a.Reconfigure(oneEngine("other: {}"))
		p := a.Point(engine.QueuePoint, "q")
		equal(t, "depth", p.Depth, 150)
		mentions(t, p.WaitingFor, "no longer")
		a.Reconfigure(oneEngine("q: {}"))
		sim.Expect(t, a.Take("q"), mixed()...)
	})
}

func TestMessagesOnTheirWayFollowAQueueThatHasMoved(t *testing.T) {
	sim.Run(t, twoEngines("q: {member: B}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		w.Net.Break("A", "B")
		a.Send("q", sim.Series("m", 5)...)
		for _, e := range w.Engines {
			e.Reconfigure(twoEngines("q: {member: A}"))
		}
		w.Net.Heal("A", "B")
		sim.Expect(t, a.Take("q"), sim.Series("m", 5)...)
	})
}
