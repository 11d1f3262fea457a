package peer

import (
	"context"
	"errors"
	"sync"
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/redial"
	"busway/internal/stream"
	"busway/internal/topology"
)

const (
	// briefBackoff is the longest pause between dials while the neighbour does answer.
	briefBackoff = 500 * time.Millisecond
	// maxRivals is how many connections may lose to one that is kept. A neighbour that goes on dialling has lost its
	// end of that one, which would otherwise stand in the way until its idle timeout.
	maxRivals = 2
)

// A neighbour is an engine or a foreign bus with which this engine keeps one connection, whichever end dials it.
type neighbour struct {
	door      *Door
	peer      engine.Peer
	addresses []string       // none: wait to be dialled
	link      *topology.Link // of a foreign bus

	ctx    context.Context // ends with the door's, or when a reload retires the neighbour
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup

	mu      sync.Mutex
	current state
}

// A state is a neighbour at one moment.
type state struct {
	conn    *connection     // nil while it is down
	down    stream.Obstacle // why
	clock   Clock           // outlasts a connection
	changed chan struct{}
}

var (
	connecting  = stream.Obstacle{Reason: "connecting"}
	bothDialled = stream.Obstacle{Cause: "both-dialled", Reason: "both ends have dialled, and the other connection is kept"}
)

func newNeighbour(d *Door, peer engine.Peer, addresses []string) *neighbour {
	n := &neighbour{door: d, peer: peer, addresses: addresses, link: d.Engine.Bus().Link(peer.Name)}
	n.ctx, n.cancel = context.WithCancelCause(d.ctx)
	n.current = state{down: n.firstObstacle(), changed: make(chan struct{})}
	return n
}

func (n *neighbour) start(task func(context.Context)) {
	n.tasks.Add(1)
	n.door.tasks.Go(func() {
		defer n.tasks.Done()
		task(n.ctx)
	})
}

func (n *neighbour) firstObstacle() stream.Obstacle {
	if len(n.addresses) == 0 {
		return stream.Obstacle{Reason: "waiting for " + n.peer.Name + " to dial"}
	}
	return connecting
}

func (n *neighbour) state() state {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.current
}

// replace changes the state, if the connection in use is still old.
func (n *neighbour) replace(old, conn *connection, down stream.Obstacle) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current.conn != old {
		return false
	}
	if conn != old || down != n.current.down {
		close(n.current.changed)
		n.current = state{conn, down, n.current.clock, make(chan struct{})}
	}
	return true
}

// await returns the connection once there is one, or nil once done is closed or the neighbour has ended. down hears
// each reason for having none.
func (n *neighbour) await(done <-chan struct{}, down func(stream.Obstacle)) *connection {
	for {
		s := n.state()
		if s.conn != nil {
			return s.conn
		}
		down(s.down)
		select {
		case <-s.changed:
		case <-done:
			return nil
		case <-n.ctx.Done():
			return nil
		}
	}
}

// keepOpen keeps a channel open to the neighbour, one after another, until ctx ends. down hears why there is none, and
// whether there is a connection at least.
func (n *neighbour) keepOpen(ctx context.Context, properties wire.Map, attach func(*channel) endpoint, down func(why stream.Obstacle, connected bool)) {
	var backoff time.Duration
	for ctx.Err() == nil {
		conn := n.await(ctx.Done(), func(why stream.Obstacle) { down(why, false) })
		if conn == nil {
			return
		}
		ch := conn.open(properties, attach)
		keep := context.AfterFunc(ctx, func() {
			if errors.Is(context.Cause(ctx), errReloaded) { // otherwise the whole connection is closing
				conn.Do(func() { ch.close(errReloaded) })
			}
		})
		<-ch.done
		if keep(); ctx.Err() != nil {
			return
		} else if ch.heard {
			backoff = 0
		}
		down(stream.ObstacleOf(ch.err), true)
		if s := n.state(); s.conn == conn {
			backoff = redial.Pause(ctx, backoff, n.door.Engine.Random(), s.changed)
		}
	}
}

// serve makes c the connection in use, unless a better one is, and serves it until it ends.
func (n *neighbour) serve(c *connection) {
	log := n.door.Engine.Log
	// A process that has been deposed, and does not know yet, would state an old mark, which reads as lost history.
	if n.door.Engine.CheckStore(n.door.ctx) != nil {
		c.Close(n.ending())
		return
	}
	for {
		old := n.state().conn
		if old != nil && n.prefers(old, c) && old.rivals.Add(1) <= maxRivals {
			c.Close(errorFor(wire.CondConnectionForced, bothDialled))
			return
		}
		if !n.replace(old, c, stream.Obstacle{}) {
			continue
		}
		if old != nil && old.remote.run != c.remote.run {
			log.Warn("another process has taken over a connection; if this repeats, two are running under one name", "of", n.peer.String())
		}
		if old != nil {
			n.door.tasks.Go(func() { old.giveWayTo(c) })
		} else {
			log.Info("connected", "to", n.peer.String())
		}
		break
	}
	n.door.tasks.Go(n.heedStop) // the link may have been stopped during the handshake
	defer context.AfterFunc(n.ctx, func() { c.Close(n.ending()) })()
	serving, served := context.WithCancel(n.ctx)
	defer served()
	n.door.tasks.Go(func() { n.watchClock(serving, c) })
	err := c.serve()
	if err == nil {
		err = errors.New("the connection was closed")
	}
	if down := obstacleIn(err); down.Cause == bothDialled.Cause {
		n.replace(c, nil, n.firstObstacle()) // the one that is kept has yet to get here
	} else if n.replace(c, nil, down) {
		log.Info("disconnected", "from", n.peer.String(), "reason", err)
	}
}

// prefers reports whether old should be kept over a new connection. Both ends come to the same answer: when both
// have dialled, the connection from the name that sorts first. One to an earlier run can only be half open.
func (n *neighbour) prefers(old, next *connection) bool {
	self := n.door.Engine.Self.Name
	if n.peer.Foreign {
		self = n.door.Engine.Bus().Name
	}
	return old.crosses(next) && old.dialled == (self < n.peer.Name)
}

// crosses reports whether the same two processes have dialled each other.
func (c *connection) crosses(other *connection) bool {
	return c.remote.run == other.remote.run && c.dialled != other.dialled
}

// giveWayTo closes a connection that is no longer the one in use. Unless the two have crossed, its other end has gone.
func (c *connection) giveWayTo(next *connection) {
	if c.crosses(next) {
		c.closeAfterCalls(wire.CondConnectionForced, bothDialled)
	} else {
		c.Close(wire.Errorf(wire.CondConnectionForced, "a newer connection has replaced this one"))
	}
}

func (n *neighbour) ending() *wire.Error {
	if errors.Is(context.Cause(n.ctx), errReloaded) {
		return wire.Errorf(wire.CondConnectionForced, "%v", errReloaded)
	}
	return Stopping(n.door.Engine)
}

// Stopping is the error with which an engine closes its connections as it stops.
func Stopping(e *engine.Engine) *wire.Error {
	return wire.Errorf(wire.CondConnectionForced, "%s is stopping", e.Name())
}
