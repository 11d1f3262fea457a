package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/topology"
)

const (
	// MaxPatternQueues is how many queues that exist only through a pattern an engine may have in use.
	MaxPatternQueues = 250_000
	// MaxTemporaries is how many temporary queues and topics an engine may have.
	MaxTemporaries = 100_000
)

type queueState struct {
	queues          map[string]*point.Queue
	declared        int // how many queues do not come from a pattern
	temporaryQueues map[string]*point.Queue
	temporaryTopics map[string]bool
	turns           map[*topology.Queue]int // which point of a partitioned queue is next
	duplicates      duplicates
	unlimited       list.Quota // stands in for what only the disk limits

	mediators  atomic.Pointer[map[*topology.Mediation]*mediator] // the map itself never changes
	mediatorOf map[*point.Queue]*mediator

	misplaced     map[string]bool   // queues that the bus file does not put here, and whether it puts them elsewhere
	handoverWaits map[string]string // why those of a point cannot go there
}

func newQueueState() queueState {
	return queueState{
		queues:          map[string]*point.Queue{},
		temporaryQueues: map[string]*point.Queue{},
		temporaryTopics: map[string]bool{},
		turns:           map[*topology.Queue]int{},
		duplicates: duplicates{quota: list.Quota{MaxDepth: MaxDuplicateKeys},
			until: map[duplicateKey]int64{}, seconds: map[int64][]duplicateKey{}, unsaved: map[int64][]byte{}},
		mediatorOf: map[*point.Queue]*mediator{},
		misplaced:  map[string]bool{},
	}
}

// queue returns the queue point with the given name, making it if need be. One that the bus file no longer puts on
// this engine keeps its messages, and gets no more.
func (e *Engine) queue(name string) *point.Queue {
	q := e.queues[name]
	if q == nil {
		definition, policy := e.definitionOf(name)
		q = e.newQueue(name, definition, policy)
		e.queues[name] = q
	}
	return q
}

func (e *Engine) definitionOf(name string) (*topology.Queue, point.Policy) {
	definition := new(topology.Queue)
	if route, ok := e.owns(name); ok {
		definition = route.Queue
	} else if bus, ok := strings.CutPrefix(name, delayedPrefix); ok && e.Bus().Link(bus) != nil {
		definition.MaxBytes = e.Bus().Link(bus).MaxBytes
	}
	policy := policyOf(definition, name)
	if mediated, ok := topology.MediationOf(name); ok {
		policy.Destination = mediated
	}
	policy.LastResort = name == topology.ExceptionDestination(e.Self.Name)
	return definition, policy
}

func (e *Engine) owns(queue string) (topology.Route, bool) {
	route, err := e.Bus().ResolveFinal(e.Bus().Name, queue)
	return route, err == nil && slices.Contains(route.Owners, e.Self.Name)
}

func policyOf(definition *topology.Queue, destination string) point.Policy {
	return point.Policy{
		MaxDeliveries:    definition.MaxDeliveries,
		RedeliveryDelays: definition.RedeliveryDelays,
		Exception:        definition.Exception,
		Block:            definition.Block,
		StrictOrder:      definition.StrictOrder,
		Destination:      destination,
	}
}

func (e *Engine) newQueue(name string, definition *topology.Queue, policy point.Policy) *point.Queue {
	q := point.NewQueue(name, policy, e.set, e)
	q.Quota.Point = e.queuePoint(name).ID
	q.Quota.MaxDepth, q.Quota.MaxBytes = definition.MaxDepth, definition.MaxBytes
	return q
}

// localQueue returns the queue point of a route that this engine owns.
func (e *Engine) localQueue(route *topology.Route) (*point.Queue, error) {
	if route.Temporary {
		if q := e.temporaryQueues[route.Destination]; q != nil {
			return q, nil
		}
		return nil, temporaryEnded(route)
	}
	if q := e.queues[route.Destination]; q != nil {
		return q, nil
	}
	if e.patternQueues() >= MaxPatternQueues {
		return nil, fmt.Errorf("%w: %s already has %d queues from patterns in use", ErrLimit, e.Self.Name, MaxPatternQueues)
	}
	if route.Queue.Name != route.Destination {
		if err := e.mayKeep(QueueCost); err != nil {
			return nil, err
		}
	}
	return e.queue(route.Destination), nil
}

func (e *Engine) patternQueues() int { return len(e.queues) - e.declared }

// forgetUnusedQueues makes room for new pattern queues. Until they are many, empty ones stay in the status.
func (e *Engine) forgetUnusedQueues() {
	if e.patternQueues() < MaxPatternQueues*3/4 && e.kept() < e.Budget.MaxKept()/8*7 {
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

// NewTemporary makes a temporary queue or topic, which lasts until DeleteTemporary or the end of this run, and
// returns its name.
func (e *Engine) NewTemporary(isTopic bool) (string, error) {
	if len(e.temporaryQueues)+len(e.temporaryTopics) >= MaxTemporaries {
		return "", fmt.Errorf("%w: %s already has %d temporary queues and topics", ErrLimit, e.Self.Name, MaxTemporaries)
	}
	unique := fmt.Sprintf("%016x", e.Random())
	if isTopic {
		name := topology.TemporaryTopic(e.Self.Name, unique)
		e.temporaryTopics[name] = true
		return name, nil
	}
	name := topology.TemporaryQueue(e.Self.Name, unique)
	route, _ := e.owns(name)
	policy := policyOf(route.Queue, name)
	policy.Volatile = true
	e.temporaryQueues[name] = e.newQueue(name, route.Queue, policy)
	return name, nil
}

// DeleteTemporary ends a temporary queue or topic. A queue's messages are dropped.
func (e *Engine) DeleteTemporary(name string) {
	if q := e.temporaryQueues[name]; q != nil {
		q.Delete()
	}
	delete(e.temporaryQueues, name)
	delete(e.temporaryTopics, name)
}

func temporaryEnded(route *topology.Route) error {
	return fmt.Errorf("%w %q: that temporary destination has ended", topology.ErrUnknownDestination, route.Destination)
}

// isTemporaryEnded reports whether err says that whoever waited for an answer has gone. That is no fault of the
// responder's, so a transaction or a stream drops the message and carries on.
func isTemporaryEnded(route *topology.Route, err error) bool {
	return route.Temporary && errors.Is(err, topology.ErrUnknownDestination)
}

// declare makes the points that exist whether or not they have had a message, and notes those that should not.
func (e *Engine) declare() {
	e.queue(topology.ExceptionDestination(e.Self.Name))
	e.declared = 1
	for _, q := range e.Bus().Queues() {
		if _, ok := e.owns(q.Name); ok {
			e.queue(q.Name)
			e.declared++
		}
	}
	for _, link := range e.Bus().Links() {
		if !link.Pattern && e.Outbound(Peer{Name: link.Bus, Foreign: true}).exports() {
			e.queue(delayedPrefix + link.Bus)
		}
	}
	e.startMediators()
	clear(e.misplaced)
	for name, q := range e.queues {
		_, owned := e.owns(name)
		if _, elsewhere := e.successorOf(name); strings.HasPrefix(name, delayedPrefix) {
			e.sendWhenDue(q)
			e.declared++
		} else if !owned || elsewhere {
			e.misplaced[name] = elsewhere
		}
	}
}
