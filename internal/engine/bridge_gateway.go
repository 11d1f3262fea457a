package engine

import (
	"cmp"
	"context"

	"busway/internal/codec"
	"busway/internal/store"
	"busway/internal/stream"
)

// ErrLinkStopped is the cause with which a link's context ends when an operator stops it.
var ErrLinkStopped = stream.Obstacle{Cause: StoppedLink, Reason: "an operator has stopped it; `busway link start` starts it"}

// The states of a link, and of an MQ channel.
const (
	LinkRunning  = "running"
	LinkRetrying = "retrying" // it is down, and this end dials
	LinkWaiting  = "waiting"  // it is down, and the other end dials
	LinkStopped  = "stopped"  // until an operator acts
)

// A LinkState is a link as the door of its gateway sees it.
type LinkState struct{ Bus, State, Reason string }

// A Gateway is this engine's end of a link: whether it may run, and what its door keeps across restarts.
type Gateway struct {
	// InDoubt is set by the door. It counts the messages whose fate only the other end, or an operator, can tell.
	InDoubt int64
	// NotReceiving is set by the door, and says why nothing can arrive.
	NotReceiving string

	engine  *Engine
	bus     string
	records map[string][]byte
	held    map[*Intake]stream.Obstacle // why arrivals wait

	stopped  bool
	switched chan struct{} // closed when stopped changes
	received uint64
}

// The records that a gateway keeps for itself. A door's have other names.
const (
	stoppedRecord  = "stopped"
	receivedRecord = "received"
)

// Gateway returns this engine's end of the link to a bus.
func (e *Engine) Gateway(bus string) *Gateway {
	g := e.gateways[bus]
	if g == nil {
		g = &Gateway{engine: e, bus: bus, records: map[string][]byte{}, held: map[*Intake]stream.Obstacle{}, switched: make(chan struct{})}
		e.gateways[bus] = g
	}
	return g
}

// Record returns what was last saved under a name, or nil.
func (g *Gateway) Record(name string) []byte { return g.records[name] }

// Save stores a record, which must not change afterwards, as part of this unit of work.
func (g *Gateway) Save(name string, record []byte) {
	g.records[name] = record
	g.engine.journal.Batch().Set(codec.AppendBytes(codec.AppendBytes(store.Gateways.Key(""), g.bus), name), nil, record)
	g.engine.journal.Urge(store.Lazy)
}

func (e *Engine) recoverGateway(p store.Pair) error {
	key, value := codec.NewReader(p.Key[1:]), codec.NewReader(p.Value)
	g, name := e.Gateway(key.Text()), key.Text()
	switch g.records[name] = p.Value; name {
	case stoppedRecord:
		g.stopped = value.AtMost(1) == 1
	case receivedRecord:
		g.received = value.Uint()
	}
	return store.Damaged(p.Key, cmp.Or(key.Err(), value.Err()))
}

// SetNotSending says why the link's transmitter queue is not being sent from.
func (g *Gateway) SetNotSending(why stream.Obstacle) { g.outbound().Obstacle = why }

func (g *Gateway) outbound() *Outbound { return g.engine.Outbound(Peer{Name: g.bus, Foreign: true}) }

// Stopped reports whether an operator has stopped the link.
func (g *Gateway) Stopped() bool { return g.stopped }

func (e *Engine) linkStopped(bus string) bool {
	return e.gateways[bus] != nil && e.gateways[bus].stopped
}

// SetStopped stops the link or starts it. That outlasts a restart.
func (g *Gateway) SetStopped(stopped bool) {
	if stopped != g.stopped {
		close(g.switched)
		g.stopped, g.switched = stopped, make(chan struct{})
		g.Save(stoppedRecord, codec.AppendUint(nil, codec.Bit(stopped)))
	}
}

// WhileStarted calls run whenever the link is not stopped, until ctx ends. run must last as long as its own context,
// which ends with ErrLinkStopped if the link is stopped. It must be called outside Do.
func (g *Gateway) WhileStarted(ctx context.Context, run func(context.Context)) {
	for ctx.Err() == nil {
		var stopped bool
		var switched chan struct{}
		g.engine.Do(func() { stopped, switched = g.stopped, g.switched })
		running, stop := context.WithCancelCause(ctx)
		go func() {
			select {
			case <-switched:
				stop(ErrLinkStopped)
			case <-running.Done():
			}
		}()
		if !stopped {
			run(running)
		}
		<-running.Done()
	}
}
