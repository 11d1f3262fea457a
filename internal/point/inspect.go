package point

import (
	"busway/internal/history"
	"busway/internal/list"
)

// A Wait is why a queue's messages do not move.
type Wait uint8

// The waits.
const (
	NoWait Wait = iota // or none but its consumers' own pace
	NotDue
	Claimed
	Blocked
	NoConsumer
	NoMatch
)

// Wait says why the queue's messages do not move, and how many of them consumers and transactions hold.
func (q *Queue) Wait() (_ Wait, held int64) {
	var due int64
	for _, s := range q.shelves {
		due, held = due+s.list.Depth(), held+s.list.Held()
	}
	switch taken := held - int64(len(q.resting)); {
	case q.Quota.Depth == 0:
		return NoWait, 0
	case due == 0:
		return NotDue, 0
	case due == int64(q.claims) || q.orphaned:
		return Claimed, taken
	case q.blocked > 0:
		return Blocked, taken
	case q.consumers == 0:
		return NoConsumer, taken
	case due > held && q.selectorsWantNone():
		return NoMatch, taken
	default:
		return NoWait, taken
	}
}

// selectorsWantNone reports whether every consumer has a selector, and asks in vain for a message.
func (q *Queue) selectorsWantNone() bool {
	for _, v := range q.views {
		if !v.browses && (v.selector == nil || v.hungry.Len() == 0) {
			return false
		}
	}
	return true
}

// Selectors returns those of the queue's consumers.
func (q *Queue) Selectors() (texts []string) {
	for _, v := range q.views {
		if !v.browses && v.selector != nil {
			texts = append(texts, v.selector.String())
		}
	}
	return texts
}

// Lists visits the queue's lists, each with its priority or else the time at which its delayed messages start to fall due.
func (q *Queue) Lists(visit func(l *list.List, priority uint8, opens int64)) {
	for _, s := range q.shelves {
		visit(s.list, s.priority, 0)
	}
	for _, b := range q.delayed.buckets {
		visit(b.list, 0, b.opens)
	}
}

// Delivered reports whether a consumer or a transaction holds an entry.
func (q *Queue) Delivered(e *list.Entry) bool {
	_, rests := q.resting[e]
	return e.Held() && !rests
}

// Deliveries returns how often a message may have been delivered.
func Deliveries(e *list.Entry) uint32 { return earlierDeliveries(e) }

// Withdraw removes an entry that is not delivered, for an operator.
func (q *Queue) Withdraw(e *list.Entry, fate history.Fate, detail string) {
	q.wake(e)
	e.List().Retire(e, fate, detail)
	q.set.Schedule(&q.changed)
}
