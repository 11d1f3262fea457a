package engine

import (
	"math"
	"slices"

	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/stream"
	"busway/internal/topology"
)

// bridgeIdentity stands for the store of a receiver that is not Busway. Those of engines are odd.
const bridgeIdentity = 2

// An Export is one connection's hold on the transmitter queue of a bridged link. Its door plays the stream's receiver:
// it takes each lane's messages in order, and confirms them in order. What it has not confirmed when it closes is
// taken again by the next.
type Export struct {
	gateway *Gateway
	outlet  *stream.Outlet
}

// Export starts to send from the transmitter queue. wake is called when Next may have something.
func (g *Gateway) Export(wake func()) *Export {
	x := &Export{g, g.outbound().Sender.Connect(wake)}
	x.reply(stream.Reply{Identity: bridgeIdentity})
	return x
}

func (x *Export) reply(r stream.Reply) { _ = x.outlet.Handle(&r) } // one that has been replaced changes nothing

// Next appends about 64 KiB of messages, the most urgent first, or none. Their tails stay readable until they are
// confirmed or taken back.
func (x *Export) Next(items []stream.Item) []stream.Item {
	for start := len(items); ; {
		items, _ = x.outlet.Next(items, x.gateway.engine.Now())
		took := len(items) > start
		kept := slices.DeleteFunc(items[start:], func(item stream.Item) bool { return item.Kind != stream.MessageItem })
		if items = items[:start+len(kept)]; len(kept) > 0 || !took {
			return items
		}
	}
}

// Confirm removes the messages up to each position.
func (x *Export) Confirm(positions ...stream.Position) { x.reply(stream.Reply{Positions: positions}) }

// Fail moves a message that cannot be sent to the link's exception destination. It must be the first of its lane that
// is not confirmed.
func (x *Export) Fail(item *stream.Item, reason message.Reason, why error) {
	e, m := x.gateway.engine, item.Message
	var destination string
	// One that has failed before may be on its way to that very destination.
	if link := e.Bus().Link(x.gateway.bus); link != nil && !m.HasFailed() {
		destination = link.Exception
	}
	to := AddressOf(item).String()
	e.Except(&m, message.Exception{Reason: reason, Text: why.Error(), Destination: to, Retry: finalRetry + to}, destination)
	x.Confirm(item.Position())
}

// Hold takes back a lane's unconfirmed messages, and gives no more of them until Resume. The status shows the reason.
func (x *Export) Hold(lane stream.Lane, reason string) {
	x.reply(stream.Reply{Holds: []stream.Hold{{Lane: lane, Reason: reason}}})
}

// Resume lets a held lane go on from its first message.
func (x *Export) Resume(lane stream.Lane) { x.Hold(lane, "") }

// Slow gives no more of a lane that is not held until about half of its unconfirmed messages are confirmed. It keeps a
// slow lane from taking the whole window. Resuming does that, since it starts the lane's allowance afresh.
func (x *Export) Slow(lane stream.Lane) { x.Resume(lane) }

// Close takes back all that is not confirmed.
func (x *Export) Close() { x.outlet.Close() }

// exports reports whether a door of this engine takes the messages, and no other engine.
func (o *Outbound) exports() bool {
	link := o.engine.Bus().Link(o.peer.Name)
	return o.peer.Foreign && link != nil && link.Bridged() && link.Gateway == o.engine.Self.Name
}

// Discard removes the messages up to each position, which an earlier Export delivered. Some may first have to be read
// from disk: it returns the positions that must be given again after a restart.
func (g *Gateway) Discard(positions []stream.Position) []stream.Position {
	return g.outbound().Sender.Discard(positions)
}

// AddressOf returns where a message in a lane is going. It may be called anywhere.
func AddressOf(item *stream.Item) topology.Address {
	a := topology.Address{Destination: item.Lane.Destination, Bus: item.Lane.Bus, Topic: item.Message.Target}
	if topology.IsTemporary(a.Destination) && a.Topic != "" {
		a.Destination, a.Topic = a.Topic, ""
	}
	return a
}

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
