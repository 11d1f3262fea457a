package engine

import (
	"strings"

	"busway/internal/stream"
	"busway/internal/topology"
)

// keptBacklogs is how many remote queue points for one engine are kept, for the status, though they have no messages.
const keptBacklogs = 10_000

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

func (p Peer) String() string {
	if p.Foreign {
		return "link to " + p.Name
	}
	return "engine " + p.Name
}

func nextHop(route *topology.Route) Peer {
	if route.Link != nil {
		return Peer{Name: route.Link.Bus, Foreign: true}
	}
	return Peer{Name: route.Owner}
}

// Outbound is all that waits on this engine for one peer: a link transmitter queue, or the remote queue points of
// another engine's queues.
type Outbound struct {
	Sender *stream.Sender
	// Obstacle is set by the door, and says why the sender has no connection.
	Obstacle string

	engine   *Engine
	peer     Peer
	backlogs map[string]*stream.Backlog // by destination; a transmitter queue is one, under ""
}

// Outbound returns what waits for a peer.
func (e *Engine) Outbound(peer Peer) *Outbound {
	o := e.outbound[peer]
	if o != nil {
		return o
	}
	o = &Outbound{engine: e, peer: peer, backlogs: map[string]*stream.Backlog{}}
	o.Sender = stream.NewSender(stream.SenderConfig{
		Peer:    peer.key(),
		Set:     e.set,
		Runs:    &e.runs,
		Backlog: func(l stream.Lane) *stream.Backlog { return o.backlog(l.Destination) },
		LostHistory: func(what string) {
			e.Log.Warn("a receiver has lost history: its store was wiped or restored. Messages that were sent to it and "+
				"not confirmed are kept here, in doubt, and all others flow on; see `busway status`", "to", peer.String(), "sign", what)
		},
	})
	if peer.Foreign {
		o.backlog("")
	}
	e.outbound[peer] = o
	return o
}

func (o *Outbound) backlog(destination string) *stream.Backlog {
	if o.peer.Foreign {
		destination = ""
	}
	b := o.backlogs[destination]
	if b != nil {
		return b
	}
	b = new(stream.Backlog)
	o.backlogs[destination] = b
	if bus := o.engine.Bus; o.peer.Foreign {
		if link := bus.Link(o.peer.Name); link != nil {
			b.Waiting.MaxBytes = link.MaxBytes
		}
	} else if route, err := bus.Resolve(topology.Address{Destination: destination}); err == nil && !route.Queue.SetAside {
		// A queue's limits hold here too, or a full queue would only move its backlog one engine back.
		b.Waiting.MaxDepth, b.Waiting.MaxBytes = route.Queue.MaxDepth, route.Queue.MaxBytes
	}
	return b
}

func (o *Outbound) tick() {
	o.Sender.Tick()
	if len(o.backlogs) > keptBacklogs {
		clear(o.backlogs)
		o.Sender.Lanes(func(l stream.LaneStatus) { o.backlogs[l.Lane.Destination] = l.Backlog })
	}
}
