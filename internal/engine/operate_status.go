package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/stream"
	"busway/internal/topology"
)

// A Kind is a kind of message point.
type Kind string

// The kinds, under the names that operators see.
const (
	QueuePoint             Kind = "queue"
	RemoteQueuePoint       Kind = "remote-queue"
	PublicationPoint       Kind = "publication"
	RemotePublicationPoint Kind = "remote-publication"
	Subscription           Kind = "subscription"
	RemoteSubscription     Kind = "remote-subscription"
	MediationPoint         Kind = "mediation"
	RemoteMediationPoint   Kind = "remote-mediation"
	LinkTransmitter        Kind = "link-transmitter"
	LinkReceiver           Kind = "link-receiver"
)

// A PointStatus is one message point at one moment.
type PointStatus struct {
	ID                      string
	Kind                    Kind
	Destination             string
	Depth, Bytes, InDoubt   int64
	Added, Removed, Expired int64 // in this run
	MaxDepth                int64
	Full                    bool

	// Times are 0 if there is none.
	Oldest      int64 // when its oldest message arrived
	LastRemoved int64

	Cause      Cause
	WaitingFor string

	Consumers                     int              // queue points and subscriptions
	Subscription, Topic, Selector string           // subscriptions
	Durable                       bool             // subscriptions
	Owner                         string           // remote points
	Requests                      []MessageRequest // remote points
	TopicSpace                    string           // link transmitters and receivers for a mapping
	SourceEngine                  string           // link receivers
	Received                      uint64           // link receivers

	// Where its messages are. Any may be nil.
	queue    *point.Queue
	outbound *Outbound
	backlog  *stream.Backlog
}

// StillSince returns since when the point has had messages of which none has left, or 0 if it has none.
func (p *PointStatus) StillSince() int64 {
	if p.Depth+p.InDoubt == 0 {
		return 0
	}
	return max(p.Oldest, p.LastRemoved)
}

// A MessageRequest is a consumer's credit with another engine.
type MessageRequest struct {
	Consumer, Selector string
	Credit             int
	Since              int64
}

// pinsInDoubt counts each queue's messages whose transaction's outcome nobody knows.
func (e *Engine) pinsInDoubt() map[*point.Queue]int64 {
	inDoubt := map[*point.Queue]int64{}
	for _, p := range e.pins {
		for i := 0; p.orphaned && i < len(p.claims); i++ {
			inDoubt[p.claims[i].Queue]++
		}
	}
	return inDoubt
}

// pointsWith returns points among which is the one with an ID, if that exists. A handover asks this for each of its
// queues and subscriptions, so it must not describe them all.
func (e *Engine) pointsWith(id string) []PointStatus {
	name := strings.TrimSuffix(strings.TrimPrefix(id, string(QueuePoint)+":"), ":"+e.Self.Name)
	if q := e.queues[name]; q != nil && q.Quota.Point == id {
		return []PointStatus{e.withQueue(e.queuePoint(name), q, e.pinsInDoubt()[q])}
	}
	if s := e.subscriptions[id[strings.LastIndexByte(id, ':')+1:]]; s != nil && s.queue.Quota.Point == id {
		return []PointStatus{e.withQueue(e.subscriptionPoint(s), s.queue, e.pinsInDoubt()[s.queue])}
	}
	return e.Points()
}

// Points describes every message point of the engine, in no order.
func (e *Engine) Points() []PointStatus {
	inDoubt := e.pinsInDoubt()
	points := make([]PointStatus, 0, len(e.queues)+len(e.temporaryQueues)+len(e.subscriptions)+len(e.outbound))
	for _, queues := range []map[string]*point.Queue{e.queues, e.temporaryQueues} {
		for _, q := range queues {
			if !strings.HasPrefix(q.Name, delayedPrefix) { // a transmitter counts those
				points = append(points, e.withQueue(e.queuePoint(q.Name), q, inDoubt[q]))
			}
		}
	}
	for _, space := range e.Bus().TopicSpaces() {
		p := e.identified(PointStatus{Kind: PublicationPoint, Destination: space.Name})
		p.Added, p.Removed = e.published[space.Name], e.published[space.Name]
		points = append(points, p)
	}
	for _, s := range e.subscriptions {
		if !s.Adopted || s.queue.Quota.Depth > 0 {
			points = append(points, e.withQueue(e.subscriptionPoint(s), s.queue, inDoubt[s.queue]))
		}
	}
	remote := map[string]int{} // places in points, by ID
	for _, o := range e.outbound {
		start := len(points)
		points = o.appendStatus(points)
		for i := start; i < len(points); i++ {
			remote[points[i].ID] = i
		}
	}
	for _, r := range e.requesters {
		points = r.addRequests(points, remote)
	}
	for source, r := range e.inbound {
		if link := e.Bus().Link(source.Bus); link != nil && link.Gateway == e.Self.Name {
			points = e.appendReceivers(points, source, r)
		}
	}
	for _, g := range e.gateways {
		points = g.appendReceiver(points)
	}
	return points
}

// identified gives a point its ID. Where an engine can have several points of a kind for one destination, that ends with
// what tells them apart.
func (e *Engine) identified(p PointStatus, apart ...string) PointStatus {
	p.ID = string(p.Kind) + ":" + p.Destination + ":" + e.Self.Name
	for _, part := range apart {
		if part != "" {
			p.ID += ":" + part
		}
	}
	return p
}

func (e *Engine) queuePoint(name string) PointStatus {
	p := PointStatus{Kind: QueuePoint, Destination: name}
	if q := e.queues[name]; q != nil && !strings.HasPrefix(name, "_") {
		p.ID = q.Quota.Point
		return p
	}
	if mediated, ok := topology.MediationOf(name); ok {
		p.Kind, p.Destination = MediationPoint, mediated
	} else if bus, ok := strings.CutPrefix(name, delayedPrefix); ok {
		p.Kind, p.Destination = LinkTransmitter, bus
	}
	return e.identified(p)
}

func (e *Engine) subscriptionPoint(s *subscription) PointStatus {
	var moved string
	if s.Adopted {
		moved = s.queueName() // its successor may come back here
	}
	return e.identified(PointStatus{Kind: Subscription, Destination: s.Space, Subscription: s.label(), Durable: s.Subscription.Durable,
		Topic: s.Topic, Selector: s.Selector}, s.label(), moved)
}

// remotePoint returns the point for a destination on another engine of the bus.
func (e *Engine) remotePoint(destination, owner string) PointStatus {
	p := PointStatus{Kind: RemoteQueuePoint, Destination: destination, Owner: owner}
	route, err := e.Bus().ResolveFinal("", destination)
	if mediated, ok := topology.MediationOf(destination); ok {
		p.Kind, p.Destination = RemoteMediationPoint, mediated
	} else if route.Publish {
		p.Kind = RemotePublicationPoint
	}
	if err == nil && route.Owner == owner && !route.Publish {
		return e.identified(p)
	}
	return e.identified(p, owner)
}

// pointOn returns the ID of this engine's point for a route. owner is the engine chosen for a message, if one has been.
func (e *Engine) pointOn(route *topology.Route, owner string) string {
	switch owner = cmp.Or(owner, route.Owner, e.Self.Name); {
	case route.Link != nil:
		return e.identified(PointStatus{Kind: LinkTransmitter, Destination: route.NextHop}).ID
	case owner != e.Self.Name:
		return e.remotePoint(route.Destination, owner).ID
	case route.Publish:
		return e.identified(PointStatus{Kind: PublicationPoint, Destination: route.Destination}).ID
	}
	return e.queuePoint(route.Destination).ID
}

func (p *PointStatus) count(q *list.Quota) {
	p.Added, p.Removed, p.Expired = p.Added+q.Added(), p.Removed+q.Retired, p.Expired+q.Expired
	p.LastRemoved, p.MaxDepth, p.Full = max(p.LastRemoved, q.LastRetired), max(p.MaxDepth, q.MaxDepth), p.Full || q.Full()
}

func (e *Engine) withQueue(p PointStatus, q *point.Queue, inDoubt int64) PointStatus {
	p.queue, p.Depth, p.Bytes, p.InDoubt, p.Oldest, p.Consumers = q, q.Quota.Depth, q.Quota.Bytes, inDoubt, q.Oldest(), q.Consumers()
	if p.count(&q.Quota); inDoubt > 0 {
		p.Cause, p.WaitingFor = InDoubt, outcomeUnknown
	} else if p.Depth > 0 {
		p.Cause, p.WaitingFor = e.queueCause(&p)
	}
	e.addLimits(&p)
	return p
}

// addRequests adds this engine's consumers to the remote points that they take from, and those points where need be.
func (r *Requester) addRequests(points []PointStatus, remote map[string]int) []PointStatus {
	for _, f := range r.sortedFeeds() {
		e, route := r.engine, &f.request.Route
		p := e.remotePoint(route.Destination, r.owner)
		if name := f.request.Subscription; name.Name != "" {
			p = e.identified(PointStatus{Kind: RemoteSubscription, Destination: route.Destination, Owner: r.owner,
				Subscription: name.String(), Durable: name.Durable, Topic: route.Topic}, name.String())
		}
		i, found := remote[p.ID]
		if !found {
			i, points = len(points), append(points, p)
			remote[p.ID] = i
		}
		if f.credit > 0 {
			points[i].Requests = append(points[i].Requests, MessageRequest{f.request.Consumer, f.request.Selector, f.credit, f.since})
		}
		if r.wake == nil && points[i].WaitingFor == "" {
			points[i].Cause, points[i].WaitingFor = OwnerDown, r.down().Error()
		}
	}
	return points
}

// point returns the point that one of the backlogs is.
func (o *Outbound) point(backlog string) PointStatus {
	if o.peer.Foreign {
		return o.engine.identified(PointStatus{Kind: LinkTransmitter, Destination: o.peer.Name, TopicSpace: backlog}, backlog)
	}
	return o.engine.remotePoint(backlog, o.peer.Name)
}

func (o *Outbound) appendStatus(points []PointStatus) []PointStatus {
	oldest, holds := map[*stream.Backlog]int64{}, map[*stream.Backlog][]stream.Obstacle{}
	o.Sender.Lanes(func(l stream.LaneStatus) {
		if oldest[l.Backlog] = earlier(oldest[l.Backlog], l.Oldest); l.Held.Reason != "" {
			holds[l.Backlog] = append(holds[l.Backlog], l.Held)
		}
	})
	for name, b := range o.backlogs {
		p := o.point(name)
		p.outbound, p.backlog, p.Depth, p.Bytes, p.InDoubt, p.Oldest = o, b, b.Waiting.Depth, b.Waiting.Bytes, b.InDoubt.Depth, oldest[b]
		if (name == decisionsLane || o.removed()) && p.Depth+p.InDoubt == 0 && o.engine.queues[delayedPrefix+o.peer.Name] == nil {
			continue
		}
		p.count(&b.Waiting)
		p.count(&b.InDoubt)
		if p.Depth+p.InDoubt > 0 {
			p.Cause, p.WaitingFor = o.cause(&p, holds[b])
		}
		if o.peer.Foreign && name == "" {
			o.addBridged(&p)
		}
		o.engine.addLimits(&p)
		points = append(points, p)
	}
	return points
}

func earlier(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// addBridged adds what the gateway of a bridged link keeps beside the lanes of its transmitter queue.
func (o *Outbound) addBridged(p *PointStatus) {
	if g := o.engine.gateways[o.peer.Name]; g != nil && g.InDoubt > 0 {
		inDoubt := min(g.InDoubt, p.Depth)
		p.Depth, p.InDoubt = p.Depth-inDoubt, p.InDoubt+inDoubt
	}
	if p.queue = o.engine.queues[delayedPrefix+o.peer.Name]; p.queue != nil && p.queue.Quota.Depth > 0 {
		if p.Depth+p.InDoubt == 0 {
			p.Cause, p.WaitingFor = Delayed, notDue
		}
		p.Depth, p.Bytes, p.Oldest = p.Depth+p.queue.Quota.Depth, p.Bytes+p.queue.Quota.Bytes, earlier(p.Oldest, p.queue.Oldest())
	}
}

func (e *Engine) receiverPoint(bus, source, space string, received uint64) PointStatus {
	return e.identified(PointStatus{Kind: LinkReceiver, Destination: bus, SourceEngine: source, TopicSpace: space, Received: received}, source, space)
}

// appendReceivers adds a source's receiver, and one for each topic space that it has or may have publications for.
func (e *Engine) appendReceivers(points []PointStatus, source Source, r *stream.Receiver) []PointStatus {
	received, holds := r.Received(), r.Holds()
	if link := e.linkRequesters[source.Bus]; link != nil && link.Gateway == source.Engine {
		for space := range link.mappings {
			received[space] += 0
		}
	}
	for space, count := range received {
		p := e.receiverPoint(source.Bus, source.Engine, space, count)
		if !r.Connected() {
			p.Cause, p.WaitingFor = e.linkCause(source.Bus), source.String()+" is not connected"
		} else if len(holds[space]) > 0 {
			p.Cause, p.WaitingFor = causeOfHolds(holds[space]...)
			p.WaitingFor += "; the messages stay at " + string(LinkTransmitter) + ":" + e.Bus().Name + ":" + source.Engine + " on " + source.Bus
		}
		points = append(points, p)
	}
	return points
}

// appendReceiver adds the receiver of a bridged link that has one.
func (g *Gateway) appendReceiver(points []PointStatus) []PointStatus {
	e := g.engine
	if link := e.Bus().Link(g.bus); link == nil || link.Gateway != e.Self.Name || !link.Receives() {
		return points
	}
	holds := slices.Collect(maps.Values(g.held))
	p := e.receiverPoint(g.bus, g.bus, "", g.received)
	if len(holds) > 0 {
		p.Cause, p.WaitingFor = causeOfHolds(holds...)
		p.WaitingFor += "; the messages stay on " + g.bus
	} else if g.NotReceiving != "" {
		p.Cause, p.WaitingFor = e.linkCause(g.bus), g.NotReceiving
	}
	return append(points, p)
}
