package sim_test

import (
	"testing"
	"time"

	"busway/test/sim"
)

// Of two engines that have both dialled, one has the connection that is preferred. Either may be left with half of it.
func TestAHalfOpenConnectionGivesWayLongBeforeItsIdleTimeout(t *testing.T) {
	for _, ends := range [][2]string{{"A", "B"}, {"B", "A"}} {
		sim.Run(t, changing+"idle-timeout: 10m\n", func(t *testing.T, w *sim.World) {
			w.Settle()
			w.Net.Break("A", "B")
			w.Settle()
			w.Net.Heal("A", "B")
			w.Engine("A").Restart() // so that it is the one to dial
			w.Settle()
			w.Net.Strand(ends[0], ends[1], 0, time.Hour)
			sent := sim.Series("m", 3)
			w.Engine("A").Send("other", sent...)
			sim.Expect(t, w.Engine("B").Take("other"), sent...)
		})
	}
}
