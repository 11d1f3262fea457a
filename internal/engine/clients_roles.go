package engine

import (
	"fmt"

	"busway/internal/topology"
)

// MayConsume returns an error unless a request's user has the role for it. One that resumes a subscription is judged
// where that is kept. It may be called anywhere.
func (e *Engine) MayConsume(r *Request) error {
	role, destination := topology.Receiver, r.Route.Destination
	switch {
	case r.Resolved != "":
		destination = r.Resolved
	case r.Resume, r.Route.Link != nil: // nobody can consume from another bus
		return nil
	case r.Mediates != nil:
		role, destination = topology.Mediator, r.Mediates.Destination
	case r.Route.AtMediation:
		role = topology.Mediator
	case r.Browse && !r.Route.Publish:
		role = topology.Browser
	}
	return e.Bus().MayOn(r.User, role, destination, "")
}

// mayTakeUp returns an error unless a request's user may use, replace or end a subscription, which may be nil. One that
// was made before the bus had users belongs to nobody.
func (e *Engine) mayTakeUp(s *subscription, r *Request) error {
	if s == nil {
		return nil
	} else if e.Bus().ChecksIdentities() && s.User != "" && s.User != r.User {
		return fmt.Errorf("%w: the subscription %q belongs to another user", topology.ErrDenied, s.label())
	}
	return e.Bus().MayOn(r.User, topology.Receiver, s.Space, "")
}

// reauthorise checks a message that was let in before a reload, and has waited for room or for its transaction.
func (e *Engine) reauthorise(o *Outgoing) error {
	route, err := e.Current(o.Route)
	if err != nil || o.Message.Sender == "" || route.Final {
		return err
	}
	return e.Bus().MaySend(o.Message.Sender, route)
}

// keepsSender reports whether a message's sender is still of use on a route's point.
func (e *Engine) keepsSender(route *topology.Route) bool {
	_, mediation := topology.MediationOf(route.Destination)
	return mediation && e.Bus().HasRoles()
}
