package list

import (
	"busway/internal/message"
	"busway/internal/store"
)

// A List holds messages in the order of their appending. Any of them may be removed.
type List struct {
	// BoundFor says in the history where a message that expires was going, if not to the list's own point.
	BoundFor string

	set        *Set
	id         uint64
	name       string
	persistent bool
	quota      *Quota
	changed    *Task

	root          Entry // root.next is the first entry, and root.prev the last
	entries, gaps int64
	cursors       map[*Cursor]struct{}

	depth, bytes    int64
	held, heldBytes int64
	last            uint64 // the last number appended

	marks
	paging
	expiry     expiry
	index      index
	references []byte // records for the open commit: number, then envelope
	trim       trim
	joined     store.Commit
	stored     bool // the store has this list's totals
}

// marks say how far along a list messages may leave the engine.
type marks struct {
	// limit is how far they may leave once it is synced. It is stored, so after a crash it tells which messages may
	// have left. While the list is flowing it follows the messages that are in memory, in the commit that appends them.
	limit   uint64
	flowing bool
	// Invariant: visible <= the synced limit <= durable. The store shows a write before it is synced, so finding a
	// message there is no licence to send it.
	visible, durable        uint64
	sealedLimit, sealedLast uint64
	exposed                 uint64       // the highest number that may have left
	recovered               uint64       // the limit found at start
	dependsOn               store.Commit // non-persistent lists: nothing new is visible before this commit
}

// New makes an empty list. Its name is stored with it, for its owner to know it by after a restart.
func (s *Set) New(name string, persistent bool) *List {
	return s.newList(s.nextSeq(), name, persistent)
}

func (s *Set) newList(id uint64, name string, persistent bool) *List {
	l := &List{set: s, id: id, name: name, persistent: persistent}
	l.root.prev, l.root.next = &l.root, &l.root
	return l
}

// Own counts the list in quota, and schedules changed whenever a cursor may find more. It comes before any other use.
func (l *List) Own(quota *Quota, changed *Task) {
	l.quota, l.changed = quota, changed
	quota.Depth += l.depth
	quota.Found += l.depth
	quota.Bytes += l.bytes
}

// Name returns the name that the list was made with.
func (l *List) Name() string { return l.name }

// Persistent reports whether the list survives a restart.
func (l *List) Persistent() bool { return l.persistent }

// Depth returns the number of messages, held ones included.
func (l *List) Depth() int64 { return l.depth }

// Held returns how many of them are.
func (l *List) Held() int64 { return l.held }

// Number returns the list's own number, which no other list of the engine has.
func (l *List) Number() uint64 { return l.id }

// Before estimates how many messages come before a number, as if theirs were evenly spread.
func (l *List) Before(seq uint64) int64 {
	first := min(l.First(), seq)
	return int64(float64(l.depth-1) * float64(seq-first) / float64(max(l.last-first, 1)))
}

// First returns a number that is no higher than any message's. The list must not be empty.
func (l *List) First() uint64 { return l.root.next.Seq }

// Older returns when the first message arrived, if there is one and that is before the given time or the time is 0.
// Otherwise it returns the given time.
func (l *List) Older(than int64) int64 {
	if arrived := l.root.next.Message.Arrived; l.depth > 0 && (than == 0 || arrived < than) {
		return arrived
	}
	return than
}

// Durable returns the highest number whose appending is on disk.
func (l *List) Durable() uint64 { return l.durable }

// Append adds a message and returns its number. In a non-persistent list it is visible at once, unless it is part of
// durable work: then it waits for the open commit, as persistent messages do.
func (l *List) Append(m *message.Message, durableWork bool) uint64 {
	s := l.set
	seq := s.nextSeq()
	keep := l.bytes-l.heldBytes < s.memory.window
	e := &Entry{Message: *m, Seq: seq, last: seq, size: m.Size()}
	if m = &e.Message; !l.persistent {
		m.Shared = message.Shared{}
	}
	s.holdBodies(m, l.persistent, +1)
	l.addToIndex(e, keep)
	l.noteExpiry(m)
	l.last = seq
	l.count(+1, e.size)

	if l.persistent || !keep {
		l.write(seq, m)
		e.flags = isStored
	}
	if keep {
		l.link(e, &l.root)
		s.memory.add(e)
	} else {
		l.linkGap(seq, m, &l.root)
	}

	switch {
	case l.persistent:
		if keep && l.flowing {
			l.limit = seq
		}
		l.touch(store.Now)
	case durableWork || m.Tail.ID != 0:
		l.limit, l.dependsOn = seq, s.journal.Open()
		l.touch(store.Now)
	default:
		l.limit = seq
		l.showIndependent()
	}
	return seq
}

// showIndependent makes all of a non-persistent list visible, unless some of it waits for a commit.
func (l *List) showIndependent() {
	if l.dependsOn <= l.set.journal.Durable() {
		l.visible, l.durable = l.last, l.last
		l.set.Schedule(l.changed)
	}
}

func (l *List) count(messages, bytes int64) {
	l.depth += messages
	l.bytes += bytes
	l.quota.Bytes += bytes
	l.set.Count(l.quota, messages)
}

// Take holds an entry that a cursor gave, for someone who will send it: no cursor gives it again until it is released.
func (l *List) Take(e *Entry) {
	e.flags |= isHeld
	l.held, l.heldBytes = l.held+1, l.heldBytes+e.size
	l.exposed = max(l.exposed, e.Seq)
}

// Release puts a held entry back in its place, where every cursor finds it again.
func (l *List) Release(e *Entry) {
	e.flags &^= isHeld
	l.held, l.heldBytes = l.held-1, l.heldBytes-e.size
	for c := range l.cursors {
		c.Return(e)
	}
	if !e.resident() && l.page == nil {
		l.toGap(e)
	}
	l.set.Schedule(l.changed)
}

// Remove deletes an entry that is held, or that a cursor has just given. The deletion rides a later sync.
func (l *List) Remove(e *Entry) {
	s := l.set
	if e.is(isStored) {
		l.erase(e)
	}
	if e.is(isHeld) {
		l.held, l.heldBytes = l.held-1, l.heldBytes-e.size
	}
	if e.resident() {
		s.memory.drop(e)
	}
	s.holdBodies(&e.Message, l.persistent, -1)
	l.removeFromIndex(e)
	next := e.next
	e.holes++
	l.unlink(e, isRemoved)
	l.joinGaps(next)
	l.count(-1, -e.size)
	for l.depth == 0 && l.gaps > 0 {
		l.unlink(l.root.next, isRemoved)
	}
}

// SetAttempts changes the attempts of a held entry.
func (l *List) SetAttempts(e *Entry, a Attempts) {
	if e.Attempts = a; e.is(isStored) {
		l.writeAttempts(e)
	}
}

// Flow says that someone takes from the list. In a persistent list, cursors give nothing without it.
func (l *List) Flow() {
	l.flowing = true
	e := l.root.prev
	for e.is(isGap) {
		e = e.prev
	}
	l.raiseLimit(e.Seq)
}

func (l *List) raiseLimit(seq uint64) {
	if l.persistent && l.flowing && seq > l.limit {
		l.limit = seq
		l.touch(store.Now)
	}
}

// Pause says that nobody takes from the list any more, and that no message above exposed has left.
func (l *List) Pause(exposed uint64) {
	l.flowing, l.exposed = false, exposed
	if l.persistent && l.limit != exposed {
		l.limit = exposed
		l.visible, l.sealedLimit = min(l.visible, exposed), min(l.sealedLimit, exposed)
		l.touch(store.Lazy)
	}
}

// Exposed returns the highest number that may have left the engine, in this run or an earlier one.
func (l *List) Exposed() uint64 { return l.exposed }

// CountAsExposed takes every message of a list that was found at start to have left already.
func (l *List) CountAsExposed() {
	l.limit, l.visible, l.exposed, l.recovered = l.last, l.last, l.last, l.last
	l.touch(store.Now)
}

// Recovered returns the highest number that may have left in an earlier run.
func (l *List) Recovered() uint64 { return l.recovered }
