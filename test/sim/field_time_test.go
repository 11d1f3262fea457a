package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/test/sim"
)

func TestFieldMessagesThatExpireBehindAStoppedLinkStallNothingAndAreAccountedFor(t *testing.T) {
	count := scaled(150, 10_000)
	sim.Run(t, figure, func(t *testing.T, w *sim.World) {
		source, owner := w.Engine("ME1"), w.Engine("ME5")
		w.Settle()
		noError(t, source.Link(api.LinkAction{Bus: "Bus2", Action: api.LinkStop}))
		sent := sim.Series("m", count, sim.Size(8000))
		sim.Size(300_000)(sent[70])
		var lasting []*amqp.Message
		for i, m := range sent {
			if i%2 == 0 {
				m.Header.TTL = 2 * time.Second
			} else {
				lasting = append(lasting, m)
			}
		}
		source.Send("Q1@Bus2", sent...)
		source.Send("Q2@Bus2", sim.Message("other", sim.Lifetime(2*time.Second)))
		time.Sleep(5 * time.Second)
		noError(t, source.Link(api.LinkAction{Bus: "Bus2", Action: api.LinkStart}))
		time.Sleep(2 * time.Second)
		equal(t, "arrivals", owner.Point(engine.QueuePoint, "Q1").Added, int64(len(lasting)))
		sim.Expect(t, owner.Take("Q1"), lasting...)
		w.AwaitEmpty()

		o := operator{t, source}
		equal(t, "expiries", o.point(transmitterOfME1).Expired, uint64(count-len(lasting)+1))
		for id, destination := range map[string]string{"m0": "Q1@Bus2", "m70": "Q1@Bus2", fmt.Sprint("m", count-2): "Q1@Bus2", "other": "Q2@Bus2"} {
			equal(t, id, o.expectFates(id, "expired at "+transmitterOfME1).Summary, "expired on "+transmitterOfME1+" on its way to "+destination)
		}
	})
}

func TestFieldALifetimeDoesNotDependOnClocksAndTheirSkewIsReportedOnce(t *testing.T) {
	const queues = "early: {member: B}, late: {member: B}"
	for name, c := range map[string]struct {
		busFile, bus string
		report       func(api.Status) (warnings []string, offset float64)
	}{
		"across a link": {linked(queues), "@Y", func(s api.Status) ([]string, float64) { return s.Links[0].Warnings, *s.Links[0].ClockOffset }},
		"within a bus": {twoEngines(queues), "", func(s api.Status) ([]string, float64) {
			return s.Engines[1].Warnings, s.Engines[0].ClockOffsets["B"]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, c.busFile, func(t *testing.T, w *sim.World) {
				a, b, m := w.Engine("A"), w.Engine("B"), sim.Message("m", sim.Lifetime(time.Minute))
				w.Net.SetLatency("A", "B", 20*time.Millisecond)
				expectReport := func(skew time.Duration, want ...string) {
					t.Helper()
					warnings, offset := c.report(a.Status())
					equal(t, "warnings", fmt.Sprint(warnings), fmt.Sprint(want))
					equal(t, "offset", time.Duration(offset*float64(time.Second)).Round(time.Second), skew)
				}
				w.Settle()
				expectReport(0)
				for i, s := range []struct {
					skew  time.Duration
					words string
				}{{10 * time.Minute, "10m0s ahead of"}, {-10 * time.Minute, "10m0s behind"}} {
					b.SetClockSkew(s.skew)
					start := time.Now()
					a.Send("early"+c.bus, m)
					a.Send("late"+c.bus, m)
					time.Sleep(5 * time.Second)
					sim.Expect(t, b.Browse("late", ""), m)
					time.Sleep(45 * time.Second)
					sim.Expect(t, b.Take("early"), m)
					time.Sleep(time.Until(start.Add(61 * time.Second)))
					sim.Expect(t, b.Take("late"))
					expectReport(s.skew, "its clock is "+s.words+" that of A")

					w.Net.Break("A", "B")
					w.Net.Heal("A", "B")
					time.Sleep(70 * time.Second)
					equal(t, "in the log", logged(w, "the clocks differ", "engine=A", s.words), 1)
					equal(t, "in the other end's", logged(w, "the clocks differ", "engine=B"), i+1)

					b.SetClockSkew(0)
					time.Sleep(61 * time.Second)
					expectReport(0)
					equal(t, "ends in the log", logged(w, "the clocks agree again"), 2*(i+1))
				}
			})
		})
	}
}
