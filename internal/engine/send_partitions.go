package engine

import (
	"hash/crc32"
	"slices"

	"busway/internal/message"
	"busway/internal/stream"
	"busway/internal/topology"
)

// choose returns the engine whose point of a queue a message should go to. A message with an affinity always gets the
// same one. Any other prefers this engine's, and then takes turns over those that can be reached and have room.
// The turn only passes when a message is placed, since its point may be chosen more than once.
func (e *Engine) choose(route *topology.Route, o *Outgoing) string {
	owners := route.Owners
	if o.inTurn = false; len(owners) < 2 {
		return route.Owner
	}
	here := slices.Contains(owners, e.Self.Name)
	if here && o.from != "" {
		return e.Self.Name // its sender has chosen
	}
	if key := affinity(route, &o.Message); key != 0 {
		return owners[key%uint32(len(owners))]
	}
	hasRoom := func(owner string) bool {
		quota, err := e.quota(route, owner)
		return err == nil && !quota.Full()
	}
	if here && hasRoom(e.Self.Name) {
		return e.Self.Name
	}
	o.inTurn = true
	turn := e.turns[route.Queue] + o.ahead
	for i := range owners {
		if owner := owners[(turn+i)%len(owners)]; e.reachable(owner) && hasRoom(owner) {
			return owner
		}
	}
	if here {
		return e.Self.Name
	}
	// All are full or out of reach. One that can be reached is the first to have room again.
	for i := range owners {
		if owner := owners[(turn+i)%len(owners)]; e.reachable(owner) {
			return owner
		}
	}
	return owners[turn%len(owners)]
}

// passTurn makes the point after a message's the next in turn.
func (e *Engine) passTurn(route *topology.Route, o *Outgoing) {
	if o.inTurn {
		e.turns[route.Queue] = slices.Index(route.Owners, o.owner) + 1
	}
}

func (e *Engine) reachable(owner string) bool {
	return owner == e.Self.Name || e.Outbound(Peer{Name: owner}).Sender.Connected()
}

// affinity returns a number that is the same for messages that must meet on one point, or 0: those of a group, those
// that may be duplicates of each other, and the publications of one origin, which may come by two paths.
func affinity(route *topology.Route, m *message.Message) uint32 {
	switch {
	case m.Group != 0:
		return m.Group
	case m.Origin.Mapped:
		return uint32(m.Origin.Run>>32) | 1<<31
	case route.Queue.DeduplicateWindow > 0:
		if key := m.DuplicateKey(route.Queue.DeduplicateKey); key != nil {
			return crc32.ChecksumIEEE(key) | 1<<31
		}
	}
	return 0
}

// divert moves what waits for an engine that cannot be reached to the other points of its queues, if it has no
// affinity and has never been sent.
func (o *Outbound) divert() {
	e := o.engine
	if r := e.requesters[o.peer.Name]; o.peer.Foreign || r != nil && !r.unreachable {
		return
	}
	o.Sender.Divert(func(lane stream.Lane) stream.Diverter {
		route, err := e.Bus().ResolveFinal(lane.Bus, lane.Destination)
		if err != nil || len(route.Owners) < 2 {
			return nil
		}
		return func(m *message.Message) stream.Diversion {
			if affinity(&route, m) != 0 {
				return stream.Stays
			}
			route.Topic = m.Target
			out := &Outgoing{Route: &route, Message: *m, Mediated: true}
			if full, err := e.obstacle(out); full != nil || err != nil || !e.reachable(out.owner) {
				return stream.NotYet
			}
			e.place(out, false)
			return stream.Diverted
		}
	})
}
