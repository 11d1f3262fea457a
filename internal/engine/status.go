package engine

import (
	"cmp"
	"fmt"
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
	Kind                  Kind
	Destination           string
	Depth, Bytes, InDoubt int64
	Oldest                int64 // when its oldest message arrived; 0 if it has none
	WaitingFor            string

	Consumers                     int              // queue points and subscriptions
	Subscription, Topic, Selector string           // subscriptions
	Owner                         string           // remote points
	Partitioned                   bool             // remote points: there may be one for each of several owners
	Requests                      []MessageRequest // remote points
	TopicSpace                    string           // link transmitters and receivers for a mapping
	SourceEngine                  string           // link receivers
	Received                      uint64           // link receivers
}

// A MessageRequest is a consumer's credit with another engine.
type MessageRequest struct {
	Consumer, Selector string
	Credit             int
	Since              int64
}

// maxReasons is how many different reasons one point gives for waiting.
const maxReasons = 3

// Points describes every message point of the engine, in no order.
func (e *Engine) Points() []PointStatus {
	inDoubt := map[*point.Queue]int64{}
	for _, p := range e.pins {
		for i := 0; p.orphaned && i < len(p.claims); i++ {
			inDoubt[p.claims[i].Queue]++
		}
	}
	mediators := map[*point.Queue]*mediator{}
	for _, m := range e.mediators {
		mediators[m.queue] = m
	}
	points := make([]PointStatus, 0, len(e.queues)+len(e.temporaryQueues)+len(e.subscriptions))
	for _, queues := range []map[string]*point.Queue{e.queues, e.temporaryQueues} {
		for _, q := range queues {
			if strings.HasPrefix(q.Name, delayedPrefix) {
				continue // its transmitter counts it
			}
			p := e.queueStatus(q, inDoubt[q])
			if p.Depth > 0 {
				switch route, ok := e.owns(q.Name); {
				case !ok:
					p.WaitingFor = "the bus file no longer puts this point on " + e.Self.Name
				case !route.ReceiveAllowed:
					p.WaitingFor = "the queue has `receive-allowed: false`"
				case mediators[q] != nil:
					p.WaitingFor = e.withLimits(mediators[q].waitingFor, &q.Quota)
				}
			}
			points = append(points, p)
		}
	}
	for _, space := range e.Bus().TopicSpaces() {
		points = append(points, PointStatus{Kind: PublicationPoint, Destination: space.Name})
	}
	for _, s := range e.subscriptions {
		p := e.queueStatus(s.queue, inDoubt[s.queue])
		p.Kind, p.Destination, p.Subscription, p.Topic, p.Selector = Subscription, s.Space, s.label(), s.Topic, s.Selector
		points = append(points, p)
	}
	for _, o := range e.outbound {
		points = o.appendStatus(points)
	}
	for _, r := range e.requesters {
		points = r.addRequests(points)
	}
	for source, r := range e.inbound {
		if source.Bus != e.Bus().Name {
			points = e.appendReceivers(points, source, r)
		}
	}
	for _, g := range e.gateways {
		points = g.appendReceiver(points)
	}
	for i := range points {
		if p := &points[i]; p.Kind == RemoteQueuePoint {
			route, _ := e.Bus().ResolveFinal(e.Bus().Name, p.Destination)
			p.Partitioned = route.Owner != p.Owner && len(route.Owners) > 0
		}
		if mediated, ok := topology.MediationOf(points[i].Destination); ok && points[i].Kind == QueuePoint {
			points[i].Kind, points[i].Destination = MediationPoint, mediated
		} else if ok && points[i].Kind == RemoteQueuePoint {
			points[i].Kind, points[i].Destination = RemoteMediationPoint, mediated
		}
	}
	return points
}

func (e *Engine) queueStatus(q *point.Queue, inDoubt int64) PointStatus {
	return PointStatus{Kind: QueuePoint, Destination: q.Name, Depth: q.Quota.Depth, Bytes: q.Quota.Bytes, InDoubt: inDoubt,
		Oldest: q.Oldest(), Consumers: q.Consumers(), WaitingFor: e.withLimits(q.WaitingFor(), &q.Quota)}
}

// addRequests adds this engine's consumers to the remote points that they take from, and those points where need be.
func (r *Requester) addRequests(points []PointStatus) []PointStatus {
	type name struct{ destination, subscription string }
	at := map[name]int{}
	for i := range points {
		if p := &points[i]; p.Kind == RemoteQueuePoint && p.Owner == r.owner {
			at[name{destination: p.Destination}] = i
		}
	}
	for _, f := range r.sortedFeeds() {
		p := PointStatus{Kind: RemoteQueuePoint, Destination: f.request.Route.Destination, Owner: r.owner}
		if subscription := f.request.Subscription; subscription.Name != "" {
			p.Kind, p.Subscription, p.Topic = RemoteSubscription, subscription.String(), f.request.Route.Topic
		}
		i, found := at[name{p.Destination, p.Subscription}]
		if !found {
			i, points = len(points), append(points, p)
			at[name{p.Destination, p.Subscription}] = i
		}
		if f.credit > 0 {
			points[i].Requests = append(points[i].Requests, MessageRequest{f.request.Label, f.request.Selector, f.credit, f.since})
		}
		if r.wake == nil && points[i].WaitingFor == "" {
			points[i].WaitingFor = r.down().Error()
		}
	}
	return points
}

// withLimits adds to a point's reason for waiting that it holds its producers back.
func (e *Engine) withLimits(reason string, quota *list.Quota) string {
	switch {
	case quota.Full():
		return cmp.Or(reason, "room") + "; it is full, so producers are held back"
	case e.set.DiskLow():
		return cmp.Or(reason, "room") + "; the disk is nearly full, so producers are held back"
	}
	return reason
}

func (o *Outbound) appendStatus(points []PointStatus) []PointStatus {
	oldest, holds := map[*stream.Backlog]int64{}, map[*stream.Backlog][]string{}
	o.Sender.Lanes(func(l stream.LaneStatus) {
		if at := oldest[l.Backlog]; at == 0 || l.Oldest != 0 && l.Oldest < at {
			oldest[l.Backlog] = l.Oldest
		}
		if l.Held != "" {
			holds[l.Backlog] = append(holds[l.Backlog], l.Held)
		}
	})
	for destination, b := range o.backlogs {
		p := PointStatus{Kind: RemoteQueuePoint, Destination: destination, Owner: o.peer.Name,
			Depth: b.Waiting.Depth, Bytes: b.Waiting.Bytes, InDoubt: b.InDoubt.Depth, Oldest: oldest[b]}
		if o.peer.Foreign {
			p.Kind, p.Destination, p.Owner, p.TopicSpace = LinkTransmitter, o.peer.Name, "", destination
		} else if destination == decisionsLane && p.Depth+p.InDoubt == 0 {
			continue
		} else if route, err := o.engine.Bus().ResolveFinal(o.engine.Bus().Name, destination); err == nil && route.Publish {
			p.Kind = RemotePublicationPoint
		}
		if p.Depth > 0 {
			p.WaitingFor = cmp.Or(o.down(), joinReasons(holds[b]))
		}
		if o.peer.Foreign && destination == "" {
			o.addBridged(&p)
		}
		p.WaitingFor = o.engine.withLimits(p.WaitingFor, &b.Waiting)
		points = append(points, p)
	}
	return points
}

// addBridged adds what the gateway of a bridged link keeps beside the lanes of its transmitter queue.
func (o *Outbound) addBridged(p *PointStatus) {
	if g := o.engine.gateways[o.peer.Name]; g != nil {
		inDoubt := min(g.InDoubt, p.Depth)
		p.Depth, p.InDoubt = p.Depth-inDoubt, p.InDoubt+inDoubt
	}
	if q := o.engine.queues[delayedPrefix+o.peer.Name]; q != nil && q.Quota.Depth > 0 {
		p.Depth, p.Bytes, p.WaitingFor = p.Depth+q.Quota.Depth, p.Bytes+q.Quota.Bytes, cmp.Or(p.WaitingFor, q.WaitingFor())
		p.Oldest = min(cmp.Or(p.Oldest, q.Oldest()), q.Oldest())
	}
}

// appendReceiver adds the receiver of a bridged link that has one.
func (g *Gateway) appendReceiver(points []PointStatus) []PointStatus {
	link := g.engine.Bus().Link(g.bus)
	if link == nil || link.Gateway != g.engine.Self.Name || !link.Receives() {
		return points
	}
	p := PointStatus{Kind: LinkReceiver, Destination: g.bus, SourceEngine: g.bus, Received: g.received, WaitingFor: g.NotReceiving}
	if len(g.held) > 0 {
		p.WaitingFor = joinReasons(slices.Collect(maps.Values(g.held))) + "; the messages stay on " + g.bus
	}
	return append(points, p)
}

// down says why the peer cannot be reached, or returns "".
func (o *Outbound) down() string {
	switch bus := o.engine.Bus(); {
	case o.Sender.Connected():
		return ""
	case o.peer.Foreign && bus.Link(o.peer.Name) == nil, !o.peer.Foreign && bus.Engine(o.peer.Name) == nil:
		return o.peer.String() + " is no longer in the bus file"
	case o.peer.Foreign && o.engine.linkStopped(o.peer.Name):
		return o.peer.String() + " is down: " + ErrLinkStopped.Error()
	default:
		return o.peer.String() + " is down: " + cmp.Or(o.Obstacle, "connecting")
	}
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
		p := PointStatus{Kind: LinkReceiver, Destination: source.Bus, TopicSpace: space, SourceEngine: source.Engine, Received: count}
		if !r.Connected() {
			p.WaitingFor = source.String() + " is not connected"
		} else if len(holds[space]) > 0 {
			p.WaitingFor = fmt.Sprintf("%s; the messages stay at %s:%s:%s on %s",
				joinReasons(holds[space]), LinkTransmitter, e.Bus().Name, source.Engine, source.Bus)
		}
		points = append(points, p)
	}
	return points
}

func joinReasons(reasons []string) string {
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	if more := len(reasons) - maxReasons; more > 0 {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(reasons, "; ")
}
