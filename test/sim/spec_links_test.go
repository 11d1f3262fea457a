package sim_test

import (
	"testing"

	"busway/internal/engine"
	"busway/test/sim"
)

func TestEachSendingEngineHasOneTransmitterWithItsReceiverOnTheForeignGateway(t *testing.T) {
	sim.Run(t, figure, func(t *testing.T, w *sim.World) {
		senders := []*sim.Engine{w.Engine("ME1"), w.Engine("ME2")}
		w.Net.Break("ME3", "ME4")
		w.Net.Break("ME4", "ME5")
		for _, e := range senders {
			w.Net.Break(e.Name, "ME4")
			e.Send("Q1@Bus2", sim.Message("m"))
			e.Send("Q2@Bus2", sim.Message("m"))
			w.Settle()
			transmitters := linkPoints(e, engine.LinkTransmitter, "Bus2", "")
			equal(t, "transmitters on "+e.Name, len(transmitters), 1)
			equal(t, "depth on "+e.Name, transmitters[0].Depth, 2)
		}
		equal(t, "on the sending gateway", w.Engine("ME3").Depth(), 0)

		w.Net.Heal("ME3", "ME4")
		w.Engine("ME4").AwaitDepth(engine.RemoteQueuePoint, "Q1", 2)
		w.Settle()
		received := map[string]uint64{}
		for _, p := range linkPoints(w.Engine("ME4"), engine.LinkReceiver, "Bus1", "") {
			received[p.SourceEngine] = p.Received
		}
		for _, e := range senders {
			equal(t, "received from "+e.Name, received[e.Name], 2)
			equal(t, "left on "+e.Name, e.Depth(), 0)
		}
		w.Net.Heal("ME4", "ME5")
		sim.Expect(t, w.Engine("ME5").Take("Q1"), sim.Message("m"), sim.Message("m"))
	})
}

func TestEachMappedTopicSpaceHasItsOwnTransmitterAndReceiver(t *testing.T) {
	busFile := edit(mapped("A1>B1"), "{news: news}", "{news: news, games: sport}", "sport: {}", "sport: {}, games: {}")
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A1"), w.Engine("B1")
		w.Settle()
		news, games := listen(b, "news/t"), listen(b, "games/t")
		w.Net.Break("A1", "B1")
		a.Send("news/t", sim.Series("news", 2)...)
		a.Send("sport/t", sim.Series("sport", 3)...)
		for space, depth := range map[string]int64{"": 0, "news": 2, "sport": 3} {
			transmitters := linkPoints(a, engine.LinkTransmitter, "B", space)
			equal(t, "transmitters for "+space, len(transmitters), 1)
			equal(t, "depth for "+space, transmitters[0].Depth, depth)
		}
		w.Net.Heal("A1", "B1")
		sim.Expect(t, news.TakeAll(), sim.Series("news", 2)...)
		sim.Expect(t, games.TakeAll(), sim.Series("sport", 3)...)
		equal(t, "received for news", crossed(b, "A", "news"), 2)
		equal(t, "received for games", crossed(b, "A", "games"), 3)
	})
}
