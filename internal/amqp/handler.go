package amqp

import "busway/internal/amqp/wire"

// A Handler serves a connection. It may also be a Throttler, a TurnTaker and an EndWatcher.
type Handler interface {
	// Attach reports a link that the peer wants, as described by l.Peer. The
	// handler must call l.Accept or l.Refuse, now or later.
	Attach(l *Link)
	// BatchEnd follows the callbacks for all the frames of one read. It also follows
	// those that no read caused, such as Ended when the connection is lost.
	BatchEnd()
	// Pump is where the handler sends what it has, while its links are writable.
	// It is called after every Wake, Do, read and write, until our close is sent.
	// It is not called while a write is blocked.
	Pump()
}

// A Throttler is a Handler that pushes back on its peer.
type Throttler interface {
	// Throttle is called before each read, without the mutex, and may block until
	// done is closed. Heartbeats go on, and the idle timeout does not run.
	Throttle(done <-chan struct{})
}

// A TurnTaker is a Handler that limits how many connections bring it a large read at once. Throttle cannot: any number may
// have passed that, and be waiting in their reads.
type TurnTaker interface {
	// InTurn calls handle, which makes the callbacks for one read. Until then it may block as Throttle may.
	InTurn(done <-chan struct{}, handle func())
}

// An EndWatcher is a Handler that keeps state for sessions or puts off its answers.
type EndWatcher interface {
	// SessionEnded is called once for each session, after Ended for its links.
	SessionEnded(s *Session, e Ending)
	// ConnEnded is called once, after SessionEnded for every session.
	ConnEnded(e Ending)
}

// A LinkHandler serves one link. Ended is its last call.
type LinkHandler interface {
	// Attached reports that the peer accepted a link made by Session.Attach.
	// If the peer refuses it, only Ended is called.
	Attached(l *Link)
	// Flow reports that Credit or Draining may have changed at the peer's word.
	Flow(l *Link)
	// Transfer passes on one fragment of an incoming delivery.
	Transfer(l *Link, f Fragment)
	// Outcome reports that the peer settled an outgoing delivery or gave it an outcome.
	Outcome(l *Link, o Outcome)
	// Ended is called exactly once. Deliveries that were unsettled or unfinished
	// get no further call. The handler may use l.Hold to put off our detach.
	Ended(l *Link, e Ending)
}

// A Fragment is one frame's worth of an incoming delivery. Its slices are valid
// only during the call.
type Fragment struct {
	ID    uint32
	First bool
	More  bool
	// Settled means that the sender wants no outcome. It may turn true as late as the last fragment.
	Settled bool
	// Aborted ends the delivery with no payload: drop its earlier fragments, and do not settle it.
	Aborted bool
	// State is the latest that the sender gave the delivery; its TxnID names a transaction.
	State   wire.State
	Payload []byte
}

// An Outcome is the peer's word on an outgoing delivery. The slices of its State
// are valid only during the call.
type Outcome struct {
	ID    uint32
	Token any // as given to Send
	// Settled means that the delivery is forgotten. Otherwise the peer may speak of
	// it again, until the handler passes ID to Link.Settle.
	Settled bool
	State   wire.State
}

// A Cause says what ended a link or a session.
type Cause uint8

// The causes, from the narrowest to the widest.
const (
	LinkDetached Cause = iota
	SessionEnded
	ConnClosed
	ConnLost
)

// An Ending says why a link, session or connection ended.
type Ending struct {
	Cause Cause
	// Local means that this side began it, so the peer's detach was only an answer.
	Local bool
	// Closed is the closed flag of the detach that began it.
	Closed bool
	// Err is the error that either side gave. It is nil only for an orderly ending.
	Err *wire.Error
}
