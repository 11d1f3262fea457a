package list

import (
	"context"
	"encoding/binary"
	"fmt"

	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/store"
)

// holders counts what refers to a tail, which is stored once however many lists hold its message. The usual count,
// one persistent record and nothing else, is kept neither in memory nor on disk.
type holders struct {
	durable  int // persistent records
	volatile int // other records, and whoever is writing or reading it
}

var oneRecord = holders{durable: 1}

// StageChunk adds a chunk to the end of a tail that is still arriving, starting from the zero Tail. The caller holds
// the tail until ReleaseTail. If no persistent list takes it first, a restart drops it.
func (s *Set) StageChunk(tail *message.Tail, chunk []byte) {
	if tail.ID == 0 {
		tail.ID = s.nextSeq()
		s.holders[tail.ID] = holders{volatile: 1}
		s.writeHolders(tail.ID, 0)
	}
	s.journal.Batch().Set(chunkKey(tail.ID, tail.Chunks()), nil, chunk)
	s.journal.Urge(store.Now)
	tail.Size += int64(len(chunk))
}

// RetainTail keeps a tail on disk until ReleaseTail, whatever becomes of its message.
func (s *Set) RetainTail(tail message.Tail) { s.hold(tail, false, +1) }

// ReleaseTail gives up a tail that was staged or retained.
func (s *Set) ReleaseTail(tail message.Tail) { s.hold(tail, false, -1) }

func (s *Set) hold(tail message.Tail, durable bool, change int) {
	if tail.ID == 0 {
		return
	}
	h, unusual := s.holders[tail.ID]
	if !unusual {
		h = oneRecord
	}
	if durable {
		h.durable += change
		s.writeHolders(tail.ID, h.durable)
	} else {
		h.volatile += change
	}
	s.holders[tail.ID] = h
	switch h {
	case holders{}:
		s.dropTail(tail.ID)
		fallthrough
	case oneRecord:
		delete(s.holders, tail.ID)
	}
}

func (s *Set) writeHolders(id uint64, durable int) {
	if key := idKey(store.Holders, id); durable == oneRecord.durable {
		s.journal.Batch().Delete(key)
	} else {
		s.journal.Batch().Set(key, codec.AppendUint(nil, uint64(durable)), nil)
	}
}

func (s *Set) dropTail(id uint64) {
	s.journal.Batch().DeleteRange(idKey(store.Bodies, id), idKey(store.Bodies, id+1))
	s.journal.Batch().Delete(idKey(store.Holders, id))
	s.journal.Urge(store.Lazy)
}

func (s *Set) recoverHolders(p store.Pair) error {
	id, err := keyID(p.Key)
	if err != nil {
		return store.Damaged(p.Key, err)
	}
	r := codec.NewReader(p.Value)
	if durable := int(r.Int()); durable > 0 {
		s.holders[id] = holders{durable: durable}
	} else if r.Err() == nil {
		s.dropTail(id)
	}
	return store.Damaged(p.Key, r.Err())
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
