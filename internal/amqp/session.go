package amqp

import (
	"errors"
	"math"

	"busway/internal/amqp/wire"
)

// ErrEnded is returned for a new session or link on something that has ended.
var ErrEnded = errors.New("the session or its connection has ended")

// A Session is a group of links with one window and one series of delivery IDs (2.5).
// Its methods need the connection's mutex.
type Session struct {
	// User is for the handler.
	User any

	conn                 *Conn
	channel, peerChannel uint16
	peerHandleMax        uint32

	begun              bool // the peer's begin has arrived
	endSent, peerEnded bool
	ended              bool // the handlers have been told
	holds              holds

	links       slots[Link]       // by our handle, until both detaches are exchanged
	byHandle    map[uint32]*Link  // by the peer's handle, from its attach to its detach
	usedHandles uint64            // one more than the highest that the peer has attached
	awaiting    map[linkKey]*Link // attached by us, and not answered yet

	// These count frames, not deliveries.
	nextIncoming, nextOutgoing uint32
	sinceFlow                  uint32 // frames received since we last stated our window
	peerWindow                 uint32

	// Invariant: queue is empty unless peerWindow is zero.
	queue     []queuedSend
	unsettled unsettled
}

func (c *Conn) newSession() (*Session, *wire.Error) {
	s := &Session{conn: c, peerHandleMax: handleMax, byHandle: map[uint32]*Link{}}
	limit := min(uint32(c.peer.ChannelMax), MaxSessions-1)
	channel, ok := c.sessions.add(s, limit)
	if !ok {
		return nil, wire.Errorf(wire.CondResourceLimitExceeded, "this connection may have at most %d sessions", limit+1)
	}
	s.channel = uint16(channel)
	c.account.Add(sessionCost)
	return s, nil
}

// Begin starts a session, which can be used at once. It needs the mutex.
func (c *Conn) Begin() (*Session, error) {
	if c.over {
		return nil, ErrEnded
	}
	s, err := c.newSession()
	if err != nil {
		return nil, err
	}
	s.sendBegin(wire.Optional{})
	return s, nil
}

func (s *Session) sendBegin(answers wire.Optional) {
	s.send(&wire.Begin{RemoteChannel: answers, IncomingWindow: sessionWindow, OutgoingWindow: math.MaxInt32, HandleMax: handleMax})
}

func (c *Conn) onBegin(channel uint16, p *wire.Begin) *wire.Error {
	if channel >= MaxSessions {
		return wire.Errorf(wire.CondFramingError, "channel %d is over the channel-max of %d", channel, MaxSessions-1)
	}
	if c.byChannel[channel] != nil {
		return wire.Errorf(wire.CondIllegalState, "begin on channel %d, which already has a session", channel)
	}
	var s *Session
	if p.RemoteChannel.Set {
		if s = c.sessions.get(p.RemoteChannel.Value); s == nil || s.begun {
			return wire.Errorf(wire.CondIllegalState, "begin answers channel %d, where none is awaited", p.RemoteChannel.Value)
		}
	} else {
		var err *wire.Error
		if s, err = c.newSession(); err != nil {
			return err
		}
		s.sendBegin(wire.Some(uint32(channel)))
	}
	c.byChannel[channel] = s
	s.begun, s.peerChannel, s.peerHandleMax = true, channel, p.HandleMax
	s.nextIncoming, s.peerWindow = p.NextOutgoingID, p.IncomingWindow
	s.sendQueued()
	return nil
}

// Conn returns the session's connection.
func (s *Session) Conn() *Conn { return s.conn }

// live reports whether new work may start.
func (s *Session) live() bool { return !s.ended && !s.endSent && !s.conn.over }

// send is for the cold paths: going through the interface costs an allocation.
func (s *Session) send(p wire.Performative) {
	if !s.endSent {
		mark := s.conn.beginFrame(s.channel)
		s.conn.endFrame(p.Append(s.conn.out), mark)
	}
}

// End ends the session and its links, with err if it is not nil. Transfers that
// still wait for the peer's window are dropped.
func (s *Session) End(err *wire.Error) {
	if s.live() {
		s.sendEnd(err)
		s.conn.schedule(func() { s.end(Ending{Cause: SessionEnded, Local: true, Err: err}) })
	}
}

// Hold puts off our answer to the peer's end, and to its close, until release is
// called. An error given to release goes in the answer. Both calls need the mutex.
func (s *Session) Hold() (release func(*wire.Error)) {
	releaseConn := s.conn.Hold()
	return s.holds.add(func(err *wire.Error) {
		if s.answerEnd(); s.peerEnded {
			err = nil // it goes in our end
		}
		releaseConn(err)
	})
}

func (s *Session) onEnd(p *wire.End) {
	delete(s.conn.byChannel, s.peerChannel)
	s.end(Ending{Cause: SessionEnded, Err: p.Error})
	s.peerEnded = true
	s.answerEnd()
}

func (s *Session) answerEnd() {
	if !s.peerEnded || s.holds.count > 0 && !s.endSent {
		return
	}
	s.sendEnd(s.holds.err)
	if s.conn.sessions.remove(uint32(s.channel), s) {
		s.conn.account.Add(-sessionCost)
	}
}

func (s *Session) sendEnd(err *wire.Error) {
	s.send(&wire.End{Error: err})
	s.endSent = true
}

// end tells the handlers, once.
func (s *Session) end(e Ending) {
	if s.ended {
		return
	}
	s.ended, s.unsettled = true, unsettled{}
	s.dropQueued(func(*Link) bool { return true })
	for l := range s.links.all {
		l.unsettled = 0
		l.end(e)
		l.free()
	}
	if w, ok := s.conn.handler.(EndWatcher); ok {
		w.SessionEnded(s, e)
	}
}
