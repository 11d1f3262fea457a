package app

import (
	"time"
	"unsafe"

	"busway/internal/budget"
)

// About how many bytes of memory each of these takes.
const (
	sendCost        = int(unsafe.Sizeof(send{}))
	settlementCost  = int(unsafe.Sizeof(settlement{}))
	promiseCost     = int(unsafe.Sizeof(promise{}))
	refusalCost     = 512
	transactionCost = 384
	unsettledCost   = 64
	// waitingCost is for a message that waits for room, beyond its bytes. It may have a route and a line to itself.
	waitingCost = sendCost + 512
)

// fewWaiting is how many bytes of messages may wait for room without ever holding up the rest of their connection.
const fewWaiting = 256 << 10

// recharge brings the connection's account up to date. Links and the contents of transactions have their own charges.
func (c *connection) recharge() {
	if c.charge.Account.Tight() {
		c.sends, c.settlements, c.promises = dropIfEmpty(c.sends), dropIfEmpty(c.settlements), dropIfEmpty(c.promises)
	}
	c.charge.Set(c.buffered + c.waiting*waitingCost + c.refusals*refusalCost + c.unsettled*unsettledCost + len(c.transactions)*transactionCost +
		cap(c.sends)*sendCost + cap(c.settlements)*settlementCost + cap(c.promises)*promiseCost + cap(c.scratch))
	// One that consumes is always read: what it has to say may be what makes the room.
	c.stalled.Store(c.waiting > 0 && c.consumers == 0 && c.buffered+c.waiting*waitingCost > fewWaiting)
}

func dropIfEmpty[T any](s []T) []T {
	if len(s) == 0 {
		return nil
	}
	return s
}

// Throttle implements amqp.Throttler. Credit cannot be taken back, so when there is no memory for more messages that wait
// for room, they are left in the socket.
func (c *connection) Throttle(done <-chan struct{}) {
	for c.stalled.Load() && c.charge.Account.Tight() {
		select {
		case <-done:
			return
		case <-time.After(5 * budget.Recheck):
		}
	}
	c.engine.Throttle(done)
}

// InTurn implements amqp.TurnTaker.
func (c *connection) InTurn(done <-chan struct{}, handle func()) { c.engine.InTurn(done, handle) }
