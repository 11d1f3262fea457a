package engine

import (
	"math"

	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/topology"
)

// delayedPrefix starts the name of the queue in which a gateway keeps a bridged link's messages until their delivery
// time, which the other end would not wait for. No bus file may use it.
const delayedPrefix = "_PD"

func (e *Engine) mustWaitForItsTime(o *Outgoing) bool {
	link := o.Route.Link
	return o.Message.NotBefore > e.Now() && link != nil && link.Bridged() && link.Gateway == e.Self.Name
}

func (e *Engine) keepUntilDue(o *Outgoing, durableWork bool) {
	o.Message.Target = topology.Address{Destination: o.Route.Destination, Bus: o.Route.Bus, Topic: o.Route.Topic}.String()
	e.queue(delayedPrefix+o.Route.NextHop).Append(&o.Message, durableWork)
}

// sendWhenDue passes on each message of such a queue as its time comes.
func (e *Engine) sendWhenDue(q *point.Queue) {
	if q.Consumers() > 0 {
		return // it does already
	}
	var consumer *point.Consumer
	step := &list.Task{Run: func() {
		due, _ := consumer.Collect(nil)
		for _, d := range due {
			a, _ := topology.ParseAddress(d.Message.Target)
			route, err := e.Bus().ResolveFinal(a.Bus, a.Destination)
			if route.Topic, d.Message.NotBefore = a.Topic, 0; err == nil {
				err = e.SendRegardless(&Outgoing{Route: &route, Message: d.Message, from: e.Self.Name})
			}
			if err != nil {
				x := undeliverable(&d.Message, a, err)
				x.Retry = finalRetry + a.String()
				e.Except(&d.Message, x, "")
			}
			consumer.Settle(d.Ticket.(*list.Entry), point.Outcome{Verdict: point.Consumed})
			e.set.ReleaseTail(d.Message.Tail)
		}
		consumer.SetCredit(math.MaxInt32, false)
	}}
	consumer, _ = q.Consume(nil, false, func() { e.set.Schedule(step) })
	consumer.SetCredit(math.MaxInt32, false)
}
