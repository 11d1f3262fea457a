package sim_test

import (
	"testing"

	"busway/internal/engine"
	"busway/test/sim"
)

func TestAQueueKeepsMessagesOnItsMemberUntilAConsumerComes(t *testing.T) {
	sim.Run(t, twoEngines("q: {member: B}"), func(t *testing.T, w *sim.World) {
		a, b, sent := w.Engine("A"), w.Engine("B"), sim.Series("m", 3)
		a.Send("q", sent...)
		w.Settle()
		equal(t, "on the member", b.Point(engine.QueuePoint, "q").Depth, 3)
		equal(t, "on the producer's engine", a.Depth(), 0)
		sim.Expect(t, b.Take("q"), sent...)
	})
}

func TestAForeignQueueNeedsOnlyAConnectionToItsBus(t *testing.T) {
	sim.Run(t, linked("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		for _, address := range []string{"q@Y", "queue://q?busName=Y"} {
			a.Send(address, sim.Message("m"))
			sim.Expect(t, w.Engine("B").Take("q"), sim.Message("m"))
		}
		mentions(t, sendError(t, a, "q@Z", sim.Message("m")), `unknown bus "Z"`)
	})
}

func TestABusKnowsNothingOfAnotherBusesDefinitions(t *testing.T) {
	busFile := withKeys(edit(linked("q: {priority: 8}"), "Y: {link", "Y: {defaults: {priority: 2}, link"), "Y", "aliases: {theirs: {target: q}}")
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		for sender, priority := range map[*sim.Engine]uint8{a: 2, b: 8} {
			sender.Send("q@Y", sim.Message("m", withoutHeader))
			equal(t, "priority from "+sender.Name, b.Take("q")[0].Header.Priority, priority)
		}
		for _, name := range []string{"q", "theirs"} {
			mentions(t, sendError(t, a, name, sim.Message("m")), "unknown destination")
		}
	})
}

func TestNobodyConsumesFromAnotherBus(t *testing.T) {
	sim.Run(t, withKeys(linked("q: {}"), "X", "aliases: {near: {target: q@Y}}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("near", sim.Message("m"))
		for _, address := range []string{"q@Y", "near", "@Y/news"} {
			_, err := a.Connect().Session.NewReceiver(t.Context(), address, nil)
			mentions(t, err, "amqp:not-allowed")
		}
		sim.Expect(t, w.Engine("B").Take("q"), sim.Message("m"))
	})
}
