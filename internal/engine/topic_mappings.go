package engine

import (
	"fmt"
	"hash/crc64"
	"slices"

	"busway/internal/message"
	"busway/internal/remote"
	"busway/internal/stream"
	"busway/internal/topology"
)

// A gateway passes its bus's interest in a mapped topic space over the link. The gateway there keeps it as a proxy, and
// states it to its own bus as if it were a durable subscription of its own. Each interest lists the buses that it has
// come through, and is never passed to one of them, so none keeps itself alive in a ring.

// linkClient names a foreign bus where an engine's name would stand.
func linkClient(bus string) string { return Peer{Name: bus, Foreign: true}.key() }

// LinkRequester returns the requester for a foreign bus that this engine is the gateway for, or nil if nothing there is
// subscribed to.
func (e *Engine) LinkRequester(bus string) *Requester {
	if link := e.Bus().Link(bus); link != nil && e.linkRequesters[bus] == nil && len(link.SubscribeTo) > 0 {
		r := e.newRequester(bus)
		r.mappings, e.linkRequesters[bus] = link.SubscribeTo, r
	}
	return e.linkRequesters[bus]
}

// ProvideLink is Provide for the gateway of a foreign bus, which may only state its interests.
func (e *Engine) ProvideLink(bus string, wake func()) *Provider {
	return e.Provide(linkClient(bus), wake)
}

// mapped returns an interest of this bus's as it is stated over the requester's link, if it is. Equal ones share an ID.
func (r *Requester) mapped(i remote.Interest) (remote.Interest, bool) {
	theirs, ok := r.mappings[i.Space]
	if !ok || slices.Contains(i.Via, r.owner) || len(i.Via) >= message.MaxHops {
		return remote.Interest{}, false
	}
	proxy := remote.Interest{Space: theirs, Topic: i.Topic, Into: i.Space, Via: append(slices.Clone(i.Via), r.engine.Bus().Name)}
	proxy.ID = crc64.Checksum(remote.Detail(proxy), publisherTable)
	return proxy, true
}

// stateDemand states all of this bus's interests on a link's new connection.
func (r *Requester) stateDemand() {
	e, connection := r.engine, r.connection
	r.demand = map[uint64]int{}
	add := func(i remote.Interest) {
		if proxy, isNew := r.addDemand(i); isNew {
			r.tell(interested(proxy))
		}
	}
	for _, s := range e.subscriptions {
		if !s.Withdrawn {
			add(s.interest())
		}
	}
	for _, known := range e.interests {
		for _, i := range known {
			add(i.Interest)
		}
	}
	// An engine that has just started has yet to hear of its bus's subscriptions, whose proxies must not lapse.
	e.After(e.started.Add(grace).Sub(e.now), func() {
		if r.connected(connection) {
			r.tell(remote.Note{Kind: remote.AllInterests})
		}
	})
}

func (r *Requester) addDemand(i remote.Interest) (proxy remote.Interest, isNew bool) {
	proxy, ok := r.mapped(i)
	if !ok || r.wake == nil {
		return proxy, false
	}
	r.demand[proxy.ID]++
	return proxy, r.demand[proxy.ID] == 1
}

// demand passes a new interest over the links that map its space. It calls done once the other buses have taken it in,
// or after the grace: a subscriber here does not wait long for them.
func (e *Engine) demand(i remote.Interest, done func()) {
	unanswered := 1
	answered := func(remote.Reply, error) {
		if unanswered--; unanswered == 0 {
			done()
		}
	}
	for _, r := range e.linkRequesters {
		if proxy, isNew := r.addDemand(i); isNew {
			unanswered++
			r.ask(interested(proxy), answered)
		}
	}
	if answered(remote.Reply{}, nil); unanswered > 0 {
		e.After(grace, func() {
			if unanswered > 0 {
				unanswered = 0
				done()
			}
		})
	}
}

func (e *Engine) withdrawDemand(i remote.Interest) {
	for _, r := range e.linkRequesters {
		if proxy, ok := r.mapped(i); ok && r.wake != nil {
			if r.demand[proxy.ID]--; r.demand[proxy.ID] <= 0 {
				delete(r.demand, proxy.ID)
				r.tell(remote.Note{Kind: remote.Uninterested, Count: proxy.ID})
			}
		}
	}
}

// checkProxy checks an interest that a foreign bus states.
func (e *Engine) checkProxy(bus string, i *remote.Interest) error {
	link := e.Bus().Link(bus)
	route, err := e.Bus().ResolveFinal(e.Bus().Name, i.Space)
	switch {
	case link == nil || link.Gateway != e.Self.Name || !link.SendAllowed:
		return fmt.Errorf("%w: %s sends nothing to %s", ErrNotAllowed, e.name, bus)
	case err != nil || !route.Publish || route.Temporary:
		return fmt.Errorf("%w: bus %s has no topic space %q", topology.ErrUnknownDestination, e.Bus().Name, i.Space)
	case len(i.Via) == 0 || len(i.Via) > message.MaxHops || i.Via[len(i.Via)-1] != bus || i.Into == "" || len(i.Into) > stream.MaxNameSize ||
		i.Name != (remote.SubscriptionName{}):
		return fmt.Errorf("%w subscription from %s", ErrBadFilter, bus)
	}
	return e.Bus().MayOn(link.UserOf(bus), topology.Receiver, i.Space, "")
}
