package list

import (
	"context"
	"fmt"
	"math"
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
	sharing       bool // it has records whose data is stored apart
	wasted        bool // a page was paged out unread, so pages are too big for the lists that share the memory
}

// A Page is a request to read part of a list. The engine takes it with NextPage, calls Read without its lock, and
// gives it back with Fill.
type Page struct {
	list      *List
	start     *Entry
	from, to  uint64 // no message between these was in memory when it was asked for
	maxBytes  int
	scanBytes int     // less than maxBytes where records are small beside their messages
	search    *search // if set, this is not a page, but a look at the index
	alone     bool    // only this message is wanted, so nothing is read ahead
	after     store.Commit

	entries []*Entry
	hits    []uint64
	next    message.Message // the times of the first message that did not fit
}

// Fetch reports whether a held entry's message is in memory. If not, the list's task runs when it is worth asking again.
func (l *List) Fetch(e *Entry) bool {
	if !e.resident() {
		l.requestPage(e, e.Seq, math.MaxUint64)
	}
	return e.resident()
}

func (l *List) requestNextPage() {
	if gap := l.ahead; gap != nil && gap.next != nil {
		l.requestPage(gap, gap.Seq, math.MaxUint64)
	}
}

func (l *List) requestPage(start *Entry, from, atMost uint64) {
	if l.page != nil {
		return
	}
	end := start
	for range maxPageEntries {
		if next := end.next; next == &l.root || next.Seq > atMost || next.resident() || !l.adjoins(next) {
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

	l.page = &Page{list: l, start: start, from: from, to: min(end.last, atMost), maxBytes: l.pageBytes, scanBytes: l.pageBytes}
	if l.page.alone = atMost == from; l.sharing {
		l.page.scanBytes /= 16
	}
	l.set.request(l.page, l.readableAfter)
}

func (s *Set) request(p *Page, after store.Commit) {
	p.after = after
	s.pages = append(s.pages, p)
	if after == s.journal.Open() {
		s.journal.Urge(store.Now)
	}
}

func (s *Set) readablePage() int {
	return slices.IndexFunc(s.pages, func(p *Page) bool { return p.after <= s.journal.Durable() })
}

// AfterNextPage schedules t once any page has been read.
func (s *Set) AfterNextPage(t *Task) { s.onPage.add(t) }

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
	if p.search != nil {
		return p.readIndex(ctx, from)
	}
	first, end := p.list.key(p.from, 0), p.list.key(p.to+1, 0)
	pairs, err := from.Scan(ctx, first[:], end[:], p.scanBytes)
	if err != nil {
		return err
	}
	var scanned, shared int
	e := new(Entry)
	for _, pair := range pairs {
		if scanned+shared >= p.maxBytes {
			break
		}
		scanned += pair.Size()
		whole, err := e.decode(pair)
		if err != nil {
			return store.Damaged(pair.Key, err)
		}
		if whole {
			shared += int(e.Message.Shared.Size)
			p.entries, e = append(p.entries, e), new(Entry)
		}
	}
	if scanned >= p.scanBytes || scanned+shared >= p.maxBytes {
		p.cutShort()
	}
	return p.readShared(ctx, from)
}

// cutShort ends the page at its last record, which is left out where it can be, to start the gap that remains.
func (p *Page) cutShort() {
	last := p.entries[len(p.entries)-1]
	p.to, p.next = last.Seq, message.Message{Arrived: last.Message.Arrived, Expires: last.Message.Expires}
	if len(p.entries) > 1 {
		p.to, p.entries = last.Seq-1, p.entries[:len(p.entries)-1]
	}
}

// decode adds a stored part of a message to e, and reports whether that was the last.
func (e *Entry) decode(pair store.Pair) (whole bool, err error) {
	if len(pair.Key) != len(messageKey{}) {
		return false, codec.ErrMalformed
	}
	seq, part := (*messageKey)(pair.Key).split()
	if e.Seq != 0 && (e.Seq != seq || part != recordPart) {
		return false, fmt.Errorf("message %d is missing", e.Seq)
	}
	e.Seq, e.last = seq, seq
	if part == attemptsPart {
		e.flags |= hasAttempts
		e.Attempts, err = readAttempts(pair.Value)
		return false, err
	}
	e.flags |= isStored | isUnread
	err = e.Message.UnmarshalRecord(pair.Value)
	e.size = e.Message.Size() + int64(e.Message.Shared.Size)
	return true, err
}

// Fill puts a page that has been read into its list. Whatever was removed in the meantime stays removed.
func (s *Set) Fill(p *Page) error {
	l := p.list
	s.onPage.release(s)
	if s.Schedule(l.changed); p.search != nil {
		p.search.hits, p.search.to, p.search.read = p.hits, p.to, true
		return nil
	}
	l.page, l.ahead = nil, nil
	// A record whose shared data had gone was removed while the page was read. If not, the count below is wrong.
	read := slices.DeleteFunc(p.entries, func(e *Entry) bool { return !e.resident() })
	l.sharing = len(read) > 0 && read[0].Message.Shared.ID != 0
	if len(read) > 0 && !p.alone {
		read[0].flags |= readAhead
	}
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
	if l.expiry.sweep != nil {
		s.Schedule(&l.expiry.sweep.step)
	}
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
