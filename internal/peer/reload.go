package peer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"busway/internal/engine"
)

var errReloaded = errors.New("the bus file has been reloaded")

// Reload follows the engine's bus file, which has changed. Connections stay, unless their neighbour has gone or is to be
// reached in another way. Streams start again, since they state the file's digest and go by its gateways.
func (d *Door) Reload() {
	d.mu.Lock()
	neighbours := slices.Collect(maps.Values(d.neighbours))
	d.mu.Unlock()
	d.stopStreams(errReloaded)
	for _, n := range neighbours {
		addresses, err := d.addressesOf(n.peer)
		if err != nil || !slices.Equal(addresses, n.addresses) || n.peer.Foreign && !n.link.Like(d.Engine.Bus().Link(n.peer.Name)) {
			d.retire(n)
		}
	}
	d.meetNeighbours()
}

// retire returns once nothing of a neighbour is running, so that its successor has the engine's requester to itself.
func (d *Door) retire(n *neighbour) {
	n.cancel(errReloaded)
	n.tasks.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.neighbours, n.peer)
}

// meetNeighbours dials the neighbours that the bus file names, and keeps a stream open to every peer.
func (d *Door) meetNeighbours() {
	e := d.Engine
	var streams context.Context
	streams, d.stopStreams = context.WithCancelCause(d.ctx)
	for _, other := range e.Bus().Engines {
		if n, err := d.neighbour(engine.Peer{Name: other.Name}); err == nil {
			d.tasks.Go(func() { d.transmit(streams, n.peer, n) })
		}
	}
	e.Do(func() { e.OnForeignPeer(func(bus string) { d.tasks.Go(func() { d.transmitOverLink(streams, bus) }) }) })
	for _, link := range e.Bus().Links() {
		if !link.Pattern {
			_, _ = d.neighbour(engine.Peer{Name: link.Bus, Foreign: true}) // unless this engine is its gateway, it is none
		}
	}
}
