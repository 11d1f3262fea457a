package engine

import (
	"errors"
	"fmt"
	"math"

	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/stream"
	"busway/internal/topology"
)

// maxLag is how far, in milliseconds, syncs may lag while reliable-persistent messages are confirmed before theirs.
const maxLag = 100

// ErrFull says that a message must wait for room.
var ErrFull = errors.New("no room")

// Resolve finds the route for an address. It may be called anywhere.
func (e *Engine) Resolve(address string) (topology.Route, error) {
	a, err := topology.ParseAddress(address)
	if err != nil {
		return topology.Route{}, err
	}
	return e.Bus.Resolve(a)
}

// Prepare fits an application's message to its route. It should be called outside Do.
func (e *Engine) Prepare(route *topology.Route, m *message.Message, w message.Wishes) (err error) {
	if m.Level, err = route.Level(w.Level); err != nil {
		return fmt.Errorf("%w: %w", ErrNotAllowed, err)
	}
	if w.HasReplyTo {
		e.qualifyReplyTo(route, m)
	}
	return nil
}

// qualifyReplyTo gives a reply-to the name of this bus when its message leaves it.
func (e *Engine) qualifyReplyTo(route *topology.Route, m *message.Message) {
	if route.Link == nil {
		return
	}
	if qualified, changed := topology.QualifyReplyTo(m.ReplyTo(), e.Bus.Name); changed {
		m.SetReplyTo(qualified)
	}
}

// Room returns how many messages of the given size a route can take now. If none, retry is scheduled when that changes.
func (e *Engine) Room(route *topology.Route, size int64, retry *list.Task) (int64, error) {
	quota, err := e.quota(route)
	if err != nil {
		return 0, err
	}
	if level, _ := route.Level(message.AssuredPersistent); level == message.BestEffort {
		return math.MaxInt32, nil
	}
	return e.set.Room(quota, size, retry), nil
}

// Send puts a prepared message on the next point of its route, and returns the commit that must be durable before it
// is confirmed. If there is no room, the error is ErrFull, and retry is scheduled when there may be.
func (e *Engine) Send(route *topology.Route, m *message.Message, retry *list.Task) (store.Commit, error) {
	quota, err := e.quota(route)
	if err != nil {
		return 0, err
	}
	if e.set.Room(quota, 0, retry) == 0 {
		if m.Level == message.BestEffort {
			return 0, nil
		}
		return 0, ErrFull
	}
	return e.SendRegardless(route, m)
}

// SendRegardless is Send for a message that cannot wait, and must not be dropped.
func (e *Engine) SendRegardless(route *topology.Route, m *message.Message) (store.Commit, error) {
	if err := e.place(route, m, false); err != nil || !m.Level.Persistent() {
		return 0, err
	}
	if m.Level == message.ReliablePersistent {
		if e.openSince == 0 {
			e.openSince = e.Now()
		}
		if e.lagSince == 0 {
			e.lagSince = e.openSince
		}
		if lag := e.Now() - e.lagSince; lag >= 0 && lag < maxLag && e.failure == nil {
			return 0, nil
		}
	}
	return e.journal.Open(), nil
}

// quota returns the limits of the next point of a route.
func (e *Engine) quota(route *topology.Route) (*list.Quota, error) {
	switch {
	case route.Owner == e.Self.Name:
		q, err := e.localQueue(route)
		if err != nil {
			return nil, err
		}
		return &q.Quota, nil
	case route.Temporary:
		return &e.unlimited, nil
	default:
		return &e.Outbound(nextHop(route)).backlog(route.Destination).Waiting, nil
	}
}

// place appends a message to the next point of its route, whether or not that has room.
func (e *Engine) place(route *topology.Route, m *message.Message, durableWork bool) error {
	m.Arrived, m.Target = e.Now(), ""
	if route.Owner == e.Self.Name {
		q, err := e.localQueue(route)
		if err == nil {
			q.Append(m, durableWork)
		}
		return err
	}
	if m.Hops >= message.MaxHops {
		return errTooManyHops
	}
	if route.Temporary {
		m.Target = route.Destination
	}
	sender := e.Outbound(nextHop(route)).Sender
	lane := stream.Lane{Bus: route.Bus, Destination: route.Lane(), Priority: m.Priority, Level: m.Level, Hops: m.Hops}
	if err := sender.Admits(lane); err != nil {
		return fmt.Errorf("%w: %w", ErrLimit, err)
	}
	sender.Append(lane, m, durableWork)
	return nil
}
