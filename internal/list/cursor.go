package list

import (
	"cmp"
	"slices"
)

// maxReturned is how many released entries a cursor remembers. Past that it goes back and walks again.
const maxReturned = 1024

// A Cursor walks a list once, giving the entries that nobody holds. One that is released behind it is given again.
type Cursor struct {
	list     *List
	after    uint64   // it has passed every number up to this
	hint     *Entry   // near there
	returned []*Entry // released behind it, in order
	inspects bool
	seesHeld bool
	search   *search
	skipped  *order // if set, takes note of the held entries that it passes
}

// NewCursor returns a cursor before the first message. It must be closed.
func (l *List) NewCursor() *Cursor {
	c := &Cursor{list: l, hint: &l.root}
	if l.cursors == nil {
		l.cursors = map[*Cursor]struct{}{}
	}
	l.cursors[c] = struct{}{}
	return c
}

// Inspect returns a cursor for someone who takes nothing. It needs no Flow, and does not go back for what is released.
func (l *List) Inspect() *Cursor { return &Cursor{list: l, hint: &l.root, inspects: true} }

// Survey is Inspect for someone who wants to see held entries too.
func (l *List) Survey() *Cursor {
	return &Cursor{list: l, hint: &l.root, inspects: true, seesHeld: true}
}

// SkipPast moves the cursor on past every number up to seq.
func (c *Cursor) SkipPast(seq uint64) { c.after = max(c.after, seq) }

// Close ends the cursor.
func (c *Cursor) Close() { delete(c.list.cursors, c) }

// List returns the list that the cursor walks.
func (c *Cursor) List() *List { return c.list }

// Peek returns the next entry, and gives the same one until that is taken, removed or passed. Without one, pending is
// 0 at the end of the list. Otherwise it is the number at which the cursor waits for the disk, and the list's task
// will run.
func (c *Cursor) Peek() (e *Entry, pending uint64) {
	l := c.list
	if e = c.nextReturned(); e == nil {
		for e = c.advance(); e != &l.root && c.search != nil && c.skip(max(e.Seq, c.after+1)); e = c.advance() {
			if !c.search.read {
				return nil, c.after + 1
			}
		}
	}
	switch {
	case e == &l.root:
		return nil, 0
	case !e.resident():
		pending = max(e.Seq, c.after+1)
		l.requestPage(e, pending, c.search.bound(pending))
		return nil, pending
	case e.Seq > l.visible && (!c.inspects || e.Seq > l.durable):
		return nil, e.Seq
	case e.is(readAhead):
		l.requestNextPage()
	}
	e.flags &^= isUnread | readAhead
	return e, 0
}

// advance returns the first entry or gap that the cursor has not passed and nobody holds, or else the root.
func (c *Cursor) advance() *Entry {
	l := c.list
	c.hint = l.seek(c.hint, c.after)
	e := c.hint
	for ; e != &l.root && (e.last <= c.after || e.is(isHeld) && !c.seesHeld); e = e.next {
		if c.skipped != nil && e.last > c.after {
			c.skipped.note(&e.Message)
		}
		c.hint, c.after = e, max(c.after, e.last)
	}
	return e
}

// Pass moves the cursor past the entry that Peek gave, and leaves that in the list.
func (c *Cursor) Pass(e *Entry) {
	if e.Seq <= c.after {
		c.returned = c.returned[1:]
	} else {
		c.hint, c.after = e, e.Seq
	}
}

func (c *Cursor) nextReturned() *Entry {
	for len(c.returned) > 0 {
		switch e := c.returned[0]; {
		case e.is(isRemoved | isHeld):
			c.returned[0] = nil
			c.returned = c.returned[1:]
		case e.resident():
			return e
		default:
			c.rewind(e)
		}
	}
	return nil
}

// Return makes the cursor give an entry again that it has passed, if that is still there and nobody holds it.
func (c *Cursor) Return(e *Entry) {
	if e.Seq > c.after {
		return
	}
	at, found := slices.BinarySearchFunc(c.returned, e.Seq, func(e *Entry, seq uint64) int { return cmp.Compare(e.Seq, seq) })
	if found {
		c.returned[at] = e
	} else if c.returned = slices.Insert(c.returned, at, e); len(c.returned) > maxReturned {
		c.rewind(c.returned[0])
	}
}

func (c *Cursor) rewind(to *Entry) { c.hint, c.after, c.returned = to, to.Seq-1, nil }
