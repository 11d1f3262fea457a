package point

import (
	"slices"

	"busway/internal/history"
)

// maxReserved is how many messages of its groups may be kept for a consumer that cannot take them yet, so that other
// groups can pass. Beyond that, they all wait for it.
const maxReserved = 10_000

// dispatch hands messages to consumers until one or the other runs out.
func (q *Queue) dispatch() {
	q.moveCondemned()
	q.moveDue()
	if q.deleted {
		for e, _, _ := q.next(q.purge); e != nil; e, _, _ = q.next(q.purge) {
			q.drop(e)
		}
	}
	stopped := q.blocked > 0 || q.orphaned || q.policy.StrictOrder && len(q.condemned) > 0
	if !stopped {
		q.reserving = slices.DeleteFunc(q.reserving, (*Consumer).takeReserved)
	}
	for _, v := range q.views {
		switch {
		case v.browses || !stopped:
			q.serve(v)
		case q.blocked > 0 || q.orphaned:
			v.endDrains(0)
		}
	}
}

func (q *Queue) serve(v *view) {
	for v.hungry.Len() > 0 {
		e, w, pending := q.next(v)
		if e == nil {
			v.endDrains(pending)
			return
		}
		c := v.taker(e)
		switch {
		case v.browses:
			w.cursor.Pass(e)
			c.give(e)
		case c.turn != nil && len(c.reserved) == 0:
			v.hungry.MoveToBack(c.turn)
			c.take(e)
			c.give(e)
		case len(c.reserved) < maxReserved:
			c.take(e)
			if c.reserved = append(c.reserved, e); !c.reserving {
				c.reserving, q.reserving = true, append(q.reserving, c)
			}
		default:
			v.endDrains(0)
			return
		}
		if w.selected != nil {
			delete(w.selected, e.Seq)
		}
	}
}

// takeReserved gives a consumer what was kept for it, and reports whether that was all.
func (c *Consumer) takeReserved() bool {
	for len(c.reserved) > 0 && c.turn != nil && c.reserved[0].List().Fetch(c.reserved[0]) {
		e := c.reserved[0]
		c.reserved[0], c.reserved = nil, c.reserved[1:]
		if e.Message.Expired(c.queue.host.Now()) {
			e.List().Retire(e, history.Expired, "")
		} else {
			c.give(e)
		}
	}
	c.reserving = len(c.reserved) > 0
	return !c.reserving
}

// endDrains ends the drains for which nothing more can come: pending is as from next.
func (v *view) endDrains(pending uint64) {
	for turn := v.hungry.Front(); turn != nil && v.draining > 0; {
		c := turn.Value.(*Consumer)
		turn = turn.Next()
		if c.draining && (len(c.reserved) == 0 || c.queue.blocked > 0) && (pending == 0 || pending > c.horizon) {
			c.endDrain()
		}
	}
}
