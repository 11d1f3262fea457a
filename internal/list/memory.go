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

func (m *memory) init(budget int64) {
	m.budget, m.window = budget, budget/4
	m.root.older, m.root.newer = &m.root, &m.root
}

func footprint(e *Entry) int64 {
	return int64(unsafe.Sizeof(*e)) + int64(len(e.Message.Data)+len(e.Message.Route)+len(e.Message.Target))
}

func (m *memory) add(e *Entry) {
	e.older, e.newer = m.root.older, &m.root
	e.older.newer, m.root.older = e, e
	m.used += footprint(e)
}

func (m *memory) drop(e *Entry) {
	m.used -= footprint(e)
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
		m.drop(e)
		if !e.is(isHeld) {
			l.toGap(e)
		}
	}
}

// MemoryUsed returns the bytes that messages take in memory.
func (s *Set) MemoryUsed() int64 { return s.memory.used }
