package engine

import (
	"slices"

	"busway/internal/message"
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

// Hold takes back a lane's unconfirmed messages, and gives no more of them until Resume. The status shows why.
func (x *Export) Hold(lane stream.Lane, why stream.Obstacle) {
	x.reply(stream.Reply{Holds: []stream.Hold{{Lane: lane, Obstacle: why}}})
}

// Resume lets a held lane go on from its first message.
func (x *Export) Resume(lane stream.Lane) { x.Hold(lane, stream.Obstacle{}) }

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
