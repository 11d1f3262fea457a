package sim_test

import (
	"testing"
	"time"

	"busway/test/sim"
)

// Engines that start together dial each other, and one of the two connections gives way.
func TestAReloadOutlastsTheConnectionThatGivesWay(t *testing.T) {
	const (
		busFile = `{bus: X, engines: {A: {address: "127.0.0.1:1"}, B: {address: "127.0.0.1:2"}}}`
		latency = 2 * time.Millisecond
	)
	for _, order := range [][2]string{{"A", "B"}, {"B", "A"}} {
		sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
			w.Net.SetLatency("A", "B", latency)
			first, second := w.Engine(order[0]), w.Engine(order[1])
			// The first's dial fails and is repeated, so that it comes at each moment of the second's, and of the call.
			for gap := range 24 {
				first.Stop()
				second.Stop()
				first.Start()
				time.Sleep(time.Duration(gap) * latency / 2)
				second.Start()
				w.Reload(second.Name, busFile)
				w.Settle()
				equal(t, "connections", w.Net.Dialled("A", "B")+w.Net.Dialled("B", "A"), 1)
			}
		})
	}
}
