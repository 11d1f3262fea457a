package amqp

import (
	"encoding/binary"
	"slices"

	"busway/internal/amqp/wire"
)

// SendOptions describe a delivery. Only More is read from the calls that continue one.
type SendOptions struct {
	// Settled means that no outcome is wanted.
	Settled bool
	// More means that the next Send on this link continues the delivery.
	More bool
	// Token comes back in Outcome. A pointer costs no allocation.
	Token any
	// State, with its TxnID set, makes the delivery part of a transaction.
	State wire.State
}

type sendState struct {
	sending bool        // the last Send had More
	current SendOptions // of the delivery being sent, without its token
	// framing means that the last frame written had more. It trails sending while sends are queued.
	framing   bool
	queued    int // entries in the session's queue
	unsettled int // entries in the session's table
}

// A queuedSend is what is left of a Send that met a shut window. It has no
// delivery ID yet, so dropping it leaves no gap in the session's series.
type queuedSend struct {
	link    *Link
	options SendOptions
	payload []byte
	size    int // of the payload, before any of it was sent
}

// Room returns how many bytes Send should be given before the next Pump. It is
// advice, and a message may overshoot it. It does not depend on credit.
func (l *Link) Room() int {
	c := l.session.conn
	if !l.live() || c.silent || l.session.peerWindow == 0 {
		return 0
	}
	return max(c.highWater()-len(c.out), 0)
}

// Writable reports whether there is any Room.
func (l *Link) Writable() bool { return l.Room() > 0 }

// Send copies the parts into a delivery, or into the next piece of one. It takes any
// amount, so the caller should mind Room, and must not start a delivery without Credit.
func (l *Link) Send(o SendOptions, parts ...[]byte) {
	if l.role != wire.Sender {
		panic("amqp: Send on a receiving link")
	}
	if !l.live() {
		return
	}
	if l.sending {
		o.Settled, o.State = l.current.Settled, l.current.State
	} else {
		l.useCredit(1)
		if o.More {
			l.current = SendOptions{Settled: o.Settled, State: o.State.Clone()}
		}
	}
	l.sending = o.More
	p := newPayload(parts)
	if s := l.session; !s.sendTransfers(l, &o, &p) {
		o.State = o.State.Clone()
		size := p.left
		s.queue = append(s.queue, queuedSend{l, o, p.appendTo(make([]byte, 0, size), size), size})
		s.conn.queuedBytes += size
		l.queued++
	}
	if l.flowOwed {
		l.sendOwed()
	}
}

// sendTransfers writes frames while the window lasts, and reports whether it finished.
func (s *Session) sendTransfers(l *Link, o *SendOptions, p *payload) bool {
	c := s.conn
	for s.peerWindow > 0 {
		t := wire.Transfer{Handle: l.handle, Settled: o.Settled, More: o.More, State: o.State}
		var tag [4]byte
		if !l.framing {
			id := s.unsettled.issue(l, o)
			binary.BigEndian.PutUint32(tag[:], id)
			t.DeliveryID, t.DeliveryTag, t.MessageFormat = wire.Some(id), tag[:], wire.Some(0)
		}
		mark := c.beginFrame(s.channel)
		out, n := t.Append(c.out), p.left
		if len(out)-mark+n > c.frameSize {
			t.More = true
			out = t.Append(c.out)
			// With no room at all, endFrame closes the connection.
			n = min(max(c.frameSize-(len(out)-mark), 1), n)
		}
		c.endFrame(p.appendTo(out, n), mark)
		c.transferBytes += len(c.out) - mark
		l.framing = t.More
		s.nextOutgoing++
		s.peerWindow--
		if p.left == 0 || c.silent {
			return true
		}
	}
	return false
}

// sendQueued sends what a reopened window allows.
func (s *Session) sendQueued() {
	for len(s.queue) > 0 && !s.endSent {
		q := &s.queue[0]
		p := newPayload([][]byte{q.payload})
		if !s.sendTransfers(q.link, &q.options, &p) {
			q.payload = q.payload[len(q.payload)-p.left:]
			return
		}
		l := q.link
		s.conn.queuedBytes -= q.size
		*q, s.queue = queuedSend{}, s.queue[1:]
		l.queued--
		l.sendOwed()
	}
}

func (s *Session) dropQueued(match func(*Link) bool) {
	s.queue = slices.DeleteFunc(s.queue, func(q queuedSend) bool {
		if !match(q.link) {
			return false
		}
		q.link.queued--
		s.conn.queuedBytes -= q.size
		return true
	})
}

// A payload is a position in a series of slices.
type payload struct {
	parts        [][]byte
	part, offset int
	left         int
}

func newPayload(parts [][]byte) payload {
	p := payload{parts: parts}
	for _, part := range parts {
		p.left += len(part)
	}
	return p
}

// appendTo moves the next n bytes to b.
func (p *payload) appendTo(b []byte, n int) []byte {
	p.left -= n
	for n > 0 {
		rest := p.parts[p.part][p.offset:]
		if len(rest) > n {
			p.offset += n
			return append(b, rest[:n]...)
		}
		b, n = append(b, rest...), n-len(rest)
		p.part, p.offset = p.part+1, 0
	}
	return b
}
