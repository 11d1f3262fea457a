package point

import (
	ring "container/list"
	"errors"
	"slices"
	"time"
	"unsafe"

	"busway/internal/budget"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/selector"
)

const (
	// MaxUnsettled is how many messages one consumer may hold. It gets more as it settles them.
	MaxUnsettled = 250_000
	// outboxBytes is how much is set aside for a consumer before it collects: one that has stalled keeps no more from
	// the others.
	outboxBytes = 256 << 10

	// HeldCost is about how many bytes it takes to hold a message that has been paged out.
	HeldCost = 384
	// DeliveryCost is what a place in a slice of deliveries takes.
	DeliveryCost = int(unsafe.Sizeof(Delivery{}))
	// minUnsettled takes the place of MaxUnsettled while the consumer's account affords no more.
	minUnsettled = 100
	// shortRetry is how often such a consumer looks whether it still is.
	shortRetry = time.Second
)

// ErrExclusive refuses a second consumer where order is strict.
var ErrExclusive = errors.New("it has strict-order, and so only one consumer at a time")

// A Delivery is a message for a consumer. Whoever collects it holds its tail, and releases that when it has been read.
type Delivery struct {
	// Ticket is what the delivery is settled by: from a Consumer, its *list.Entry. A browser's has none.
	Ticket  any
	Message message.Message
	Earlier uint32 // deliveries before this one
	Weight  int32  // the bytes that Message keeps in memory
}

// A Consumer takes messages from a queue, or browses them, as far as its credit goes.
type Consumer struct {
	// Label says who consumes, for the history. The engine's own consumers have none, and are left out of it.
	Label string
	// Charge is for its outbox, and the messages that it holds. Its account may be set before it has credit.
	Charge budget.Charge

	queue *Queue
	view  *view
	turn  *ring.Element // in view.hungry
	wake  func()

	credit     int
	outbox     []Delivery
	outboxSize int64
	weight     int                      // of the outbox
	held       map[*list.Entry]struct{} // includes the outbox
	resting    bool
	retrying   bool

	reserved  []*list.Entry // taken for it, because they are of its groups
	reserving bool          // it is in queue.reserving
	hasGroups bool

	draining, drained bool
	horizon           uint64 // a drain waits for no message above this
}

// Consume adds a consumer, with no credit. The selector may be nil. wake is called when Collect has something new.
func (q *Queue) Consume(s *selector.Selector, browse bool, wake func()) (*Consumer, error) {
	if !browse {
		if q.policy.StrictOrder && q.consumers > 0 {
			return nil, ErrExclusive
		}
		q.orphaned = q.policy.StrictOrder
		q.consumers++
	}
	c := &Consumer{queue: q, view: q.join(&view{selector: s, browses: browse}), wake: wake, held: map[*list.Entry]struct{}{}}
	q.usersChanged()
	return c, nil
}

// SetCredit says how many deliveries the consumer wants beyond those that it has collected. With drain, it wants only
// those that the queue has now, and Collect says when it has had them.
func (c *Consumer) SetCredit(credit int, drain bool) {
	c.unassign(len(c.outbox) - credit)
	c.leaveLine()
	c.horizon = c.queue.set.LastSeq()
	c.credit, c.draining, c.drained = max(credit-len(c.outbox), 0), drain, false
	c.reconsider()
}

// Collect takes the deliveries that wait for the consumer, in exchange for an empty slice.
func (c *Consumer) Collect(spare []Delivery) (deliveries []Delivery, drained bool) {
	deliveries, drained = c.outbox, c.drained
	if c.Charge.Account.Tight() {
		spare = nil
	}
	c.outbox, c.outboxSize, c.weight, c.drained = spare, 0, 0, false
	c.reconsider()
	return deliveries, drained
}

// give puts a message in the outbox. Unless the consumer browses, it has been taken.
func (c *Consumer) give(e *list.Entry) {
	d := Delivery{Message: e.Message, Earlier: earlierDeliveries(e), Weight: int32(e.Weight())}
	if !c.view.browses {
		d.Ticket, c.held[e] = e, struct{}{}
	}
	c.queue.set.RetainTail(d.Message.Tail)
	c.outbox = append(c.outbox, d)
	c.outboxSize, c.weight = c.outboxSize+d.Message.Size(), c.weight+int(d.Weight)
	c.recharge()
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

// unassign gives back the last n messages of the outbox, and those that are reserved to follow them.
func (c *Consumer) unassign(n int) {
	if n <= 0 {
		return
	}
	c.unreserve()
	keep := len(c.outbox) - n
	for _, d := range c.outbox[keep:] {
		c.outboxSize, c.weight = c.outboxSize-d.Message.Size(), c.weight-int(d.Weight)
		c.queue.set.ReleaseTail(d.Message.Tail)
		if e, taken := d.Ticket.(*list.Entry); taken {
			delete(c.held, e)
			c.untake(e)
		}
	}
	c.outbox = slices.Delete(c.outbox, keep, len(c.outbox))
}

func (c *Consumer) unreserve() {
	for _, e := range c.reserved {
		c.untake(e)
	}
	c.reserved = nil
}

// takeBack gives back what has not been collected, so that it does not pass an earlier message that is coming back.
func (c *Consumer) takeBack() {
	if c.unreserve(); !c.drained {
		c.credit += len(c.outbox)
		c.unassign(len(c.outbox))
		c.reconsider()
	}
}

func (c *Consumer) endDrain() {
	c.leaveLine()
	c.credit, c.draining, c.drained = 0, false, true
	c.wake()
}

func (c *Consumer) hungry() bool {
	if len(c.outbox) > 0 && (c.outboxSize >= outboxBytes || c.Charge.Account.Short()) {
		return false
	}
	return c.credit > 0 && !c.sated() && !c.resting
}

// sated reports whether the consumer must settle a message before it gets another.
func (c *Consumer) sated() bool {
	return len(c.held) >= MaxUnsettled || len(c.held) >= minUnsettled && !c.Charge.Account.Affords(HeldCost)
}

func (c *Consumer) recharge() {
	c.Charge.Set(c.weight + cap(c.outbox)*DeliveryCost + (len(c.held)+len(c.reserved))*HeldCost)
}

// reconsider puts the consumer in line if it could take a message.
func (c *Consumer) reconsider() {
	switch c.recharge(); {
	case c.turn != nil:
	case c.hungry():
		c.turn = c.view.hungry.PushBack(c)
		if c.draining {
			c.view.draining++
		}
		c.queue.set.Schedule(&c.queue.changed)
	case c.draining && c.sated():
		c.endDrain()
	case c.credit > 0 && len(c.outbox) == 0 && len(c.held) < MaxUnsettled && !c.resting && !c.retrying:
		// Only its account keeps it waiting, and that does not say when it has room.
		c.retrying = true
		c.queue.host.After(shortRetry, func() {
			c.retrying = false
			c.reconsider()
		})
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
	// A client also refuses what has expired in its buffer, which nobody will be given again.
	if e.Message.Expired(c.queue.host.Now() + 1000) {
		return
	}
	if shared := c.view; shared.refused == nil {
		c.leaveLine()
		c.leaveGroups()
		c.view = c.queue.join(&view{selector: shared.selector, refused: map[uint64]bool{}})
		c.queue.leave(shared)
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
	c.unreserve()
	for e := range c.held {
		switch {
		case diedOfIt:
			q.fail(e)
		case how == Orderly:
			e.List().Release(e)
		default:
			interrupt(e)
		}
	}
	clear(c.held)
	c.outbox = nil
	c.recharge()
	c.leaveGroups()
	if q.leave(c.view); !c.view.browses {
		q.consumers--
	}
	q.usersChanged()
}
