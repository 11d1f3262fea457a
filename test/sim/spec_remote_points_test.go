package sim_test

import (
	"testing"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

func TestARemotePointKeepsItsCopyUntilTheOwnerConfirmsIt(t *testing.T) {
	busFile := withKeys(twoEngines("q: {member: B}, checked: {member: B}"), "X",
		`topic-spaces: {news: {}}`+"\n"+`mediations: {checked: {steps: [{drop: "false"}]}}`)
	for kind, destination := range map[engine.Kind]string{
		engine.RemoteQueuePoint: "q", engine.RemotePublicationPoint: "news", engine.RemoteMediationPoint: "checked",
	} {
		t.Run(string(kind), func(t *testing.T) {
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
				a, r := w.Engine("A"), listen(w.Engine("B"), destination)
				for level := message.ExpressNonpersistent; level <= message.AssuredPersistent; level++ {
					w.Settle()
					w.Net.Mute("B", "A")
					sent := sim.Series(level.String(), 3)
					a.Send(at(destination, level), sent...)
					sim.Expect(t, r.TakeAll(), sent...)
					equal(t, "unconfirmed", a.Point(kind, destination).Depth, 3)
					equal(t, "owner", a.Point(kind, destination).Owner, "B")
					w.Net.Break("A", "B")
					w.Net.Heal("A", "B")
					a.AwaitDepth(kind, destination, 0)
					sim.Expect(t, r.TakeAll())
				}
			})
		})
	}
}

func TestEveryEngineHasAPublicationPointThatNeedsNoOtherEngine(t *testing.T) {
	sim.Run(t, withKeys(twoEngines(""), "X", "topic-spaces: {news: {}}"), func(t *testing.T, w *sim.World) {
		w.Settle()
		w.Net.Break("A", "B")
		for _, e := range w.Engines {
			equal(t, "point on "+e.Name, e.Point(engine.PublicationPoint, "news").Destination, "news")
			r := listen(e, "news/"+e.Name)
			e.Send("news/"+e.Name, sim.Message("m"))
			sim.Expect(t, r.TakeAll(), sim.Message("m"))
		}
	})
}

func TestRequestsToARemoteSubscriptionLastUntilTheyAreMetOrGivenUp(t *testing.T) {
	sim.Run(t, withKeys(twoEngines(""), "X", "topic-spaces: {news: {}}"), func(t *testing.T, w *sim.World) {
		home, b, options := w.Engine("A"), w.Engine("B"), durable("s")
		requests := func() int {
			w.Settle()
			return len(b.Point(engine.RemoteSubscription, "news").Requests)
		}
		options.Credit = -1
		r := b.Connect().ConsumerWith("news/t", options)
		r.Grant(1)
		equal(t, "open requests", requests(), 1)
		home.Send("news/t", sim.Message("m"))
		sim.Expect(t, r.TakeAll(), sim.Message("m"))
		equal(t, "requests once met", requests(), 0)
		r.Grant(1)
		equal(t, "open requests", requests(), 1)
		r.Close()
		equal(t, "requests once given up", requests(), 0)
	})
}
