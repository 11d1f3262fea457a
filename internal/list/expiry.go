package list

import (
	"cmp"
	"maps"
	"slices"

	"busway/internal/history"
	"busway/internal/message"
	"busway/internal/store"
)

const (
	// never is the expiry time of a message that has none, where times are compared.
	never = 1 << 60
	// orderSlack is by how many milliseconds a message may expire before one ahead of it, and still count as in order.
	orderSlack = 1000
	// sweepRate is how many messages a second, on average, a list reads in search of strays.
	sweepRate = 20_000
)

// expiry removes a list's expired messages while nobody takes from it. Messages mostly expire in their order, so a look
// at the head finds them, and nothing is written for each. Only a stray, which expires before one ahead of it, calls
// for a walk through the whole list.
type expiry struct {
	order
	sweep    *sweep
	nextWalk int64
	sweptIn  store.Commit
}

// order is what is known of the expiry times along a list. It is stored with the list's totals.
type order struct {
	latest int64 // the latest of them
	stray  int64 // the earliest that is out of order, or 0
}

func (o *order) note(m *message.Message) {
	at := cmp.Or(m.Expires, never)
	if at+orderSlack < o.latest && (o.stray == 0 || at < o.stray) {
		o.stray = at
	}
	o.latest = max(o.latest, at)
}

// A sweep is one look for expired messages.
type sweep struct {
	cursor  *Cursor
	whole   bool
	found   order // among the messages that it has left
	upTo    uint64
	later   order // among those above upTo, which were appended since it began
	soonest int64 // the earliest time among those
	step    Task
}

func (l *List) noteExpiry(m *message.Message) {
	x := &l.expiry
	if l.depth == 0 {
		x.order = order{}
	}
	if x.note(m); x.sweep != nil {
		x.sweep.later.note(m)
		x.sweep.soonest = min(x.sweep.soonest, cmp.Or(m.Expires, never))
	}
	if m.Expires != 0 {
		l.set.expiring[l] = struct{}{}
	}
}

// SweptIn returns the last commit in which the list removed an expired message by itself.
func (l *List) SweptIn() store.Commit { return l.expiry.sweptIn }

// Expire starts to remove the messages whose time is up, and frees what is unused. Once a second is often enough.
func (s *Set) Expire(now int64) {
	s.now = now
	s.endIdleSegments()
	for _, l := range slices.SortedFunc(maps.Keys(s.expiring), func(a, b *List) int { return cmp.Compare(a.id, b.id) }) {
		x := &l.expiry
		whole := x.stray != 0 && x.stray <= now && x.nextWalk <= now
		switch {
		case l.depth == 0 && x.sweep == nil:
			delete(s.expiring, l)
		case x.sweep == nil && (whole || l.headExpired(now)):
			x.sweep = &sweep{cursor: l.Inspect(), whole: whole, upTo: l.last, soonest: never, step: Task{Run: l.sweepOn}}
			x.sweep.cursor.skipped = &x.sweep.found // they may come back
			fallthrough
		case x.sweep != nil:
			s.Schedule(&x.sweep.step)
		}
	}
}

func (l *List) headExpired(now int64) bool {
	e := l.root.next
	for e.is(isHeld) {
		e = e.next
	}
	return e.Message.Expired(now)
}

func (l *List) sweepOn() {
	x := &l.expiry
	for s := x.sweep; s != nil; {
		switch e, pending := s.cursor.Peek(); {
		case e == nil && pending != 0 && pending <= s.upTo:
			return
		case e != nil && e.Message.Expired(l.set.now):
			l.Retire(e, history.Expired, "")
			x.sweptIn = l.set.journal.Open()
		case e != nil && s.whole && e.Seq <= s.upTo:
			s.found.note(&e.Message)
			s.cursor.Pass(e)
		default:
			if x.sweep = nil; s.whole {
				l.endWalk(s)
			}
			return
		}
	}
}

// endWalk replaces what was known of the list's order with what a walk has found.
func (l *List) endWalk(s *sweep) {
	x := &l.expiry
	x.order = s.found
	x.note(&message.Message{Expires: s.soonest})
	x.latest = max(s.found.latest, s.later.latest)
	if s.later.stray != 0 {
		x.stray = min(cmp.Or(x.stray, never), s.later.stray)
	}
	x.nextWalk = l.set.now + l.depth*1000/sweepRate
}
