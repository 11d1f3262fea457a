package engine

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/topology"
)

// An exception's Retry is an address. It starts with one of these if no alias or mediation is to apply to it again.
const (
	finalRetry        = "="
	subscriptionRetry = "#" // then the subscription's ID, a blank, and its name
)

var errNoRetry = errors.New("it is not known where it was going")

func (e *Engine) retryAt(a topology.Address) string {
	if a.Bus == "" {
		a.Bus = e.Bus().Name // its exception destination may be on another
	}
	return a.String()
}

// RetryTo implements point.Host.
func (e *Engine) RetryTo(q *point.Queue, m *message.Message) string {
	if s := e.subscriptions[q.Name]; s != nil {
		return subscriptionRetry + strconv.FormatUint(s.ID, 16) + " " + s.label()
	}
	return finalRetry + e.retryAt(topology.Address{Destination: q.Name, Topic: m.Target})
}

// DescribeRetry returns where an exception message would be sent again, for an operator.
func DescribeRetry(retry string) string {
	if _, name, ok := strings.Cut(retry, " "); ok && strings.HasPrefix(retry, subscriptionRetry) {
		return "the subscription " + name
	}
	address := strings.TrimPrefix(retry, finalRetry)
	if mediated, ok := topology.MediationOf(address); ok {
		return mediated
	}
	return address
}

// retrySubscription returns the ID of the subscription that a Retry names, if it names one.
func retrySubscription(retry string) (id uint64, ok bool) {
	text, ok := strings.CutPrefix(retry, subscriptionRetry)
	text, _, _ = strings.Cut(text, " ")
	id, _ = strconv.ParseUint(text, 16, 64)
	return id, ok
}

// again readies an exception message to go where it was first going. It must be called outside Do.
func (e *Engine) again(m message.Message) (o *Outgoing, err error) {
	_, retry := m.Exception()
	m.UnmarkException()
	o = &Outgoing{Route: new(topology.Route), Message: m}
	if id, ok := retrySubscription(retry); ok {
		if o = e.forSubscription(id, m); o == nil {
			return nil, fmt.Errorf("%s no longer exists", DescribeRetry(retry))
		}
		return o, nil
	}
	switch address, final := strings.CutPrefix(retry, finalRetry); {
	case retry == "":
		return nil, errNoRetry
	case final:
		a, _ := topology.ParseAddress(address)
		*o.Route, err = e.Bus().ResolveFinal(a.Bus, a.Destination)
		o.Route.Topic, o.Mediated = a.Topic, true
	default:
		*o.Route, err = e.ResolveTarget(address, false)
	}
	if err == nil {
		e.match(o, nil)
	}
	return o, err
}
