package process

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"busway/internal/admin/api"
	"busway/test/rig"
)

// burst is how many messages each producer sends around each fault. The load is counted, not timed, so that a slow
// machine meets the same faults in the same traffic.
const burst = 250

// A load is producers that send in bursts.
type load struct {
	t             *testing.T
	rig           *rig.Rig
	producers     []*producer
	confirmations atomic.Int64
	running       sync.WaitGroup
}

func startLoad(t *testing.T, r *rig.Rig, engines ...string) *load {
	l := &load{t: t, rig: r}
	t.Cleanup(l.running.Wait)
	for id, engine := range engines {
		p := &producer{id: id, url: r.URL(engine), tickets: make(chan struct{}, burst), confirmations: &l.confirmations}
		l.producers = append(l.producers, p)
		l.running.Go(func() { p.run(t.Context()) })
	}
	return l
}

// burstUntil starts a burst, and returns when the moment for a fault comes.
func (l *load) burstUntil(moment <-chan struct{}) {
	for range burst {
		for _, p := range l.producers {
			p.tickets <- struct{}{}
		}
	}
	rig.Receive(l.t, "traffic on the link", moment)
}

// awaitRecovery waits until the burst has been sent and Q1 has caught up, so that the next fault finds the bus at work.
func (l *load) awaitRecovery() {
	l.rig.AwaitPoint("ME5", queueQ1, "to hold as many messages as were confirmed", func(q api.Point) bool {
		sending := slices.ContainsFunc(l.producers, func(p *producer) bool { return len(p.tickets) > 0 })
		return !sending && q.Depth >= l.confirmations.Load()
	})
}

func (l *load) stop() {
	for _, p := range l.producers {
		close(p.tickets)
	}
	stopped := make(chan struct{})
	go func() {
		l.running.Wait()
		close(stopped)
	}()
	rig.Receive(l.t, "the last confirmations", stopped)
}
