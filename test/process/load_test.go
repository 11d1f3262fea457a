package process

import (
	"fmt"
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

// A course is the way of a load, which ends on a queue named Q1.
type course struct {
	address string
	from    []string // each producer's engine
	grouped bool     // each producer's messages are a group
	admins  []string // an engine of each bus, ending with one of Q1's
}

func (c course) lastEngine() string { return c.admins[len(c.admins)-1] }

func isQ1(p api.Point) bool { return p.Kind == "queue" && p.Destination == "Q1" }

func depthOfQ1(s api.Status) (depth int64) {
	for _, p := range s.Points {
		if isQ1(p) {
			depth += p.Depth
		}
	}
	return depth
}

// A load is producers that send in bursts.
type load struct {
	course
	t             *testing.T
	rig           *rig.Rig
	producers     []*producer
	confirmations atomic.Int64
	running       sync.WaitGroup
}

func startLoad(t *testing.T, r *rig.Rig, c course) *load {
	l := &load{course: c, t: t, rig: r}
	t.Cleanup(l.running.Wait)
	for id, engine := range c.from {
		p := &producer{id: id, url: r.URL(engine), address: c.address, tickets: make(chan struct{}, burst), confirmations: &l.confirmations}
		if c.grouped {
			p.group = fmt.Sprint("group ", id)
		}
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
	l.rig.AwaitStatus(l.lastEngine(), "Q1 to hold as many messages as were confirmed", func(s api.Status) bool {
		sending := slices.ContainsFunc(l.producers, func(p *producer) bool { return len(p.tickets) > 0 })
		return !sending && depthOfQ1(s) >= l.confirmations.Load()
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
