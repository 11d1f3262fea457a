package engine

import (
	"fmt"
	"math"

	"busway/internal/history"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/stream"
	"busway/internal/topic"
	"busway/internal/topology"
)

const (
	// maxLag is how far, in milliseconds, syncs may lag while reliable-persistent messages are confirmed before theirs.
	maxLag = 100
	// uncertainRoom is the room that a topic space or partitioned queue with limits promises. Which point is full
	// depends on the message, so its producers only learn that by sending.
	uncertainRoom = 256
)

// An Outgoing is a message on its way to its next points.
type Outgoing struct {
	Route   *topology.Route
	Message message.Message
	// Mediated says that it has passed its destination's mediation, if that has one.
	Mediated bool

	owner    string // the engine whose point has been chosen for it
	inTurn   bool   // that was by taking turns
	ahead    int    // messages for the same queue that will be placed before it, in its transaction
	replaces bool   // a message here is removed along with its placing
	early    *verdict

	// For a publication.
	audience  *audience
	publisher *Client // if it is connected here
	addressed bool    // its audience is one subscription, whatever its topic
	from      string  // the engine of this bus that it came from, if any
	label     stream.Label
}

// next returns the route to the points that the message goes to next.
func (o *Outgoing) next() *topology.Route {
	if md := o.Route.Mediation; md != nil && !o.Mediated {
		return md.Point
	}
	return o.Route
}

// Resolve finds the route for an address. markedTopic says that the client calls it a topic. It may be called anywhere.
func (e *Engine) Resolve(address string, markedTopic bool) (topology.Route, error) {
	a, err := topology.ParseAddress(address)
	if err != nil {
		return topology.Route{}, err
	}
	a.MarkedTopic = markedTopic
	return e.Bus().Resolve(a)
}

// ResolveTarget is Resolve for an address that is to be sent to.
func (e *Engine) ResolveTarget(address string, markedTopic bool) (topology.Route, error) {
	route, err := e.Resolve(address, markedTopic)
	if err != nil {
		return route, err
	}
	if route.Publish {
		if err := topic.CheckName(route.Topic); err != nil {
			return route, fmt.Errorf("%w %q: %w", topology.ErrBadAddress, address, err)
		}
	}
	return route, maySend(&route)
}

func maySend(route *topology.Route) error {
	if err := route.MaySend(); err != nil {
		return fmt.Errorf("%w: %w", errSendNotAllowed, err)
	}
	return nil
}

// Prepare fits an application's message to its route. It should be called outside Do.
func (e *Engine) Prepare(o *Outgoing, w message.Wishes) (err error) {
	if o.Message.Level, err = o.Route.Level(w.Level); err != nil {
		return fmt.Errorf("%w: %w", ErrNotAllowed, err)
	}
	if o.Mediated = o.Route.AtMediation; !w.HasPriority && o.Route.Priority >= 0 {
		o.Message.SetPriority(uint8(o.Route.Priority))
	}
	if w.HasReplyTo && o.Route.Link != nil {
		e.qualifyReplyTo(&o.Message)
	}
	return nil
}

// qualifyReplyTo gives a reply-to the name of this bus, as its message leaves it.
func (e *Engine) qualifyReplyTo(m *message.Message) {
	replyTo, markedTopic := m.ReplyTo()
	qualified, changed := topology.QualifyReplyTo(replyTo, e.Bus().Name)
	if !changed {
		return
	}
	// A reply will not say that it is for a topic, so one in the default space must name that.
	if markedTopic {
		if route, err := e.Resolve(replyTo, true); err == nil && route.Publish && !route.Temporary {
			qualified = topology.Address{Destination: route.Destination, Bus: route.Bus, Topic: route.Topic}.String()
		}
	}
	m.SetReplyTo(qualified)
}

// Room returns how many messages of the given size a route can take now. If none, retry is scheduled when that changes.
func (e *Engine) Room(route *topology.Route, size int64, retry *list.Task) (int64, error) {
	route, err := e.Current(route)
	if err != nil {
		return 0, err
	}
	level, _ := route.Level(message.AssuredPersistent)
	route = (&Outgoing{Route: route, Mediated: route.AtMediation}).next()
	quota, err := e.quota(route, route.Owner)
	if err != nil {
		return 0, err
	}
	if level == message.BestEffort {
		return math.MaxInt32, nil
	}
	room := e.set.Room(quota, size, retry)
	if q := route.Queue; q != nil && route.Owner == "" && !q.SetAside && q.MaxDepth+q.MaxBytes != 0 {
		room = min(room, uncertainRoom)
	}
	return room, nil
}

// Send puts a prepared and matched message on its next points, and returns the commit that must be durable before it
// is confirmed. If there is no room, the error is ErrFull, and retry is scheduled when there may be.
func (e *Engine) Send(o *Outgoing, retry *list.Task) (store.Commit, error) {
	switch full, err := e.obstacle(o); {
	case err != nil:
		return 0, err
	case full == nil:
		if e.arrived++; o.early == nil || !e.passOnEarly(o) {
			e.place(o, false)
		}
		return e.confirmation(o.Message.Level), nil
	case o.Message.Level == message.BestEffort:
		e.recordDropped(o, noRoomForBestEffort)
		return 0, nil
	default:
		e.set.Room(full, 0, retry)
		return 0, ErrFull
	}
}

// SendRegardless is Send for a message that cannot wait, and must not be dropped.
func (e *Engine) SendRegardless(o *Outgoing) error {
	_, err := e.obstacle(o)
	if err == nil {
		e.place(o, false)
	}
	return err
}

// confirmation returns the commit that the confirmation of a message which has just been placed waits for.
func (e *Engine) confirmation(level message.Level) store.Commit {
	if !level.Persistent() {
		return 0
	}
	if level == message.ReliablePersistent {
		if e.openSince == 0 {
			e.openSince = e.Now()
		}
		if e.lagSince == 0 {
			e.lagSince = e.openSince
		}
		if lag := e.Now() - e.lagSince; lag >= 0 && lag < maxLag && e.failure == nil {
			return 0
		}
	}
	return e.journal.Open()
}

// quota returns the limits of a route's next point, on the given owner. A topic space, or a partitioned queue as a
// whole, has none but the disk's.
func (e *Engine) quota(route *topology.Route, owner string) (*list.Quota, error) {
	switch {
	case route.Link != nil:
		to, err := e.foreignOutbound(route.NextHop)
		if err != nil || route.Temporary {
			return &e.unlimited, err
		}
		return &to.backlog("").Waiting, nil
	case e.fansOut(route) && route.Temporary && !e.temporaryTopics[route.Destination]:
		return nil, temporaryEnded(route)
	case owner == e.Self.Name && !route.Publish:
		q, err := e.localQueue(route)
		if err != nil {
			return nil, err
		}
		if route.Queue.DeduplicateWindow > 0 && e.duplicates.quota.Full() {
			return &e.duplicates.quota, nil
		}
		return &q.Quota, nil
	case owner == "" || route.Temporary:
		return &e.unlimited, nil
	default:
		return &e.Outbound(Peer{Name: owner}).backlog(route.Destination).Waiting, nil
	}
}

// obstacle chooses a message's next point. It returns an error if the message cannot be placed at all, and otherwise
// the quota that has no room for it, or nil.
func (e *Engine) obstacle(o *Outgoing) (*list.Quota, error) {
	if !o.Route.IsOf(e.Bus()) && !o.addressed {
		if err := e.reauthorise(o); err != nil {
			return nil, err
		}
		if err := e.reroute(o); err != nil {
			return nil, err
		}
	}
	route := o.next()
	o.owner = e.choose(route, o)
	quota, err := e.quota(route, o.owner)
	if e.mustWaitForItsTime(o) {
		quota = &e.queue(delayedPrefix + route.NextHop).Quota
	}
	switch {
	case err != nil:
		return nil, err
	case e.diskStops(o) && o.audience != nil:
		return quota, nil
	case o.audience != nil:
		return e.fullInAudience(o), nil
	case o.owner == e.Self.Name:
	case o.Message.Hops >= message.MaxHops:
		return nil, errTooManyHops
	default:
		if err := e.senderFor(o).Admits(laneOf(o)); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrLimit, err)
		}
	}
	if quota.Full() || e.diskStops(o) {
		return quota, nil
	}
	return nil, nil
}

// diskStops lets work that takes a message off this disk use half of the reserve, or a backlog that only such work
// consumes could never drain.
func (e *Engine) diskStops(o *Outgoing) bool {
	return e.set.Disk() == list.DiskCritical || e.set.DiskLow() && !o.replaces
}

func (e *Engine) senderFor(o *Outgoing) *stream.Sender {
	if o.Route.Link != nil {
		return e.Outbound(Peer{Name: o.Route.NextHop, Foreign: true}).Sender
	}
	return e.Outbound(Peer{Name: o.owner}).Sender
}

func laneOf(o *Outgoing) stream.Lane {
	m, route := &o.Message, o.next()
	return stream.Lane{Bus: route.Bus, Destination: route.Lane(), Priority: m.Priority, Level: m.Level, Hops: m.Hops}
}

// place appends a message to its next points, whether or not they have room. In this Do, obstacle has found no error.
func (e *Engine) place(o *Outgoing, durableWork bool) {
	route, m := o.next(), &o.Message
	m.Arrived, m.Target = e.Now(), o.Route.Topic
	if m.Sender != "" && !e.keepsSender(route) {
		m.Sender = ""
	}
	m.RFH2 = m.RFH2 || o.from == "" && route.RFH2 // an engine of this bus has gone by the alias, and this one has not
	e.passTurn(route, o)
	switch {
	case e.mustWaitForItsTime(o):
		e.keepUntilDue(o, durableWork)
	case o.audience != nil:
		e.publish(o, durableWork)
	case o.owner == e.Self.Name:
		q, _ := e.localQueue(route)
		if route.Queue.DeduplicateWindow > 0 && !e.isFirst(route, m) && !m.Moved {
			e.set.Record(history.Event{Fate: history.Duplicate, Point: q.Quota.Point}, m)
			return
		}
		m.Moved = m.Moved && route != o.Route // a mediation point is not yet its queue
		q.Append(m, durableWork)
	default:
		if route.Temporary {
			m.Target = route.Destination
		}
		e.senderFor(o).Append(laneOf(o), m, durableWork)
	}
}

const noRoomForBestEffort = "it was best effort, and there was no room"

func (e *Engine) recordDropped(o *Outgoing, why string) {
	e.set.Record(history.Event{Fate: history.Dropped, Point: e.pointOn(o.next(), o.owner), Detail: why}, &o.Message)
}
