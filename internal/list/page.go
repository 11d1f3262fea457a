package list

import (
	"context"
	"fmt"
	"slices"

	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/store"
)

// The bounds on one page.
const (
	minPageBytes   = 32 << 10
	maxPageBytes   = 2 << 20
	maxPageEntries = 4096
	// smallRecord is the size below which an entry's own footprint matters more than its message.
	smallRecord = maxPageBytes / maxPageEntries
)

// paging is a list's state for reading back from disk. It reads one page at a time.
type paging struct {
	page *Page
	// readableAfter is the commit after which the store agrees with every gap and paged-out entry.
	readableAfter store.Commit
	ahead         *Entry // the gap behind the last page
	pageBytes     int
	wasted        bool // a page was paged out unread, so pages are too big for the lists that share the memory
}

// A Page is a request to read part of a list. The engine takes it with NextPage, calls Read without its lock, and
// gives it back with Fill.
type Page struct {
	list     *List
	start    *Entry
	from, to uint64 // no message between these was in memory when it was asked for
	maxBytes int
	after    store.Commit

	entries []*Entry
	next    message.Message // the times of the first message that did not fit
}

// Fetch reports whether a held entry's message is in memory. If not, the list's task runs when it is worth asking again.
func (l *List) Fetch(e *Entry) bool {
	if !e.resident() {
		l.requestPage(e, e.Seq)
	}
	return e.resident()
}

func (l *List) requestNextPage() {
	if gap := l.ahead; gap != nil && gap.next != nil {
		l.requestPage(gap, gap.Seq)
	}
}

func (l *List) requestPage(start *Entry, from uint64) {
	if l.page != nil {
		return
	}
	end := start
	for range maxPageEntries {
		if next := end.next; next == &l.root || next.resident() || !l.adjoins(next) {
			break
		}
		end = end.next
	}
	if l.wasted {
		l.pageBytes /= 2
	} else {
		l.pageBytes *= 4
	}
	// Small messages cost several times their size in entries.
	ceiling := min(maxPageBytes, l.set.memory.budget/16, max(l.bytes/max(l.depth, 1), smallRecord/8)*maxPageEntries)
	l.pageBytes, l.wasted = max(min(l.pageBytes, int(ceiling)), minPageBytes), false

	l.page = &Page{list: l, start: start, from: from, to: end.last, maxBytes: l.pageBytes, after: l.readableAfter}
	l.set.pages = append(l.set.pages, l.page)
	if l.readableAfter == l.set.journal.Open() {
		l.set.journal.Urge(store.Now)
	}
}

func (s *Set) readablePage() int {
	return slices.IndexFunc(s.pages, func(p *Page) bool { return p.after <= s.journal.Durable() })
}

// HasPage reports whether NextPage would return one.
func (s *Set) HasPage() bool { return s.readablePage() >= 0 }

// NextPage returns a page that is ready to be read, or nil.
func (s *Set) NextPage() *Page {
	i := s.readablePage()
	if i < 0 {
		return nil
	}
	page := s.pages[i]
	s.pages = slices.Delete(s.pages, i, i+1)
	return page
}

// Read reads the page from the store. It needs no lock.
func (p *Page) Read(ctx context.Context, from store.Store) error {
	first, end := p.list.key(p.from, 0), p.list.key(p.to+1, 0)
	pairs, err := from.Scan(ctx, first[:], end[:], p.maxBytes)
	if err != nil {
		return err
	}
	var size int
	e := new(Entry)
	for _, pair := range pairs {
		size += pair.Size()
		if err := e.decode(pair); err != nil {
			return store.Damaged(pair.Key, err)
		}
		if e.resident() {
			p.entries = append(p.entries, e)
			e = new(Entry)
		}
	}
	if size < p.maxBytes {
		return nil
	}
	// The scan was cut short. Its last record is left out where it can be, to start the gap that remains.
	last := p.entries[len(p.entries)-1]
	p.to, p.next = last.Seq, message.Message{Arrived: last.Message.Arrived, Expires: last.Message.Expires}
	if len(p.entries) > 1 {
		p.to, p.entries = last.Seq-1, p.entries[:len(p.entries)-1]
	}
	return nil
}

// decode adds a stored part of a message to e.
func (e *Entry) decode(pair store.Pair) (err error) {
	if len(pair.Key) != len(messageKey{}) {
		return codec.ErrMalformed
	}
	seq, part := (*messageKey)(pair.Key).split()
	if e.Seq != 0 && (e.Seq != seq || part != recordPart) {
		return fmt.Errorf("message %d is missing", e.Seq)
	}
	e.Seq, e.last = seq, seq
	if part == attemptsPart {
		e.flags |= hasAttempts
		e.Attempts, err = readAttempts(pair.Value)
		return err
	}
	e.flags |= isStored | isUnread
	err = e.Message.UnmarshalRecord(pair.Value)
	e.size = e.Message.Size()
	return err
}

// Fill puts a page that has been read into its list. Whatever was removed in the meantime stays removed.
func (s *Set) Fill(p *Page) error {
	l := p.list
	l.page, l.ahead = nil, nil
	read := p.entries
	for e := l.seek(p.start, p.from); e != &l.root && e.Seq <= p.to; {
		next := e.next
		for len(read) > 0 && read[0].Seq < e.Seq {
			read = read[1:]
		}
		switch {
		case e.last < p.from:
		case e.is(isGap):
			read = l.fillGap(e, p, read)
		case len(read) > 0 && read[0].Seq == e.Seq:
			e.Message = read[0].Message
			s.memory.add(e)
			l.raiseLimit(e.Seq)
		default:
			return fmt.Errorf("%w: message %d of list %d is missing", store.ErrDamaged, e.Seq, l.id)
		}
		e = next
	}
	if l.entries > l.depth || l.gaps == 0 && l.entries < l.depth {
		return fmt.Errorf("%w: list %d should hold %d messages, but has %d", store.ErrDamaged, l.id, l.depth, l.entries)
	}
	if l.ahead != nil && len(p.entries) > 0 {
		p.entries[0].flags |= readAhead
	}
	s.Schedule(l.changed)
	return nil
}

// fillGap replaces the part of a gap that p covers with the entries that were read there, and returns the others.
func (l *List) fillGap(gap *Entry, p *Page, read []*Entry) []*Entry {
	if gap.Seq < p.from {
		l.link(newGap(gap.Seq, p.from-1, &gap.Message), gap)
	}
	for ; len(read) > 0 && read[0].Seq <= gap.last; read = read[1:] {
		l.link(read[0], gap)
		l.set.memory.add(read[0])
		l.raiseLimit(read[0].Seq)
	}
	if gap.last <= p.to {
		l.unlink(gap, isEvicted)
		return read
	}
	gap.Seq, l.ahead = p.to+1, gap
	if p.next.Arrived != 0 {
		gap.Message = p.next
	}
	return read
}
