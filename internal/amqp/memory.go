package amqp

import (
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/budget"
)

// About how many bytes each of these takes when idle, with what a handler keeps for it.
const (
	sessionCost = 384
	linkCost    = 2560
	valueCost   = 64 // of a decoded value, beyond its bytes
)

const (
	// tightBuffer takes the place of OutputHighWater and maxReadBuffer while memory is tight.
	tightBuffer = 16 << 10
	// evictionTimeout takes the place of CloseTimeout for a connection whose memory others are waiting for.
	evictionTimeout = 250 * time.Millisecond
)

// Account returns what the connection's memory is charged to, until it ends. It is nil without Config.Budget.
func (c *Conn) Account() *budget.Account { return c.account }

// Charge adds to what the link costs for as long as it lasts, unless its connection cannot afford that.
func (l *Link) Charge(bytes int) error { return l.charge.Take(bytes) }

// decodedSize is about what the performative that r has read takes in memory. Its names are often kept twice.
func decodedSize(r *wire.Reader) int { return 2*r.Offset() + valueCost*r.Values() }

func (c *Conn) chargeOutput() { c.outputCharge.Set(cap(c.out) + c.spareSize + c.queuedBytes) }

func (c *Conn) highWater() int {
	if c.account.Tight() {
		return tightBuffer
	}
	return OutputHighWater
}

func exhausted(err error) *wire.Error { return wire.Errorf(wire.CondResourceLimitExceeded, "%v", err) }

// evict ends the connection for the sake of its memory.
func (c *Conn) evict(why error) {
	c.Do(func() {
		if !c.started {
			_ = c.nc.Close() // there is no writer to say why
			return
		}
		c.end(Ending{Cause: ConnClosed, Local: true, Err: exhausted(why)}, why)
		c.sendClose(exhausted(why))
		c.dropAfter(evictionTimeout)
	})
}
