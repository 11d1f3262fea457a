package engine

import (
	"errors"
	"fmt"

	"busway/internal/point"
	"busway/internal/topology"
)

const (
	// MaxPatternQueues is how many queues that exist only through a pattern an engine may have in use.
	MaxPatternQueues = 250_000
	// MaxTemporaryQueues is how many temporary queues an engine may have.
	MaxTemporaryQueues = 100_000
)

// The errors of a door's requests wrap one of these, or one of topology's.
var (
	ErrLimit      = errors.New("limit reached")
	ErrNotAllowed = errors.New("not allowed")
)

// queue returns the queue point with the given name, making it if need be. One that the bus file no longer puts on
// this engine keeps its messages, and gets no more.
func (e *Engine) queue(name string) *point.Queue {
	q := e.queues[name]
	if q == nil {
		definition := new(topology.Queue)
		if route, ok := e.owns(name); ok {
			definition = route.Queue
		}
		q = e.newQueue(name, definition, false)
		e.queues[name] = q
	}
	return q
}

func (e *Engine) owns(queue string) (topology.Route, bool) {
	route, err := e.Bus.Resolve(topology.Address{Destination: queue})
	return route, err == nil && route.Owner == e.Self.Name
}

func (e *Engine) newQueue(name string, definition *topology.Queue, temporary bool) *point.Queue {
	q := point.NewQueue(name, point.Policy{
		MaxDeliveries:    definition.MaxDeliveries,
		RedeliveryDelays: definition.RedeliveryDelays,
		Exception:        definition.Exception,
		Volatile:         temporary,
		LastResort:       name == topology.ExceptionDestination(e.Self.Name),
	}, e.set, e)
	q.Quota.MaxDepth, q.Quota.MaxBytes = definition.MaxDepth, definition.MaxBytes
	return q
}

// localQueue returns the queue point of a route that this engine owns.
func (e *Engine) localQueue(route *topology.Route) (*point.Queue, error) {
	if route.Temporary {
		if q := e.temporaries[route.Destination]; q != nil {
			return q, nil
		}
		return nil, fmt.Errorf("%w %q: that temporary queue has ended", topology.ErrUnknownDestination, route.Destination)
	}
	if q := e.queues[route.Destination]; q != nil {
		return q, nil
	}
	if e.patternQueues() >= MaxPatternQueues {
		return nil, fmt.Errorf("%w: %s already has %d queues from patterns in use", ErrLimit, e.Self.Name, MaxPatternQueues)
	}
	return e.queue(route.Destination), nil
}

func (e *Engine) patternQueues() int { return len(e.queues) - e.declared }

// forgetUnusedQueues makes room for new pattern queues. Until they are many, empty ones stay in the status.
func (e *Engine) forgetUnusedQueues() {
	if e.patternQueues() < MaxPatternQueues*3/4 {
		return
	}
	for name, q := range e.queues {
		if q.Unused() {
			if route, ok := e.owns(name); !ok || route.Queue.Name != name {
				delete(e.queues, name)
			}
		}
	}
}

// Consume adds a consumer to the queue that a route leads to. wake is as for point.Queue.Consume.
func (e *Engine) Consume(route *topology.Route, wake func()) (*point.Consumer, error) {
	switch {
	case route.Link != nil:
		return nil, fmt.Errorf("%w: %q is on the foreign bus %s, to which applications of %s can only send; connect to an engine of %[3]s",
			ErrNotAllowed, route.Destination, route.Bus, e.Bus.Name)
	case route.Owner != e.Self.Name:
		return nil, fmt.Errorf("%w: %q is on engine %s, and consuming through another engine is not supported yet; connect to %s",
			ErrNotAllowed, route.Destination, route.Owner, e.Bus.Engine(route.Owner).Address)
	}
	q, err := e.localQueue(route)
	if err != nil {
		return nil, err
	}
	return q.Consume(wake), nil
}

// NewTemporaryQueue makes a queue that lasts until DeleteTemporaryQueue, or the end of this run, and returns its name.
func (e *Engine) NewTemporaryQueue() (string, error) {
	if len(e.temporaries) >= MaxTemporaryQueues {
		return "", fmt.Errorf("%w: %s already has %d temporary queues", ErrLimit, e.Self.Name, MaxTemporaryQueues)
	}
	name := topology.TemporaryQueue(e.Self.Name, fmt.Sprintf("%016x", e.Random()))
	route, _ := e.owns(name)
	e.temporaries[name] = e.newQueue(name, route.Queue, true)
	return name, nil
}

// DeleteTemporaryQueue ends a temporary queue, and drops its messages.
func (e *Engine) DeleteTemporaryQueue(name string) {
	e.temporaries[name].Delete()
	delete(e.temporaries, name)
}
