// Package mediation compiles a mediation's steps, which are CEL expressions, and applies them to one message at a time
// at a bounded cost.
//
// It decides what becomes of a message and stores nothing. It must not know about points, engines or the bus file, nor
// whether an address resolves.
package mediation

import (
	"errors"
	"fmt"

	"busway/internal/message"
	"busway/internal/selector"
)

// Limits on a mediation.
const (
	// MaxBodySize is the most bytes that a body may take for a step to read or write it.
	MaxBodySize = 4 << 20
	// MaxNesting is how deeply the lists and maps of a body may nest.
	MaxNesting = 64
	// MaxValues is the most values, counting nested ones, that a body may hold for a step to read it as json.
	MaxValues = 500_000
	// MaxCost is the most that one expression may spend on one message. A unit is about one byte read or written.
	MaxCost = 64 << 20
	// MaxExpressionLength is the most characters that an expression may take.
	MaxExpressionLength = 16 << 10
	// MaxRouteLength is the most bytes that the address from a route may take.
	MaxRouteLength = 4 << 10
)

// ErrUnreadable is in the error of a step for which ReadChunk failed. The fault is the store's, not the message's.
var ErrUnreadable = errors.New("the body could not be read")

// A Mediation is a compiled list of steps. It never changes, so it is safe for concurrent use.
type Mediation struct {
	selector *selector.Selector
	steps    []step
}

// Only returns a mediation that passes a message on untouched unless s picks it as it arrives.
func (m *Mediation) Only(s *selector.Selector) *Mediation {
	return &Mediation{selector: s, steps: m.steps}
}

// An Input is a message to mediate.
type Input struct {
	Message            message.Message
	Destination, Topic string
	// ReadChunk is called only when a step reads the body of a message that has a tail.
	ReadChunk func(message.Tail, int) ([]byte, error)
}

// A Result is what the steps made of a message. If they replaced its body, all of it is in Data, whatever its size.
type Result struct {
	Message message.Message
	Drop    bool
	Route   string // "": carry on to the destination
}

// Apply runs the steps in order, until one drops or reroutes the message. It never changes the input's bytes. An error
// names the step, counting from 1, and the cause.
func (m *Mediation) Apply(in Input) (Result, error) {
	r := startRun(&in)
	defer r.finish()
	if !m.selector.Matches(&r.Message, 0) {
		return Result{Message: r.Message}, nil
	}
	for i := range m.steps {
		s := &m.steps[i]
		if !s.selector.Matches(&r.Message, 0) {
			continue
		}
		if err := s.action.perform(r, s); err != nil {
			return Result{}, fmt.Errorf("step %d (%s): %w", i+1, s.action.key, err)
		}
		if r.drop || r.route != "" {
			break
		}
	}
	return Result{Message: r.Message, Drop: r.drop, Route: r.route}, nil
}
