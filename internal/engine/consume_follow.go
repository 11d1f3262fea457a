package engine

import (
	"cmp"
	"slices"

	"busway/internal/point"
	"busway/internal/remote"
)

// A followingFeed is an application's consumer, which stays attached when its queue or subscription moves. It then
// opens a feed in the new place, and keeps the old one, with no credit, until its deliveries are settled.
type followingFeed struct {
	engine  *Engine
	request *Request
	wake    func()
	ready   func(remote.Spec, error) // until it has been called
	err     error

	place          place
	first, current *followedFeed // the tickets of the first are its own; all others' are followedTickets
	retired        []*followedFeed
	closing        int      // retired feeds whose closing is not yet durable
	closed         []func() // waits for that
	unflushed      error    // why a settlement of a retired feed may not hold, until Flush has reported it

	credit   int
	draining bool
}

type followedFeed struct {
	Feed
	unsettled int
}

type followedTicket struct {
	feed   *followedFeed
	ticket any
}

// A place is where a consumer's messages are.
type place struct {
	suspended   bool
	destination string
	owners      []string
}

func (e *Engine) placeOf(r *Request) place {
	named := r.Subscription.Name != "" && !r.Route.Temporary
	// On a draining engine, only what would be lost with the connection is still delivered.
	p := place{suspended: r.suspended || e.Draining() && !r.Route.Temporary && (named || !r.Route.Publish)}
	if named {
		p.owners = []string{e.homeOf(r.Subscription)}
	} else {
		p.destination, p.owners = r.Route.Destination, r.Route.Owners
	}
	return p
}

func (e *Engine) openIn(p place, r *Request, wake func(), ready func(remote.Spec, error)) Feed {
	switch {
	case p.suspended:
		ready(r.Spec, nil)
		return new(suspendedFeed)
	case len(p.owners) > 1:
		return e.gather(r, wake, ready)
	case len(p.owners) == 1:
		return e.openAt(p.owners[0], r, wake, ready)
	default:
		return e.openHere(r, wake, ready)
	}
}

// Open starts a consumer. ready is called once, with what the consumer has got or why it is refused, unless the feed
// is closed first. The feed must be closed either way. wake is called when Collect or Err has something new.
func (e *Engine) Open(r *Request, wake func(), ready func(remote.Spec, error)) Feed {
	f := &followingFeed{engine: e, request: r, wake: wake, ready: ready}
	f.open(e.placeOf(r))
	if f.first = f.current; !r.Browse {
		e.feeds[f] = true
		e.feedsStale = e.feedsStale || !r.Resume && !r.Route.IsOf(e.Bus()) && r.Mediates == nil
	}
	return f
}

func (f *followingFeed) open(p place) {
	opened := new(followedFeed)
	f.place, f.current = p, opened
	opened.Feed = f.engine.openIn(p, f.request, f.wake, func(spec remote.Spec, err error) {
		if ready := f.ready; f.current == opened && ready != nil {
			f.ready = nil
			ready(spec, err)
		} else if f.current == opened && err != nil {
			f.fail(err)
		}
	})
}

func (f *followingFeed) fail(err error) {
	f.err = err
	f.wake()
}

// follow moves each consumer whose place has changed.
func (e *Engine) follow() {
	e.feedsStale = false
	for f := range e.feeds {
		f.follow()
	}
}

func (f *followingFeed) follow() {
	e, r := f.engine, f.request
	switch fresh, err := e.NewRequest(r.Spec); {
	case f.err != nil:
		return
	case r.Route.Publish || r.Resume:
		// A subscription keeps the topic that it was made with, whatever its address comes to mean.
		r.suspended = err == nil && fresh.suspended
	case err != nil:
		f.fail(err)
		return
	default:
		fresh.Client, fresh.Account, f.request = r.Client, r.Account, fresh
	}
	p, old := e.placeOf(f.request), f.current
	if p.suspended == f.place.suspended && (p.suspended || p.destination == f.place.destination && slices.Equal(p.owners, f.place.owners)) {
		return
	}
	old.SetCredit(0, false)
	f.current, f.retired = nil, append(f.retired, old)
	f.settled(old, 0)
	f.open(p)
	f.current.SetCredit(f.credit, f.draining)
	f.wake()
}

// settled counts deliveries off, and closes a retired feed that has no more.
func (f *followingFeed) settled(feed *followedFeed, n int) {
	if feed.unsettled -= n; feed == f.current || feed.unsettled > 0 || !slices.Contains(f.retired, feed) {
		return
	}
	f.retired = slices.DeleteFunc(f.retired, func(other *followedFeed) bool { return other == feed })
	f.closing++
	feed.Flush(func(err error) { f.unflushed = cmp.Or(f.unflushed, err) })
	feed.Close(point.Orderly, false, func(error) {
		if f.closing--; f.closing == 0 {
			for _, then := range f.closed {
				then()
			}
			f.closed = nil
		}
	})
}

func (f *followingFeed) SetCredit(credit int, drain bool) {
	f.credit, f.draining = credit, drain
	f.current.SetCredit(credit, drain)
}

func (f *followingFeed) Collect(spare []point.Delivery) ([]point.Delivery, bool) {
	deliveries, drained := f.current.Collect(spare)
	if f.credit, f.current.unsettled = max(f.credit-len(deliveries), 0), f.current.unsettled+len(deliveries); drained {
		f.credit, f.draining = 0, false
	}
	for i := 0; f.current != f.first && i < len(deliveries); i++ {
		deliveries[i].Ticket = &followedTicket{f.current, deliveries[i].Ticket}
	}
	return deliveries, drained
}

func (f *followingFeed) issuer(ticket any) (*followedFeed, any) {
	if t, ok := ticket.(*followedTicket); ok {
		return t.feed, t.ticket
	}
	return f.first, ticket
}

func (f *followingFeed) Settle(ticket any, o point.Outcome) {
	feed, ticket := f.issuer(ticket)
	feed.Settle(ticket, o)
	f.settled(feed, 1)
}

func (f *followingFeed) Claim(ticket any, t *Transaction) {
	feed, ticket := f.issuer(ticket)
	feed.Claim(ticket, t)
	f.settled(feed, 1)
}

func (f *followingFeed) Flush(done func(error)) {
	f.each(func(err error) {
		err, f.unflushed = cmp.Or(err, f.unflushed), nil
		done(err)
	}, func(feed *followedFeed, done func(error)) { feed.Flush(done) })
}

func (f *followingFeed) Err() error { return cmp.Or(f.err, f.current.Err()) }

func (f *followingFeed) Close(how point.Leaving, unsubscribe bool, done func(error)) {
	delete(f.engine.feeds, f)
	f.ready = nil
	if closed := done; unsubscribe && f.place.suspended && f.request.Subscription.Durable {
		done = func(error) { f.unsubscribeAtHome(closed) }
	}
	f.each(done, func(feed *followedFeed, done func(error)) { feed.Close(how, unsubscribe && feed == f.current, done) })
	f.retired = nil
}

// unsubscribeAtHome attaches for a moment, since a suspended consumer has no hold on its subscription.
func (f *followingFeed) unsubscribeAtHome(done func(error)) {
	e := f.engine
	var feed Feed
	feed = e.openAt(e.homeOf(f.request.Subscription), f.request, func() {}, func(_ remote.Spec, refusal error) {
		e.After(0, func() { feed.Close(point.Orderly, true, func(err error) { done(cmp.Or(refusal, err)) }) })
	})
}

func (f *followingFeed) each(done func(error), start func(*followedFeed, func(error))) {
	all(append(slices.Clone(f.retired), f.current), start, func(err error) {
		if f.closing == 0 {
			done(err)
		} else {
			f.closed = append(f.closed, func() { done(err) })
		}
	})
}

// all starts something for each item, and calls done with the first error once they have all finished.
func all[T any](items []T, start func(T, func(error)), done func(error)) {
	var first error
	unfinished := len(items) + 1
	finish := func(err error) {
		if first, unfinished = cmp.Or(first, err), unfinished-1; unfinished == 0 {
			done(first)
		}
	}
	for _, item := range items {
		start(item, finish)
	}
	finish(nil)
}
