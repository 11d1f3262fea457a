package amqp

import (
	"cmp"

	"busway/internal/amqp/wire"
)

// Detach ends an attached link, behind any transfers that it has queued. Until the
// peer answers, the handler still gets Outcome; then it gets Ended.
func (l *Link) Detach(closed bool, err *wire.Error) {
	if l.attachSent && l.detach == nil && l.ending == nil {
		l.detach = &wire.Detach{Handle: l.handle, Closed: closed, Error: err}
		l.sendOwed()
	}
}

// Hold puts off our detach, and our answer to the peer's end or close, until release
// is called; Settle works in the meantime. It is meant for Ended. An error given to
// release goes in the first of those frames. Both calls need the mutex.
func (l *Link) Hold() (release func(*wire.Error)) {
	releaseSession := l.session.Hold()
	return l.holds.add(func(err *wire.Error) {
		if l.sendOwed(); l.detach != nil || l.ending == nil {
			err = nil // it goes in our detach
		}
		releaseSession(err)
	})
}

func unattached(frame string, handle uint32) *wire.Error {
	return wire.Errorf(wire.CondUnattachedHandle, "%s for handle %d, which is not attached", frame, handle)
}

func (s *Session) onDetach(p *wire.Detach, size int) *wire.Error {
	l := s.byHandle[p.Handle]
	if l == nil {
		return unattached("detach", p.Handle)
	}
	delete(s.byHandle, p.Handle)
	l.charge.Add(size)
	// A link that awaits Accept or Refuse must be answered before it can be detached.
	if l.peerDetach = p; l.attachSent {
		l.peerDetached()
	}
	return nil
}

func (l *Link) peerDetached() {
	e := Ending{Cause: LinkDetached, Closed: l.peerDetach.Closed, Err: l.peerDetach.Error}
	if ours := l.detach; ours != nil {
		e.Local, e.Closed, e.Err = true, ours.Closed, cmp.Or(e.Err, ours.Error)
	} else {
		l.detach = &wire.Detach{Handle: l.handle, Closed: e.Closed}
	}
	l.end(e)
	l.sendOwed()
}

// fail ends the link for a fault of the peer's, without waiting for its answer.
func (l *Link) fail(err *wire.Error) {
	if !l.attachSent {
		l.sendRefusal()
	}
	l.detach = &wire.Detach{Handle: l.handle, Closed: true, Error: err}
	l.end(Ending{Cause: LinkDetached, Local: true, Closed: true, Err: err})
	l.sendOwed()
}

// end forgets the link's deliveries and tells its handler, once.
func (l *Link) end(e Ending) {
	if l.ending != nil {
		return
	}
	l.ending, l.flowOwed = &e, false
	if l.queued > 0 {
		l.session.dropQueued(func(other *Link) bool { return other == l })
	}
	l.session.unsettled.removeLink(l)
	if l.handler != nil {
		l.handler.Ended(l, e)
	}
}

// sendOwed sends the link's flow and detach, if they are due and nothing must precede them.
func (l *Link) sendOwed() {
	if !l.attachSent || l.queued > 0 {
		return
	}
	// A flow in the middle of a delivery would end a drain before the message is whole.
	if l.flowOwed && !l.sending && !l.detachSent {
		l.flowOwed = false
		l.sendFlow()
	}
	if l.detach != nil && !l.detachSent && l.holds.count == 0 {
		l.detachSent = true
		l.detach.Error = cmp.Or(l.detach.Error, l.holds.err)
		l.session.send(l.detach)
	}
	if l.detachSent && l.peerDetach != nil && l.ending != nil {
		l.free()
	}
}
