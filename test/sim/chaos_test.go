package sim_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/sim"
)

var (
	firstSeed = flag.Uint64("sim.seed", 1, "the first seed of the runs with random faults")
	seedCount = flag.Uint64("sim.seeds", 1, "how many seeds to run")
)

// injectFaults cuts the power of every engine twice, and cuts connections in between. It leaves all healed.
func injectFaults(w *sim.World, random *rand.Rand, hops [][2]string) {
	for _, hop := range hops {
		w.Net.SetLatency(hop[0], hop[1], time.Duration(1+random.IntN(10))*time.Millisecond)
	}
	for _, e := range w.Engines {
		e.Disk.SetCommitTime(time.Duration(2+random.IntN(20)) * time.Millisecond)
	}
	for _, victim := range random.Perm(2 * len(w.Engines)) {
		for range 3 {
			if hop := hops[random.IntN(len(hops))]; random.IntN(2) == 0 {
				w.Net.CutAfter(hop[0], hop[1], random.IntN(40_000))
			} else {
				w.Net.CutAfter(hop[1], hop[0], random.IntN(300))
			}
			pause(random, 200*time.Millisecond)
		}
		crashAndRestart(w.Engines[victim%len(w.Engines)], random)
		pause(random, 500*time.Millisecond)
	}
	for _, hop := range hops {
		w.Net.Heal(hop[0], hop[1])
	}
}

// crashAndRestart cuts an engine's power, half of the time during a sync, and soon starts it again.
func crashAndRestart(e *sim.Engine, random *rand.Rand) {
	if random.IntN(2) == 0 {
		e.PowerCut()
	} else {
		e.PowerCutInSync(50 * random.IntN(3))
	}
	pause(random, 300*time.Millisecond)
	e.Start()
}

func pause(random *rand.Rand, most time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(most))))
}

// A ledger sets what was confirmed against what was consumed. A message's name is its engine, priority and number.
type ledger struct {
	t         *testing.T
	mu        sync.Mutex
	confirmed map[string]int // the size of each
	seen      map[string]bool
	last      map[string]int // by engine and priority
	unordered bool
}

func (l *ledger) produce(ctx context.Context, e *sim.Engine, random *rand.Rand) {
	l.produceWith(ctx, e, random, "Q1@Bus2", func(number, size int) *amqp.Message {
		priority := uint8(3 * random.IntN(3))
		return sim.Message(fmt.Sprintf("%s/%d %d", e.Name, priority, number), sim.Priority(priority), sim.Size(size))
	})
}

// produceWith never sends a message twice, so one that was not confirmed may arrive once or not at all.
func (l *ledger) produceWith(ctx context.Context, e *sim.Engine, random *rand.Rand, address string, next func(number, size int) *amqp.Message) {
	number := 0
	reconnecting(ctx, e, func(session *amqp.Session) error {
		link, err := session.NewSender(ctx, address, nil)
		for ; err == nil; time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond) {
			batch := make([]*amqp.Message, 1+random.IntN(8))
			for i := range batch {
				size := 20 + random.IntN(1500)
				if random.IntN(80) == 0 {
					size = 90_000 + random.IntN(100_000)
				}
				number++
				batch[i] = next(number, size)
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

func reconnecting(ctx context.Context, e *sim.Engine, use func(*amqp.Session) error) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if c, err := e.Dial(ctx); err == nil {
			_ = use(c.Session) // it only ever ends by a fault
			c.Vanish()
		}
	}
}

// record notes a delivery. Where an acknowledgement may have been lost, a message may come again if it says so.
func (l *ledger) record(m *amqp.Message, mayBeRedelivered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := sim.Name(m)
	var source string
	var number int
	_, err := fmt.Sscan(name, &source, &number)
	switch size, confirmed := l.confirmed[name]; {
	case err != nil || !sim.Intact(m) || confirmed && size != len(m.GetData()):
		l.t.Errorf("%s is damaged", name)
	case l.seen[name]:
		if !mayBeRedelivered || earlierDeliveries(m) == 0 {
			l.t.Errorf("%s is duplicated", name)
		}
	case number < l.last[source] && !l.unordered:
		l.t.Errorf("%s comes after number %d", name, l.last[source])
	}
	l.seen[name], l.last[source] = true, max(l.last[source], number)
}

func (l *ledger) balance() {
	var lost []string
	for name := range l.confirmed {
		if !l.seen[name] {
			lost = append(lost, name)
		}
	}
	if len(lost) > 0 {
		l.t.Errorf("%d of %d confirmed messages are lost, such as %s", len(lost), len(l.confirmed), lost[0])
	}
	if len(l.confirmed) < 300 {
		l.t.Errorf("only %d messages were confirmed, which proves little", len(l.confirmed))
	}
}
