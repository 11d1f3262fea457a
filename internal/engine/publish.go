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
	r := o.Route
	if !e.fansOut(r) {
		return 0
	}
	o.Message.Publisher = from.publisher
	o.audience = e.directory.match(r.Destination, r.Topic, &o.Message, from, !r.Temporary)
	return len(o.audience.subscriptions) + len(o.audience.engines)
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
	return nil
}

// publish gives a copy to each subscription here, and one to each engine that has any.
func (e *Engine) publish(o *Outgoing, durableWork bool) {
	a, m := o.audience, &o.Message
	stored := len(a.engines)
	for _, s := range a.subscriptions {
		if s.Subscription.Durable {
			stored++
		}
	}
	if stored > 1 && m.Level.Persistent() && len(m.Data) >= minSharedSize {
		e.set.Share(m)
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
	lane := stream.Lane{Bus: e.Bus.Name, Destination: o.Route.Destination, Priority: m.Priority, Level: m.Level, Hops: min(m.Hops, message.MaxHops-1)}
	for _, engine := range a.engines {
		if to := e.Outbound(Peer{Name: engine}); !droppable || !to.backlog(lane.Destination).Waiting.Full() {
			to.Sender.Append(lane, m, durableWork)
		}
	}
}
