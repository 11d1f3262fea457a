package list

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"busway/internal/codec"
	"busway/internal/store"
)

const (
	// idleIndexDepth is the depth from which a list indexes what is appended while nobody takes from it in order.
	idleIndexDepth = 128
	// maxHits is how many messages with one key a search finds by the index. It walks to any others.
	maxHits = 4096
)

// index finds a deep list's messages by their message or correlation ID. Messages that are about to be consumed in
// order are left out of it, so a busy queue pays nothing, and a search walks at most a window of them.
type index struct {
	wanted    bool
	inOrder   bool         // someone takes every message
	missingTo uint64       // every message above this is in the index
	writtenIn store.Commit // the last commit that added to it
}

// Index makes the list index its messages. inOrder says whether anyone now takes them all, in order.
func (l *List) Index(inOrder bool) { l.index.wanted, l.index.inOrder = true, inOrder }

type indexKey [1 + 8 + 4 + 8]byte

func (l *List) indexKey(key uint32, seq uint64) (k indexKey) {
	k[0] = byte(store.SpillIndex)
	if l.persistent {
		k[0] = byte(store.Index)
	}
	binary.BigEndian.PutUint64(k[1:], l.id)
	binary.BigEndian.PutUint32(k[9:], key)
	binary.BigEndian.PutUint64(k[13:], seq)
	return k
}

func (l *List) addToIndex(e *Entry, inMemory bool) {
	keys := &e.Message.Keys
	if !l.index.wanted || inMemory && (l.index.inOrder || l.depth < idleIndexDepth) {
		*keys, l.index.missingTo = [2]uint32{}, e.Seq
		return
	}
	if keys[0], keys[1] = e.Message.IDKeys(); keys[0] == keys[1] {
		keys[1] = 0 // a key is set only once
	}
	for _, key := range keys {
		if key != 0 {
			k := l.indexKey(key, e.Seq)
			l.set.journal.Batch().Set(k[:], nil, nil)
			l.set.journal.Urge(store.Lazy)
			l.index.writtenIn = l.set.journal.Open()
		}
	}
}

func (l *List) removeFromIndex(e *Entry) {
	for _, key := range e.Message.Keys {
		if key != 0 {
			k := l.indexKey(key, e.Seq)
			l.set.journal.Batch().DeleteOnce(k[:])
			l.set.journal.Urge(store.Lazy)
		}
	}
}

// A search lets a cursor skip the messages in (from, to] that do not have a key.
type search struct {
	key         uint32
	from, to    uint64
	asked, read bool
	hits        []uint64 // in order
}

// Search says that the cursor's user only wants messages with the given key. It may still be given others. It
// reports whether the index will help.
func (c *Cursor) Search(key uint32) bool {
	if l := c.list; key != 0 && l.index.missingTo < l.last {
		c.search = &search{key: key, from: l.index.missingTo, to: l.last}
	}
	return c.search != nil
}

func (s *search) covers(seq uint64) bool { return s != nil && s.from < seq && seq <= s.to }

// bound returns how far a page that starts at seq is worth reading.
func (s *search) bound(seq uint64) uint64 {
	switch {
	case s.covers(seq):
		return seq
	case s != nil && seq <= s.from:
		return s.from
	default:
		return math.MaxUint64
	}
}

// skip reports whether the cursor need not stop at seq. It then moves on to the next hit, unless the index has yet to
// be read.
func (c *Cursor) skip(seq uint64) bool {
	l, s := c.list, c.search
	switch {
	case !s.covers(seq):
		return false
	case !s.read:
		if !s.asked {
			s.asked = true
			l.set.request(&Page{list: l, search: s, from: s.from + 1, to: s.to}, l.index.writtenIn)
		}
		return true
	}
	i, hit := slices.BinarySearch(s.hits, seq)
	if hit {
		return false
	}
	if c.after, c.hint = s.to, l.root.prev; i < len(s.hits) {
		c.after = s.hits[i] - 1
	}
	return true
}

func (p *Page) readIndex(ctx context.Context, from store.Store) error {
	first, end := p.list.indexKey(p.search.key, p.from), p.list.indexKey(p.search.key, p.to+1)
	pairs, err := from.Scan(ctx, first[:], end[:], maxHits*len(first))
	for _, pair := range pairs {
		if len(pair.Key) != len(first) {
			return store.Damaged(pair.Key, codec.ErrMalformed)
		}
		p.hits = append(p.hits, binary.BigEndian.Uint64(pair.Key[13:]))
	}
	if len(p.hits) >= maxHits {
		p.to = p.hits[len(p.hits)-1]
	}
	return err
}
