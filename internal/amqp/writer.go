package amqp

import (
	"sync/atomic"
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/budget"
)

// output is what waits for the writer.
type output struct {
	out     []byte
	writing bool // the writer has taken output, and has not yet come back for more
	// transferBytes is how much of out is transfers. Senders bound those; a peer
	// that provokes the rest without reading sets backlogged.
	transferBytes int
	backlogged    atomic.Bool
	accepted      acceptedRange

	spareSize    int // the capacity of the writer's own buffer
	queuedBytes  int // in the queues of sessions
	outputCharge budget.Charge
}

// beginFrame starts a frame in c.out, behind any accepted deliveries that were
// being gathered. Pass c.out with the body appended to endFrame.
func (c *Conn) beginFrame(channel uint16) (mark int) {
	c.flushAccepted()
	c.out, mark = wire.BeginFrame(c.out, wire.FrameAMQP, channel)
	return mark
}

func (c *Conn) endFrame(out []byte, mark int) {
	size := len(out) - mark
	if !c.silent && size <= c.frameSize {
		c.out = wire.EndFrame(out, mark)
		return
	}
	c.out = out[:mark]
	if !c.silent {
		c.CloseLocked(wire.Errorf(wire.CondFrameSizeTooSmall, "a frame of %d bytes does not fit the max-frame-size of %d", size, c.frameSize))
	}
}

// A writer is the state of the writing goroutine.
type writer struct {
	*Conn
	spare []byte // takes turns with Conn.out

	heartbeat      *time.Timer
	heartbeatEvery time.Duration
	lastWrite      time.Time

	linger    *time.Timer
	lingering bool
	peak      int // the longest write since linger was set
}

func (c *Conn) writeLoop() {
	w := writer{Conn: c, heartbeat: stoppedTimer(), linger: stoppedTimer(), lastWrite: time.Now()}
	defer w.heartbeat.Stop()
	defer w.linger.Stop()
	if c.peer.IdleTimeout > 0 {
		w.heartbeatEvery = max(time.Duration(c.peer.IdleTimeout)*time.Millisecond/2, minHeartbeat)
		w.heartbeat.Reset(w.heartbeatEvery)
	}
	for {
		last := w.take()
		if len(w.spare) == 0 && !last {
			w.wait()
		}
		if len(w.spare) > 0 && !w.write() || last {
			return
		}
	}
}

func stoppedTimer() *time.Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return t
}

// take pumps, swaps the output into spare, and reports whether no more will come.
func (w *writer) take() (last bool) {
	// This turn serves every wake so far.
	w.wake.Lower()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pump()
	if w.writing = len(w.out) > 0; w.writing {
		w.out, w.spare, w.transferBytes = w.spare, w.out, 0
	}
	if w.account.Tight() {
		w.out, w.spare = withoutSlack(w.out), withoutSlack(w.spare)
	}
	w.spareSize = cap(w.spare)
	if w.chargeOutput(); w.backlogged.Swap(false) {
		w.taken.Raise()
	}
	return w.silent
}

func (c *Conn) pump() {
	if !c.silent {
		c.handler.Pump()
	}
	if len(c.later) > 0 {
		c.finishCallbacks()
		c.Wake()
	}
	c.flushAccepted()
}

// withoutSlack drops a buffer that has grown, if it is empty.
func withoutSlack(b []byte) []byte {
	if len(b) == 0 && cap(b) > idleBuffer {
		return nil
	}
	return b
}

func (w *writer) write() (ok bool) {
	if _, err := w.nc.Write(w.spare); err != nil {
		// The reader goes on: a peer that dropped its socket may have sent its close first.
		w.Do(w.silence)
		return false
	}
	w.lastWrite, w.peak = time.Now(), max(w.peak, len(w.spare))
	if w.spare = w.spare[:0]; cap(w.spare) > idleBuffer && !w.lingering {
		w.lingering = true
		w.linger.Reset(bufferLinger)
	}
	return true
}

// wait returns when there may be work, perhaps with a heartbeat in spare.
func (w *writer) wait() {
	for {
		select {
		case <-w.wake:
			return
		case <-w.linger.C:
			w.trim()
		case <-w.heartbeat.C:
			if quiet := time.Since(w.lastWrite); quiet < w.heartbeatEvery {
				w.heartbeat.Reset(w.heartbeatEvery - quiet)
				continue
			}
			w.heartbeat.Reset(w.heartbeatEvery)
			w.spare = wire.EndFrame(wire.BeginFrame(w.spare, wire.FrameAMQP, 0))
			return
		}
	}
}

// trim gives back memory that the last while did not need.
func (w *writer) trim() {
	w.mu.Lock()
	defer w.mu.Unlock()
	peak := w.peak
	if w.peak = 0; len(w.out) > 0 || peak > max(cap(w.out), cap(w.spare))/8 {
		w.linger.Reset(bufferLinger)
		return
	}
	w.out, w.spare, w.spareSize, w.lingering = nil, nil, 0, false
	w.chargeOutput()
	for s := range w.sessions.all {
		s.unsettled.trim()
	}
}
