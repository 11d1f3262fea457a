package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"busway/internal/history"
	"busway/internal/list"
	"busway/internal/mediation"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/topology"
)

// A mediator runs a mediation's steps on the messages of its point on this engine, one lot after another. A message
// leaves the point in the commit that passes it on, so a crash may repeat the steps, but never their effect.
type mediator struct {
	engine      *Engine
	mediation   *topology.Mediation
	destination topology.Route
	queue       *point.Queue
	consumer    *point.Consumer
	step        list.Task

	deliveries       []point.Delivery
	verdicts         []verdict // one for each delivery, unless the steps are running
	passed           int       // how many of them have been acted on
	running, stopped bool
	waitingFor       string

	// behind is a hint for doors that there is a backlog, which a new message may not pass.
	behind atomic.Bool
}

// A verdict is what a mediation makes of one message.
type verdict struct {
	onward    Outgoing
	drop      bool
	exception *message.Exception // the original goes to the exception destination
}

// startMediators starts one for each of this engine's mediations, in place of any earlier ones.
func (e *Engine) startMediators() {
	for _, m := range e.mediatorOf {
		m.stopped = true
		m.consumer.Close(point.Orderly)
		m.step.Cancel()
		e.set.Schedule(&m.step)
	}
	clear(e.mediatorOf)
	mediators := map[*topology.Mediation]*mediator{}
	defer e.mediators.Store(&mediators)
	for _, md := range e.Bus().Mediations() {
		if !slices.Contains(md.Point.Owners, e.Self.Name) {
			continue
		}
		q := e.queue(md.Point.Destination)
		if e.declared++; md.External {
			continue
		}
		m := &mediator{engine: e, mediation: md, queue: q}
		m.destination, _ = e.Bus().ResolveFinal(e.Bus().Name, md.Destination)
		m.step.Run = m.run
		var err error
		if m.consumer, err = q.Consume(nil, false, func() { e.set.Schedule(&m.step) }); err != nil {
			e.After(tickEvery, e.startMediators) // the external program that it replaces has yet to be detached
			continue
		}
		m.consumer.SetCredit(math.MaxInt32, false)
		mediators[md], e.mediatorOf[q] = m, m
	}
}

func (m *mediator) run() {
	if m.running {
		return
	}
	e := m.engine
	for ; m.stopped && m.passed < len(m.deliveries); m.passed++ {
		e.set.ReleaseTail(m.deliveries[m.passed].Message.Tail)
	}
	if m.stopped {
		return
	}
	for ; m.passed < len(m.deliveries); m.passed++ {
		d := &m.deliveries[m.passed]
		m.verdicts[m.passed].onward.replaces = true
		if !m.passOn(&m.verdicts[m.passed], d.Message, &m.step) {
			return
		}
		m.consumer.Settle(d.Ticket.(*list.Entry), point.Outcome{Verdict: point.Consumed})
		e.set.ReleaseTail(d.Message.Tail)
	}
	clear(m.deliveries)
	clear(m.verdicts)
	m.deliveries, _ = m.consumer.Collect(m.deliveries[:0])
	m.consumer.SetCredit(math.MaxInt32, false)
	m.verdicts, m.passed, m.running = m.verdicts[:0], 0, len(m.deliveries) > 0
	if m.behind.Store(m.queue.Quota.Depth > 0); !m.running {
		return
	}
	e.Aside(func() {
		for i := range m.deliveries {
			original := &m.deliveries[i].Message
			m.verdicts = append(m.verdicts, m.judge(original, original.Target))
		}
	}, func() {
		m.running = false
		e.set.Schedule(&m.step)
	})
}

// judge runs the steps. It must be called outside Do.
func (m *mediator) judge(original *message.Message, topic string) verdict {
	e, name := m.engine, m.mediation.Destination
	fail := func(reason message.Reason, err error) verdict {
		return verdict{exception: &message.Exception{Reason: reason, Text: err.Error(), Destination: name, Retry: m.retry(topic)}}
	}
	result, err := m.mediation.Program.Apply(mediation.Input{Message: *original, Destination: name, Topic: topic, ReadChunk: e.ReadChunk})
	if err != nil {
		return fail(message.ReasonMediationFailed, err)
	}
	v := verdict{onward: Outgoing{Route: &m.destination, Message: result.Message, Mediated: true}, drop: result.Drop}
	o := &v.onward
	// What a mediation sends on is a new publication, in a new order.
	switch o.Message.Origin = (message.Origin{}); {
	case v.drop:
		return v
	case result.Route != "":
		route, err := e.ResolveTarget(result.Route, false)
		if err != nil {
			return fail(message.ReasonBadRoute, fmt.Errorf("the mediation routed it to %q: %w", result.Route, err))
		}
		if o.Message.Sender = cmp.Or(m.mediation.User, original.Sender); o.Message.Sender != "" && route.Mediation != m.mediation {
			if err := e.Bus().MaySend(o.Message.Sender, &route); err != nil {
				return fail(message.ReasonNotAuthorised, fmt.Errorf("the mediation routed it to %q: %w", result.Route, err))
			}
		}
		if err := route.Admits(o.Message.Level); err != nil {
			return fail(message.ReasonReliability, fmt.Errorf("the mediation routed it to %q: %w", result.Route, err))
		}
		// Its own destination is no further hop, and so it stays in the lane of those that were not routed.
		if o.Route, o.Mediated = &route, route.Mediation == m.mediation; !o.Mediated {
			if o.Message.Hops++; o.Message.Hops >= message.MaxHops {
				return fail(message.ReasonTooManyHops, errTooManyHops)
			}
		}
		if o.Route.Link != nil {
			e.qualifyReplyTo(&o.Message)
		}
	case topic != "":
		route := m.destination
		route.Topic, o.Route = topic, &route
	}
	e.match(o, nil)
	return v
}

func (m *mediator) retry(topic string) string {
	return finalRetry + m.engine.retryAt(topology.Address{Destination: m.queue.Name, Topic: topic})
}

// passOn acts on a verdict, and reports false if it must wait for room.
func (m *mediator) passOn(v *verdict, original message.Message, retry *list.Task) bool {
	e := m.engine
	if m.waitingFor = ""; v.exception == nil && !v.drop {
		o := &v.onward
		switch full, err := e.obstacle(o); {
		case err != nil:
			v.exception = new(undeliverable(&original, topology.Address{Destination: m.mediation.Destination}, err))
			v.exception.Retry = m.retry(original.Target)
		case full == nil:
			e.place(o, false)
		case o.Message.Level != message.BestEffort:
			e.set.Room(full, 0, retry)
			m.waitingFor = fmt.Sprintf("the next message goes to %s, which has no room", o.Route.Destination)
			return false
		}
	}
	if v.exception != nil {
		e.Except(&original, *v.exception, m.destination.Queue.Exception)
	} else if v.drop {
		e.set.Record(history.Event{Fate: history.DroppedByMediation, Point: m.queue.Quota.Point}, &original)
	}
	return true
}

// MediateEarly runs the steps on an application's message, if they are this engine's to run and nothing waits for them.
// Send can then pass the result straight on, and the message is not stored twice. It must be called outside Do.
func (e *Engine) MediateEarly(o *Outgoing) {
	if md := o.Route.Mediation; md != nil && !o.Mediated && o.Message.Tail.ID == 0 {
		if m := (*e.mediators.Load())[md]; m != nil && !m.behind.Load() {
			o.early = new(m.judge(&o.Message, o.Route.Topic))
		}
	}
}

// passOnEarly reports whether the result of MediateEarly could be acted on. The message's point has been chosen.
func (e *Engine) passOnEarly(o *Outgoing) bool {
	m := (*e.mediators.Load())[o.Route.Mediation]
	return m != nil && o.owner == e.Self.Name && m.queue.Quota.Depth == 0 && m.passOn(o.early, o.Message, nil)
}
