package point

import (
	ring "container/list"
	"slices"

	"busway/internal/list"
	"busway/internal/message"
)

const (
	// MaxUnsettled is how many messages one consumer may hold. It gets more as it settles them.
	MaxUnsettled = 250_000
	// outboxBytes is how much is set aside for a consumer before it collects: one that has stalled keeps no more from
	// the others.
	outboxBytes = 256 << 10
)

// A Delivery is a message that a consumer holds until it settles Entry.
type Delivery struct {
	Entry   *list.Entry
	Message message.Message
	Earlier uint32 // deliveries before this one
}

// A Consumer takes messages from a queue, as far as its credit goes.
type Consumer struct {
	queue *Queue
	view  *view
	turn  *ring.Element // in view.hungry
	wake  func()

	credit     int
	outbox     []Delivery
	outboxSize int64
	held       map[*list.Entry]struct{} // includes the outbox
	resting    bool

	draining, drained bool
	horizon           uint64 // a drain waits for no message above this
}

// Consume adds a consumer, with no credit. wake is called when Collect has something new.
func (q *Queue) Consume(wake func()) *Consumer {
	q.startFlowing()
	q.consumers++
	return &Consumer{queue: q, view: &q.shared, wake: wake, held: map[*list.Entry]struct{}{}}
}

// SetCredit says how many deliveries the consumer wants beyond those that it has collected. With drain, it wants only
// those that the queue has now, and Collect says when it has had them.
func (c *Consumer) SetCredit(credit int, drain bool) {
	for len(c.outbox) > credit {
		c.unassign()
	}
	c.leaveLine()
	c.horizon = c.queue.set.LastSeq()
	c.credit, c.draining, c.drained = credit-len(c.outbox), drain, false
	c.reconsider()
}

// Collect takes the deliveries that wait for the consumer, in exchange for an empty slice.
func (c *Consumer) Collect(spare []Delivery) (deliveries []Delivery, drained bool) {
	deliveries, drained = c.outbox, c.drained
	c.outbox, c.outboxSize, c.drained = spare, 0, false
	c.reconsider()
	return deliveries, drained
}

func (c *Consumer) give(e *list.Entry) {
	e.List().Take(e)
	c.held[e] = struct{}{}
	c.outbox = append(c.outbox, Delivery{Entry: e, Message: e.Message, Earlier: earlierDeliveries(e)})
	c.outboxSize += e.Message.Size()
	c.credit--
	if len(c.outbox) == 1 {
		c.wake()
	}
	if !c.hungry() {
		c.leaveLine()
	}
}

// earlierDeliveries counts a message that may have been delivered before a crash as having been.
func earlierDeliveries(e *list.Entry) uint32 {
	if e.Attempts.Deliveries == 0 && e.Seq <= e.List().Recovered() {
		return 1
	}
	return e.Attempts.Deliveries
}

// unassign gives back the last message in the outbox.
func (c *Consumer) unassign() {
	last := len(c.outbox) - 1
	d := c.outbox[last]
	c.outbox = slices.Delete(c.outbox, last, last+1)
	c.outboxSize -= d.Message.Size()
	delete(c.held, d.Entry)
	d.Entry.List().Release(d.Entry)
}

func (c *Consumer) endDrain() {
	c.leaveLine()
	c.credit, c.draining, c.drained = 0, false, true
	c.wake()
}

func (c *Consumer) hungry() bool {
	return c.credit > 0 && c.outboxSize < outboxBytes && len(c.held) < MaxUnsettled && !c.resting
}

// reconsider puts the consumer in line if it could take a message.
func (c *Consumer) reconsider() {
	switch {
	case c.turn != nil:
	case c.hungry():
		c.turn = c.view.hungry.PushBack(c)
		if c.draining {
			c.view.draining++
		}
		c.queue.set.Schedule(&c.queue.changed)
	case c.draining && len(c.held) >= MaxUnsettled:
		c.endDrain()
	}
}

func (c *Consumer) leaveLine() {
	if c.turn != nil {
		c.view.hungry.Remove(c.turn)
		c.turn = nil
		if c.draining {
			c.view.draining--
		}
	}
}

// refuse keeps a message from this consumer, which from then on walks the queue by itself.
func (c *Consumer) refuse(e *list.Entry) {
	if q := c.queue; c.view == &q.shared {
		c.leaveLine()
		c.view = &view{refused: map[uint64]bool{}}
		c.view.open(q)
		q.private = append(q.private, c.view)
	}
	if len(c.view.refused) >= MaxUnsettled {
		clear(c.view.refused)
	}
	c.view.refused[e.Seq] = true
}

// A Leaving says how a consumer ended.
type Leaving uint8

// The ways of leaving. After any but the first, the application may have seen what the consumer held.
const (
	Orderly     Leaving = iota
	Interrupted         // by the bus
	Lost
)

// Close ends the consumer, and puts back what it holds.
func (c *Consumer) Close(how Leaving) {
	q := c.queue
	// Only a consumer that asked for a single message can be taken to have died of it. Any other has mostly
	// prefetched what it holds, and its comings and goings are not held against those messages.
	diedOfIt := how == Lost && len(c.held) == 1 && len(c.outbox) == 0 && c.credit == 0
	c.SetCredit(0, false)
	for e := range c.held {
		switch {
		case diedOfIt:
			q.fail(e)
		case how != Orderly:
			e.List().SetAttempts(e, list.Attempts{Deliveries: earlierDeliveries(e) + 1, Failures: e.Attempts.Failures})
			fallthrough
		default:
			e.List().Release(e)
		}
	}
	clear(c.held)
	if c.view != &q.shared {
		c.view.close()
		q.private = slices.DeleteFunc(q.private, func(v *view) bool { return v == c.view })
	}
	q.consumers--
	q.stopFlowing()
}
