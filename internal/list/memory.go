package list

import "unsafe"

// memory keeps the messages that are in memory within the engine's budget, by paging out those that came in first.
// Those are the ones that consumers hold, that cursors have passed, or that nobody is asking for.
type memory struct {
	budget, used int64
	// window is how far a list may run ahead of its takers in memory. Past it, appends go only to disk: the head of a
	// backlog is wanted before its tail.
	window int64
	root   Entry // root.newer is the oldest
}

// entrySize is what an entry takes apart from its message's bytes.
const entrySize = int64(unsafe.Sizeof(Entry{}))

func bytesOf(e *Entry) int64 {
	return int64(len(e.Message.Data) + len(e.Message.Route) + len(e.Message.Target))
}

// Weight returns the bytes that a copy of the entry's message would keep in memory, if the entry were paged out. The copies
// of a publication divide theirs.
func (e *Entry) Weight() int {
	if e.copies != nil {
		return int(bytesOf(e)) / *e.copies
	}
	return int(bytesOf(e))
}

func (m *memory) add(e *Entry) {
	newest := m.root.older
	e.older, e.newer = newest, &m.root
	newest.newer, m.root.older = e, e
	// The copies of a publication are added one after another, and their bytes count once.
	if m.used += entrySize; unsafe.SliceData(newest.Message.Data) != unsafe.SliceData(e.Message.Data) || bytesOf(newest) != bytesOf(e) {
		m.used += bytesOf(e)
		return
	}
	if newest.copies == nil {
		newest.copies = new(1)
	}
	e.copies = newest.copies
	*e.copies++
}

func (m *memory) drop(e *Entry) {
	if m.used -= entrySize; e.copies == nil || *e.copies == 1 {
		m.used -= bytesOf(e)
	} else {
		*e.copies--
	}
	e.copies = nil
	e.older.newer, e.newer.older = e.newer, e.older
	e.older, e.newer = nil, nil
	e.Message.Data, e.Message.Route, e.Message.Target = nil, nil, ""
}

func (m *memory) trim() {
	for m.used > m.budget {
		e := m.root.newer
		l := e.list
		if !e.is(isStored) {
			l.write(e.Seq, &e.Message)
			e.flags |= isStored
			if e.Attempts != (Attempts{}) {
				l.writeAttempts(e)
			}
		}
		l.readableAfter = l.set.journal.Open()
		l.wasted = l.wasted || e.is(isUnread)
		if e.is(isHeld) {
			l.set.keepTrace(e)
		}
		m.drop(e)
		if !e.is(isHeld) {
			l.toGap(e)
		}
	}
}

// SetBudget changes the memory that the lists may use, in bytes.
func (s *Set) SetBudget(budget int64) { s.memory.budget, s.memory.window = budget, budget/4 }

// MemoryUsed returns the bytes that messages take in memory.
func (s *Set) MemoryUsed() int64 { return s.memory.used }
