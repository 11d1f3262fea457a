package sim

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// socketBuffer is how many bytes may be unread, beyond those that a path of a gigabyte a second has on their way.
const socketBuffer = 256 << 10

// keepAlive is how long TCP, with Go's defaults, takes to give up on a peer that has gone without a word.
const keepAlive = 150 * time.Second

// A socket is one end of a connection.
type socket struct {
	host    *host
	peer    *socket
	out     *path
	dialled bool
	changed sync.Cond

	incoming []segment
	unread   int
	idleAt   time.Time // when all that it has written will have left

	strandedUntil time.Time // what it writes arrives no sooner, and its end is never told

	closed, reset               bool
	readDeadline, writeDeadline time.Time
}

// A segment is bytes on their way, or with err the end of them.
type segment struct {
	data    []byte
	err     error
	arrives time.Time
}

func (n *Network) newSocket(on, to *host) *socket {
	s := &socket{host: on, out: n.path(on.name, to.name)}
	s.changed.L, n.sockets[s] = &n.mu, true
	return s
}

func (s *socket) failure(deadline time.Time) error {
	switch {
	case s.closed:
		return net.ErrClosed
	case s.reset || s.host.dead:
		return syscall.ECONNRESET
	case !deadline.IsZero() && !time.Now().Before(deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

// wait returns at any change, or at the earliest of the times that are set.
func (s *socket) wait(times ...time.Time) {
	for _, at := range times {
		if !at.IsZero() {
			defer time.AfterFunc(time.Until(at), func() { s.update(func() {}) }).Stop()
		}
	}
	s.changed.Wait()
}

func (s *socket) update(edit func()) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	edit()
	s.changed.Broadcast()
}

func (s *socket) resetAfter(d time.Duration) {
	time.AfterFunc(d, func() { s.update(func() { s.reset = true }) })
}

func (s *socket) Read(b []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for {
		if err := s.failure(s.readDeadline); err != nil {
			return 0, err
		}
		switch {
		case len(s.incoming) == 0 || s.peer.out.silent || s.host.paused || s.peer.host.paused:
			s.wait(s.readDeadline)
		case s.peer.strandedUntil.After(time.Now()):
			s.wait(s.readDeadline, s.peer.strandedUntil)
		case s.incoming[0].arrives.After(time.Now()):
			s.wait(s.readDeadline, s.incoming[0].arrives)
		case s.incoming[0].err != nil:
			return 0, s.incoming[0].err
		default:
			return s.take(b), nil
		}
	}
}

func (s *socket) take(b []byte) (total int) {
	for now := time.Now(); total < len(b) && len(s.incoming) > 0; {
		next := &s.incoming[0]
		if next.err != nil || next.arrives.After(now) {
			break
		}
		n := copy(b[total:], next.data)
		if total, next.data = total+n, next.data[n:]; len(next.data) == 0 {
			*next, s.incoming = segment{}, s.incoming[1:]
		}
	}
	s.unread -= total
	s.peer.changed.Broadcast()
	return total
}

func (s *socket) Write(b []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for {
		if s.peer.host.succeeded && !s.out.silent {
			s.reset = true
			s.changed.Broadcast()
		}
		if err := s.failure(s.writeDeadline); err != nil {
			return 0, err
		}
		if s.peer.closed || s.peer.unread < socketBuffer+int(s.out.latency.Nanoseconds()) {
			break
		}
		s.wait(s.writeDeadline)
	}
	p := s.out
	if p.cutAfter < 0 || p.cutAfter >= len(b) {
		p.cutAfter = max(p.cutAfter-len(b), -1)
		s.send(segment{data: bytes.Clone(b)})
		return len(b), nil
	}
	n := p.cutAfter
	if p.cutAfter, s.reset = -1, true; n > 0 {
		s.send(segment{data: bytes.Clone(b[:n])})
	}
	s.send(segment{err: syscall.ECONNRESET})
	s.changed.Broadcast()
	return n, syscall.ECONNRESET
}

func (s *socket) send(seg segment) {
	if s.peer.closed || s.host.dead || seg.err != nil && !s.strandedUntil.IsZero() {
		return
	}
	if now := time.Now(); s.idleAt.Before(now) {
		s.idleAt = now
	}
	if rate := s.out.bytesPerSecond; rate > 0 {
		s.idleAt = s.idleAt.Add(time.Duration(len(seg.data)) * time.Second / time.Duration(rate))
	}
	seg.arrives = s.idleAt.Add(s.out.latency)
	s.peer.incoming = append(s.peer.incoming, seg)
	s.peer.unread += len(seg.data)
	s.peer.changed.Broadcast()
}

func (s *socket) close() {
	if !s.closed {
		s.send(segment{err: io.EOF})
		s.closed, s.incoming = true, nil
		delete(s.host.network.sockets, s)
	}
}

func (s *socket) Close() error {
	s.update(s.close)
	return nil
}

func (s *socket) LocalAddr() net.Addr  { return address(s.host.name) }
func (s *socket) RemoteAddr() net.Addr { return address(s.peer.host.name) }

func (s *socket) SetDeadline(t time.Time) error {
	s.update(func() { s.readDeadline, s.writeDeadline = t, t })
	return nil
}

func (s *socket) SetReadDeadline(t time.Time) error {
	s.update(func() { s.readDeadline = t })
	return nil
}

func (s *socket) SetWriteDeadline(t time.Time) error {
	s.update(func() { s.writeDeadline = t })
	return nil
}
