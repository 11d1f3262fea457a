package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"busway/internal/message"
	"busway/internal/topology"
)

// handOverUntil hands on the messages of each point that belongs elsewhere now: because the bus file has moved its
// queue, or the engine is draining.
func (e *Engine) handOverUntil(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(tickEvery):
		}
		var points []string
		e.Do(func() { points = e.misplacedPoints() })
		waits := map[string]string{}
		for _, id := range points {
			var p Progress
			for err := error(nil); err == nil && !p.End && p.Waiting == ""; {
				err = e.Work(ctx, Job{Point: id, Action: handOver}, &p)
			}
			waits[id] = p.Waiting
		}
		e.Do(func() {
			e.handoverWaits = waits
			for s := range e.moving {
				wait, tried := waits[s.queue.Quota.Point]
				s.caughtUp = tried && wait == ""
			}
		})
	}
}

// misplacedPoints returns the IDs of those that have messages to hand on.
func (e *Engine) misplacedPoints() (points []string) {
	for name, elsewhere := range e.misplaced {
		switch q := e.queues[name]; {
		case q == nil, q.Unused() && !q.Quota.Awaited() && name != topology.ExceptionDestination(e.Self.Name):
			delete(e.queues, name)
			delete(e.misplaced, name)
		case elsewhere && q.Quota.Depth > 0:
			points = append(points, q.Quota.Point)
		}
	}
	for s := range e.moving {
		if s.Adopted && s.queue.Quota.Depth > 0 {
			points = append(points, s.queue.Quota.Point)
		}
	}
	return points
}

// successorOf returns the route that a queue point's messages belong on, if that is not this point.
func (e *Engine) successorOf(name string) (topology.Route, bool) {
	bus := e.Bus()
	if name == topology.ExceptionDestination(e.Self.Name) && e.Draining() {
		name = topology.ExceptionDestination(bus.SubscriptionHome) // which is never draining
	}
	route, err := bus.ResolveFinal("", name)
	if mediated, ok := topology.MediationOf(name); ok && err != nil {
		route, err = bus.ResolveFinal("", mediated) // the mediation has gone, and its destination is left
		return route, err == nil
	}
	return route, err == nil && !route.Publish && !slices.Contains(route.Owners, e.Self.Name) && !strings.HasPrefix(name, delayedPrefix)
}

// successor readies a misplaced message for where it belongs. It must be called outside Do.
func (e *Engine) successor(p *PointStatus, m message.Message) (*Outgoing, error) {
	if p.Kind == Subscription {
		var to addressee
		e.Do(func() {
			if s := e.subscriptions[p.queue.Name]; s != nil {
				to = *s.MovedTo
			}
		})
		if to.Engine == "" {
			return nil, errNoRetry // it has just ended
		}
		return e.toAudience(p.Destination, &audience{direct: []addressee{to}}, m), nil
	}
	route, ok := e.successorOf(p.queue.Name)
	if !ok {
		return nil, errNoRetry
	}
	route.Topic = m.Target
	o := &Outgoing{Route: &route, Message: m, Mediated: true}
	e.match(o, nil)
	return o, nil
}
