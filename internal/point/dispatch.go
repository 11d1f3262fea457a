package point

import (
	ring "container/list"
	"slices"

	"busway/internal/list"
)

// A view is one walk through a queue, shared by consumers that want the same messages.
type view struct {
	cursors  []*list.Cursor // one for each shelf
	hungry   ring.List      // its consumers that could take a message now; they take turns
	draining int            // how many of those wait for the end of a drain
	refused  map[uint64]bool
}

func (v *view) open(q *Queue) {
	for i, s := range q.shelves {
		v.insert(i, s.list)
	}
}

func (v *view) insert(at int, l *list.List) { v.cursors = slices.Insert(v.cursors, at, l.NewCursor()) }

func (v *view) close() {
	for _, c := range v.cursors {
		c.Close()
	}
	v.cursors = nil
}

// dispatch hands messages to consumers until one or the other runs out.
func (q *Queue) dispatch() {
	q.moveCondemned()
	if q.deleted {
		for e, _ := q.next(&q.shared); e != nil; e, _ = q.next(&q.shared) {
			e.List().Remove(e)
		}
	}
	for _, v := range q.private {
		q.serve(v)
	}
	q.serve(&q.shared)
}

func (q *Queue) serve(v *view) {
	for v.hungry.Len() > 0 {
		e, pending := q.next(v)
		if e == nil {
			v.endDrains(pending)
			return
		}
		turn := v.hungry.Front()
		v.hungry.MoveToBack(turn)
		turn.Value.(*Consumer).give(e)
	}
}

// next returns the first message of the highest priority. If there is none, pending is the lowest number that waits
// for the disk, or 0.
func (q *Queue) next(v *view) (best *list.Entry, pending uint64) {
	paging := false
	for i, cursor := range v.cursors {
		if (best != nil || paging) && q.shelves[i].priority != q.shelves[i-1].priority {
			break
		}
		e, at := q.peek(v, cursor)
		if e != nil && (best == nil || e.Seq < best.Seq) {
			best = e
		}
		if at != 0 && (pending == 0 || at < pending) {
			pending = at
		}
		// A message that is on disk already keeps its place ahead of lower priorities. One on its way there has none yet.
		paging = paging || at != 0 && at <= cursor.List().Durable()
	}
	return best, pending
}

func (q *Queue) peek(v *view, cursor *list.Cursor) (*list.Entry, uint64) {
	for {
		switch e, pending := cursor.Peek(); {
		case e == nil:
			return nil, pending
		case e.Message.Expired(q.host.Now()):
			cursor.List().Remove(e)
		case v.refused != nil && v.refused[e.Seq]:
			cursor.Pass(e)
		default:
			return e, 0
		}
	}
}

// endDrains ends the drains for which nothing more can come: pending is as from next.
func (v *view) endDrains(pending uint64) {
	for turn := v.hungry.Front(); turn != nil && v.draining > 0; {
		c := turn.Value.(*Consumer)
		turn = turn.Next()
		if c.draining && (pending == 0 || pending > c.horizon) {
			c.endDrain()
		}
	}
}
