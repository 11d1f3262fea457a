package engine

import "busway/internal/stream"

// neighbourState is what an engine keeps for each other engine of its bus, and for each foreign bus.
type neighbourState struct {
	outbound map[Peer]*Outbound
	inbound  map[Source]*stream.Receiver

	requesters     map[string]*Requester // one for every other engine of the bus
	linkRequesters map[string]*Requester
	providers      map[string]*Provider
	absences       map[string]int // counts each engine's connections, to tell one absence from the next

	gateways      map[string]*Gateway // by foreign bus
	onForeignPeer func(bus string)
}

func newNeighbourState() neighbourState {
	return neighbourState{
		outbound:       map[Peer]*Outbound{},
		inbound:        map[Source]*stream.Receiver{},
		requesters:     map[string]*Requester{},
		linkRequesters: map[string]*Requester{},
		providers:      map[string]*Provider{},
		absences:       map[string]int{},
		gateways:       map[string]*Gateway{},
	}
}

// meetEngines prepares for the other engines of the bus. Any of them may have gained subscriptions while this one was
// down. Only those of the home are durable, so only it gets every publication for as long as it stays silent.
// One that a reload adds has none yet.
func (e *Engine) meetEngines(starting bool) {
	for _, other := range e.Bus().Engines {
		if other.Name == e.Self.Name || e.requesters[other.Name] != nil {
			continue
		}
		e.requesters[other.Name] = e.newRequester(other.Name)
		if e.directory.setHeard(other.Name, !starting); other.Name != e.Bus().SubscriptionHome {
			e.After(grace, func() { e.directory.setHeard(other.Name, true) })
		}
	}
}

// forgetEngine gives up an engine that has left the bus. What waits for it stays.
func (e *Engine) forgetEngine(name string) {
	delete(e.requesters, name)
	e.removeInterests(name, func(*interest) bool { return true })
	e.directory.setHeard(name, true)
	for key, p := range e.pins {
		p.orphaned = p.orphaned || key.engine == name
	}
}
