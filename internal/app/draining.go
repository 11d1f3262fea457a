package app

import (
	"busway/internal/amqp/wire"
	"busway/internal/engine"
)

// How long, in milliseconds, a draining engine waits for a connection to fall silent, and then for it to have nothing
// under way.
const (
	drainQuietWithin = 5_000
	drainIdleWithin  = 30_000
	drainQuiet       = 500
)

func drainingError(e *engine.Engine) *wire.Error {
	return wire.Errorf(wire.CondConnectionForced, "%s is draining; connect to another engine of the bus", e.Name())
}

// leaveIfDraining closes the connection at a moment when all that it has sent is confirmed and all that it was sent is
// settled. Then its application repeats nothing on the next engine.
func (c *connection) leaveIfDraining() {
	if !c.draining {
		c.drainingSince = 0
		return
	}
	if c.drainingSince == 0 {
		c.drainingSince = c.now()
	}
	waited := c.now() - c.drainingSince
	quiet := c.now()-c.lastHeard >= drainQuiet || waited >= drainQuietWithin
	if quiet && c.idle() || waited >= drainIdleWithin {
		c.conn.CloseLocked(drainingError(c.engine))
	}
}

func (c *connection) idle() bool {
	return len(c.promises)+len(c.sends)+len(c.settlements)+c.buffered+c.unsettled == 0 && !c.inTransaction()
}

func (c *connection) inTransaction() bool {
	for _, t := range c.transactions {
		if t.discharged || t.accepted > 0 || !t.Empty() {
			return true
		}
	}
	return false
}
