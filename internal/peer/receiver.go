package peer

import (
	"fmt"

	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/stream"
)

// answerStream makes this engine's end of a stream: a relay if it goes on to another Busway bus, and otherwise a receiver.
func (c *connection) answerStream(ch *channel, properties wire.Map) (endpoint, error) {
	e := c.door.Engine
	from, err := readGreeting(properties)
	if err != nil {
		return nil, err
	}
	// Only a foreign gateway speaks for other engines, and only for those of its bus.
	if from.Bus != c.remote.Bus || c.sameBus() && from.Engine != c.remote.Engine {
		return nil, fmt.Errorf("%s cannot send for %s", c.remote.Source, from.Source)
	}
	if to := property[string](properties, toBusKey); to != "" && to != e.Bus().Name {
		if !c.sameBus() {
			return nil, fmt.Errorf("%s relays only for its own bus", e.Name())
		}
		if link := e.Bus().Link(to); link == nil || !link.Bridged() || link.Gateway != e.Self.Name {
			foreign, err := c.door.neighbour(engine.Peer{Name: to, Foreign: true})
			if err != nil {
				return nil, err
			}
			return c.door.relay(ch, foreign, properties), nil
		}
		from.For = to
	}
	r := &receiver{channel: ch, engine: e, from: from.Source}
	e.Do(func() { r.inlet, err = e.Receive(from.Source, from.run, from.digest == e.Bus().Digest, ch.wake) })
	return r, err
}

// A receiver is the receiving end of a stream's channel.
type receiver struct {
	*channel
	engine *engine.Engine
	from   engine.Source
	inlet  *stream.Inlet
	items  []stream.Item
	buffer []byte
}

func (r *receiver) receive(transfer []byte) error {
	data, _, err := unwrap(transfer)
	if err == nil {
		r.items, err = stream.DecodeItems(r.items, data, r.engine.Clock().UnixMilli())
	}
	return err
}

func (r *receiver) flush() (err error) {
	r.engine.MatchArrivals(r.from, r.items)
	r.engine.Do(func() { err = r.inlet.Handle(r.items) })
	clear(r.items)
	r.items = r.items[:0]
	r.grant(endCredit)
	return err
}

func (r *receiver) pump() (err error) {
	if !r.canSend() {
		return nil
	}
	var replies []stream.Reply
	if r.engine.Do(func() { replies, err = r.inlet.Replies() }); len(replies) > 0 {
		r.buffer = r.buffer[:0]
		for i := range replies {
			r.buffer = replies[i].Append(r.buffer)
		}
		r.sendData(r.buffer)
	}
	return err
}

func (r *receiver) closed() { r.engine.Do(r.inlet.Close) }
