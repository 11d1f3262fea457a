package amqp

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"busway/internal/amqp/wire"
)

// closeState is how far a connection is through ending (2.4.3).
type closeState struct {
	// over means that an ending is decided: frames other than close are now ignored.
	over bool
	// silent means that no more frames may be added to the output.
	silent     bool
	peerClosed bool
	holds      holds
	cause      error
	dropTimer  *time.Timer
}

// holds puts off a detach, end or close, and gathers the error for it.
type holds struct {
	count int
	err   *wire.Error
}

// add returns a function that undoes it, once, and then calls released.
func (h *holds) add(released func(*wire.Error)) func(*wire.Error) {
	h.count++
	held := true
	return func(err *wire.Error) {
		if held {
			held = false
			h.count--
			h.err = cmp.Or(h.err, err)
			released(err)
		}
	}
}

// Hold puts off our answer to the peer's close until release is called. An error
// given to release goes in that answer. Both calls need the mutex.
func (c *Conn) Hold() (release func(*wire.Error)) {
	return c.holds.add(func(*wire.Error) { c.answerClose() })
}

// Close closes the connection with err, which may be nil, whatever holds there are.
// It must not be called from a callback. Serve returns within CloseTimeout; if
// Serve has not been called, Close does that waiting itself.
func (c *Conn) Close(err *wire.Error) {
	c.Do(func() { c.CloseLocked(err) })
	if c.start(nil) {
		c.run()
	}
}

// CloseLocked is Close for a caller that holds the mutex.
func (c *Conn) CloseLocked(err *wire.Error) {
	if err != nil {
		c.end(Ending{Cause: ConnClosed, Local: true, Err: err}, err)
	} else {
		c.end(Ending{Cause: ConnClosed, Local: true}, nil)
	}
	c.sendClose(err)
}

// end decides why the connection ends, unless that is decided, and tells the handlers.
func (c *Conn) end(e Ending, cause error) {
	if c.over {
		return
	}
	c.over, c.cause = true, cause
	c.schedule(func() {
		for s := range c.sessions.all {
			s.end(e)
		}
		if w, ok := c.handler.(EndWatcher); ok {
			w.ConnEnded(e)
		}
	})
}

func (c *Conn) onClose(p *wire.Close) {
	var cause error
	if p.Error != nil {
		cause = fmt.Errorf("closed by the peer: %w", p.Error)
	}
	c.end(Ending{Cause: ConnClosed, Err: p.Error}, cause)
	c.cause = cmp.Or(c.cause, cause)
	c.runScheduled()
	c.peerClosed = true
	if !c.silent {
		c.dropAfter(HoldTimeout)
		c.answerClose()
	}
}

func (c *Conn) answerClose() {
	if c.peerClosed && c.holds.count == 0 {
		c.sendClose(c.holds.err)
	}
}

func (c *Conn) sendClose(err *wire.Error) {
	if c.flushAccepted(); c.silent {
		return
	}
	frame := wire.AppendFrame(nil, wire.FrameAMQP, 0, &wire.Close{Error: err})
	if len(frame) > c.frameSize {
		// Half of the smallest frame leaves room for the condition.
		text := strings.ToValidUTF8(err.Description[:min(len(err.Description), wire.MinMaxFrameSize/2)], "")
		frame = wire.AppendFrame(nil, wire.FrameAMQP, 0, &wire.Close{Error: &wire.Error{Condition: err.Condition, Description: text}})
	}
	c.out = append(c.out, frame...)
	c.silence()
}

// timeOut gives up on a peer that has gone quiet, but still tries to tell it why.
func (c *Conn) timeOut(err *wire.Error) {
	c.end(Ending{Cause: ConnLost, Err: err}, err)
	c.sendClose(err)
}

// lose records that the socket failed before the peer's close arrived.
func (c *Conn) lose(err error) {
	cause := fmt.Errorf("connection lost: %w", err)
	c.end(Ending{Cause: ConnLost, Err: wire.Errorf(wire.CondConnectionForced, "%v", cause)}, cause)
	if c.cause == nil {
		c.cause = fmt.Errorf("the peer did not answer our close: %w", err)
	}
	c.silence()
}

// silence ends the output. The writer stops when it has written what there is.
func (c *Conn) silence() {
	if !c.silent {
		c.silent = true
		close(c.done)
		c.dropAfter(CloseTimeout)
	}
}

// dropAfter bounds the rest of the connection's life: closing the socket frees
// the reader and the writer from whatever the peer does.
func (c *Conn) dropAfter(d time.Duration) {
	if c.dropTimer != nil {
		c.dropTimer.Reset(d)
		return
	}
	c.dropTimer = time.AfterFunc(d, func() {
		_ = c.nc.Close()
		c.Do(c.silence)
	})
}
