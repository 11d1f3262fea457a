// Package peer is the door for other engines, of this bus or behind a link. It keeps one AMQP connection to each
// neighbour, carries streams, requests and calls over it, and relays streams at a gateway. It does not look inside messages.
package peer

import (
	"context"
	"net"
	"sync"

	"busway/internal/engine"
)

// Config is what a Door takes from outside.
type Config struct {
	Engine *engine.Engine
	Dial   func(ctx context.Context, address string) (net.Conn, error)
	// Answer answers a call from another engine of the bus.
	Answer func(request []byte) []byte
}

// A Door joins an engine to its neighbours: every other engine of its bus, and the foreign buses that it is the
// gateway for.
type Door struct {
	Config
	neighbours map[engine.Peer]*neighbour
	tasks      sync.WaitGroup // end when Start's context or their connection does
}

// NewDoor returns a door that accepts connections at once, and dials once it is started.
func NewDoor(cfg Config) *Door {
	d := &Door{Config: cfg, neighbours: map[engine.Peer]*neighbour{}}
	bus, self := cfg.Engine.Bus, cfg.Engine.Self
	for _, other := range bus.Engines {
		if other.Name != self.Name {
			d.addNeighbour(engine.Peer{Name: other.Name}, []string{other.Address})
		}
	}
	for _, link := range bus.Links() {
		if link.Gateway == self.Name {
			d.addNeighbour(engine.Peer{Name: link.Bus, Foreign: true}, link.Remote)
		}
	}
	return d
}

// Start dials neighbours and keeps a stream open to every peer, until ctx ends.
func (d *Door) Start(ctx context.Context) {
	for peer, n := range d.neighbours {
		d.tasks.Go(func() { d.transmit(ctx, peer, n) })
		if !peer.Foreign {
			d.tasks.Go(func() { d.request(ctx, n) })
		}
		if len(n.addresses) > 0 {
			d.tasks.Go(func() { n.dial(ctx) })
		}
	}
	for _, link := range d.Engine.Bus.Links() {
		if gateway := d.neighbours[engine.Peer{Name: link.Gateway}]; gateway != nil {
			d.tasks.Go(func() { d.transmit(ctx, engine.Peer{Name: link.Bus, Foreign: true}, gateway) })
		}
	}
}

// Wait returns when all that the door started has ended. Start's context must have, and every call of Serve.
func (d *Door) Wait() { d.tasks.Wait() }

// A LinkState is a link as its gateway sees it.
type LinkState struct {
	Bus      string
	Up       bool
	Dialling bool   // this end dials
	Reason   string // why it is down
}

// Links returns the state of each link that this engine is the gateway for.
func (d *Door) Links() (links []LinkState) {
	for peer, n := range d.neighbours {
		if peer.Foreign {
			s := n.state()
			links = append(links, LinkState{peer.Name, s.conn != nil, len(n.addresses) > 0, s.reason})
		}
	}
	return links
}
