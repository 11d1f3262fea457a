package mq

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/mq/convert"
	"busway/internal/mq/wire"
	"busway/internal/stream"
	"busway/internal/topology"
	"busway/internal/wake"
)

const (
	// maxBatchBytes ends a batch by volume, as MQ's default BATCHLIM does.
	maxBatchBytes = 5000 << 10
	// writeBytes is how much is gathered for one write.
	writeBytes = 128 << 10
)

// A transmission is a sender's work on one connection.
type transmission struct {
	*sender
	conn   *conn
	terms  wire.Terms
	export *engine.Export
	wake   wake.Signal
	due    <-chan time.Time // the next heartbeat; nil if there are none

	items   []stream.Item // taken from the export; those from next on are in no batch yet
	next    int
	encoded []byte
	last    int // where the last segment starts in the connection's buffer. It is kept back to ask for the confirmation
}

// transmit sends batch after batch, and returns why it could not go on.
func (s *sender) transmit(c *conn, terms wire.Terms) (err error) {
	e, t := s.link.Engine, &transmission{sender: s, conn: c, terms: terms, wake: wake.New()}
	c.timeout = patience(terms)
	t.putOffHeartbeat()
	e.Do(func() { t.export = s.link.gateway.Export(t.wake.Raise) })
	defer e.Do(func() {
		t.export.Close()
		s.link.gateway.InDoubt = int64(s.memory.doubt.messages)
	})
	for err == nil {
		if t.peek() != nil {
			err = t.sendBatch()
		} else {
			err = t.idle()
		}
	}
	return err
}

// peek returns the next message, or nil if there is none now.
func (t *transmission) peek() *stream.Item {
	if t.next == len(t.items) {
		clear(t.items)
		t.link.Engine.Do(func() { t.items, t.next = t.export.Next(t.items[:0]), 0 })
	}
	if len(t.items) == 0 {
		return nil
	}
	return &t.items[t.next]
}

// putOffHeartbeat is for when the receiver has been spoken to. A message that expires or is unfit tells it nothing.
func (t *transmission) putOffHeartbeat() {
	if t.terms.Heartbeat > 0 {
		t.due = time.After(time.Duration(t.terms.Heartbeat) * time.Second)
	}
}

// idle waits for a message, or for a heartbeat to be due.
func (t *transmission) idle() error {
	c := t.conn
	if cap(t.encoded) > maxBatchBytes {
		t.encoded = nil
	}
	select {
	case <-t.wake:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	case <-t.due:
		t.putOffHeartbeat()
		if err := c.send(wire.Heartbeat, wire.ConfirmRequest|wire.Whole, wire.LUWID{}, nil); err != nil {
			return err
		}
		s, err := c.read()
		if err == nil && s.Type != wire.Heartbeat && !isAssent(&s) {
			return unexpected(&s)
		} else if err != nil {
			return err
		}
		return t.heed(&s)
	case <-c.watch():
		s, err := c.expect(wire.Heartbeat)
		if err != nil || !s.Flags.Has(wire.ConfirmRequest) {
			return err
		}
		return c.send(wire.Heartbeat, 0, wire.LUWID{}, nil)
	}
}

// heed ends the channel if an answer asks for that.
func (t *transmission) heed(answer *wire.Segment) error {
	if !answer.Flags.Has(wire.RequestClose | wire.CloseChannel) {
		return nil
	}
	err := ending{code: wire.ClosedByUser}
	_ = t.conn.send(wire.Status, wire.CloseChannel, wire.LUWID{}, wire.AppendNumbers(nil, t.conn.coding, uint32(err.code)))
	return err
}

// sendBatch sends what there is, up to a batch, and has it confirmed.
func (t *transmission) sendBatch() error {
	e := t.link.Engine
	b := batch{progress: progress{sequence: t.memory.committed.sequence}}
	binary.BigEndian.PutUint64(b.luwid[:], e.Random()|1)
	for bytes := 0; b.messages < int(t.terms.BatchSize) && bytes < maxBatchBytes; bytes += len(t.encoded) {
		item := t.peek()
		if item == nil {
			break
		}
		// A position covers all that is before it, so a message that fails must not be inside a batch.
		if reason, err := t.encode(item); err != nil && b.messages > 0 {
			break
		} else if err != nil && reason == 0 {
			return err
		} else if err != nil {
			e.Do(func() { t.export.Fail(item, reason, err) })
			t.next++
			return context.Cause(t.conn.ctx)
		}
		b.add(item, &t.terms)
		t.next++
		if err := t.write(&b); err != nil {
			return t.explain(err)
		}
	}
	defer t.putOffHeartbeat()
	return t.confirm(b)
}

func (b *batch) add(item *stream.Item, terms *wire.Terms) {
	b.messages, b.sequence = b.messages+1, after(b.sequence, terms)
	if i := slices.IndexFunc(b.positions, func(p stream.Position) bool { return p.Lane == item.Lane }); i >= 0 {
		b.positions[i].Label = item.Label
	} else {
		b.positions = append(b.positions, item.Position())
	}
}

// encode puts a message in MQ's form. An error with a reason is the message's own fault.
func (t *transmission) encode(item *stream.Item) (message.Reason, error) {
	e, link, m := t.link.Engine, t.link.definition, &item.Message
	to := engine.AddressOf(item)
	target, err := topology.MQTarget(to.Destination, to.Bus)
	if err == nil && to.Topic != "" {
		err = errors.New("an MQ link carries no topics")
	}
	if err != nil {
		return message.ReasonUnfit, err
	}
	var replyTo topology.MQName
	if address, _ := m.ReplyTo(); address != "" {
		if replyTo, err = e.Bus().MQReplyTo(address, link); err != nil {
			return message.ReasonUnfit, fmt.Errorf("MQ cannot carry its reply-to: %w", err)
		}
	}
	body, err := m.WholeBody(e.ReadChunk)
	if err != nil {
		return 0, err
	}
	t.encoded, err = convert.ToMQ(t.encoded[:0], m, body, convert.Options{Coding: t.conn.coding, To: convert.Name(target),
		ReplyTo: convert.Name(replyTo), RFH2: m.RFH2, Manager: link.MQ.QueueManager, Now: e.Clock().UnixMilli()})
	if err != nil {
		return message.ReasonUnfit, err
	}
	return message.ReasonTooLarge, checkSize(&t.terms, int64(len(t.encoded)))
}

// write adds the encoded message to a batch's segments.
func (t *transmission) write(b *batch) error {
	c, rest := t.conn, t.encoded
	room := int(t.terms.TransmissionSize) - wire.SegmentHeaderSize - wire.PartHeaderSize
	part := wire.Part{Sequence: b.sequence, Total: uint32(len(rest))}
	for flags := wire.First; len(rest) > 0; flags, part.Number = 0, part.Number+1 {
		if len(c.out) >= writeBytes {
			if err := c.flush(len(c.out)); err != nil {
				return err
			}
		}
		piece := rest[:min(room, len(rest))]
		if rest = rest[len(piece):]; len(rest) == 0 {
			flags |= wire.Last
		}
		var header [wire.PartHeaderSize]byte
		part.Size, t.last = uint32(len(piece)), len(c.out)
		c.add(wire.Segment{Type: wire.Message, Flags: flags, LUWID: b.luwid, Body: part.Append(header[:0], c.coding)}, piece)
	}
	return nil
}

// confirm pins a batch that is written but for its last segment, and has the receiver commit it.
func (t *transmission) confirm(b batch) error {
	e, c, m := t.link.Engine, t.conn, &t.memory
	var pinned <-chan struct{}
	e.Do(func() {
		m.doubt = b
		t.save()
		pinned = e.Synced()
	})
	err := c.flush(t.last) // the receiver reads while the pin is synced
	if err == nil {
		err = wake.Wait(c.ctx, pinned)
	}
	if err != nil {
		e.Do(func() { t.settle(false) }) // nothing has been asked
		return t.explain(err)
	}
	wire.AddFlags(c.out, wire.ConfirmRequest)
	if err := c.flush(len(c.out)); err != nil {
		return t.explain(err)
	}
	answer, err := c.read()
	if err != nil {
		return err
	} else if !isAssent(&answer) {
		return t.refused(unexpected(&answer))
	}
	// The next pin syncs this. A crash before then leaves the batch in doubt, and the receiver says the same again.
	t.remember(func() {
		t.export.Confirm(b.positions...)
		m.committed, m.doubt = b.progress, batch{}
	})
	return t.heed(&answer)
}

// explain looks for the status that a receiver has left before a write to it failed.
func (t *transmission) explain(err error) error {
	t.conn.timeout = lastWords
	if s, readErr := t.conn.read(); readErr == nil && !isAssent(&s) {
		return t.refused(unexpected(&s))
	}
	return err
}

// refused backs a batch out if the receiver has clearly not taken it. After any other refusal, the next resync decides.
func (t *transmission) refused(err error) error {
	if e, _ := errors.AsType[ending](err); e.code == wire.SequenceError {
		t.link.Engine.Do(func() { t.settle(false) })
		return t.outOfStep(err)
	}
	return err
}
