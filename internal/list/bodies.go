package list

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/store"
)

// segmentBytes is how much of several publications is counted and deleted as one body.
const segmentBytes = 1 << 20

// maxSegments is how many may be being filled. Further audiences get a copy for each list.
const maxSegments = 4096

// bodies keeps track of what is stored apart from the records that refer to it: the tails of large messages, and
// segments of publications that several lists hold.
type bodies struct {
	// holders leaves out the usual case, one persistent record and nothing else, as does the store.
	holders map[uint64]*holders
	changed []*holders
	joined  store.Commit

	segments map[uint64]*segment // those being filled, by audience
}

type segment struct {
	next message.Shared // where the next publication goes
	size int
}

// holders counts what refers to a body.
type holders struct {
	id       uint64
	durable  int // persistent records
	volatile int // other records, and whoever is writing or reading it
	changed  bool
}

// newBody returns the number of a body that the caller holds. If no persistent list takes it, a restart drops it.
func (s *Set) newBody() uint64 {
	h := &holders{id: s.nextSeq()}
	s.bodies.holders[h.id] = h
	s.hold(h.id, false, +1)
	return h.id
}

// StageChunk adds a chunk to the end of a tail that is still arriving, starting from the zero Tail. The caller holds
// the tail until ReleaseTail.
func (s *Set) StageChunk(tail *message.Tail, chunk []byte) {
	if tail.ID == 0 {
		tail.ID = s.newBody()
	}
	s.journal.Batch().Set(chunkKey(tail.ID, tail.Chunks()), nil, chunk)
	s.journal.Urge(store.Now)
	tail.Size += int64(len(chunk))
}

// StagePart is StageChunk for a tail of a known size that comes from another engine, and reports whether it is whole.
func (s *Set) StagePart(tail *message.Tail, size int64, chunk []byte) (whole bool, err error) {
	if int64(len(chunk)) != min(size-tail.Size, message.ChunkSize) {
		return false, errors.New("a chunk has the wrong size")
	}
	s.StageChunk(tail, chunk)
	return tail.Size == size, nil
}

// RetainTail keeps a tail on disk until ReleaseTail, whatever becomes of its message.
func (s *Set) RetainTail(tail message.Tail) { s.hold(tail.ID, false, +1) }

// ReleaseTail gives up a tail that was staged or retained.
func (s *Set) ReleaseTail(tail message.Tail) { s.hold(tail.ID, false, -1) }

// Share stores a message's data once, for the persistent lists that it is about to be appended to. audience stands for
// that set of lists. A segment is freed as a whole, so each audience has its own: a list that falls behind then keeps
// only what it holds itself.
func (s *Set) Share(m *message.Message, audience uint64) {
	g := s.bodies.segments[audience]
	if g == nil || g.size >= segmentBytes {
		if s.endSegment(audience); len(s.bodies.segments) >= maxSegments {
			return
		}
		g = &segment{next: message.Shared{ID: s.newBody()}}
		s.bodies.segments[audience] = g
	}
	m.Shared = message.Shared{ID: g.next.ID, Index: g.next.Index, Size: uint32(len(m.Data))}
	s.journal.Batch().Set(chunkKey(m.Shared.ID, int(m.Shared.Index)), nil, m.Data)
	g.next.Index++
	g.size += len(m.Data)
}

func (s *Set) endSegment(audience uint64) {
	if g := s.bodies.segments[audience]; g != nil {
		s.hold(g.next.ID, false, -1)
		delete(s.bodies.segments, audience)
	}
}

// endIdleSegments lets go of the unfinished segments that no list refers to any more.
func (s *Set) endIdleSegments() {
	for audience, g := range s.bodies.segments {
		if s.bodies.holders[g.next.ID].durable == 0 {
			s.endSegment(audience)
		}
	}
}

func (s *Set) holdBodies(m *message.Message, durable bool, change int) {
	s.hold(m.Tail.ID, durable, change)
	s.hold(m.Shared.ID, durable, change)
}

func (s *Set) hold(id uint64, durable bool, change int) {
	if id != 0 {
		s.bodies.count(s.journal, id, durable, change)
	}
}

func (b *bodies) count(journal *store.Journal, id uint64, durable bool, change int) {
	h := b.holders[id]
	if h == nil {
		h = &holders{id: id, durable: 1}
		b.holders[id] = h
	}
	if durable {
		h.durable += change
	} else {
		h.volatile += change
	}
	if !h.changed {
		h.changed = true
		b.changed = append(b.changed, h)
		journal.Join(b, &b.joined, store.Lazy)
	}
}

// Seal implements store.Participant.
func (b *bodies) Seal(batch *store.Batch) {
	for _, h := range b.changed {
		h.changed = false
		unheld := h.durable+h.volatile == 0
		if unheld {
			batch.DeleteRange(idKey(store.Bodies, h.id), idKey(store.Bodies, h.id+1))
		}
		if key := idKey(store.Holders, h.id); unheld || h.durable == 1 {
			batch.Delete(key)
		} else {
			batch.Set(key, codec.AppendUint(nil, uint64(h.durable)), nil)
		}
		if h.volatile == 0 && h.durable <= 1 {
			delete(b.holders, h.id)
		}
	}
	b.changed = nil
}

// Synced implements store.Participant.
func (b *bodies) Synced() {}

func (s *Set) recoverHolders(p store.Pair) error {
	id, err := keyID(p.Key)
	r := codec.NewReader(p.Value)
	h := &holders{id: id, durable: int(r.Int())}
	if err = cmp.Or(err, r.Err()); err != nil {
		return store.Damaged(p.Key, err)
	}
	if s.bodies.holders[id] = h; h.durable == 0 {
		s.hold(id, false, 0) // which drops it
	}
	return nil
}

func chunkKey(id uint64, index int) []byte {
	return binary.BigEndian.AppendUint32(idKey(store.Bodies, id), uint32(index))
}

// ReadChunk reads one chunk of a tail that the caller holds. It needs no lock.
func ReadChunk(ctx context.Context, from store.Store, tail message.Tail, index int) ([]byte, error) {
	values, err := from.Get(ctx, [][]byte{chunkKey(tail.ID, index)})
	if err != nil {
		return nil, err
	}
	if want := min(message.ChunkSize, tail.Size-int64(index)*message.ChunkSize); int64(len(values[0])) != want {
		return nil, fmt.Errorf("%w: chunk %d of body %d has %d bytes, not %d", store.ErrDamaged, index, tail.ID, len(values[0]), want)
	}
	return values[0], nil
}

// readShared gives the page's messages the data that is stored apart from their records. Neighbours in a list are
// mostly neighbours in a segment, and one scan for them costs far less than a read for each.
func (p *Page) readShared(ctx context.Context, from store.Store) error {
	const maxSkipped = 16
	for rest := p.entries; len(rest) > 0; {
		first, n := rest[0].Message.Shared, 1
		last := first
		for ; n < len(rest); n++ {
			next := rest[n].Message.Shared
			if next.ID != first.ID || first.ID != 0 && (next.Index <= last.Index || next.Index > last.Index+maxSkipped) {
				break
			}
			last = next
		}
		if first.ID != 0 {
			pairs, err := from.Scan(ctx, chunkKey(first.ID, int(first.Index)), chunkKey(first.ID, int(last.Index)+1), math.MaxInt)
			if err != nil {
				return err
			}
			// A segment is there whole, or not at all.
			for _, e := range rest[:n] {
				if len(pairs) == int(last.Index-first.Index)+1 {
					e.Message.Data = pairs[e.Message.Shared.Index-first.Index].Value
				}
			}
		}
		rest = rest[n:]
	}
	return nil
}
