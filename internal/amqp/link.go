package amqp

import (
	"cmp"

	"busway/internal/amqp/wire"
	"busway/internal/budget"
)

// A Link carries messages in one direction (2.6). Its methods need the connection's mutex.
type Link struct {
	session *Session
	handler LinkHandler // nil until Accept, and for a refused link
	name    string
	role    wire.Role // ours
	handle  uint32
	peer    *wire.Attach
	charge  budget.Charge

	attachSent bool
	// detach is ours, once decided. It waits for holds and queued transfers.
	detach     *wire.Detach
	detachSent bool
	peerDetach *wire.Detach
	holds      holds
	ending     *Ending // set when the link has ended

	flowState
	sendState
	receiveState
}

// Links in opposite directions may share a name (2.6.1).
type linkKey struct {
	name string
	role wire.Role
}

// Name returns the link's name.
func (l *Link) Name() string { return l.name }

// Role returns our role on the link.
func (l *Link) Role() wire.Role { return l.role }

// Session returns the link's session.
func (l *Link) Session() *Session { return l.session }

// Peer returns the peer's attach frame, or nil if it has not arrived. The caller must not change it.
func (l *Link) Peer() *wire.Attach { return l.peer }

// live reports whether transfers and flows may pass.
func (l *Link) live() bool {
	return l.attachSent && l.detach == nil && l.peerDetach == nil && l.session.live()
}

func (s *Session) newLink(name string, role wire.Role) (*Link, *wire.Error) {
	l := &Link{session: s, name: name, role: role, charge: budget.Charge{Account: s.conn.account}}
	var ok bool
	if l.handle, ok = s.links.add(l, s.peerHandleMax); !ok {
		return nil, wire.Errorf(wire.CondResourceLimitExceeded, "the peer's handle-max of %d allows no more links", s.peerHandleMax)
	}
	s.conn.links++
	l.charge.Set(linkCost)
	return l, nil
}

func (l *Link) free() {
	if l.session.links.remove(l.handle, l) {
		l.session.conn.links--
		l.charge.Set(0)
	}
}

func tooManyLinks() *wire.Error {
	return wire.Errorf(wire.CondResourceLimitExceeded, "a connection may have at most %d links", MaxLinks)
}

// Attach starts a link in which we have a.Role, and fills in the handle and delivery
// count. A receiver may call SetCredit at once. Unless there is an error, h gets Ended.
func (s *Session) Attach(a wire.Attach, h LinkHandler) (*Link, error) {
	key := linkKey{a.Name, a.Role}
	switch {
	case !s.live():
		return nil, ErrEnded
	case s.conn.links >= MaxLinks:
		return nil, tooManyLinks()
	case s.awaiting[key] != nil:
		return nil, wire.Errorf(wire.CondNotAllowed, "link %q is already being attached", a.Name)
	}
	l, err := s.newLink(a.Name, a.Role)
	if err != nil {
		return nil, err
	}
	if s.awaiting == nil {
		s.awaiting = map[linkKey]*Link{}
	}
	s.awaiting[key], l.handler = l, h
	l.sendAttach(&a)
	return l, nil
}

func (l *Link) sendAttach(a *wire.Attach) {
	a.Name, a.Handle, a.Role, a.InitialDeliveryCount = l.name, l.handle, l.role, 0
	l.attachSent, l.maxMessageSize = true, a.MaxMessageSize
	l.session.send(a)
}

func (s *Session) onAttach(a *wire.Attach, size int) *wire.Error {
	if s.byHandle[a.Handle] != nil {
		return wire.Errorf(wire.CondHandleInUse, "attach with handle %d, which is in use", a.Handle)
	}
	key := linkKey{a.Name, !a.Role}
	l := s.awaiting[key]
	delete(s.awaiting, key)
	if l == nil {
		if s.conn.links >= MaxLinks+maxRefusedLinks {
			return tooManyLinks()
		}
		var err *wire.Error
		if l, err = s.newLink(key.name, key.role); err != nil {
			return err
		}
	}
	s.byHandle[a.Handle], l.peer, s.usedHandles = l, a, max(s.usedHandles, uint64(a.Handle)+1)
	if l.role == wire.Receiver {
		l.deliveryCount = a.InitialDeliveryCount
	}
	noRoom := s.conn.account.Afford(size)
	switch l.charge.Add(size); {
	case l.attachSent:
		if l.live() && !isRefusal(a) {
			l.handler.Attached(l)
		}
	case s.conn.links > MaxLinks:
		l.Refuse(tooManyLinks())
	case noRoom != nil:
		l.Refuse(exhausted(noRoom))
	default:
		s.conn.handler.Attach(l)
	}
	return nil
}

// isRefusal reports whether an answer lacks its own terminus, so that a detach will follow (2.6.3).
func isRefusal(a *wire.Attach) bool {
	if a.Role == wire.Sender {
		return a.Source == nil
	}
	return a.Target == nil && a.Coordinator == nil
}

// Accept answers the peer's attach. It takes the termini, MaxMessageSize, capabilities
// and properties from a, and repeats the peer's settle modes. A terminus left nil
// defaults to the peer's if it is the peer's end, and to the bare address if it is ours.
//
// What the peer did in the meantime reaches h after the current callback or Do:
// Flow if it gave credit, and Ended if the link is gone.
func (l *Link) Accept(a wire.Attach, h LinkHandler) {
	if l.handler != nil || l.attachSent && l.ending == nil {
		panic("amqp: Accept on a link that was already answered")
	}
	l.handler = h
	c := l.session.conn
	if l.ending != nil {
		c.schedule(func() { h.Ended(l, *l.ending) })
		return
	}
	l.defaultTermini(&a)
	l.answerAttach(&a)
	l.sendOwed()
	if l.role == wire.Sender && (l.credit > 0 || l.draining) {
		c.schedule(func() {
			if l.live() {
				h.Flow(l)
			}
		})
	}
}

func (l *Link) defaultTermini(a *wire.Attach) {
	p := l.peer
	if l.role == wire.Sender {
		a.Target = cmp.Or(a.Target, p.Target)
		if a.Source == nil {
			a.Source = &wire.Source{Address: cmp.Or(p.Source, &wire.Source{}).Address}
		}
		return
	}
	a.Source = cmp.Or(a.Source, p.Source)
	if a.Target == nil && a.Coordinator == nil {
		a.Target, a.Coordinator = &wire.Target{Address: cmp.Or(p.Target, &wire.Target{}).Address}, p.Coordinator
	}
}

func (l *Link) answerAttach(a *wire.Attach) {
	a.SenderSettleMode, a.ReceiverSettleMode = l.peer.SenderSettleMode, l.peer.ReceiverSettleMode
	l.sendAttach(a)
	if l.peerDetach != nil {
		l.session.conn.schedule(l.peerDetached)
	}
}

// Refuse answers the peer's attach with our terminus null, and detaches with err (2.6.3).
func (l *Link) Refuse(err *wire.Error) {
	if !l.attachSent && l.ending == nil {
		l.sendRefusal()
		l.Detach(true, err)
	}
}

func (l *Link) sendRefusal() {
	if l.role == wire.Sender {
		l.answerAttach(&wire.Attach{Target: l.peer.Target})
	} else {
		l.answerAttach(&wire.Attach{Source: l.peer.Source})
	}
}
