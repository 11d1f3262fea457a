package amqp

import (
	"math"

	"busway/internal/amqp/wire"
)

// flowState is a link's flow control (2.6.7).
type flowState struct {
	deliveryCount uint32
	credit        uint32
	// allowance is what a receiver tolerates. It exceeds credit after that was
	// lowered, since the sender may have used the old credit already.
	allowance uint32
	drain     bool // the receiver's latest drain flag
	draining  bool // that drain is not finished
	flowOwed  bool
}

// Credit returns how many more deliveries the sender may start.
func (l *Link) Credit() uint32 {
	if !l.live() {
		return 0
	}
	return l.credit
}

// Draining reports whether a drain is under way. A sender must then send what it has
// and call Drained, even with no credit left. A receiver gets Flow when it is over.
func (l *Link) Draining() bool { return l.draining && l.live() }

// Drained uses up a draining sender's credit, and says so behind its transfers.
func (l *Link) Drained() {
	if l.role == wire.Sender && l.Draining() {
		l.deliveryCount += l.credit
		l.credit, l.draining = 0, false
		l.oweFlow()
	}
}

// SetCredit lets the sender start n more deliveries, counted from those received
// so far. It replaces the earlier credit, and cancels a drain.
func (l *Link) SetCredit(n uint32) {
	if l.role == wire.Receiver {
		l.credit, l.allowance = n, max(l.allowance, n)
		l.drain, l.draining = false, false
		l.oweFlow()
	}
}

// Drain asks the sender to use up the credit now. With no credit there is nothing
// to wait for, and Draining stays false.
func (l *Link) Drain() {
	if l.role == wire.Receiver && l.credit > 0 {
		l.drain, l.draining = true, true
		l.oweFlow()
	}
}

func (l *Link) oweFlow() {
	if l.detach == nil && l.ending == nil {
		l.flowOwed = true
		l.sendOwed()
	}
}

func (l *Link) sendFlow() {
	l.session.sendFlow(wire.Flow{
		Handle: wire.Some(l.handle),
		// A receiver learns the count from the sender's attach.
		DeliveryCount: wire.Optional{Value: l.deliveryCount, Set: l.role == wire.Sender || l.peer != nil},
		LinkCredit:    wire.Some(l.credit),
		Drain:         l.drain,
	})
}

// sendFlow adds the session's fields, which renews our window.
func (s *Session) sendFlow(p wire.Flow) {
	if s.endSent {
		return
	}
	p.NextIncomingID, p.IncomingWindow = wire.Optional{Value: s.nextIncoming, Set: s.begun}, sessionWindow
	p.NextOutgoingID, p.OutgoingWindow = s.nextOutgoing, math.MaxInt32
	s.sinceFlow = 0
	mark := s.conn.beginFrame(s.channel)
	s.conn.endFrame(p.Append(s.conn.out), mark)
}

// remaining returns what is left of a grant that the peer made when it had seen
// so many, now that so many were sent. The counts are serial numbers.
func remaining(grant, seen, sent uint32) uint32 {
	left := int64(grant) - int64(int32(sent-seen))
	return uint32(min(max(left, 0), math.MaxUint32))
}

func (s *Session) onFlow(p *wire.Flow) *wire.Error {
	// Absent counts stand for our initial ones, which are zero.
	s.peerWindow = remaining(p.IncomingWindow, p.NextIncomingID.Value, s.nextOutgoing)
	s.sendQueued()
	if !p.Handle.Set {
		if p.Echo {
			s.sendFlow(wire.Flow{})
		}
		return nil
	}
	l := s.byHandle[p.Handle.Value]
	if l == nil && uint64(p.Handle.Value) < s.usedHandles {
		return nil // go-amqp may give credit just after its own detach
	} else if l == nil {
		return unattached("flow", p.Handle.Value)
	}
	l.onFlow(p)
	return nil
}

func (l *Link) onFlow(p *wire.Flow) {
	if l.role == wire.Sender {
		if p.LinkCredit.Set {
			l.credit = remaining(p.LinkCredit.Value, p.DeliveryCount.Value, l.deliveryCount)
		}
		l.drain, l.draining = p.Drain, p.Drain
	} else if advance := p.DeliveryCount.Value - l.deliveryCount; p.DeliveryCount.Set && int32(advance) > 0 {
		l.useCredit(advance)
	}
	if l.role == wire.Receiver && l.credit == 0 && !l.receiving {
		l.draining = false
	}
	if p.Echo {
		l.oweFlow()
	}
	if l.live() {
		l.handler.Flow(l)
	}
}

func (l *Link) useCredit(n uint32) {
	l.deliveryCount += n
	l.credit -= min(n, l.credit)
	l.allowance -= min(n, l.allowance)
}
