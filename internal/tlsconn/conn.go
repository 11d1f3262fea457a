// Package tlsconn is the TLS that engines and clients share: connections that move many records in one system call, and
// PEM files. It does not know whom to trust.
package tlsconn

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const (
	recordSize = 16 << 10
	// batchSize is how much goes through one system call.
	batchSize = 16 * recordSize
)

// A reader keeps a buffer only while it is busy, and gives it back at the first small read or deadline.
var buffers = sync.Pool{New: func() any { return new([batchSize + recordSize]byte) }}

// A Conn is a TLS connection. A tls.Conn makes a system call for each record, and gives one record for each Read, which
// would cut up the batches that an engine's speed rests on. One goroutine may read while another writes.
type Conn struct {
	*tls.Conn
	socket *socket
	failed error // after the last Read had gathered something
}

// Client does the client's side of the handshake. On an error, nc is closed.
func Client(ctx context.Context, nc net.Conn, config *tls.Config) (*Conn, error) {
	c, err := handshake(ctx, nc, config, tls.Client)
	if err != nil {
		_ = nc.Close()
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		err = errors.New("it does not speak TLS")
	}
	return c, err
}

// Server does the server's side of the handshake. On an error, nc stays open, for a last word.
func Server(ctx context.Context, nc net.Conn, config *tls.Config) (*Conn, error) {
	return handshake(ctx, nc, config, tls.Server)
}

func handshake(ctx context.Context, nc net.Conn, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn) (*Conn, error) {
	s := &socket{Conn: nc}
	c := &Conn{Conn: side(s, config), socket: s}
	if err := c.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// Read waits for one record, and adds those that have arrived with it.
func (c *Conn) Read(p []byte) (n int, err error) {
	if err, c.failed = c.failed, nil; err != nil {
		return 0, err
	}
	n, err = c.Conn.Read(p)
	for c.socket.polling = true; n < len(p) && err == nil && len(c.socket.unread) > 0; {
		var more int
		more, err = c.Conn.Read(p[n:])
		if n += more; errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil
			break
		}
	}
	if c.socket.polling = false; n > 0 {
		c.failed, err = err, nil
	}
	return n, err
}

// Write sends records in batches.
func (c *Conn) Write(p []byte) (n int, err error) {
	if len(p) <= recordSize {
		return c.Conn.Write(p)
	}
	buffer := buffers.Get().(*[batchSize + recordSize]byte)
	defer buffers.Put(buffer)
	for n < len(p) && err == nil {
		size := min(len(p)-n, batchSize)
		c.socket.gather(buffer[:0])
		_, err = c.Conn.Write(p[n : n+size])
		if err = errors.Join(err, c.socket.flush()); err == nil {
			n += size
		}
	}
	return n, err
}

// lastWord is how long Close may take to say that it closes. A tls.Conn would wait 5 s for a peer that does not read.
const lastWord = 100 * time.Millisecond

// Close closes the connection, which also ends any Read or Write.
func (c *Conn) Close() error {
	defer time.AfterFunc(lastWord, func() { _ = c.socket.Close() }).Stop()
	return c.Conn.Close()
}

// A socket buffers the records beneath a tls.Conn.
type socket struct {
	net.Conn

	// These are the reader's.
	polling bool // do not wait for more
	busy    bool // the last read was large, so the next is likely to be
	buffer  *[batchSize + recordSize]byte
	unread  []byte

	mu        sync.Mutex // the reader also writes, to answer a change of keys
	gathering bool
	gathered  []byte
}

func (s *socket) Read(p []byte) (n int, err error) {
	switch {
	case len(s.unread) > 0:
	case s.polling:
		return 0, os.ErrDeadlineExceeded // which a tls.Conn survives
	case !s.busy:
		n, err = s.Conn.Read(p)
		s.busy = n == len(p) && n >= recordSize/4
		return n, err
	default:
		s.buffer = buffers.Get().(*[batchSize + recordSize]byte)
		n, err = s.Conn.Read(s.buffer[:])
		s.unread, s.busy = s.buffer[:n], n > recordSize
	}
	n = copy(p, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		buffers.Put(s.buffer)
		s.buffer, s.unread = nil, nil
	}
	return n, err
}

func (s *socket) gather(into []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathering, s.gathered = true, into
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.gathering {
		return s.Conn.Write(p)
	}
	s.gathered = append(s.gathered, p...)
	return len(p), nil
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.Conn.Write(s.gathered)
	s.gathering, s.gathered = false, nil
	return err
}
