package amqp

import (
	"bytes"
	"math"

	"busway/internal/amqp/wire"
)

// An acceptedRange gathers consecutive accepted deliveries into one disposition.
// It is sent before any other frame, so that order is kept.
type acceptedRange struct {
	session     *Session // nil if there is none
	role        wire.Role
	first, last uint32
	txnID       []byte // empty outside a transaction
}

// Settle settles a delivery with the given state: an incoming one that was not
// sent settled, or an outgoing one whose Outcome was not settled.
func (l *Link) Settle(id uint32, state wire.State) {
	s := l.session
	if !l.attachSent || l.detachSent || s.endSent {
		return
	}
	if l.role == wire.Sender {
		s.unsettled.removeID(id)
	}
	if state.Outcome != wire.Accepted || state.TxnID != nil && len(state.TxnID) == 0 {
		s.sendDisposition(&wire.Disposition{Role: l.role, First: id, Last: id, Settled: true, State: state})
		return
	}
	a := &s.conn.accepted
	// A range stops where IDs wrap, since some peers walk it with plain comparisons.
	if a.session == s && a.role == l.role && id == a.last+1 && id != 0 && bytes.Equal(a.txnID, state.TxnID) {
		a.last = id
		return
	}
	s.conn.flushAccepted()
	*a = acceptedRange{s, l.role, id, id, append(a.txnID[:0], state.TxnID...)}
}

func (c *Conn) flushAccepted() {
	a := &c.accepted
	s := a.session
	if s == nil {
		return
	}
	a.session = nil
	d := wire.Disposition{Role: a.role, First: a.first, Last: a.last, Settled: true, State: wire.State{Outcome: wire.Accepted}}
	if len(a.txnID) > 0 {
		d.State.TxnID = a.txnID
	}
	s.sendDisposition(&d)
}

func (s *Session) sendDisposition(d *wire.Disposition) {
	mark := s.conn.beginFrame(s.channel)
	s.conn.endFrame(d.Append(s.conn.out), mark)
}

// onDisposition ignores deliveries that it does not know: their link may have ended.
func (s *Session) onDisposition(d *wire.Disposition) *wire.Error {
	span := d.Last - d.First
	if d.Last < d.First && span > math.MaxInt32 {
		return wire.Errorf(wire.CondInvalidField, "disposition runs backwards, from %d to %d", d.First, d.Last)
	}
	// We settle first as a receiver, so the sender's word changes nothing.
	if d.Role == wire.Sender || !d.Settled && d.State.Outcome == wire.NoOutcome {
		return nil
	}
	u := &s.unsettled
	next := u.serial(d.First)
	last := min(next+int64(span), u.issued-1)
	// The handler may send and settle, so the table is searched afresh each time.
	for e := u.from(next); e != nil && e.serial <= last; e = u.from(next) {
		l, o := e.link, Outcome{ID: uint32(e.serial), Token: e.token, Settled: d.Settled, State: d.State}
		if next = e.serial + 1; d.Settled {
			u.remove(e)
		}
		if l.handler.Outcome(l, o); next > last {
			break
		}
	}
	return nil
}
