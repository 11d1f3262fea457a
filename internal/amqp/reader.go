package amqp

import (
	"errors"
	"os"
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/budget"
)

// readLoop returns nil once the peer has closed or timed out, and otherwise the socket's error.
func (c *Conn) readLoop() error {
	throttler, _ := c.handler.(Throttler)
	turns, _ := c.handler.(TurnTaker)
	var need int
	var err *wire.Error
	handle := func() { need, err = c.readBatch() }
	for {
		if unread := len(c.in.unread()); turns != nil && unread > tightBuffer && unread >= need {
			turns.InTurn(c.done, handle)
		} else {
			handle()
		}
		if err != nil {
			return c.discardInput()
		}
		if c.peerClosed {
			return nil
		}
		if !c.awaitWriter() {
			c.giveUp("the peer has read nothing for %v")
			return nil
		}
		if throttler != nil {
			throttler.Throttle(c.done)
		}
		var deadline time.Time
		if c.idleTimeout > 0 {
			deadline = time.Now().Add(c.idleTimeout)
		}
		if err := c.in.fill(need, deadline); errors.Is(err, os.ErrDeadlineExceeded) {
			c.giveUp("idle timeout: the peer has sent nothing for %v")
			return nil
		} else if errors.Is(err, budget.ErrExhausted) {
			c.evict(err)
			return c.discardInput()
		} else if err != nil {
			return err
		}
	}
}

func (c *Conn) giveUp(format string) {
	c.Do(func() { c.timeOut(wire.Errorf(wire.CondResourceLimitExceeded, format, c.idleTimeout)) })
}

// discardInput reads until the socket ends. Closing it with input unread would
// reset it, and the peer might never see our close frame.
func (c *Conn) discardInput() error {
	c.in.charge.Set(0)
	c.in.charge.Account = nil // one that has been evicted would be refused even a small buffer
	for c.in.buf = nil; ; {
		c.in.r, c.in.w = 0, 0
		if err := c.in.fill(0, time.Time{}); err != nil {
			return err
		}
	}
}

// awaitWriter waits while too many answers are unsent, and reports false if that lasts too long.
func (c *Conn) awaitWriter() bool {
	for c.backlogged.Load() {
		var timeout <-chan time.Time
		if c.idleTimeout > 0 {
			timeout = time.After(c.idleTimeout)
		}
		select {
		case <-c.taken:
		case <-c.done:
			return true
		case <-timeout:
			return false
		}
	}
	return true
}

// readBatch handles every whole frame in the buffer, and returns the size of the
// next. An error means that frames can no longer be told apart.
func (c *Conn) readBatch() (need int, err *wire.Error) {
	c.mu.Lock()
	defer c.unlockAfterPump()
	for !c.peerClosed {
		var f wire.Frame
		if f, need, err = wire.ParseFrame(c.in.unread(), MaxFrameSize); err != nil {
			c.CloseLocked(err)
			break
		}
		if need > len(c.in.unread()) {
			break
		}
		c.in.r += need
		if len(f.Body) == 0 {
			continue
		}
		c.batchOpen = true
		if violation := c.onFrame(f); violation != nil {
			c.CloseLocked(violation)
		}
		c.runScheduled()
	}
	c.finishCallbacks()
	c.chargeOutput()
	c.backlogged.Store(len(c.out)-c.transferBytes > MaxPendingOutput)
	return need, err
}

// unlockAfterPump spares the writer a turn when a read calls for no answer yet, as a persistent message does not.
func (c *Conn) unlockAfterPump() {
	if !c.writing && len(c.out) == 0 {
		c.pump()
	}
	idle := !c.writing && !c.silent && len(c.out) == 0
	if c.mu.Unlock(); !idle {
		c.Wake()
	}
}

func malformed(r *wire.Reader, what string) *wire.Error {
	return wire.Errorf(wire.CondDecodeError, "malformed %s: %v", what, r.Err())
}

// decode is for the cold paths: going through the interface costs an allocation.
func decode(r *wire.Reader, p wire.Performative) *wire.Error {
	cold := *r
	if p.Decode(&cold); cold.Err() != nil {
		return malformed(&cold, "performative")
	}
	*r = cold
	return nil
}

// onFrame returns an error if the peer broke the protocol.
func (c *Conn) onFrame(f wire.Frame) *wire.Error {
	if f.Type != wire.FrameAMQP {
		return wire.Errorf(wire.CondFramingError, "frame of type %d after the handshake", f.Type)
	}
	r := wire.NewFrameReader(f.Body)
	descriptor := r.Descriptor()
	switch {
	case r.Err() != nil:
		return malformed(&r, "frame body")
	case descriptor == wire.DescClose:
		var p wire.Close
		if err := decode(&r, &p); err != nil {
			return err
		}
		c.onClose(&p)
		return nil
	case c.over:
		return nil
	case descriptor == wire.DescBegin:
		var p wire.Begin
		if err := decode(&r, &p); err != nil {
			return err
		}
		return c.onBegin(f.Channel, &p)
	case descriptor == wire.DescOpen:
		return wire.Errorf(wire.CondIllegalState, "a second open frame")
	}
	s := c.byChannel[f.Channel]
	if s == nil {
		return wire.Errorf(wire.CondIllegalState, "frame on channel %d, which has no session", f.Channel)
	}
	if s.endSent && descriptor != wire.DescEnd {
		return nil
	}
	return s.onFrame(descriptor, &r)
}

func (s *Session) onFrame(descriptor uint64, r *wire.Reader) *wire.Error {
	switch descriptor {
	case wire.DescTransfer:
		var p wire.Transfer
		if p.Decode(r); r.Err() != nil {
			return malformed(r, "transfer")
		}
		return s.onTransfer(&p, r.Rest())
	case wire.DescDisposition:
		var p wire.Disposition
		if p.Decode(r); r.Err() != nil {
			return malformed(r, "disposition")
		}
		return s.onDisposition(&p)
	case wire.DescFlow:
		var p wire.Flow
		if p.Decode(r); r.Err() != nil {
			return malformed(r, "flow")
		}
		return s.onFlow(&p)
	case wire.DescAttach:
		var p wire.Attach
		if p.Decode(r); r.Err() != nil {
			return malformed(r, "attach")
		}
		return s.onAttach(&p, decodedSize(r))
	case wire.DescDetach:
		var p wire.Detach
		if p.Decode(r); r.Err() != nil {
			return malformed(r, "detach")
		}
		return s.onDetach(&p, decodedSize(r))
	case wire.DescEnd:
		var p wire.End
		if p.Decode(r); r.Err() != nil {
			return malformed(r, "end")
		}
		s.onEnd(&p)
		return nil
	}
	return wire.Errorf(wire.CondDecodeError, "unknown performative %#x", descriptor)
}
