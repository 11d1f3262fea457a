package amqp

import (
	"errors"
	"net"
	"os"
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/budget"
)

// input is the read buffer. Only the reading goroutine uses it.
type input struct {
	nc   net.Conn
	buf  []byte
	r, w int // buf[r:w] is unread
	// busyUntil is when a grown buffer is given back, unless a large read comes first.
	busyUntil time.Time
	charge    budget.Charge // for buf
}

func (in *input) unread() []byte { return in.buf[in.r:in.w] }

// fill reads once, into a buffer with room for need unread bytes. A zero deadline is none.
func (in *input) fill(need int, deadline time.Time) error {
	size := max(len(in.buf), idleBuffer)
	if in.charge.Account.Tight() {
		size = max(min(size, tightBuffer), len(in.unread()))
	} else if in.w == size {
		size = min(4*size, maxReadBuffer)
	}
	if size = max(size, need); size > max(len(in.buf), tightBuffer) || in.charge.Account.Short() {
		if err := in.charge.Account.AwaitRoom(); err != nil {
			return err
		}
	}
	in.resize(size)
	for {
		wakeAt := deadline
		lingering := !in.busyUntil.IsZero() && (deadline.IsZero() || in.busyUntil.Before(deadline))
		if lingering {
			wakeAt = in.busyUntil
		}
		// This fails only on a closed connection, which Read reports better.
		_ = in.nc.SetReadDeadline(wakeAt)
		n, err := in.nc.Read(in.buf[in.w:])
		in.w += n
		switch {
		case n > 0:
			if len(in.buf) > idleBuffer && (in.w > len(in.buf)/8 || in.busyUntil.IsZero()) {
				in.busyUntil = time.Now().Add(bufferLinger)
			}
			return nil
		case lingering && errors.Is(err, os.ErrDeadlineExceeded):
			in.resize(max(idleBuffer, need))
			in.busyUntil = time.Time{}
		case err != nil:
			return err
		}
	}
}

// resize moves the unread bytes to the front of a buffer of the given size.
func (in *input) resize(size int) {
	unread := in.unread()
	if size != len(in.buf) {
		in.charge.Set(size)
		in.buf = make([]byte, size)
		in.busyUntil = time.Now().Add(bufferLinger)
		if size == idleBuffer {
			in.busyUntil = time.Time{}
		}
	} else if in.r == 0 {
		return
	}
	in.r, in.w = 0, copy(in.buf, unread)
}

// header waits for a protocol header.
func (in *input) header(deadline time.Time) (string, error) {
	const size = len(wire.HeaderAMQP)
	for len(in.unread()) < size {
		if err := in.fill(size, deadline); err != nil {
			return "", err
		}
	}
	in.r += size
	return string(in.buf[in.r-size : in.r]), nil
}

// expect waits for one frame of the handshake and decodes it into p.
// If the peer closes instead, the error is the one it gave.
func (in *input) expect(frameType byte, descriptor uint64, p wire.Performative, deadline time.Time) error {
	for {
		f, size, bad := wire.ParseFrame(in.unread(), MaxHandshakeFrameSize)
		if bad != nil {
			return bad
		}
		if size > len(in.unread()) {
			if err := in.fill(size, deadline); err != nil {
				return err
			}
			continue
		}
		in.r += size
		if len(f.Body) > 0 {
			return in.decodeExpected(f, frameType, descriptor, p)
		}
	}
}

func (in *input) decodeExpected(f wire.Frame, frameType byte, descriptor uint64, p wire.Performative) error {
	r := wire.NewFrameReader(f.Body)
	got := r.Descriptor()
	if f.Type == frameType && got == descriptor {
		if bad := decode(&r, p); bad != nil {
			return bad
		}
		in.charge.Account.Add(decodedSize(&r)) // the open is kept
		return nil
	}
	var closing wire.Close
	if got == wire.DescClose && decode(&r, &closing) == nil && closing.Error != nil {
		return closing.Error
	}
	return wire.Errorf(wire.CondIllegalState, "expected performative %#x in the handshake, found %#x", descriptor, got)
}
