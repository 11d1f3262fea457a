package app

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/message"
)

// A partial is a message that is still arriving. Its start gathers in memory, and the rest goes to disk in chunks.
type partial struct {
	send        send   // its route is set once the start has been admitted
	transaction []byte // its ID, if it is sent in one
	buffer      []byte
	capacity    int   // what buffer holds before it is admitted or staged
	charged     int   // to the connection's MaxBuffered
	err         error // once set, the rest is dropped
}

// Transfer implements amqp.LinkHandler.
func (p *producer) Transfer(_ *amqp.Link, f amqp.Fragment) {
	p.c.markBusy(p)
	if f.Aborted {
		p.dropPartial()
		return
	}
	var s send
	var err, misshapen error
	if p.c.user != "" { // otherwise there is nobody to pose as
		misshapen = p.shape.add(&f)
	}
	if f.First && !f.More && len(f.Payload) <= message.InlineSize {
		err = p.admit(&s, bytes.Clone(f.Payload), true)
	} else {
		if f.First {
			p.partial = &partial{capacity: message.InlineSize, transaction: bytes.Clone(f.State.TxnID)}
		}
		if p.gather(f.Payload); f.More {
			return
		}
		s, err = p.complete()
	}
	err = cmp.Or(err, misshapen)
	if f.State.TxnID != nil {
		err = p.c.sendInTransaction(f.State.TxnID, &s.Outgoing, err)
	}
	s.id, s.settled = f.ID, f.Settled
	switch {
	case err != nil:
		p.c.tails = append(p.c.tails, s.Message.Tail)
		p.refuse(&s, err)
	case f.State.TxnID == nil:
		p.lastSize = s.Message.Size()
		p.c.sends = append(p.c.sends, s)
		o := &p.c.sends[len(p.c.sends)-1].Outgoing
		p.lastCopies = int64(p.c.engine.Match(o, p.c.client))
		p.c.engine.MediateEarly(o)
	case !f.Settled:
		p.Settle(f.ID, wire.State{Outcome: wire.Accepted, TxnID: f.State.TxnID})
	}
}

// admit makes a send of a message, or of its start.
func (p *producer) admit(s *send, data []byte, whole bool) (err error) {
	var wishes message.Wishes
	s.Message, wishes, err = message.Admit(data, whole, p.c.now())
	if err != nil {
		if !whole && errors.Is(err, message.ErrHeadIncomplete) {
			return err
		}
		return malformed(err)
	}
	s.producer = p
	return p.address(&s.Outgoing, wishes)
}

func malformed(err error) error {
	return wire.Errorf(wire.CondDecodeError, "malformed message: %v", err)
}

func (p *producer) gather(payload []byte) {
	in := p.partial
	for in.err == nil && len(payload) > 0 {
		if len(in.buffer) == in.capacity {
			in.err = p.flush()
			continue
		}
		n := min(len(payload), in.capacity-len(in.buffer))
		in.buffer, payload = append(in.buffer, payload[:n]...), payload[n:]
	}
	size := len(in.send.Message.Data) + cap(in.buffer)
	if in.err == nil && size > in.charged && p.c.buffered > message.MaxHeadSize { // one message alone is never refused for this
		in.err = p.c.charge.Account.Afford(size - in.charged)
	}
	p.c.buffered, in.charged = p.c.buffered+size-in.charged, size
	if in.err == nil && p.c.buffered > MaxBuffered {
		in.err = fmt.Errorf("%w: %d MiB from this connection are unfinished or wait for room", engine.ErrLimit, MaxBuffered>>20)
	}
	if in.err != nil {
		in.send.Message.Data, in.buffer, p.c.buffered, in.charged = nil, nil, p.c.buffered-in.charged, 0
	}
}

// flush makes room in the buffer of a message that has more to come.
func (p *producer) flush() error {
	in := p.partial
	if in.send.Route != nil {
		return p.stage()
	}
	err := p.admit(&in.send, in.buffer, false)
	switch {
	case !errors.Is(err, message.ErrHeadIncomplete):
		in.buffer, in.capacity = make([]byte, 0, message.ChunkSize), message.ChunkSize
		return err
	case in.capacity > message.MaxHeadSize:
		return fmt.Errorf("%w: the sections before a message's body may take %d MiB", engine.ErrLimit, message.MaxHeadSize>>20)
	}
	in.send.Message.Data = nil
	in.capacity += message.InlineSize
	return nil
}

func (p *producer) stage() (err error) {
	in, e := p.partial, p.c.engine
	e.Do(func() {
		if e.Lists().DiskLow() {
			err = fmt.Errorf("%w for a large message: the disk of %s is nearly full", engine.ErrFull, e.Self.Name)
		} else {
			e.Lists().StageChunk(&in.send.Message.Tail, in.buffer)
		}
	})
	in.buffer = make([]byte, 0, message.ChunkSize)
	return err
}

// complete returns the message whose last fragment has been gathered. Even with an error, it holds its tail.
func (p *producer) complete() (send, error) {
	in := p.partial
	switch {
	case in.err != nil:
	case in.send.Route == nil:
		in.err = p.admit(&in.send, in.buffer, true)
	default:
		in.err = p.stage()
	}
	p.partial, p.c.buffered = nil, p.c.buffered-in.charged
	return in.send, in.err
}

func (p *producer) dropPartial() {
	if in := p.partial; in != nil {
		p.c.tails = append(p.c.tails, in.send.Message.Tail)
		p.partial, p.c.buffered = nil, p.c.buffered-in.charged
	}
}
