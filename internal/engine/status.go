package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/stream"
)

// A Kind is a kind of message point.
type Kind string

// The kinds, under the names that operators see.
const (
	QueuePoint       Kind = "queue"
	RemoteQueuePoint Kind = "remote-queue"
	LinkTransmitter  Kind = "link-transmitter"
	LinkReceiver     Kind = "link-receiver"
)

// A PointStatus is one message point at one moment.
type PointStatus struct {
	Kind                  Kind
	Destination           string
	Depth, Bytes, InDoubt int64
	Oldest                int64 // when its oldest message arrived; 0 if it has none
	WaitingFor            string

	Consumers    int    // queue points
	Owner        string // remote points
	SourceEngine string // link receivers
	Received     uint64 // link receivers
}

// maxReasons is how many different reasons one point gives for waiting.
const maxReasons = 3

// Points describes every message point of the engine, in no order.
func (e *Engine) Points() []PointStatus {
	points := make([]PointStatus, 0, len(e.queues)+len(e.temporaries))
	for _, queues := range []map[string]*point.Queue{e.queues, e.temporaries} {
		for _, q := range queues {
			points = append(points, e.queueStatus(q))
		}
	}
	for _, o := range e.outbound {
		points = o.appendStatus(points)
	}
	for source, r := range e.inbound {
		if source.Bus != e.Bus.Name {
			points = append(points, e.receiverStatus(source, r))
		}
	}
	return points
}

func (e *Engine) queueStatus(q *point.Queue) PointStatus {
	p := PointStatus{Kind: QueuePoint, Destination: q.Name, Depth: q.Quota.Depth, Bytes: q.Quota.Bytes,
		Oldest: q.Oldest(), Consumers: q.Consumers()}
	if p.Depth > 0 && p.Consumers == 0 {
		p.WaitingFor = "no consumer is attached"
		if _, ok := e.owns(q.Name); !ok {
			p.WaitingFor = "the bus file no longer puts this queue on " + e.Self.Name
		}
	}
	p.WaitingFor = e.withLimits(p.WaitingFor, &q.Quota)
	return p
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
			p.Kind, p.Destination, p.Owner = LinkTransmitter, o.peer.Name, ""
		}
		if p.Depth > 0 {
			p.WaitingFor = cmp.Or(o.down(), joinReasons(holds[b]))
		}
		p.WaitingFor = o.engine.withLimits(p.WaitingFor, &b.Waiting)
		points = append(points, p)
	}
	return points
}

// down says why the peer cannot be reached, or returns "".
func (o *Outbound) down() string {
	switch bus := o.engine.Bus; {
	case o.Sender.Connected():
		return ""
	case o.peer.Foreign && bus.Link(o.peer.Name) == nil, !o.peer.Foreign && bus.Engine(o.peer.Name) == nil:
		return o.peer.String() + " is no longer in the bus file"
	default:
		return o.peer.String() + " is down: " + cmp.Or(o.Obstacle, "connecting")
	}
}

func (e *Engine) receiverStatus(source Source, r *stream.Receiver) PointStatus {
	p := PointStatus{Kind: LinkReceiver, Destination: source.Bus, SourceEngine: source.Engine, Received: r.Received()}
	if !r.Connected() {
		p.WaitingFor = source.String() + " is not connected"
	} else if holds := r.Holds(); len(holds) > 0 {
		p.WaitingFor = fmt.Sprintf("%s; the messages stay at %s:%s:%s on %s",
			joinReasons(holds), LinkTransmitter, e.Bus.Name, source.Engine, source.Bus)
	}
	return p
}

func joinReasons(reasons []string) string {
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	if more := len(reasons) - maxReasons; more > 0 {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(reasons, "; ")
}
