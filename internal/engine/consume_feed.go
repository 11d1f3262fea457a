package engine

import (
	"errors"
	"fmt"
	"slices"

	"busway/internal/budget"
	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/selector"
	"busway/internal/store"
	"busway/internal/topic"
	"busway/internal/topology"
)

// A Feed is a consumer as its door sees it, whichever engine has the messages. Calls that may have to wait for the
// disk or another engine take a function, which is called inside a Do: this one, or a later one.
type Feed interface {
	// SetCredit and Collect are as for point.Consumer.
	SetCredit(credit int, drain bool)
	Collect(spare []point.Delivery) (deliveries []point.Delivery, drained bool)
	// Settle ends a delivery, and Claim hands it to a transaction.
	Settle(ticket any, o point.Outcome)
	Claim(ticket any, t *Transaction)
	// Flush calls done when all that has been settled is durable.
	Flush(done func(error))
	// Err says why the feed has failed, after which it gives nothing more. It must still be closed.
	Err() error
	// Close ends the consumer, and with unsubscribe its durable subscription too. It calls done as Flush does.
	Close(how point.Leaving, unsubscribe bool, done func(error))
}

// A Request is a consumer's Spec, checked and ready to open.
type Request struct {
	remote.Spec
	Route  topology.Route // unless it resumes a subscription
	Client *Client        // nil if it is another engine's
	// Account is charged for the messages that wait for the consumer, or that it holds.
	Account *budget.Account

	// Mediates is the external mediation whose point it consumes from, if any.
	Mediates *topology.Mediation

	suspended bool
	selector  *selector.Selector
	pattern   topic.Pattern
}

// NewRequest checks what a consumer asks for. It may be called anywhere.
func (e *Engine) NewRequest(spec remote.Spec) (_ *Request, err error) {
	r := &Request{Spec: spec}
	if spec.Resume {
		return r, nil
	}
	if r.Route, err = e.Resolve(spec.Address, spec.MarkedTopic); err != nil {
		return nil, err
	}
	if err := e.MayConsume(r); err != nil {
		return nil, err
	}
	if r.selector, err = selector.Parse(spec.Selector); err != nil {
		return nil, kindedError{err.Error(), ErrBadFilter}
	}
	if r.suspended = !r.Route.ReceiveAllowed; r.Route.AtMediation {
		r.Mediates, r.Route, r.suspended = r.Route.Mediation, *r.Route.Mediation.Point, false
	}
	switch route := &r.Route; {
	case route.Link != nil:
		return nil, fmt.Errorf("%w: %q is on the foreign bus %s, to which applications of %s can only send; connect to an engine of %[3]s",
			ErrNotAllowed, route.Destination, route.Bus, e.Bus().Name)
	case !route.Publish:
		// A client may mark a queue as durable or shared, which it is anyway.
		r.Subscription, r.Shared, r.NoLocal = remote.SubscriptionName{}, false, false
		return r, nil
	case route.Temporary && r.Subscription.Durable:
		return nil, fmt.Errorf("%w %q: a temporary topic cannot have a durable subscription", topology.ErrBadAddress, spec.Address)
	}
	r.Browse = false // a topic's source says `copy` too
	if r.pattern, err = topic.ParsePattern(r.Route.Topic); err != nil {
		return nil, fmt.Errorf("%w %q: %w", topology.ErrBadAddress, spec.Address, err)
	}
	return r, nil
}

func (e *Engine) openAt(owner string, r *Request, wake func(), ready func(remote.Spec, error)) Feed {
	if requester := e.requesters[owner]; requester != nil {
		return requester.open(r, wake, ready)
	}
	return e.openHere(r, wake, ready)
}

// A localFeed is a consumer of one of this engine's points.
type localFeed struct {
	engine       *Engine
	consumer     *point.Consumer // nil if it was refused, or has been closed
	subscription *subscription
	resumed      bool
	refusal      error        // by a queue
	changed      store.Commit // the last with a settlement of its own
}

func (e *Engine) openHere(r *Request, wake func(), ready func(remote.Spec, error)) *localFeed {
	f := &localFeed{engine: e, resumed: r.Resume}
	if !r.Route.Publish && !r.Resume {
		q, err := e.ownQueue(&r.Route)
		if err == nil {
			err = f.consume(q, r, r.selector, wake)
		}
		f.refusal = exclusive(r.Route.Destination, err)
		ready(r.Spec, f.refusal)
		return f
	}
	s, err := e.subscribe(r)
	if err == nil {
		err = f.consume(s.queue, r, nil, wake)
	}
	if err != nil {
		ready(r.Spec, exclusive(r.Subscription.String(), err))
		return f
	}
	f.subscription = s
	s.whenKnown(func() {
		if f.consumer != nil {
			got := s.Spec
			got.Resolved = s.Space
			ready(got, nil)
		}
	})
	return f
}

func (f *localFeed) consume(q *point.Queue, r *Request, s *selector.Selector, wake func()) (err error) {
	if f.consumer, err = q.Consume(s, r.Browse, wake); err == nil {
		f.consumer.Label, f.consumer.Charge.Account = r.Consumer, r.Account
	}
	return err
}

func (e *Engine) ownQueue(route *topology.Route) (*point.Queue, error) {
	if !slices.Contains(route.Owners, e.Self.Name) {
		return nil, fmt.Errorf("%w %q: the bus file of %s puts it on %s", topology.ErrUnknownDestination, route.Destination, e.Self.Name, route.Queue.Member)
	}
	return e.localQueue(route)
}

func exclusive(name string, err error) error {
	if errors.Is(err, point.ErrExclusive) {
		return fmt.Errorf("%q is %w: %w", name, ErrInUse, err)
	}
	return err
}

func (f *localFeed) SetCredit(credit int, drain bool) {
	if f.consumer != nil {
		f.consumer.SetCredit(credit, drain)
	}
}

func (f *localFeed) Collect(spare []point.Delivery) ([]point.Delivery, bool) {
	if f.consumer == nil {
		return spare, false
	}
	return f.consumer.Collect(spare)
}

func (f *localFeed) Settle(ticket any, o point.Outcome) {
	if entry, ok := ticket.(*list.Entry); ok && f.consumer != nil {
		if f.consumer.Settle(entry, o); entry.List().Persistent() {
			f.changed = f.engine.Pending()
		}
	}
}

func (f *localFeed) claim(ticket any) (point.Claim, bool) {
	if entry, ok := ticket.(*list.Entry); ok && f.consumer != nil {
		return f.consumer.Claim(entry)
	}
	return point.Claim{}, false
}

func (f *localFeed) Claim(ticket any, t *Transaction) {
	if claim, ok := f.claim(ticket); ok {
		t.claims = append(t.claims, claim)
	} else if ticket != nil {
		t.Doom(errNoLongerHeld)
	}
}

func (f *localFeed) Flush(done func(error)) { f.engine.afterCommit(f.changed, func() { done(nil) }) }

func (f *localFeed) Err() error { return f.refusal }

func (f *localFeed) Close(how point.Leaving, unsubscribe bool, done func(error)) {
	e, s := f.engine, f.subscription
	var refusal error
	if f.consumer != nil {
		f.consumer.Close(how)
		f.consumer = nil
		switch {
		case s == nil:
		case s.MovedTo != nil: // only its successor can end it
			if unsubscribe && s.Subscription.Durable {
				refusal = fmt.Errorf("the subscription %q %w just now, as it is moving; try again", s.label(), ErrUnreachable)
			}
		case s.queue.Consumers() > 0:
			if unsubscribe && f.resumed {
				refusal = s.inUse()
			}
		case !s.Subscription.Durable:
			e.unsubscribe(s)
		case unsubscribe:
			e.unsubscribe(s)
			f.changed = e.Pending()
		}
	}
	e.afterCommit(f.changed, func() { done(refusal) })
}
