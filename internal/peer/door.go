// Package peer is the door for other engines, of this bus or behind a link. It keeps one AMQP connection to each
// neighbour, carries streams, requests and calls over it, and relays streams at a gateway. It does not look inside messages.
package peer

import (
	"context"
	"fmt"
	"maps"
	"net"
	"sync"

	"busway/internal/auth"
	"busway/internal/engine"
)

// Config is what a Door takes from outside.
type Config struct {
	Engine *engine.Engine
	Guard  *auth.Guard
	Dial   func(ctx context.Context, address string) (net.Conn, error)
	// Answer answers a call from another engine of the bus.
	Answer func(ctx context.Context, request []byte) []byte
}

// A Door joins an engine to its neighbours: every other engine of its bus, and the foreign buses that it is the
// gateway for.
type Door struct {
	Config
	tasks       sync.WaitGroup  // end when Start's context or their connection does
	ctx         context.Context // ends with Start's
	stop        context.CancelFunc
	stopStreams context.CancelCauseFunc

	mu         sync.Mutex
	neighbours map[engine.Peer]*neighbour // those that match a pattern are added when they are first met
}

// NewDoor returns a door that does nothing until it is started.
func NewDoor(cfg Config) *Door {
	d := &Door{Config: cfg, neighbours: map[engine.Peer]*neighbour{}}
	d.ctx, d.stop = context.WithCancel(context.Background())
	return d
}

// Start dials neighbours and keeps a stream open to every peer, until ctx ends.
func (d *Door) Start(ctx context.Context) {
	context.AfterFunc(ctx, d.stop)
	d.meetNeighbours()
}

func (d *Door) transmitOverLink(ctx context.Context, bus string) {
	link, to := d.Engine.Bus().Link(bus), engine.Peer{Name: bus, Foreign: true}
	if link == nil {
		return // it has left the bus file
	}
	through := engine.Peer{Name: link.Gateway}
	if link.Gateway == d.Engine.Self.Name {
		through = to // which is no neighbour if the link is bridged
	}
	if n, err := d.neighbour(through); err == nil {
		d.transmit(ctx, to, n)
	}
}

// neighbour returns the neighbour that a peer is, or why it is none. One that is new is dialled, if it can be, and
// told what this engine subscribes to.
func (d *Door) neighbour(peer engine.Peer) (*neighbour, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.neighbours[peer]; n != nil {
		return n, context.Cause(n.ctx)
	}
	addresses, err := d.addressesOf(peer)
	if err != nil {
		return nil, err
	}
	if bus := d.Engine.Bus(); peer.Foreign && len(d.neighbours) >= engine.MaxPatternBuses+len(bus.Engines)+len(bus.Links()) {
		return nil, fmt.Errorf("%s already has links with %d buses that match patterns", d.Engine.Name(), engine.MaxPatternBuses)
	}
	n := newNeighbour(d, peer, addresses)
	d.neighbours[peer] = n
	if n.start(func(ctx context.Context) { d.request(ctx, n) }); peer.Foreign {
		n.start(n.runLink)
	} else {
		n.start(n.dial)
	}
	return n, nil
}

func (d *Door) addressesOf(peer engine.Peer) ([]string, error) {
	bus, self := d.Engine.Bus(), d.Engine.Name()
	if !peer.Foreign {
		if other := bus.Engine(peer.Name); other != nil && peer.Name != d.Engine.Self.Name {
			return other.Addresses, nil
		}
		return nil, fmt.Errorf("the bus file of %s has no other engine named %q", self, peer.Name)
	}
	switch link := bus.Link(peer.Name); {
	case link == nil:
		return nil, fmt.Errorf("the bus file of %s has no link to %q; add one to its foreign-buses", self, peer.Name)
	case link.Bridged():
		return nil, fmt.Errorf("the bus file of %s has %s as no Busway bus; give it a `link` there", self, peer.Name)
	case link.Gateway != d.Engine.Self.Name:
		return nil, fmt.Errorf("%s is not the gateway for %s; set `remote` to the address of %s", self, peer.Name, link.Gateway)
	default:
		return link.Remote, nil
	}
}

// Wait returns when all that the door started has ended. Start's context must have, and every call of Serve.
func (d *Door) Wait() {
	d.Engine.Do(func() { d.Engine.OnForeignPeer(nil) })
	d.tasks.Wait()
}

// Links returns the state of each link that this engine is the gateway for.
func (d *Door) Links() (links []engine.LinkState) {
	d.mu.Lock()
	neighbours := maps.Clone(d.neighbours)
	d.mu.Unlock()
	for peer, n := range neighbours {
		if peer.Foreign {
			links = append(links, n.linkState())
		}
	}
	return links
}
