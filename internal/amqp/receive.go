package amqp

import "busway/internal/amqp/wire"

type receiveState struct {
	maxMessageSize uint64 // bytes; 0 is no limit
	receiving      bool   // the last fragment had More

	// These describe the delivery being received.
	id      uint32
	size    uint64
	settled bool
	state   wire.State
}

func (s *Session) onTransfer(t *wire.Transfer, payload []byte) *wire.Error {
	s.nextIncoming++
	if s.sinceFlow++; s.sinceFlow >= sessionWindow/2 {
		s.sendFlow(wire.Flow{})
	}
	l := s.byHandle[t.Handle]
	switch {
	case l == nil:
		return unattached("transfer", t.Handle)
	case l.role != wire.Receiver:
		return wire.Errorf(wire.CondNotAllowed, "transfer from the receiving end of link %q", l.name)
	case len(t.State.TxnID) > MaxTransactionID:
		return wire.Errorf(wire.CondInvalidField, "a transaction's ID may take at most %d bytes", MaxTransactionID)
	case l.detach != nil:
		return nil // it was sent before the peer saw our detach
	case !l.receiving && !t.DeliveryID.Set:
		return wire.Errorf(wire.CondInvalidField, "the first transfer of a delivery on link %q has no delivery-id", l.name)
	}
	if l.receiving && t.DeliveryID.Or(l.id) != l.id {
		// go-amqp abandons a cancelled delivery without aborting it.
		l.receiving = false
		if l.handler.Transfer(l, Fragment{ID: l.id, Settled: true, Aborted: true}); !l.live() {
			return nil
		}
	}
	if err := l.onTransfer(t, payload); err != nil {
		l.fail(err)
	}
	return nil
}

// onTransfer returns an error that ends only this link.
func (l *Link) onTransfer(t *wire.Transfer, payload []byte) *wire.Error {
	first := !l.receiving
	if first {
		if l.allowance == 0 || !l.attachSent {
			return wire.Errorf(wire.CondTransferLimitExceeded, "a message was sent on link %q without credit", l.name)
		}
		l.useCredit(1)
		l.id, l.size, l.settled, l.state = t.DeliveryID.Value, 0, false, wire.State{}
	}
	if t.Aborted {
		payload = nil
	}
	if l.size += uint64(len(payload)); l.maxMessageSize > 0 && l.size > l.maxMessageSize {
		return wire.Errorf(wire.CondMessageSizeExceeded, "a message on link %q is over the limit of %d bytes", l.name, l.maxMessageSize)
	}
	l.settled, l.receiving = l.settled || t.Settled || t.Aborted, t.More && !t.Aborted
	state := t.State
	if state.TxnID == nil && state.Outcome == wire.NoOutcome {
		state = l.state
	} else if l.receiving {
		l.state = wire.State{Outcome: state.Outcome, TxnID: state.TxnID}.Clone()
	}
	l.handler.Transfer(l, Fragment{
		ID: l.id, First: first, More: l.receiving, Settled: l.settled, Aborted: t.Aborted, State: state, Payload: payload,
	})
	// A sender that uses up its credit need not send a flow to end the drain.
	if l.Draining() && l.credit == 0 && !l.receiving {
		l.draining = false
		l.handler.Flow(l)
	}
	return nil
}
