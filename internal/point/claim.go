package point

import (
	"busway/internal/history"
	"busway/internal/list"
)

// A Claim is a delivered message that a transaction holds. It outlives its consumer, and neither expires nor moves.
// Exactly one of its methods ends it.
type Claim struct {
	Queue *Queue
	Entry *list.Entry

	consumer *Consumer // nil after a restart
}

// Claim moves a delivery from the consumer to a transaction. It reports false if the consumer no longer holds it.
func (c *Consumer) Claim(e *list.Entry) (Claim, bool) {
	if !c.letGo(e) {
		return Claim{}, false
	}
	c.queue.claims++
	c.reconsider()
	return Claim{c.queue, e, c}, true
}

// Reclaim makes a claim of an entry of the queue's that was found held at start.
func (q *Queue) Reclaim(e *list.Entry) Claim {
	q.claims++
	return Claim{Queue: q, Entry: e}
}

// Commit removes the message.
func (c Claim) Commit() {
	if c.consumer != nil {
		c.consumer.consume(c.Entry)
	} else {
		c.Entry.List().Retire(c.Entry, history.Consumed, "a transaction on another engine")
	}
	c.end()
}

// Withdraw removes the message for an operator.
func (c Claim) Withdraw(fate history.Fate, detail string) {
	c.Entry.List().Retire(c.Entry, fate, detail)
	c.end()
}

// Fail puts the message back, as a failed delivery.
func (c Claim) Fail() {
	c.makeWay()
	c.Queue.fail(c.Entry)
	c.end()
}

// Interrupt puts the message back, for a transaction that the bus could not finish.
func (c Claim) Interrupt() {
	if c.makeWay(); c.consumer != nil {
		interrupt(c.Entry)
	} else {
		// The delivery that a restart takes for granted is this claim's own, which must count only once.
		putBack(c.Entry, c.Entry.Attempts.Deliveries+1)
	}
	c.end()
}

func (c Claim) makeWay() {
	if c.consumer != nil {
		c.consumer.takeBack()
	}
}

func (c Claim) end() {
	q := c.Queue
	if q.claims--; q.claims == 0 && (q.consumers == 0 || q.orphaned) {
		q.usersChanged()
	}
}
