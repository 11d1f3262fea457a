package engine

import (
	"fmt"
	"strings"

	"busway/internal/stream"
)

const (
	// MaxPatternBuses is how many foreign buses that are known only by a pattern an engine deals with in one run.
	MaxPatternBuses = 10_000
	// keptBacklogs is how many remote points for one engine are kept, for the status, though they have no messages.
	keptBacklogs = 10_000
)

// A Peer is what an engine sends a stream to: another engine of its bus, or a foreign bus.
type Peer struct {
	Name    string
	Foreign bool
}

// key names the peer in the store. No engine's name has an @.
func (p Peer) key() string {
	if p.Foreign {
		return "@" + p.Name
	}
	return p.Name
}

func peerOf(key string) Peer {
	name, foreign := strings.CutPrefix(key, "@")
	return Peer{name, foreign}
}

func (p Peer) title() string {
	if p.Foreign {
		return "bus " + p.Name
	}
	return "engine " + p.Name
}

func (p Peer) String() string {
	if p.Foreign {
		return "link to " + p.Name
	}
	return p.title()
}

// Outbound is all that waits on this engine for one peer: a link transmitter queue, or the remote queue points of
// another engine's queues.
type Outbound struct {
	Sender *stream.Sender
	// Obstacle is set by the door, and says why the sender has no connection.
	Obstacle stream.Obstacle

	engine   *Engine
	peer     Peer
	backlogs map[string]*stream.Backlog // by destination; a link's are by mapped topic space, and "" for all else
}

// Outbound returns what waits for a peer.
func (e *Engine) Outbound(peer Peer) *Outbound {
	o := e.outbound[peer]
	if o != nil {
		return o
	}
	o = &Outbound{engine: e, peer: peer, backlogs: map[string]*stream.Backlog{}}
	o.Sender = stream.NewSender(stream.SenderConfig{
		Peer:       peer.key(),
		Name:       peer.title(),
		Set:        e.set,
		Runs:       &e.runs,
		Backlog:    func(l stream.Lane) *stream.Backlog { return o.backlog(o.backlogName(l)) },
		Repeatable: decisionsLane,
		LostHistory: func(what string) {
			e.Log.Warn("a receiver has lost history: its store was wiped or restored. Messages that were sent to it and "+
				"not confirmed are kept here, in doubt, and all others flow on; see `busway status`", "to", peer.String(), "sign", what)
		},
	})
	o.Sender.Defer(e.backupHold && !o.exports())
	if peer.Foreign {
		if o.backlog(""); e.onForeignPeer != nil {
			e.onForeignPeer(peer.Name)
		}
	}
	e.outbound[peer] = o
	return o
}

// OnForeignPeer calls f, inside Do, for each foreign bus that this engine has or comes to have a transmitter queue for.
func (e *Engine) OnForeignPeer(f func(bus string)) {
	e.onForeignPeer = f
	for peer := range e.outbound {
		if peer.Foreign && f != nil {
			f(peer.Name)
		}
	}
}

func (e *Engine) foreignOutbound(bus string) (*Outbound, error) {
	peer := Peer{Name: bus, Foreign: true}
	if o := e.outbound[peer]; o != nil {
		return o, nil
	}
	if len(e.outbound) >= MaxPatternBuses+len(e.Bus().Engines)+len(e.Bus().Links()) {
		return nil, fmt.Errorf("%w: %s already sends to %d buses that match patterns", ErrLimit, e.Self.Name, MaxPatternBuses)
	}
	// The name may be a slice of a much longer address.
	return e.Outbound(Peer{Name: strings.Clone(bus), Foreign: true}), nil
}

// removed reports whether the peer has left the bus file.
func (o *Outbound) removed() bool {
	if o.peer.Foreign {
		return o.engine.Bus().Link(o.peer.Name) == nil
	}
	return o.engine.Bus().Engine(o.peer.Name) == nil
}

func (o *Outbound) backlogName(l stream.Lane) string {
	if o.peer.Foreign {
		return l.Mapped
	}
	return l.Destination
}

func (o *Outbound) backlog(destination string) *stream.Backlog {
	b := o.backlogs[destination]
	if b != nil {
		return b
	}
	b = new(stream.Backlog)
	o.backlogs[destination] = b
	o.configure(destination, b)
	return b
}

func (o *Outbound) configure(destination string, b *stream.Backlog) {
	b.Waiting.Point, b.Waiting.MaxDepth, b.Waiting.MaxBytes = o.point(destination).ID, 0, 0
	b.InDoubt.Point = b.Waiting.Point
	if bus := o.engine.Bus(); o.peer.Foreign {
		if link := bus.Link(o.peer.Name); link != nil {
			b.Waiting.MaxBytes = link.MaxBytes
		}
	} else if route, err := bus.ResolveFinal(bus.Name, destination); err == nil && !route.Queue.SetAside {
		// A queue's limits hold here too, or a full queue would only move its backlog one engine back.
		b.Waiting.MaxDepth, b.Waiting.MaxBytes = route.Queue.MaxDepth, route.Queue.MaxBytes
	}
}

func (o *Outbound) tick() {
	o.Sender.Tick()
	o.divert()
	if len(o.backlogs) > keptBacklogs {
		clear(o.backlogs)
		o.Sender.Lanes(func(l stream.LaneStatus) { o.backlogs[o.backlogName(l.Lane)] = l.Backlog })
	}
}
