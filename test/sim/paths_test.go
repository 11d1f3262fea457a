package sim_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/sim"
)

func TestPublicationsWithSeveralPathsArriveOnceAndInOrderWhateverFails(t *testing.T) {
	for i, c := range []struct {
		name                    string
		busFile                 string
		publishers, subscribers []string
	}{
		{"a ring", mapped("A1=B1", "B1=C1", "C1=A1"), []string{"A1", "B1"}, []string{"A1", "B1", "C1"}},
		{"a diamond into one gateway", mapped("S1>L1", "S1>R1", "L1>D1", "R1>D1"), []string{"S1"}, []string{"D1"}},
		{"a short and a long path into two gateways", mapped("S1>D1", "S1>L1", "L1>D2", "D3"), []string{"S1"}, []string{"D3"}},
	} {
		seed := *firstSeed + uint64(i)
		t.Run(fmt.Sprint(c.name, ", seed=", seed), func(t *testing.T) {
			sim.RunSeed(t, seed, c.busFile, func(t *testing.T, w *sim.World) {
				random := rand.New(rand.NewPCG(seed, 1))
				w.Settle()
				for _, name := range c.subscribers {
					subscribe(w.Engine(name), "s", "news/t")
				}
				book := &ledger{t: t, confirmed: map[string]int{}}
				var publishers []func(context.Context)
				for _, name := range c.publishers {
					e := w.Engine(name)
					publishers = append(publishers, func(ctx context.Context) { book.publishNews(ctx, e) })
				}
				stop := inBackground(t, publishers...)
				defer stop()
				disturbEveryPath(w, random)
				stop()
				w.Settle()
				for _, name := range c.subscribers {
					book.seen, book.last = map[string]bool{}, map[string]int{}
					for _, m := range collect(w.Engine(name), "s", "news/t") {
						book.record(m, false)
					}
					book.balance()
				}
				w.AwaitEmpty()
			})
		})
	}
}

func (l *ledger) publishNews(ctx context.Context, e *sim.Engine) {
	number := 0
	reconnecting(ctx, e, func(session *amqp.Session) error {
		link, err := session.NewSender(ctx, "news/t", nil)
		for ; err == nil; time.Sleep(70 * time.Millisecond) {
			batch := make([]*amqp.Message, 8)
			for i := range batch {
				number++
				priority := uint8(4 + number%2)
				batch[i] = sim.Message(fmt.Sprintf("%s/%d %d", e.Name, priority, number), sim.Priority(priority), sim.Size(20+number%5*100))
			}
			var confirmed int
			confirmed, err = sim.Pipeline(ctx, link, batch)
			l.mu.Lock()
			for _, m := range batch[:confirmed] {
				l.confirmed[sim.Name(m)] = len(m.GetData())
			}
			l.mu.Unlock()
		}
		return err
	})
}

// disturbEveryPath cuts the power of each engine once. In between it cuts connections, and changes which are the fast ones.
func disturbEveryPath(w *sim.World, random *rand.Rand) {
	eachPair := func(f func(a, b string)) {
		for i, a := range w.Engines {
			for _, b := range w.Engines[:i] {
				f(a.Name, b.Name)
			}
		}
	}
	for _, e := range w.Engines {
		e.Disk.SetCommitTime(time.Duration(1+random.IntN(10)) * time.Millisecond)
	}
	for _, victim := range random.Perm(len(w.Engines)) {
		eachPair(func(a, b string) {
			if w.Net.SetLatency(a, b, time.Duration(1+random.IntN(40))*time.Millisecond); random.IntN(3) == 0 {
				w.Net.CutAfter(a, b, random.IntN(3000))
				w.Net.CutAfter(b, a, random.IntN(3000))
			}
		})
		time.Sleep(600 * time.Millisecond)
		w.Engines[victim].PowerCutInSync(50 * random.IntN(3))
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		w.Engines[victim].Start()
		time.Sleep(500 * time.Millisecond)
	}
	eachPair(w.Net.Heal)
}

func TestTwoTopicSpacesOfOneEngineThatMeetInOneLoseNothingToEachOther(t *testing.T) {
	busFile := edit(mapped("S1>L1", "S1>R1", "L1>D1", "R1>D1"),
		"S: {link: {gateway: R1}, subscribe-to: {news: news}", "S: {link: {gateway: R1}, subscribe-to: {news: sport}")
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		w.Settle()
		r, early, late := listen(w.Engine("D1"), "news/t"), sim.Series("early", 3), sim.Series("late", 3)
		w.Net.Break("L1", "D1")
		w.Engine("S1").Send("news/t", early...)
		w.Engine("S1").Send("sport/t", late...)
		sim.Expect(t, r.TakeAll(), late...)
		w.Net.Heal("L1", "D1")
		sim.Expect(t, r.TakeAll(), early...)
	})
}

func TestWhatOnlyOnePathCarriesIsNotLostWhenAnotherOvertakesIt(t *testing.T) {
	sim.Run(t, mapped("S1>L1", "S1>R1", "L1>D1", "R1>D1", "D1>E1"), func(t *testing.T, w *sim.World) {
		s, d := w.Engine("S1"), w.Engine("D1")
		w.Net.Break("S1", "R1")
		w.Settle()
		subscribe(w.Engine("E1"), "s", "news/t")
		w.Net.Break("L1", "D1")
		early, late := sim.Series("early", 50), sim.Series("late", 50)
		publishAmongOthers := func(messages []*amqp.Message) {
			producer := s.Connect().Producer("")
			for _, m := range messages {
				producer.Send(sim.Message(sim.Name(m), sim.To("news/t")), sim.Message("other", sim.To("news/other")))
			}
		}
		publishAmongOthers(early)
		w.Net.Heal("S1", "R1")
		w.Settle()
		publishAmongOthers(late)
		w.Settle()
		d.PowerCut()
		d.Start()
		w.Net.Heal("L1", "D1")
		w.Settle()
		sim.Expect(t, collect(w.Engine("E1"), "s", "news/t"), slices.Concat(late, early)...)
		w.AwaitEmpty()
	})
}

func TestAPublicationThatIsHeldUpWithinABusIsNotLostToALaterOneFromRoundTheRing(t *testing.T) {
	sim.Run(t, mapped("S1>A1", "S1>B1", "A2=B1", "A3"), func(t *testing.T, w *sim.World) {
		w.Settle()
		inA, inB := listen(w.Engine("A3"), "news/t"), listen(w.Engine("B1"), "news/t")
		sent := sim.Series("m", 2)
		w.Net.Break("A1", "A3")
		w.Net.Break("S1", "B1")
		w.Engine("S1").Send("news/t", sent[0])
		sim.Expect(t, inB.TakeAll(), sent[0])
		w.Net.Break("S1", "A1")
		w.Net.Heal("S1", "B1")
		w.Engine("S1").Send("news/t", sent[1])
		w.Settle()
		w.Net.Heal("S1", "A1")
		w.Net.Heal("A1", "A3")
		w.Settle()
		sim.Expect(t, inA.TakeAll(), sent[1], sent[0])
		sim.Expect(t, inB.TakeAll(), sent[1])
	})
}
