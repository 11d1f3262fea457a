package peer

import (
	"context"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/stream"
)

// transfersPerVisit is how many transfers are taken from the engine at once: what the connection has room for.
const transfersPerVisit = amqp.OutputHighWater / stream.TransferBytes

// transmit keeps the stream to a peer open, through the given neighbour: the peer itself, or its gateway.
func (d *Door) transmit(ctx context.Context, to engine.Peer, through *neighbour) {
	e := d.Engine
	var outbound *engine.Outbound
	e.Do(func() { outbound = e.Outbound(to) })
	properties := append(d.greeting().properties(), wire.Pair{Key: purposeKey, Value: streamPurpose})
	if to.Foreign {
		properties = append(properties, wire.Pair{Key: toBusKey, Value: to.Name})
	}
	through.keepOpen(ctx, properties, func(ch *channel) endpoint {
		t := &transmitter{channel: ch, engine: e, outbound: outbound}
		t.encoder.Engine = e.Name()
		e.Do(func() { t.outlet, outbound.Obstacle = outbound.Sender.Connect(ch.wake), connecting })
		return t
	}, func(why stream.Obstacle, connected bool) {
		if !connected && through.peer != to {
			why.Reason = "its gateway " + through.peer.Name + " cannot be reached: " + why.Reason
		}
		e.Do(func() { outbound.Obstacle = why })
	})
}

// A transmitter is the sending end of a stream's channel.
type transmitter struct {
	*channel
	engine   *engine.Engine
	outbound *engine.Outbound
	outlet   *stream.Outlet

	replies []stream.Reply
	items   []stream.Item
	encoder stream.Encoder
	buffer  []byte
}

func (t *transmitter) receive(transfer []byte) error {
	data, notice, err := unwrap(transfer)
	if err != nil {
		return err
	}
	if data == nil {
		t.engine.Do(func() { t.outbound.Obstacle = notice })
		return nil
	}
	replies, err := stream.DecodeReplies(data)
	t.replies = append(t.replies, replies...)
	return err
}

func (t *transmitter) flush() (err error) {
	t.engine.Do(func() {
		for i := 0; i < len(t.replies) && err == nil; i++ {
			err = t.outlet.Handle(&t.replies[i])
		}
	})
	t.replies = nil
	t.grant(endCredit)
	return err
}

func (t *transmitter) pump() (err error) {
	var ends [transfersPerVisit]int
	var transfers int
	var now int64
	t.engine.Do(func() {
		now = t.engine.Now()
		for ; transfers < min(transfersPerVisit, int(t.out.Credit())); transfers++ {
			start := len(t.items)
			if t.items, err = t.outlet.Next(t.items, now); err != nil || len(t.items) == start {
				return
			}
			ends[transfers] = len(t.items)
		}
		if transfers > 0 {
			t.wake()
		}
	})
	for i, start := 0, 0; i < transfers && err == nil; i, start = i+1, ends[i] {
		err = t.send(t.items[start:ends[i]], now)
	}
	clear(t.items)
	t.items = t.items[:0]
	return err
}

// send writes one transfer. The messages whose chunks it reads are in flight, so only this channel can remove them.
func (t *transmitter) send(items []stream.Item, now int64) (err error) {
	for i := range items {
		if item := &items[i]; item.Kind == stream.ChunkItem {
			if item.Chunk, err = t.engine.ReadChunk(item.Message.Tail, item.Index); err != nil {
				return err
			}
		}
	}
	t.buffer = t.encoder.Append(t.buffer[:0], items, now)
	t.sendData(t.buffer)
	return nil
}

func (t *transmitter) closed() { t.engine.Do(t.outlet.Close) }
