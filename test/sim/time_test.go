package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/store"
	"busway/test/sim"
)

func delayed(d time.Duration) sim.Trait {
	return func(m *amqp.Message) { m.Annotations = amqp.Annotations{"x-opt-delivery-time": time.Now().Add(d)} }
}

func TestMessagesWithEqualDelaysKeepTheirOrderAndAreNeitherEarlyNorLate(t *testing.T) {
	// Each delay starts in another stage.
	for _, delay := range []time.Duration{300 * time.Millisecond, 10 * time.Second, 5 * time.Minute} {
		t.Run(delay.String(), func(t *testing.T) {
			sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
				client, due := w.Engine("A").Connect(), map[string]time.Time{}
				producer, r := client.Producer("q"), client.Consumer("q", 100)
				var sent, got []*amqp.Message
				for i := range 40 {
					m := sim.Message(fmt.Sprint(i), delayed(delay), sim.Size(40_000))
					sent, due[sim.Name(m)] = append(sent, m), time.Now().Add(delay)
					producer.Send(m)
					time.Sleep(delay / 60)
				}
				for range sent {
					m := r.Poll(2 * delay)
					equal(t, "missing", m == nil, false)
					if late := time.Since(due[sim.Name(m)]); late < -time.Millisecond || late > 100*time.Millisecond {
						t.Fatalf("%s is %v late", sim.Name(m), late)
					}
					r.Accept(m)
					got = append(got, m)
				}
				sim.Expect(t, got, sent...)
				w.AwaitEmpty()
			})
		})
	}
}

func TestALongDelayPassesThroughEveryStageAndEveryRestart(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		const delay = 20 * 24 * time.Hour
		a, sent := w.Engine("A"), append(sim.Series("m", 60, delayed(delay), sim.Size(30_000)), sim.Message("large", delayed(delay), sim.Size(300_000)))
		due := time.Now().Add(delay)
		a.Send("q", sent...)
		for _, left := range []time.Duration{15 * 24 * time.Hour, 3 * time.Hour, 3 * time.Minute, 15 * time.Second} {
			a.PowerCut()
			time.Sleep(time.Until(due) - left)
			a.Start()
			sim.Expect(t, a.Take("q"))
			equal(t, "depth", a.Point(engine.QueuePoint, "q").Depth, int64(len(sent)))
		}
		sim.Expect(t, a.Take("q"), sent...)
		w.AwaitEmpty()
	})
}

func TestDelaysThatEndedWhileAnEngineWasDownKeepTheirOrder(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		var sent []*amqp.Message
		for i := range 20 {
			batch := sim.Series(fmt.Sprint(i, "/"), 5, delayed(5*time.Minute), sim.Size(12_000))
			a.Send("q", batch...)
			sent = append(sent, batch...)
			time.Sleep(14 * time.Second)
		}
		a.PowerCut()
		time.Sleep(time.Hour)
		a.Start()
		a.PowerCutInSync(50)
		a.Start()
		sim.Expect(t, a.Take("q"), sent...)
		w.AwaitEmpty()
	})
}

func TestMessagesWithOneDeliveryTimeKeepTheirOrderHoweverSlowlyTheyArrive(t *testing.T) {
	sim.Run(t, twoEngines("q: {member: B}"), func(t *testing.T, w *sim.World) {
		w.Settle()
		sent := sim.Series("m", 40, delayed(6*time.Second))
		producer := w.Engine("A").Connect().Producer("q")
		for _, m := range sent {
			producer.Send(m)
			time.Sleep(100 * time.Millisecond)
		}
		sim.Expect(t, w.Engine("B").Take("q"), sent...)
	})
}

func TestADelayCrossesEnginesWhoseClocksDisagree(t *testing.T) {
	sim.Run(t, twoEngines("q: {member: B}"), func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		b.SetClockSkew(10 * time.Minute)
		a.Send("q", sim.Message("later", delayed(15*time.Second)), sim.Message("now"))
		sim.Expect(t, b.Take("q"), sim.Message("now"))
		sim.Expect(t, b.Take("q"), sim.Message("later"))
	})
}

func TestMessagesExpireWithNobodyConsuming(t *testing.T) {
	brief, size := sim.Lifetime(20*time.Second), sim.Size(9000)
	strays := sim.Series("m", 120, size)
	var lasting []*amqp.Message
	for i, m := range strays {
		if i%3 == 0 {
			lasting = append(lasting, m)
		} else {
			brief(m)
		}
	}
	for name, c := range map[string]struct{ sent, left []*amqp.Message }{
		"in order": {append(sim.Series("m", 120, size, brief), sim.Message("large", brief, sim.Size(200_000)), lasting[0]), lasting[:1]},
		"strays":   {strays, lasting},
	} {
		for place, kind := range map[string]engine.Kind{"A": engine.QueuePoint, "C": engine.RemoteQueuePoint} {
			for _, restart := range []bool{false, true} {
				t.Run(fmt.Sprint(name, " on a ", kind, " point, restart ", restart), func(t *testing.T) {
					sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
						e := w.Engine(place)
						w.Net.Break("A", "C")
						if e.Send("in", c.sent...); restart {
							e.PowerCut()
							e.Start()
						}
						w.Settle()
						equal(t, "depth before", e.Point(kind, "in").Depth, int64(len(c.sent)))
						time.Sleep(13 * time.Second)
						equal(t, "depth after", e.Point(kind, "in").Depth, int64(len(c.left)))
						w.Net.Heal("A", "C")
						sim.Expect(t, w.Engine("A").Take("in"), c.left...)
						w.AwaitEmpty()
					})
				})
			}
		}
	}
}

func TestAStrayThatWasHeldWhenItsTimeCameExpiresOnceItIsBack(t *testing.T) {
	sim.Run(t, oneEngine("q: {}"), func(_ *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", sim.Message("lasting"), sim.Message("brief", sim.Lifetime(time.Second)))
		r := a.Connect().Consumer("q", 2)
		hold(r, 2)
		w.Settle()
		r.Close()
		a.AwaitDepth(engine.QueuePoint, "q", 1)
	})
}

func TestAQueueDropsADuplicateWithinItsWindowAcrossRestarts(t *testing.T) {
	sim.Run(t, edit(triangle, "in: {member: A}", "in: {member: A, deduplicate: {window: 1m}}"), func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		sent := append(sim.Series("m", 3), sim.Message("large", sim.Size(200_000)))
		a.Send("in", sent[0], sent[1], sent[0], sent[3])
		sim.Expect(t, a.Take("in"), sent[0], sent[1], sent[3])
		a.PowerCut()
		a.Start()
		c.Send("in", sent...)
		sim.Expect(t, a.Take("in"), sent[2])
		time.Sleep(time.Minute)
		equal(t, "keys after the window", a.Keys(store.Duplicates), 0)
		a.Send("in", sent...)
		sim.Expect(t, a.Take("in"), sent...)
		w.AwaitEmpty()
	})
}

func TestAnOverdueMessageDoesNotPassOneThatWaitedAtItsQueue(t *testing.T) {
	sim.Run(t, triangle, func(t *testing.T, w *sim.World) {
		a, b, _ := corners(w)
		early := sim.Series("early", 200, delayed(5*time.Minute), sim.Size(6000))
		a.Send("out", early...)
		w.Settle()
		b.Stop()
		late := sim.Message("late", delayed(5*time.Minute))
		a.Send("out", late)
		time.Sleep(6 * time.Minute)
		b.Start()
		w.Settle()
		sim.Expect(t, b.Take("out"), append(early, late)...)
	})
}
