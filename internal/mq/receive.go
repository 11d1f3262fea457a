package mq

import (
	"context"

	"busway/internal/engine"
	"busway/internal/mq/convert"
	"busway/internal/mq/wire"
	"busway/internal/topology"
	"busway/internal/wake"
)

// A reception is a receiver's work on one connection. Nothing of a batch is kept unless all of it is.
type reception struct {
	*receiver
	conn   *conn
	terms  wire.Terms
	intake *engine.Intake

	batch   progress  // as it will be if the messages so far are committed
	part    wire.Part // the last of a message that is not yet whole
	partial []byte    // grows only with what arrives, whatever length is claimed
}

// receive takes segments, from the given one on, and returns why it could not go on. It has the turn.
func (r *receiver) receive(c *conn, terms wire.Terms, s wire.Segment) error {
	// What an earlier connection committed may still be on its way to the disk, and must not be spoken of before.
	err := r.link.Engine.Durably(c.ctx, func() { r.interrupt = c.cancel })
	if err != nil {
		return err
	}
	c.timeout = patience(terms)
	in := &reception{receiver: r, conn: c, terms: terms, intake: r.link.gateway.NewIntake(), batch: r.committed}
	defer in.intake.Close()
	for r.report(engine.LinkRunning, nil); err == nil; {
		if err = in.handle(&s); err == nil {
			s, err = c.read()
		}
	}
	return err
}

func (in *reception) handle(s *wire.Segment) error {
	c, asked, between := in.conn, s.Flags.Has(wire.ConfirmRequest), in.intake.Len()+len(in.partial) == 0
	switch {
	case s.Type == wire.Message:
		if err := in.takePart(s); err != nil || !asked {
			return err
		}
		return in.commit(s)
	case s.Type == wire.Status && asked && !s.Flags.Has(wire.Error):
		return in.commit(s)
	case s.Type == wire.Heartbeat:
		return c.send(wire.Heartbeat, 0, wire.LUWID{}, nil)
	case s.Type == wire.Ping:
		return c.send(wire.Ping, wire.Whole, wire.LUWID{}, s.Body)
	case s.Type == wire.Resync && between:
		return c.send(wire.Resync, wire.Whole, in.committed.luwid, wire.AppendNumbers(nil, c.coding, in.committed.sequence))
	case s.Type == wire.Reset && between:
		return in.reset(s)
	}
	return unexpected(s)
}

func (in *reception) reset(s *wire.Segment) error {
	next, _ := s.Number(0)
	if next < 1 || next > in.terms.SequenceWrap {
		return faultf(wire.BadData, "the queue manager resets the sequence to %d, which is not from 1 to %d", next, in.terms.SequenceWrap)
	}
	in.log.Info("the queue manager has reset an MQ channel", "from", after(in.batch.sequence, &in.terms), "to", next)
	in.batch.sequence = next - 1
	err := in.link.Engine.Durably(in.conn.ctx, func() { in.advance(in.batch) })
	if err != nil || !s.Flags.Has(wire.ConfirmRequest) {
		return err
	}
	return in.conn.send(wire.Status, wire.Accepted, s.LUWID, nil)
}

func (in *reception) takePart(s *wire.Segment) error {
	part, data, err := s.Part()
	first, expected := s.Flags.Has(wire.First), after(in.batch.sequence, &in.terms)
	switch size := len(in.partial) + len(data); {
	case err != nil:
		return fault{wire.BadPartHeader, err}
	case part.Sequence != expected:
		return fault{wire.SequenceError, sequenceMismatch{part.Sequence, expected, in.name, in.link.definition.Bus}}
	case first != (in.partial == nil), !first && (part.Number != in.part.Number+1 || part.Total != in.part.Total):
		return faultf(wire.BadPartNumber, "the parts of message %d are out of order", part.Sequence)
	case int64(size) > int64(part.Total), s.Flags.Has(wire.Last) != (int64(size) == int64(part.Total)), len(data) == 0:
		return faultf(wire.BadMessageLength, "message %d claims %d bytes, and its parts so far have %d", part.Sequence, part.Total, size)
	case in.intake.Len() >= int(in.terms.BatchSize):
		return faultf(wire.BadData, "a batch has more than the %d messages that were agreed", in.terms.BatchSize)
	}
	if err := checkSize(&in.terms, int64(part.Total)); err != nil {
		return faultf(wire.BadMessageLength, "message %d is too large: %w", part.Sequence, err)
	}
	if s.Flags&wire.Whole != wire.Whole {
		if in.part, in.partial = part, append(in.partial, data...); !s.Flags.Has(wire.Last) {
			return nil
		}
		data, in.partial = in.partial, nil
	}
	in.batch = progress{s.LUWID, expected}
	return in.take(data, s.Coding)
}

// take adds a whole message to the batch. Its target queue manager is read as the name of a bus.
func (in *reception) take(data []byte, coding wire.Coding) error {
	e, link := in.link.Engine, in.link.definition
	m, to, err := convert.FromMQ(data, coding, func(replyTo convert.Name) string {
		return topology.MQReplyAddress(topology.MQName(replyTo), link.Bus)
	}, e.Clock().UnixMilli())
	if err != nil {
		return faultf(wire.BadData, "message %d is malformed: %w", in.batch.sequence, err)
	}
	address := topology.Address{Destination: to.Queue, Bus: to.Manager}
	if to.Manager == link.MQ.QueueManager {
		address.Bus = ""
	}
	return in.intake.Add(in.conn.ctx, address, m, address.Check())
}

// commit stores a batch together with its LUWID, and only then answers the request to confirm it.
func (in *reception) commit(request *wire.Segment) error {
	c := in.conn
	if in.partial != nil {
		return faultf(wire.BadPartNumber, "the queue manager asks to confirm a message that is not whole")
	}
	if in.intake.Len() > 0 {
		if request.LUWID != (wire.LUWID{}) {
			in.batch.luwid = request.LUWID
		}
		// A sender says nothing while it waits. If it goes away, an operator there may back the batch out, so a batch that
		// has waited for room must not be committed after that.
		ctx, stop := context.WithCancelCause(c.ctx)
		defer stop(nil)
		in.intake.OnWait = func() {
			spoke := c.watch()
			go func() {
				_ = wake.Wait(ctx, spoke)
				stop(errHungUp)
			}()
		}
		if err := in.intake.Commit(ctx, func() { in.advance(in.batch) }); err != nil {
			return err
		}
		in.intake.OnWait = nil
	}
	// A request for a batch that never came may be a resync in another form, and must not be told that it was committed.
	var flags wire.Flags
	if request.LUWID == in.committed.luwid || request.LUWID == (wire.LUWID{}) {
		flags = wire.Accepted
	}
	if err := c.send(wire.Status, flags, request.LUWID, nil); err != nil || !request.Flags.Has(wire.CloseChannel) {
		return err
	}
	return ending{}
}
