package qmgr

import (
	"errors"
	"fmt"
)

// A ResyncAnswer is how a receiver answers a sender that asks about a batch, given the last one that it committed.
type ResyncAnswer func(asked, last LUWID, sequence int32) Segment

// WithOwnLUWID answers with a resync of its own.
func WithOwnLUWID(_, last LUWID, sequence int32) Segment {
	return Segment{Type: TypeResync, LUWID: last, Words: []int32{sequence}}
}

// WithStatus answers yes or no.
func WithStatus(asked, last LUWID, _ int32) Segment {
	if asked == last {
		return Segment{Type: TypeStatus, Flags: FlagAccepted, LUWID: asked}
	}
	return Segment{Type: TypeStatus, LUWID: asked}
}

var (
	errReplaced    = errors.New("a newer connection has the channel")
	errUnavailable = errors.New("the channel is stopped")
)

// A receiver is one connection of a receiver channel.
type receiver struct {
	m  *Manager
	ch *channel
	*conn

	closing  bool // it has asked the sender to close
	batch    []*envelope
	id       LUWID
	sequence int32  // of the last message begun
	part     part   // the last one
	partial  []byte // nil between messages
}

func (m *Manager) serve(c *conn) {
	r := &receiver{m: m, conn: c}
	err := r.run()
	if m.hangUp(c, err); r.ch != nil {
		m.locked(func() { r.ch.ended(c, err) })
	}
}

func (r *receiver) admit(name string) (err error) {
	r.m.locked(func() {
		switch ch := r.m.channels[name]; {
		case ch == nil:
			err = faultf(CodeNoChannel, "%s has no channel %q", r.Name, name)
		case ch.source != nil:
			err = faultf(CodeWrongType, "%s is a sender channel", name)
		case ch.stopped:
			err = errUnavailable
		default:
			r.ch = ch
		}
	})
	if errors.Is(err, errUnavailable) {
		_ = r.send(Segment{Type: TypeStatus, Flags: FlagError | FlagClose, Words: []int32{CodeUnavailable}}) // it may have gone
	}
	return err
}

func (r *receiver) run() error {
	partner, err := r.respond(r.admit)
	if err != nil {
		return err
	} else if err := r.m.pass(r.conn, ReceiverNegotiated); err != nil {
		return err
	}
	s, err := r.receive()
	if err != nil {
		return err
	} else if s.Type == TypePing {
		r.m.locked(func() { r.ch.Pings++ })
		return r.send(Segment{Type: TypePing, body: s.body})
	}
	r.m.locked(func() {
		if r.ch.conn != nil {
			r.ch.conn.close()
		}
		r.ch.began(r.conn, partner)
	})
	for err == nil {
		if err = r.handle(s); err == nil {
			s, err = r.receive()
		}
	}
	return err
}

func (r *receiver) handle(s Segment) error {
	switch between := r.partial == nil; {
	case !r.Converts && s.coding != r.Coding:
		return faultf(CodeBadData, "%v is in %+v, but %+v was agreed", s, s.coding, r.Coding)
	case r.closing:
		return unexpected(s, "the close that was asked for")
	case s.Type == TypeMessage:
		return r.receivePart(s)
	case s.Type == TypeHeartbeat && between && s.has(FlagConfirm):
		r.m.locked(func() { r.ch.Heartbeats++ })
		return r.answer(Segment{Type: TypeHeartbeat})
	case s.Type == TypeStatus && between && s.has(FlagConfirm) && len(r.batch) > 0 && s.LUWID == r.id:
		return r.confirm()
	case s.Type == TypeResync && between && s.has(FlagConfirm) && len(r.batch) == 0:
		return r.resync(s)
	case s.Type == TypeReset && between && len(r.batch) == 0 && s.Words[0] >= 1 && s.Words[0] <= r.Wrap:
		r.m.locked(func() { r.ch.Sequence, r.ch.Resets = s.Words[0]-1, r.ch.Resets+1 })
		if !s.has(FlagConfirm) {
			return nil
		}
		return r.send(Segment{Type: TypeStatus, Flags: FlagAccepted})
	}
	return unexpected(s, "anything that fits here")
}

// answer is the receiver's chance to ask for a stop.
func (r *receiver) answer(s Segment) error {
	if r.m.locked(func() { r.closing = r.ch.stopped }); r.closing {
		s.Flags |= FlagRequestClose
	}
	return r.send(s)
}

func (r *receiver) resync(s Segment) error {
	if err := r.m.pass(r.conn, GotResync); err != nil {
		return err
	}
	status := r.m.Channel(r.ch.name)
	return r.send(r.Resync(s.LUWID, status.LUWID, status.Sequence))
}

func (r *receiver) receivePart(s Segment) error {
	var p part
	body := s.reader()
	if p.fields(body); body.err != nil {
		return body.err
	}
	if err := r.checkPart(s, p, len(body.b)); err != nil {
		return err
	}
	if r.partial == nil {
		r.partial = make([]byte, 0, p.total)
	}
	r.id, r.sequence, r.part, r.partial = s.LUWID, p.sequence, p, append(r.partial, body.b...)
	if !s.has(FlagLast) {
		return r.m.pass(r.conn, GotPart)
	}
	e, err := openEnvelope(s.coding, r.partial)
	if err != nil {
		return err
	}
	if r.batch, r.partial = append(r.batch, e), nil; s.has(FlagConfirm) {
		return r.confirm()
	}
	return r.m.pass(r.conn, GotMessage)
}

func (r *receiver) checkPart(s Segment, p part, length int) error {
	first, soFar := r.partial == nil, len(r.partial)+length
	opens := first && len(r.batch) == 0
	if opens {
		r.sequence = r.m.Channel(r.ch.name).Sequence
	}
	switch due := r.terms.after(r.sequence); {
	case first && p.sequence != due:
		return Fault{CodeSequence, due, fmt.Sprintf("message %d came when %d was due", p.sequence, due)}
	case s.LUWID == LUWID{} || !opens && s.LUWID != r.id:
		return faultf(CodeBadData, "a message of batch %x has the LUWID %x", r.id, s.LUWID)
	case len(r.batch) == int(r.terms.batch):
		return faultf(CodeBadData, "a batch has more than the agreed %d messages", r.terms.batch)
	case int(p.length) != length || soFar > int(p.total) || p.total-envelopeSize > r.terms.messageSize:
		return faultf(CodeBadLength, "a part of %d bytes has the MSH %+v, and the limit is %d", length, p, r.terms.messageSize)
	case s.has(FlagFirst) != first || s.has(FlagLast) != (soFar == int(p.total)) || s.has(FlagConfirm) && !s.has(FlagLast):
		return faultf(CodeBadData, "%v brings a message to %d of its %d bytes", s, soFar, p.total)
	case first && (p.number&^1 != 0 || length < envelopeSize),
		!first && (p.number != r.part.number+1 || p.sequence != r.part.sequence || p.total != r.part.total):
		return faultf(CodeBadData, "the MSH %+v follows %+v", p, r.part)
	}
	return nil
}

func (r *receiver) confirm() (err error) {
	r.m.locked(func() {
		if r.ch.asked[r.id] {
			err = faultf(CodeBadData, "the LUWID %x is used again", r.id)
		}
		r.ch.asked[r.id] = true
	})
	if err != nil {
		return err
	} else if err := r.m.pass(r.conn, GotRequest); err != nil {
		return err
	} else if err := r.commit(); err != nil {
		return err
	} else if err := r.m.pass(r.conn, Committed); err != nil {
		return err
	} else if err := r.answer(Segment{Type: TypeStatus, Flags: FlagAccepted, LUWID: r.id}); err != nil {
		return err
	}
	return r.m.pass(r.conn, Confirmed)
}

// commit places all of the batch or none.
func (r *receiver) commit() (err error) {
	r.m.mu.Lock()
	defer r.m.mu.Unlock()
	if r.ch.conn != r.conn {
		return errReplaced
	}
	queues := make([]*queue, len(r.batch))
	for i, e := range r.batch {
		if queues[i], err = r.m.resolve(e); err != nil {
			return err
		}
	}
	for i, e := range r.batch {
		r.m.enqueue(queues[i], e)
	}
	r.ch.committed(r.id, r.sequence, len(r.batch))
	r.batch = r.batch[:0]
	return nil
}
