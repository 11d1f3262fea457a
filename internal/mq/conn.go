package mq

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"busway/internal/engine"
	"busway/internal/mq/wire"
	"busway/internal/redial"
	"busway/internal/stream"
)

const (
	// maxTransmission is the largest segment that the door offers, and ever reads.
	maxTransmission = 32748
	// lastWords is how long a channel that is ending waits to say or hear why.
	lastWords = time.Second
)

var errHungUp = errors.New("the queue manager closed the connection")

// A fault is an error of the other end's, which is told its code.
type fault struct {
	code wire.Code
	error
}

func faultf(code wire.Code, format string, args ...any) error {
	return fault{code, fmt.Errorf(format, args...)}
}

func (f fault) Unwrap() error { return f.error }

// An ending is a status with which the other end has ended the channel.
type ending struct {
	code  wire.Code
	value uint32
}

func endingOf(s *wire.Segment) error {
	value, _ := s.Number(1)
	return ending{s.Code(), value}
}

func (e ending) Error() string {
	if e.code == 0 {
		return "the queue manager ended the channel"
	}
	return "the queue manager ended the channel: " + e.code.String()
}

func (e ending) Unwrap() error {
	if e.code == wire.ClosedByUser {
		return stream.Obstacle{Cause: engine.StoppedLink, Reason: e.code.String()}
	}
	return nil
}

// A conn is one connection of a channel. One goroutine uses it.
type conn struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	socket  net.Conn
	coding  wire.Coding   // of what it sends
	timeout time.Duration // for each read and write; 0: none
	trace   *slog.Logger  // nil: none

	in      *bufio.Reader
	peeking chan struct{} // while a goroutine looks for input; closed when it has ended
	out     []byte
	torn    bool // a write may have ended inside a segment, which further bytes would complete
}

func newConn(ctx context.Context, socket net.Conn, timeout time.Duration) *conn {
	c := &conn{socket: socket, timeout: timeout, in: bufio.NewReaderSize(socket, 4*maxTransmission)}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(c.ctx, func() { _ = socket.SetDeadline(time.Now()) })
	return c
}

func (c *conn) close() {
	c.cancel(net.ErrClosed)
	_ = c.socket.Close() // it says nothing that a channel could act on
}

// within does I/O under the timeout, unless the context has ended.
func (c *conn) within(setDeadline func(time.Time) error, do func() error) (err error) {
	var deadline time.Time
	if c.timeout > 0 {
		deadline = time.Now().Add(c.timeout)
	}
	if _ = setDeadline(deadline); c.ctx.Err() == nil {
		err = do()
	}
	switch {
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the queue manager has not answered for %s", c.timeout)
	case errors.Is(err, io.EOF):
		return errHungUp
	case err != nil:
		return redial.Plainly(err)
	}
	return nil
}

// watch returns a channel that is closed when there is something to read, or the connection has ended.
func (c *conn) watch() <-chan struct{} {
	if c.peeking == nil {
		done := make(chan struct{})
		if _ = c.socket.SetReadDeadline(time.Time{}); c.ctx.Err() != nil {
			_ = c.socket.SetReadDeadline(time.Now())
		}
		go func() {
			_, _ = c.in.Peek(1) // the next read meets the error again
			close(done)
		}()
		c.peeking = done
	}
	return c.peeking
}

func (c *conn) peek(n int) (b []byte, err error) {
	if c.peeking == nil && c.in.Buffered() >= n {
		return c.in.Peek(n)
	}
	err = c.within(c.socket.SetReadDeadline, func() (err error) {
		if c.peeking != nil {
			<-c.peeking
			c.peeking = nil
		}
		b, err = c.in.Peek(n)
		return err
	})
	return b, err
}

// read returns the next segment, which is valid until the next read or watch.
func (c *conn) read() (s wire.Segment, err error) {
	b, err := c.peek(wire.SegmentHeaderSize)
	if err != nil {
		return s, err
	}
	size, err := wire.SegmentSize(b, maxTransmission)
	if err != nil {
		return s, fault{wire.BadLength, err}
	}
	if b, err = c.peek(size); err != nil {
		return s, err
	}
	_, _ = c.in.Discard(size) // it is buffered
	if s, err = wire.ReadSegment(b); err != nil {
		return s, fault{wire.BadSegment, err}
	}
	traceSegment(c.trace, "received", &s)
	return s, nil
}

// expect reads a segment of one type.
func (c *conn) expect(t wire.Type) (wire.Segment, error) {
	s, err := c.read()
	if err == nil && s.Type != t {
		err = unexpected(&s)
	}
	return s, err
}

// unexpected returns the error for a segment that has no place where it came.
func unexpected(s *wire.Segment) error {
	if s.Type == wire.Status && (s.Flags.Has(wire.Error|wire.CloseChannel|wire.RequestClose) || s.Code() != 0) {
		return endingOf(s)
	}
	return faultf(wire.BadSegment, "the queue manager sent %s out of turn", s.Type)
}

// add buffers a segment.
func (c *conn) add(s wire.Segment, more []byte) {
	s.Coding = c.coding
	c.out = s.Append(c.out, more)
}

// flush writes the first n bytes of what is buffered, which end with a segment.
func (c *conn) flush(n int) error {
	traceSegments(c.trace, "sent", c.out[:n])
	err := c.within(c.socket.SetWriteDeadline, func() error {
		_, err := c.socket.Write(c.out[:n])
		c.torn = err != nil
		return err
	})
	c.out = c.out[:copy(c.out, c.out[n:])]
	return err
}

// send sends a whole segment.
func (c *conn) send(t wire.Type, flags wire.Flags, luwid wire.LUWID, body []byte) error {
	c.add(wire.Segment{Type: t, Flags: flags, LUWID: luwid, Body: body}, nil)
	return c.flush(len(c.out))
}

// refuse tells the other end why the channel ends, if err is its fault or this end is stopping, and returns err.
func (c *conn) refuse(err error) error {
	flags, numbers := wire.Error|wire.CloseChannel, []uint32{0}
	switch f, isFault := errors.AsType[fault](err); {
	case c.torn:
		return err
	case isFault:
		if numbers[0] = uint32(f.code); f.code == wire.SequenceError {
			mismatch, _ := errors.AsType[sequenceMismatch](err)
			numbers = append(numbers, mismatch.expected)
		}
	case errors.Is(err, engine.ErrLinkStopped):
		flags, numbers[0] = wire.CloseChannel, uint32(wire.ClosedByUser)
	case errors.Is(err, context.Canceled):
		flags, numbers[0] = wire.CloseChannel, uint32(wire.ManagerEnding)
	default:
		return err
	}
	c.out = c.out[:0]
	c.add(wire.Segment{Type: wire.Status, Flags: flags, Body: wire.AppendNumbers(nil, c.coding, numbers...)}, nil)
	traceSegments(c.trace, "sent", c.out)
	_ = c.socket.SetDeadline(time.Now().Add(lastWords))
	if _, failed := c.socket.Write(c.out); failed == nil && c.ctx.Err() == nil && c.peeking == nil {
		// Closing with input unread would reset the connection, and could take the status with it.
		_, _ = io.Copy(io.Discard, c.socket)
	}
	return err
}
