package peer

import (
	"context"

	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/remote"
	"busway/internal/stream"
)

// request keeps a channel open for this engine's requests to a neighbour, if it has any.
func (d *Door) request(ctx context.Context, n *neighbour) {
	e := d.Engine
	var requester *engine.Requester
	e.Do(func() {
		if requester = e.Requester(n.peer.Name); n.peer.Foreign {
			requester = e.LinkRequester(n.peer.Name)
		}
	})
	if requester == nil {
		return
	}
	n.keepOpen(ctx, wire.Map{{Key: purposeKey, Value: requestsPurpose}}, func(ch *channel) endpoint {
		e.Do(func() {
			requester.Gateway = ch.conn.remote.Engine
			requester.Connect(ch.wake)
		})
		return newNoteEnd(ch, requester)
	}, func(why stream.Obstacle, _ bool) {
		e.Do(func() { requester.Obstacle = why.Reason })
	})
}

// provide answers the requests of the engine at the other end.
func (c *connection) provide(ch *channel) endpoint {
	var provider *engine.Provider
	e := c.door.Engine
	e.Do(func() {
		if c.sameBus() {
			provider = e.Provide(c.remote.Engine, ch.wake)
			c.Account().StandForMany()
		} else {
			provider = e.ProvideLink(c.remote.Bus, ch.wake)
		}
		provider.Account = c.Account()
	})
	return newNoteEnd(ch, provider)
}

// A correspondent is a requester or a provider. Its methods are called inside the engine.
type correspondent interface {
	Handle([]remote.Note) error
	Next(spare []remote.Note) ([]remote.Note, error)
	Close()
}

// A noteEnd is either end of a channel for requests.
type noteEnd struct {
	*channel
	engine   *engine.Engine
	with     correspondent
	received []remote.Note
	spare    []remote.Note
	packer   message.Packer
	buffer   []byte
}

func newNoteEnd(ch *channel, with correspondent) *noteEnd {
	e := ch.conn.door.Engine
	return &noteEnd{channel: ch, engine: e, with: with, packer: message.Packer{Engine: e.Name()}}
}

func (n *noteEnd) receive(transfer []byte) error {
	data, _, err := unwrap(transfer)
	if err == nil {
		n.received, err = remote.Decode(n.received, data, n.engine.Clock().UnixMilli())
	}
	return err
}

func (n *noteEnd) flush() (err error) {
	n.engine.Do(func() { err = n.with.Handle(n.received) })
	clear(n.received)
	n.received = n.received[:0]
	n.grant(endCredit)
	return err
}

func (n *noteEnd) pump() (err error) {
	if !n.canSend() {
		return nil
	}
	var notes []remote.Note
	var now int64
	n.engine.Do(func() {
		notes, err = n.with.Next(n.spare)
		now = n.engine.Now()
	})
	for i := 0; i < len(notes) && err == nil; i++ {
		if note := &notes[i]; note.Kind == remote.Chunk {
			note.Detail, err = n.engine.ReadChunk(note.Message.Tail, int(note.Count))
		}
	}
	if err == nil && len(notes) > 0 {
		n.buffer = remote.Append(n.buffer[:0], notes, &n.packer, now)
		n.sendData(n.buffer)
		n.woken.Store(true) // there may be more, and the writer pumps again after it writes
	}
	clear(notes)
	n.spare = notes[:0]
	return err
}

func (n *noteEnd) closed() { n.engine.Do(n.with.Close) }
