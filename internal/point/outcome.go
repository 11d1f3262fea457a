package point

import (
	"fmt"
	"slices"
	"time"

	"busway/internal/history"
	"busway/internal/list"
	"busway/internal/message"
)

// A Verdict is what a consumer makes of a delivery.
type Verdict uint8

// The verdicts.
const (
	Consumed Verdict = iota
	Returned         // not processed, and not the message's fault
	Failed
	Rejected // it can never be processed
	Unwanted // the bus fetched it for a consumer that had no use for it
)

// An Outcome settles a delivery.
type Outcome struct {
	Verdict Verdict
	NotHere bool   // with Returned or Failed: do not give it to this consumer again
	Why     string // with Rejected
}

// A consumer that keeps returning one message rests between tries, or the two would spin. Resting the consumer, and
// not the message, keeps the queue's order.
const (
	returnsBeforeRest = 10
	rest              = 100 * time.Millisecond
)

// Settle ends a delivery. One that the consumer no longer holds is ignored.
func (c *Consumer) Settle(e *list.Entry, o Outcome) {
	if !c.letGo(e) {
		return
	}
	if o.Verdict != Consumed {
		c.takeBack()
	}
	if o.NotHere && !c.queue.policy.Block {
		c.refuse(e)
	}
	switch q := c.queue; {
	case o.Verdict == Consumed:
		c.consume(e)
	case o.Verdict == Returned:
		c.pace(e)
		e.List().Release(e)
	case o.Verdict == Unwanted:
		c.untake(e)
	case o.Verdict == Rejected && !q.policy.LastResort && !q.policy.Block:
		q.condemn(e, "a consumer rejected it: "+o.Why)
	default:
		q.fail(e)
	}
	c.reconsider()
}

func (c *Consumer) consume(e *list.Entry) {
	if c.Label == "" {
		e.List().Retire(e, history.Unrecorded, "")
	} else {
		e.List().Retire(e, history.Consumed, c.Label)
	}
}

func (c *Consumer) letGo(e *list.Entry) (wasHeld bool) {
	held := len(c.held)
	delete(c.held, e)
	return len(c.held) < held
}

// interrupt puts back a held message that an application may have seen, without holding that against it.
func interrupt(e *list.Entry) { putBack(e, earlierDeliveries(e)+1) }

func putBack(e *list.Entry, deliveries uint32) {
	e.List().SetAttempts(e, list.Attempts{Deliveries: deliveries, Failures: e.Attempts.Failures})
	e.List().Release(e)
}

func (c *Consumer) pace(e *list.Entry) {
	if e.Releases < returnsBeforeRest {
		e.Releases++
	} else if !c.resting {
		c.resting = true
		c.leaveLine()
		c.queue.host.After(rest, func() {
			c.resting = false
			c.reconsider()
		})
	}
}

// fail counts a failed delivery of a held message, and then delays it, puts it back or gives up on it.
func (q *Queue) fail(e *list.Entry) {
	l, failures := e.List(), int(e.Attempts.Failures)+1
	l.SetAttempts(e, list.Attempts{Deliveries: earlierDeliveries(e) + 1, Failures: uint32(failures)})
	if limit := q.policy.MaxDeliveries; limit > 0 && failures >= limit && !q.policy.Block {
		q.condemn(e, fmt.Sprintf("its delivery failed %d times, which is the queue's max-deliveries", failures))
		return
	}
	var delay time.Duration
	if delays := q.policy.RedeliveryDelays; len(delays) > 0 {
		delay = delays[min(failures, len(delays))-1]
	}
	if failures > returnsBeforeRest {
		delay = max(delay, rest) // with no limit on deliveries and no delay, it would spin
	}
	if delay == 0 {
		l.Release(e)
		return
	}
	var blocks int
	if q.policy.Block || q.policy.StrictOrder {
		blocks = 1
	}
	if q.resting == nil {
		q.resting = map[*list.Entry]int{}
	}
	q.blocked, q.resting[e] = q.blocked+blocks, blocks
	q.host.After(delay, func() {
		if q.wake(e) {
			l.Release(e)
		}
	})
}

// wake ends a message's wait for redelivery, and reports whether it was waiting. It stays held.
func (q *Queue) wake(e *list.Entry) bool {
	blocks, rests := q.resting[e]
	delete(q.resting, e)
	q.blocked -= blocks
	return rests
}

// condemned is a held message on its way to the exception destination. It may have to be read back first.
type condemned struct {
	entry *list.Entry
	why   string
}

func (q *Queue) condemn(e *list.Entry, why string) {
	q.condemned = append(q.condemned, condemned{e, why})
	q.set.Schedule(&q.changed)
}

// SetAside puts a copy of a message on the queue's exception destination.
func (q *Queue) SetAside(m message.Message, reason message.Reason, why string) {
	x := message.Exception{Reason: reason, Text: why, Destination: q.policy.Destination, Subscription: q.policy.Subscription,
		Retry: q.host.RetryTo(q, &m)}
	q.host.Except(&m, x, q.policy.Exception)
}

func (q *Queue) moveCondemned() {
	q.condemned = slices.DeleteFunc(q.condemned, func(c condemned) bool {
		l := c.entry.List()
		if !l.Fetch(c.entry) {
			return false
		}
		switch m := c.entry.Message; {
		case m.Expired(q.host.Now()):
			l.Retire(c.entry, history.Expired, "")
		case q.deleted:
			q.drop(c.entry)
		default:
			q.SetAside(m, message.ReasonFailedDeliveries, c.why)
			l.Retire(c.entry, history.Unrecorded, "")
		}
		return true
	})
}
