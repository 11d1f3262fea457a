package peer

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"busway/internal/redial"
	"busway/internal/stream"
)

// probeEvery is the longest pause between dials to an address where a standby may take over.
const probeEvery = 750 * time.Millisecond

// A dialler dials each of a neighbour's addresses apart, so that one which hangs holds up no other.
type dialler struct {
	*neighbour

	failing  sync.Mutex
	failures []stream.Obstacle // the last at each address, since the last connection
}

// dial dials whenever there is no connection, until ctx ends.
func (n *neighbour) dial(ctx context.Context) {
	d := &dialler{neighbour: n, failures: make([]stream.Obstacle, len(n.addresses))}
	var dialling sync.WaitGroup
	for i := range n.addresses {
		dialling.Go(func() { d.dialAt(ctx, i) })
	}
	dialling.Wait()
}

// dialAt dials one address. While a link is connected elsewhere it goes on, since the process there may be frozen: its
// standby answers only once it has taken over, and might not dial. An engine of this bus always does.
func (d *dialler) dialAt(ctx context.Context, i int) {
	e, standbys := d.door.Engine, len(d.addresses) > 1
	var backoff time.Duration
	var run uint64 // that last answered here
	for ctx.Err() == nil {
		s := d.state()
		if s.conn != nil && (!standbys || !d.peer.Foreign || s.conn.remote.run == run) {
			backoff = 0
			select {
			case <-s.changed:
			case <-ctx.Done():
			}
			continue
		}
		start := e.Clock()
		if c, err := d.reach(ctx, d.addresses[i]); err != nil {
			d.fail(ctx, i, err)
		} else {
			run = c.remote.run
			d.serve(c)
			d.forgetFailures()
			// One that is answered and then closed at once must not be redialled in a tight loop.
			if backoff = min(backoff, briefBackoff); e.Clock().Sub(start) > briefBackoff {
				backoff = 0
			}
		}
		if backoff = redial.Pause(ctx, backoff, e.Random(), d.state().changed); standbys {
			backoff = min(backoff, probeEvery)
		}
	}
}

// reach connects, unless this process has been deposed: its connection would displace its successor's.
func (d *dialler) reach(ctx context.Context, address string) (*connection, error) {
	if err := d.door.Engine.CheckStore(ctx); err != nil {
		return nil, err
	}
	return d.connect(ctx, address)
}

func (d *dialler) forgetFailures() {
	d.failing.Lock()
	defer d.failing.Unlock()
	clear(d.failures)
}

// fail notes why an address did not answer. Once none has, that is why the neighbour is down.
func (d *dialler) fail(ctx context.Context, i int, err error) {
	d.failing.Lock()
	defer d.failing.Unlock()
	d.failures[i] = obstacleIn(fmt.Errorf("dial %s: %w", d.addresses[i], redial.Plainly(err)))
	if slices.Contains(d.failures, stream.Obstacle{}) {
		return
	}
	down := stream.JoinObstacles(d.failures)
	if was := d.state().down; d.replace(nil, nil, down) && was != down && ctx.Err() == nil {
		d.door.Engine.Log.Warn("cannot connect; trying again", "to", d.peer.String(), "reason", down.Reason)
	}
}
