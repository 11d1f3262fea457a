package peer

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"busway/internal/engine"
)

const (
	// compareClocksEvery is how often an engine asks each neighbour for the time.
	compareClocksEvery = time.Minute
	// maxSkew is how far two clocks may differ before that is reported. The report stands until they are within half
	// of it, so that a clock on the edge does not fill the log.
	maxSkew = 5 * time.Second
)

// A Clock is a neighbour's clock, set against this engine's.
type Clock struct {
	Offset time.Duration // positive if the neighbour's is ahead
	Skewed bool
}

// String says how far the clock is ahead or behind.
func (c Clock) String() string {
	if c.Offset < 0 {
		return c.Offset.Abs().Round(time.Second).String() + " behind"
	}
	return c.Offset.Round(time.Second).String() + " ahead of"
}

// after returns what is known once the neighbour has told the time, at some moment between asked and answered. The
// offset moves only as far as that proves, so a slow answer neither invents a skew nor hides one that was known.
func (c Clock) after(asked, told, answered time.Time) Clock {
	c.Offset = min(max(c.Offset, told.Sub(answered)), told.Sub(asked))
	c.Skewed = c.Offset.Abs() > maxSkew || c.Skewed && c.Offset.Abs() > maxSkew/2
	return c
}

// Clocks returns the clock of each neighbour that is connected.
func (d *Door) Clocks() map[engine.Peer]Clock {
	d.mu.Lock()
	defer d.mu.Unlock()
	clocks := map[engine.Peer]Clock{}
	for peer, n := range d.neighbours {
		if s := n.state(); s.conn != nil {
			clocks[peer] = s.clock
		}
	}
	return clocks
}

// watchClock asks for the time over a connection now and then, until ctx ends.
func (n *neighbour) watchClock(ctx context.Context, c *connection) {
	e := n.door.Engine
	ticker := time.NewTicker(compareClocksEvery)
	defer ticker.Stop()
	for {
		asked := e.Clock()
		if answer, _, err := c.call(ctx, clockPurpose, nil); err == nil && len(answer) == timeSize {
			n.noteTime(asked, time.UnixMilli(int64(binary.BigEndian.Uint64(answer))), e.Clock())
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// noteTime logs a skew when it starts and when it ends, however often the neighbour connects meanwhile.
func (n *neighbour) noteTime(asked, told, answered time.Time) {
	n.mu.Lock()
	was := n.current.clock
	now := was.after(asked.Truncate(time.Millisecond), told, answered)
	n.current.clock = now
	n.mu.Unlock()
	if log := n.door.Engine.Log; now.Skewed && !was.Skewed {
		log.Warn("the clocks differ", "of", n.peer.String(), "by", fmt.Sprintf("its clock is %s this engine's", now))
	} else if was.Skewed && !now.Skewed {
		log.Info("the clocks agree again", "of", n.peer.String())
	}
}

// timeSize is the size of an answer, which is Unix milliseconds.
const timeSize = 8

// A timeTeller is the end of a channel that answers one request with the time.
type timeTeller struct{ callee }

func (t *timeTeller) receive([]byte) error {
	t.asked, t.answer = true, binary.BigEndian.AppendUint64(nil, uint64(t.conn.door.Engine.Clock().UnixMilli()))
	t.wake()
	return nil
}
