package mediation

import (
	"sync"

	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"busway/internal/message"
)

// runName is the name under which the nodes of a program find their run. No expression can spell it.
const runName = "@run"

// A run is one message's passage through the steps. It decodes each part of the message when an expression first asks.
type run struct {
	Input
	drop  bool
	route string

	fields    message.Fields
	hasFields bool
	head      map[string]ref.Val // the variables read from the head since it last changed
	body      body

	frame  interpreter.ExecutionFrame
	budget int64     // what the current expression may still spend
	slots  []ref.Val // operands that wait for the rest of their call; see meter
	fault  error     // why the expression was aborted
}

var runs = sync.Pool{New: func() any { return &run{head: map[string]ref.Val{}} }}

func startRun(in *Input) *run {
	r := runs.Get().(*run)
	r.Input = *in
	r.frame.SetScope(r)
	return r
}

// finish returns the run to the pool, holding on to nothing of the message.
func (r *run) finish() {
	head, slots := r.head, r.slots
	clear(head)
	clear(slots)
	*r = run{}
	r.head, r.slots = head, slots
	runs.Put(r)
}

func runOf(frame *interpreter.ExecutionFrame) *run {
	if r, ok := frame.Scope().(*run); ok {
		return r
	}
	r, _ := frame.ResolveName(runName)
	return r.(*run)
}

// ResolveName gives CEL the value of a variable.
func (r *run) ResolveName(name string) (any, bool) {
	if name == runName {
		return r, true
	}
	v, ok := variables()[name]
	switch {
	case !ok:
		return nil, false
	case v.ofBody:
		return v.read(r), true
	case r.head[name] == nil:
		r.head[name] = v.read(r)
	}
	return r.head[name], true
}

// Parent tells CEL that there are no other variables.
func (r *run) Parent() interpreter.Activation { return nil }

// abort ends the expression. Unlike an error value, it cannot be absorbed by || or &&. Program.Eval recovers.
func (r *run) abort(fault error) {
	r.fault = fault
	panic(interpreter.EvalCancelledError{Message: fault.Error()})
}

func (r *run) headFields() *message.Fields {
	if !r.hasFields {
		r.fields, r.hasFields = r.Message.Fields(0), true
	}
	return &r.fields
}

func (r *run) headChanged() {
	r.hasFields = false
	clear(r.head)
}
