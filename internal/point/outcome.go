package point

import (
	"fmt"
	"slices"
	"time"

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
	held := len(c.held)
	if delete(c.held, e); len(c.held) == held {
		return
	}
	if o.NotHere {
		c.refuse(e)
	}
	switch q := c.queue; {
	case o.Verdict == Consumed:
		e.List().Remove(e)
	case o.Verdict == Returned:
		c.pace(e)
		e.List().Release(e)
	case o.Verdict == Rejected && !q.policy.LastResort:
		q.condemn(e, "a consumer rejected it: "+o.Why)
	default:
		q.fail(e)
	}
	c.reconsider()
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
	if limit := q.policy.MaxDeliveries; limit > 0 && failures >= limit {
		q.condemn(e, fmt.Sprintf("its delivery failed %d times, which is the queue's max-deliveries", failures))
		return
	}
	if delays := q.policy.RedeliveryDelays; len(delays) > 0 {
		if delay := delays[min(failures, len(delays))-1]; delay > 0 {
			q.host.After(delay, func() { l.Release(e) })
			return
		}
	}
	l.Release(e)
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

func (q *Queue) moveCondemned() {
	q.condemned = slices.DeleteFunc(q.condemned, func(c condemned) bool {
		l := c.entry.List()
		if !l.Fetch(c.entry) {
			return false
		}
		if m := c.entry.Message; !m.Expired(q.host.Now()) {
			q.host.Except(&m, message.Exception{Reason: message.ReasonFailedDeliveries, Text: c.why, Destination: q.Name}, q.policy.Exception)
		}
		l.Remove(c.entry)
		return true
	})
}
