package engine

import (
	"maps"

	"busway/internal/point"
	"busway/internal/topology"
)

// Reload puts another bus file in force, as one unit of work. It destroys no message. Routes that doors have resolved
// before are resolved again when they are next used.
func (e *Engine) Reload(bus *topology.Bus) {
	old := e.bus.Swap(bus)
	e.set.SetBudget(bus.Engine(e.Self.Name).MaxMemory)
	e.limitClients(bus.Engine(e.Self.Name))
	e.set.History.Configure(bus.History)
	clear(e.turns)
	e.meetEngines(false)
	for name := range e.requesters {
		if bus.Engine(name) == nil {
			e.forgetEngine(name)
		}
	}
	e.reloadMappings(old)
	for name, q := range e.queues {
		definition, policy := e.definitionOf(name)
		e.redefine(q, definition, policy)
	}
	for _, s := range e.subscriptions {
		space := e.spaceOf(s)
		e.redefine(s.queue, space, s.policy(space))
		s.setAside = space.SetAside
	}
	for _, o := range e.outbound {
		for name, b := range o.backlogs {
			o.configure(name, b)
			e.set.Rouse(&b.Waiting)
		}
	}
	for _, r := range e.inbound {
		r.Interrupt() // its lanes have routes, and may be held for what has now changed
	}
	for _, g := range e.gateways {
		for in := range g.held {
			e.set.Schedule(&in.retry)
		}
	}
	e.declare()
	e.follow()
}

func (e *Engine) redefine(q *point.Queue, definition *topology.Queue, policy point.Policy) {
	q.SetPolicy(policy)
	q.Quota.MaxDepth, q.Quota.MaxBytes = definition.MaxDepth, definition.MaxBytes
	e.set.Rouse(&q.Quota)
}

func (e *Engine) reloadMappings(old *topology.Bus) {
	maps.DeleteFunc(e.linkRequesters, func(bus string, _ *Requester) bool { return !e.Bus().Link(bus).Like(old.Link(bus)) })
	for client := range e.interests {
		if from := peerOf(client); from.Foreign {
			e.removeInterests(client, func(i *interest) bool { return e.checkProxy(from.Name, &i.Interest) != nil })
		}
	}
	for client, p := range e.providers {
		if peerOf(client).Foreign {
			p.end() // it states its interests again, and one that was refused may now be welcome
			p.wake()
		}
	}
}

// Current returns a route as the bus file in force has it, which is the route itself if that has not changed. It may be
// called anywhere.
func (e *Engine) Current(route *topology.Route) (*topology.Route, error) {
	bus := e.Bus()
	if route.IsOf(bus) {
		return route, nil
	}
	fresh, err := bus.ResolveAgain(route)
	if err == nil && !route.Final {
		err = maySend(&fresh)
	}
	if err != nil {
		return route, err
	}
	return &fresh, nil
}

// reroute fits a message that was readied before a reload to the bus file in force. That is rare enough to match it here.
func (e *Engine) reroute(o *Outgoing) (err error) {
	if o.Route, err = e.Current(o.Route); err != nil {
		return err
	}
	if o.early, o.audience = nil, nil; o.Route.Link != nil {
		e.qualifyReplyTo(&o.Message)
	}
	e.match(o, o.publisher)
	return nil
}
