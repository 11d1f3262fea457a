package engine

import (
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/stream"
	"busway/internal/topology"
)

// minSharedSize is the size from which a publication's bytes are stored once, and not with each copy.
const minSharedSize = 256

// fansOut reports whether a route's messages are copied to subscriptions by this engine.
func (e *Engine) fansOut(route *topology.Route) bool {
	return route.Publish && route.Link == nil && (route.Owner == "" || route.Owner == e.Self.Name)
}

// Match finds who wants an application's message, if it is a publication, and returns how many do. It must be called
// outside Do, after Prepare and as late before sending as may be.
func (e *Engine) Match(o *Outgoing, from *Client) int {
	if !o.Route.Publish {
		return 0
	}
	o.Message.Publisher, o.publisher = from.publisher, from
	if e.match(o, from); o.audience == nil {
		return 0
	}
	return o.audience.size()
}

func (e *Engine) match(o *Outgoing, from *Client) {
	if r := o.next(); e.fansOut(r) {
		o.audience = e.directory.match(r.Destination, r.Topic, &o.Message, from, !r.Temporary)
	}
}

// fullInAudience returns the first point of a publication's audience that holds it back, or nil.
func (e *Engine) fullInAudience(o *Outgoing) *list.Quota {
	if o.Message.Level == message.BestEffort {
		return nil
	}
	for _, s := range o.audience.subscriptions {
		if !s.deleted && !s.setAside && s.queue.Quota.Full() {
			return &s.queue.Quota
		}
	}
	for _, engine := range o.audience.engines {
		if quota := &e.Outbound(Peer{Name: engine}).backlog(o.Route.Destination).Waiting; quota.Full() {
			return quota
		}
	}
	for _, to := range o.audience.direct {
		if quota := &e.Outbound(Peer{Name: to.Engine}).backlog(o.Route.Destination).Waiting; quota.Full() {
			return quota
		}
	}
	if o.Message.Origin.Mapped {
		return nil // or a ring of full transmitter queues would wait for itself
	}
	for _, to := range o.audience.buses {
		if quota := &e.Outbound(Peer{Name: to.bus, Foreign: true}).backlog(o.Route.Destination).Waiting; quota.Full() {
			return quota
		}
	}
	return nil
}

// publish gives a copy to each subscription here, one to each engine that has any, and one to each foreign
// topic space for which this engine has a proxy.
func (e *Engine) publish(o *Outgoing, durableWork bool) {
	a, m := o.audience, &o.Message
	if !o.Route.Temporary {
		e.published[o.Route.Destination]++
	}
	if a.size() == 0 && o.from == "" {
		e.recordDropped(o, "no subscription wanted it")
	}
	if m.Target, m.Served, m.Moved = "", "", false; m.Origin.Run == 0 {
		m.Origin = e.newOrigin(o.Route, m)
	}
	if m.Level.Persistent() && len(m.Data) >= minSharedSize {
		if copies, audience := a.stored(); copies > 1 {
			e.set.Share(m, audience)
		}
	}
	droppable := m.Level == message.BestEffort
	for _, s := range a.subscriptions {
		switch full := s.queue.Quota.Full(); {
		case s.deleted || full && droppable || o.from != "" && s.predates(o.from, o.label):
		case full && s.setAside:
			s.queue.SetAside(*m, message.ReasonLimit, "the subscription is full")
		default:
			s.queue.Append(m, durableWork)
		}
	}
	m.Target = o.Route.Topic
	// Publications cannot loop, so they need no lanes by hops, which would cost those of one origin their order.
	lane := stream.Lane{Bus: e.Bus().Name, Destination: o.Route.Destination, Priority: m.Priority, Level: m.Level}
	space := lane.Destination
	forward := func(peer Peer, lane stream.Lane) {
		if to := e.Outbound(peer); !droppable || !to.backlog(space).Waiting.Full() {
			to.Sender.Append(lane, m, durableWork)
		}
	}
	for _, to := range a.direct {
		own := lane
		own.Mapped = subscriptionQueue(to.ID)
		forward(Peer{Name: to.Engine}, own)
	}
	m.Served = a.served
	for _, engine := range a.engines {
		forward(Peer{Name: engine}, lane)
	}
	if m.Served = ""; len(a.buses) > 0 {
		e.qualifyReplyTo(m)
	}
	for _, to := range a.buses {
		lane.Bus, lane.Destination, lane.Mapped, m.Origin.Mapped = to.bus, to.space, space, true
		forward(Peer{Name: to.bus, Foreign: true}, lane)
	}
}

// forSubscription readies a message for one subscription of the bus, or returns nil if there is no such one. It may be
// called anywhere.
func (e *Engine) forSubscription(id uint64, m message.Message) *Outgoing {
	space, only := e.directory.locate(id)
	if only == nil {
		return nil
	}
	return e.toAudience(space, only, m)
}

func (e *Engine) toAudience(space string, a *audience, m message.Message) *Outgoing {
	route, err := e.Bus().ResolveFinal("", space)
	if err != nil || !route.Publish {
		route = topology.Route{Bus: e.Bus().Name, Destination: space, Publish: true, Queue: new(topology.Queue)}
		route.MaxReliability = message.AssuredPersistent
	}
	return &Outgoing{Route: &route, Message: m, Mediated: true, audience: a, addressed: true}
}
