package list

import "busway/internal/message"

// An Entry is one message in a list, or a gap: a range of numbers whose messages are only on disk. Callers never
// see gaps. A number that is in neither an entry nor a gap has no message, so nobody scans what has been removed.
type Entry struct {
	// Message has no Data while a held entry is paged out. In a gap, only the first message's times are set.
	Message message.Message
	// Seq rises along a list, with holes.
	Seq uint64
	// Attempts is changed through List.SetAttempts.
	Attempts Attempts
	// Releases is for whoever takes from the list. It is not stored.
	Releases uint8

	flags flags
	holes uint32 // records removed between prev and this: the tombstones that a scan across would meet
	last  uint64 // the end of a gap; otherwise Seq
	size  int64
	list  *List

	prev, next   *Entry  // prev outlives unlinking, so that a cursor left here finds its way back
	older, newer *Entry  // among those that are in memory
	trace        *[]byte // for the history, while it is held and paged out
	copies       *int    // how many of those share its bytes, if any other does
}

// Attempts counts the deliveries of a message that did not consume it.
type Attempts struct {
	Deliveries uint32 // those that an application may have seen
	Failures   uint32 // those that are held against the message
}

type flags uint8

const (
	isGap       flags = 1 << iota
	isHeld            // taken, and neither removed nor released
	isStored          // its record is in the store, or on its way
	hasAttempts       // so are its attempts
	isRemoved
	isEvicted // unlinked: a gap stands for it
	isUnread  // paged in, and no cursor has reached it
	readAhead // reaching it asks for the next page
)

func (e *Entry) is(f flags) bool { return e.flags&f != 0 }

func (e *Entry) resident() bool { return e.Message.Data != nil }

// Held reports whether someone has taken the entry.
func (e *Entry) Held() bool { return e.is(isHeld) }

// List returns the list that the entry is in.
func (e *Entry) List() *List { return e.list }

// link puts e in front of next.
func (l *List) link(e, next *Entry) {
	e.list, e.prev, e.next = l, next.prev, next
	e.prev.next, next.prev = e, e
	e.holes, next.holes = next.holes, 0
	if e.is(isGap) {
		l.gaps++
	} else {
		l.entries++
	}
}

func (l *List) unlink(e *Entry, why flags) {
	e.prev.next, e.next.prev = e.next, e.prev
	e.next.holes = min(e.next.holes+e.holes, maxHoles)
	e.next = nil
	e.flags |= why
	if e.is(isGap) {
		l.gaps--
	} else {
		l.entries--
	}
}

// seek returns the nearest linked entry, at or before hint, that starts at or before seq; or else the first.
func (l *List) seek(hint *Entry, seq uint64) *Entry {
	for hint != &l.root && (hint.next == nil || hint.Seq > seq) {
		hint = hint.prev
	}
	if hint == &l.root {
		return hint.next
	}
	return hint
}

// maxHoles is how many tombstones a scan may have to cross between two messages.
const maxHoles = 256

// adjoins reports whether one gap or one scan may span from e.prev to e. A scan under way may have seen a record
// that was removed since; a gap that grew over its number would bring it back.
func (l *List) adjoins(e *Entry) bool {
	return e.holes == 0 || e.holes < maxHoles && l.page == nil
}

func newGap(first, last uint64, head *message.Message) *Entry {
	return &Entry{Seq: first, last: last, flags: isGap, Message: message.Message{Arrived: head.Arrived, Expires: head.Expires}}
}

// linkGap puts the stored message seq in front of next as a gap, joined to its neighbours where they are gaps.
func (l *List) linkGap(seq uint64, m *message.Message, next *Entry) {
	l.readableAfter = l.set.journal.Open()
	gap := next.prev
	if gap.is(isGap) && l.adjoins(next) {
		gap.last, next.holes = seq, 0
		return
	}
	l.link(newGap(seq, seq, m), next)
}

// toGap replaces a stored entry that is neither held nor in memory with a gap.
func (l *List) toGap(e *Entry) {
	next, holesAfter := e.next, e.next.holes
	next.holes = 0
	l.unlink(e, isEvicted)
	l.linkGap(e.Seq, &e.Message, next)
	next.holes = holesAfter
	l.joinGaps(next)
}

// joinGaps makes one of next and the entry before it, if they are gaps that may be one.
func (l *List) joinGaps(next *Entry) {
	if next.is(isGap) && next.prev.is(isGap) && l.adjoins(next) {
		l.readableAfter = l.set.journal.Open()
		next.prev.last, next.holes = next.last, 0
		l.unlink(next, isEvicted)
	}
}
