package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"busway/internal/remote"
)

// A draining engine moves each named subscription to the subscription home in three steps. Each is stored before the
// next, and may be repeated.
//
//  1. MovedTo: it chooses the successor's ID, and has the home make that and tell every engine.
//  2. Adopted: consumers follow, and the messages here are handed on. Publishers still send them here.
//  3. Withdrawn: it tells every engine to forget the old subscription. Each then addresses its copies to the successor,
//     and marks any other copy that comes here as served, so a publication takes exactly one of the two ways.
//
// The old subscription stays, to pass on whatever was on its way, for as long as it has a successor.

// followWithin is how long a successor that is not durable waits for the consumers of the subscription that it was.
const followWithin = time.Minute

// moveSubscriptions takes each subscription that should move one step further. Once a second is often enough.
func (e *Engine) moveSubscriptions() {
	if e.Draining() {
		for _, s := range e.named {
			if !e.moving[s] {
				s.MovedTo, e.moving[s] = &addressee{e.Bus().SubscriptionHome, e.Random()}, true
				e.saveSubscription(s)
			}
		}
	}
	for s := range e.moving {
		if s.left && !e.hasSuccessor(s) {
			e.unsubscribe(s)
		} else if !s.left && !s.busy && (!s.Adopted || s.caughtUp || s.Withdrawn || s.queue.Quota.Depth == 0) {
			s.busy = true
			e.journal.WhenDurable(func() { e.moveOn(s, func() { s.busy = false }) })
		}
	}
}

func (e *Engine) hasSuccessor(s *subscription) bool {
	here, elsewhere := e.named[s.Subscription], e.namedElsewhere[s.Subscription]
	return here != nil && slices.Contains(here.Ancestors, s.ID) || elsewhere != nil && slices.Contains(elsewhere.Ancestors, s.ID)
}

func (e *Engine) moveOn(s *subscription, done func()) {
	home := e.requesters[s.MovedTo.Engine]
	switch {
	case s.deleted:
	case !s.Adopted && home == nil:
		// The engine chosen has left the bus. The move starts afresh, if this one is still draining.
		s.MovedTo = nil
		delete(e.moving, s)
		e.saveSubscription(s)
		done()
	case !s.Adopted:
		successor := storedSubscription{Spec: s.Spec, ID: s.MovedTo.ID, Space: s.Space, Topic: s.Topic, Ancestors: append(slices.Clone(s.Ancestors), s.ID)}
		detail, _ := json.Marshal(successor) // plain structs always encode
		home.ask(remote.Note{Kind: remote.Adopt, Detail: detail}, func(_ remote.Reply, err error) {
			if done(); err == nil && !s.deleted {
				s.Adopted, e.feedsStale = true, true
				s.queue.Quota.Point = e.subscriptionPoint(s).ID
				delete(e.named, s.Subscription)
				e.saveSubscription(s)
			}
		})
	case !s.Withdrawn:
		e.directory.change(s.Space, func(*spaceDirectory) { s.Withdrawn = true })
		e.withdrawDemand(s.interest())
		e.saveSubscription(s)
		e.journal.WhenDurable(func() { e.moveOn(s, done) })
	default:
		e.askAll(remote.Note{Kind: remote.Uninterested, Count: s.ID}, func(err error) {
			s.left = err == nil
			done()
		})
	}
}

// askAll asks every other engine, and calls done with the first error.
func (e *Engine) askAll(n remote.Note, done func(error)) {
	all(slices.Collect(maps.Values(e.requesters)), func(r *Requester, done func(error)) {
		r.ask(n, func(_ remote.Reply, err error) { done(err) })
	}, done)
}

// adopt makes the successor of another engine's subscription. It calls done once that is durable, and every engine knows.
func (e *Engine) adopt(record []byte, done func(error)) {
	s, err := parseSubscription(record)
	switch {
	case err != nil:
	case s.Subscription.Name == "" || len(s.Ancestors) == 0:
		err = errors.New("a subscription that moves needs a name and an ancestor")
	case e.subscriptions[s.queueName()] != nil:
		s = e.subscriptions[s.queueName()]
	case e.named[s.Subscription] != nil:
		err = s.inUse()
	case len(e.subscriptions) >= MaxSubscriptions:
		err = e.tooManySubscriptions()
	default:
		e.addSubscription(s, e.spaceOf(s))
		e.saveSubscription(s)
		e.demand(s.interest(), func() {})
		if e.feedsStale = true; !s.Subscription.Durable {
			e.endIfAbandoned(s)
		}
	}
	if err != nil {
		done(err)
		return
	}
	e.journal.WhenDurable(func() { e.askAll(interested(s.interest()), done) })
}

// endIfAbandoned is for a successor whose last consumer may have left before it could follow.
func (e *Engine) endIfAbandoned(s *subscription) {
	e.After(followWithin, func() {
		if !s.deleted && s.MovedTo == nil && s.queue.Consumers() == 0 {
			e.unsubscribe(s)
		}
	})
}

// DeleteSubscription deletes the subscription that a point is, unless dryRun, and returns how many messages it has.
func (e *Engine) DeleteSubscription(pointID string, dryRun bool) (int64, error) {
	for _, s := range e.subscriptions {
		switch depth := s.queue.Quota.Depth; {
		case s.queue.Quota.Point != pointID || s.Adopted:
		case s.queue.Consumers() > 0:
			return 0, fmt.Errorf("the subscription %q is %w: close its consumers first", s.label(), ErrInUse)
		case s.MovedTo != nil:
			return 0, fmt.Errorf("the subscription %q is moving to %s; delete it there in a moment", s.label(), s.MovedTo.Engine)
		default:
			if !dryRun {
				e.unsubscribe(s)
			}
			return depth, nil
		}
	}
	return 0, fmt.Errorf("%s has no subscription %q", e.Self.Name, pointID)
}
