package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/stream"
	"busway/internal/topic"
	"busway/internal/topology"
)

// MatchArrivals finds who wants the publications among a source's items. It must be called outside Do.
func (e *Engine) MatchArrivals(from Source, items []stream.Item) {
	var lane stream.Lane
	var route topology.Route
	for i := range items {
		item := &items[i]
		if item.Kind != stream.MessageItem {
			continue
		}
		if item.Lane.Destination != lane.Destination || item.Lane.Bus != lane.Bus {
			lane = item.Lane
			route, _ = e.resolveLane(from, lane)
		}
		switch m := &item.Message; {
		case !e.fansOut(&route), route.Mediation != nil && from.Bus != e.Bus().Name:
		case e.addressed(from, item.Lane) != 0:
			item.Prepared = e.directory.only(e.addressed(from, item.Lane), m)
		case route.Temporary:
			item.Prepared = e.directory.match(temporaryTarget(m, &route), "", m, nil, false)
		default:
			// Within a bus, only the engine that a publication enters by sends it on.
			name, _ := topology.TopicBelow(route.Topic, m.Target) // check reports the error
			item.Prepared = e.directory.match(route.Destination, name, m, nil, from.Bus != e.Bus().Name)
		}
	}
}

// addressed returns the ID of the one subscription that a lane's publications are for, or 0.
func (e *Engine) addressed(from Source, lane stream.Lane) (id uint64) {
	if text, ok := strings.CutPrefix(lane.Mapped, subscriptionPrefix); ok && from.Bus == e.Bus().Name {
		id, _ = strconv.ParseUint(text, 16, 64)
	}
	return id
}

// resolveLane resolves a foreign bus's address by this bus's definitions. An engine of this bus has done so already.
func (e *Engine) resolveLane(from Source, lane stream.Lane) (topology.Route, error) {
	if from.Bus == e.Bus().Name {
		return e.Bus().ResolveFinal(lane.Bus, lane.Destination)
	}
	return e.Bus().ResolveArrival(lane.Bus, lane.Destination, "")
}

// temporaryTarget returns the destination that a message in a shared lane is for, as long as that is one of the lane's.
func temporaryTarget(m *message.Message, route *topology.Route) string {
	lane := route.Lane()
	if unique, ok := strings.CutPrefix(m.Target, strings.TrimSuffix(lane, "0")); ok && !strings.Contains(unique, "_") && topology.IsTemporary(m.Target) {
		return m.Target
	}
	return lane
}

// arrivals places the messages of one lane, by the same way as an application's.
type arrivals struct {
	engine *Engine
	from   string // the sender, if it is of this bus
	to     topology.Address
	route  topology.Route
	topic  string // the route's own, from an alias
	err    error  // why there is no route
	user   string // the link's, if the lane comes over one
	only   string // the queue of the one subscription that the lane is for, if there is one

	exception string // where undeliverable messages go
	block     bool   // or that they stay at their sender
	wait      string // why none must be placed on this connection

	current Outgoing
}

func (e *Engine) newArrivals(from Source, lane stream.Lane, sameFile bool) *arrivals {
	a := &arrivals{engine: e, to: topology.Address{Destination: lane.Destination, Bus: lane.Bus}}
	if a.to.Bus == e.Bus().Name {
		a.to.Bus = ""
	}
	a.route, a.err = e.resolveLane(from, lane)
	if a.topic = a.route.Topic; e.addressed(from, lane) != 0 {
		a.only = lane.Mapped
	}
	if link := e.Bus().Link(from.Bus); link != nil {
		a.exception, a.block, a.user = link.Exception, link.Block, link.UserOf(from.Bus)
		if a.err == nil {
			a.err = cmp.Or(e.Bus().MaySend(a.user, &a.route), maySend(&a.route))
		}
		if err := a.route.Admits(lane.Level); a.err == nil && err != nil {
			a.err = fmt.Errorf("%w: %w", ErrNotAllowed, err)
		}
		return a
	} else if from.Bus != e.Bus().Name { // a reload has removed the link, and its connection is about to close
		a.wait = fmt.Sprintf("the bus file of %s no longer has a link to %s", e.name, from.Bus)
		return a
	}
	if link := e.Bus().Link(from.For); link != nil {
		a.exception = link.Exception
	}
	if a.from = from.Engine; !sameFile && a.route.Link == nil && !slices.Contains(a.route.Owners, e.Self.Name) && !e.fansOut(&a.route) {
		// In a rolling change, this engine may be the one whose file is out of date.
		a.wait = fmt.Sprintf("the bus files of %s and %s differ, and that of %[2]s does not put %[3]q there",
			from.Engine, e.Self.Name, lane.Destination)
	}
	return a
}

// check makes an item the current message, and returns what stands in its way, as Engine.obstacle does.
func (a *arrivals) check(item *stream.Item) (*list.Quota, error) {
	a.current = Outgoing{Route: &a.route, Message: item.Message, Mediated: a.from != "", from: a.from, label: item.Label}
	if a.user != "" {
		a.current.Message.Sender = a.user
	}
	if a.err != nil {
		return nil, a.err
	}
	if item.Message.Origin.Mapped {
		a.current.Message.Hops = 0 // so that it keeps its order on the way to a mediation, whichever path it came by
	}
	var err error
	if a.current.audience, _ = item.Prepared.(*audience); a.route.Temporary {
		a.route.Destination = temporaryTarget(&item.Message, &a.route)
	} else if a.route.Topic, err = topology.TopicBelow(a.topic, item.Message.Target); err != nil {
		return nil, err
	} else if a.from == "" && a.route.Link == nil && a.route.Topic != "" {
		if !a.route.Publish {
			return nil, fmt.Errorf("%w %q on bus %s: it is not a topic space", topology.ErrUnknownDestination, a.to.Destination, a.route.Bus)
		}
		if err := topic.CheckName(a.route.Topic); err != nil {
			return nil, fmt.Errorf("%w: %w", topology.ErrBadAddress, err)
		}
	}
	return a.engine.obstacle(&a.current)
}

// space returns the topic space under which a mapped publication is remembered, before its mediation or after.
func (a *arrivals) space() string {
	if space, ok := topology.MediationOf(a.route.Destination); ok {
		return space
	}
	return cmp.Or(a.only, a.route.Destination)
}

// Obstacle implements stream.Sink.
func (a *arrivals) Obstacle(item *stream.Item, retry *list.Task) stream.Obstacle {
	e := a.engine
	full, err := a.check(item)
	switch {
	case a.wait != "" || item.Lane.Level == message.BestEffort:
		return stream.Obstacle{Reason: a.wait}
	case e.set.DiskLow():
		e.set.Room(&e.unlimited, 0, retry)
		return e.diskObstacle()
	case item.Message.Origin.Mapped && !e.origins.admits(a.space(), &item.Message):
		e.After(time.Minute, func() { e.set.Schedule(retry) })
		return obstaclef(Held, "%s already remembers %d origins of publications", e.name, MaxOrigins)
	case err != nil && a.block && !isTemporaryEnded(&a.route, err):
		if errors.Is(err, ErrLimit) {
			e.After(tickEvery, func() { e.set.Schedule(retry) })
		}
		return obstaclef(Held, "%s cannot deliver a message, and its link has `on-failure: block`: %v", e.name, err)
	case full == nil:
		return stream.Obstacle{}
	case a.route.Link != nil && !e.mustWaitForItsTime(&a.current) && e.senderFor(&a.current).Empty(laneOf(&a.current), retry):
		// A message passes a full transmitter queue if its own lane there is empty. The lanes share that limit, so
		// otherwise one that is stuck would stop them all, and a ring of full queues would wait for itself for ever.
		retry.Cancel()
		return stream.Obstacle{}
	}
	switch e.set.Room(full, 0, retry); {
	case a.current.next() != &a.route:
		return obstaclef(TargetFull, "the mediation of %s has no room on %s", a.route.Destination, e.name)
	case a.current.audience != nil:
		return obstaclef(TargetFull, "a subscription or remote publication point of %s is full on %s", a.route.Destination, e.name)
	case a.current.owner == e.Self.Name:
		return obstaclef(TargetFull, "queue %s is full on %s", a.route.Destination, e.name)
	case a.route.Link == nil:
		return obstaclef(TargetFull, "the remote queue point for %s is full on %s", a.route.Destination, e.name)
	default:
		return obstaclef(TargetFull, "the transmitter queue for %s is full on %s", a.route.NextHop, e.name)
	}
}

// Place implements stream.Sink.
func (a *arrivals) Place(item *stream.Item) {
	e, m := a.engine, &a.current.Message
	switch full, err := a.check(item); {
	case full != nil && m.Level == message.BestEffort:
		e.recordDropped(&a.current, noRoomForBestEffort)
	case err != nil && isTemporaryEnded(&a.route, err):
		e.recordDropped(&a.current, err.Error())
	case err != nil:
		to := a.to
		if topology.IsTemporary(m.Target) {
			to.Destination = m.Target
		}
		x := undeliverable(m, to, err)
		if !topology.IsTemporary(to.Destination) {
			to.Topic = item.Message.Target
		}
		if x.Retry = e.retryAt(to); a.from != "" {
			x.Retry = finalRetry + x.Retry
		}
		e.Except(m, x, a.exception)
	case !m.Origin.Mapped || a.route.Link != nil || a.dropTaken():
		e.arrived++
		e.place(&a.current, true)
	}
}

// dropTaken leaves out the points that have had the current publication by another path, and reports whether any remain.
func (a *arrivals) dropTaken() bool {
	e, o, space := a.engine, &a.current, a.space()
	switch {
	case a.from == "" && !e.firstCopy(space, &o.Message, true):
		return false
	case o.audience == nil && o.owner != e.Self.Name, e.firstCopy(space, &o.Message, false):
		return true
	case o.audience != nil:
		o.audience = &audience{engines: o.audience.engines, direct: o.audience.direct, served: o.audience.served}
		return true
	}
	return false
}
