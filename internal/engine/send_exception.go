package engine

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"busway/internal/history"
	"busway/internal/message"
	"busway/internal/topology"
)

var (
	errTooManyHops = fmt.Errorf("it has crossed %d engines, so the routes must form a loop", message.MaxHops)
	errUnfit       = errors.New("the bus cannot take it as it is")
)

// Except puts a message on an exception destination, marked with what went wrong. The engine's own, which only the
// disk limits, takes it if destination is "" or cannot.
func (e *Engine) Except(m *message.Message, x message.Exception, destination string) {
	e.set.Record(history.Event{Fate: history.Failed, Point: e.failedAt(x), Detail: x.Text}, m)
	m.MarkException(x, e.Now())
	m.Served, m.Moved = "", true
	if destination != "" && e.exceptTo(destination, *m) {
		return
	}
	m.Arrived, m.Target = e.Now(), ""
	e.queue(topology.ExceptionDestination(e.Self.Name)).Append(m, true)
}

// failedAt returns the ID of the point that an exception's message was on or bound for, or its address if there is none.
func (e *Engine) failedAt(x message.Exception) string {
	if id, ok := retrySubscription(x.Retry); ok && e.subscriptions[subscriptionQueue(id)] != nil {
		return e.subscriptions[subscriptionQueue(id)].queue.Quota.Point
	}
	a, _ := topology.ParseAddress(strings.TrimPrefix(x.Retry, finalRetry))
	if route, err := e.Bus().ResolveFinal(a.Bus, a.Destination); err == nil {
		return e.pointOn(&route, "")
	}
	return x.Destination
}

func (e *Engine) exceptTo(destination string, m message.Message) bool {
	route, err := e.ResolveTarget(destination, false)
	if err != nil || e.fansOut(&route) {
		return false
	}
	if route.Mediation != nil {
		m.Sender = cmp.Or(m.Sender, topology.Everyone) // a queue does not keep that, and failing must open no doors
		// That may fail too, and send it back here.
		if m.Hops++; m.Hops >= message.MaxHops {
			return false
		}
	}
	o := &Outgoing{Route: &route, Message: m}
	if full, err := e.obstacle(o); err != nil || full != nil {
		return false
	}
	if o.Route.Link != nil {
		e.qualifyReplyTo(&o.Message)
	}
	e.place(o, true)
	return true
}

// undeliverable describes the error that stopped a message on its way to an address.
func undeliverable(m *message.Message, to topology.Address, err error) message.Exception {
	x := message.Exception{Reason: message.ReasonUnknownDestination, Text: err.Error(), Destination: to.Destination}
	switch {
	case errors.Is(err, errUnfit):
		x.Reason = message.ReasonUnfit
	case errors.Is(err, topology.ErrUnknownBus):
		x.Reason = message.ReasonUnknownBus
	case errors.Is(err, topology.ErrDenied):
		x.Reason = message.ReasonNotAuthorised
	case errors.Is(err, ErrLimit):
		x.Reason = message.ReasonLimit
	case errors.Is(err, errSendNotAllowed):
		x.Reason = message.ReasonSendNotAllowed
	case errors.Is(err, ErrNotAllowed):
		x.Reason = message.ReasonReliability
	case errors.Is(err, errTooManyHops):
		x.Reason = message.ReasonTooManyHops
		x.Text += ": " + strings.Join(m.Path(), ", ")
	}
	if to.Bus != "" {
		x.Destination = to.String()
	}
	return x
}
