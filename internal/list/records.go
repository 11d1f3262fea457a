package list

import (
	"encoding/binary"

	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/store"
)

// A message's keys are its table, its list, its number and one of these. Attempts come first, so that a scan which
// is cut short never gives a record without them.
const (
	attemptsPart byte = iota
	recordPart
)

type messageKey [1 + 8 + 8 + 1]byte

func (l *List) key(seq uint64, part byte) (key messageKey) {
	key[0] = byte(store.Spill)
	if l.persistent {
		key[0] = byte(store.Messages)
	}
	binary.BigEndian.PutUint64(key[1:], l.id)
	binary.BigEndian.PutUint64(key[9:], seq)
	key[17] = part
	return key
}

func (k *messageKey) split() (seq uint64, part byte) { return binary.BigEndian.Uint64(k[9:]), k[17] }

func idKey(table store.Table, id uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 16), byte(table)), id)
}

func keyID(key []byte) (uint64, error) {
	if len(key) != 1+8 {
		return 0, codec.ErrMalformed
	}
	return binary.BigEndian.Uint64(key[1:]), nil
}

func (l *List) write(seq uint64, m *message.Message) {
	s := l.set
	if s.scratch = m.AppendEnvelope(s.scratch[:0]); m.Shared.ID != 0 {
		// A fan-out visits its lists in turn, and a store takes keys much faster in order.
		l.references, l.sharing = codec.AppendBytes(codec.AppendUint(l.references, seq), s.scratch), true
		s.journal.Batch().Expect(len(s.scratch))
		return
	}
	key := l.key(seq, recordPart)
	s.journal.Batch().Set(key[:], s.scratch, m.Data)
	s.journal.Urge(store.Now)
}

// writeReferences writes the records of the shared messages that were appended in this commit. Nothing has removed
// them, since no cursor sees a persistent message before it is durable.
func (l *List) writeReferences(b *store.Batch) {
	for r := codec.NewReader(l.references); r.More(); {
		key := l.key(r.Uint(), recordPart)
		b.Set(key[:], nil, r.Bytes())
	}
	l.references = nil
}

func (l *List) writeAttempts(e *Entry) {
	s, key := l.set, l.key(e.Seq, attemptsPart)
	s.scratch = codec.AppendUint(s.scratch[:0], uint64(e.Attempts.Deliveries), uint64(e.Attempts.Failures))
	s.journal.Batch().Set(key[:], s.scratch, nil)
	s.journal.Urge(store.Lazy)
	e.flags |= hasAttempts
}

func readAttempts(value []byte) (Attempts, error) {
	const limit = 1<<32 - 1
	r := codec.NewReader(value)
	a := Attempts{Deliveries: uint32(r.AtMost(limit)), Failures: uint32(r.AtMost(limit))}
	return a, r.Err()
}

func (l *List) erase(e *Entry) {
	batch := l.set.journal.Batch()
	if e.prev == &l.root {
		l.trim.seqs = append(l.trim.seqs, e.Seq)
	} else {
		key := l.key(e.Seq, recordPart)
		batch.DeleteOnce(key[:])
	}
	if e.is(hasAttempts) {
		key := l.key(e.Seq, attemptsPart)
		batch.Delete(key[:])
	}
	l.touch(store.Lazy)
}

// trimEvery is how many records leave a list's head between two range deletions. One of those costs a store less than
// many single ones, and lets it drop whole files of a drained backlog unread; but reads pay for each.
const trimEvery = 64

// trim gathers the records that leave a list's head in one commit. Nothing is left before them.
type trim struct {
	seqs   []uint64
	from   uint64 // where the last range ended; ranges that abut are cheaper than ones that overlap
	singly int    // records deleted one by one since then
}

func (l *List) writeTrim(b *store.Batch) {
	t := &l.trim
	if t.singly += len(t.seqs); t.singly >= trimEvery {
		from := l.key(t.from, 0)
		t.from, t.singly = t.seqs[len(t.seqs)-1]+1, 0
		to := l.key(t.from, 0)
		b.DeleteRange(from[:], to[:])
	} else {
		for _, seq := range t.seqs {
			key := l.key(seq, recordPart)
			b.DeleteOnce(key[:])
		}
	}
	if t.seqs = t.seqs[:0]; l.depth == 0 && cap(t.seqs) > 16*trimEvery {
		t.seqs = nil
	}
}

func (l *List) touch(u store.Urgency) { l.set.journal.Join((*totals)(l), &l.joined, u) }

// totals stores what a restart must know of a list without reading its messages. An empty list leaves no trace.
type totals List

func (t *totals) Seal(b *store.Batch) {
	l := (*List)(t)
	l.sealedLimit, l.sealedLast = l.limit, l.last
	l.writeReferences(b)
	l.writeTrim(b)
	switch {
	case l.persistent && l.depth > 0:
		first := l.root.next
		v := codec.AppendBytes(l.set.scratch[:0], l.name)
		l.set.scratch = codec.AppendUint(v, uint64(l.depth), uint64(l.bytes), first.Seq, l.last, l.limit,
			uint64(first.Message.Arrived), uint64(first.Message.Expires), uint64(l.expiry.latest), uint64(l.expiry.stray), l.index.missingTo)
		b.Set(idKey(store.Lists, l.id), l.set.scratch, nil)
		l.stored = true
	case l.stored:
		b.Delete(idKey(store.Lists, l.id))
		l.stored = false
	}
}

func (t *totals) Synced() {
	l := (*List)(t)
	if l.sealedLimit > l.visible || l.sealedLast > l.durable {
		l.visible, l.durable = max(l.visible, l.sealedLimit), max(l.durable, l.sealedLast)
		l.set.Schedule(l.changed)
	}
	if !l.persistent {
		l.showIndependent()
	}
}

// recover makes a list from its totals, with one gap for all its messages.
func (s *Set) recover(p store.Pair) (*List, error) {
	id, err := keyID(p.Key)
	if err != nil {
		return nil, err
	}
	r := codec.NewReader(p.Value)
	l := s.newList(id, r.Text(), true)
	l.stored = true
	l.depth, l.bytes = r.Int(), r.Int()
	first := r.Uint()
	l.last, l.limit = r.Uint(), r.Uint()
	l.durable, l.visible, l.exposed, l.recovered = l.last, l.limit, l.limit, l.limit
	l.link(newGap(first, l.last, &message.Message{Arrived: r.Int(), Expires: r.Int()}), &l.root)
	l.expiry.order, l.index.missingTo = order{latest: r.Int(), stray: r.Int()}, r.Uint()
	if l.expiry.latest != never || l.expiry.stray != 0 || l.root.next.Message.Expires != 0 {
		s.expiring[l] = struct{}{}
	}
	if first > l.last || l.last >= s.next {
		r.Fail()
	}
	return l, r.Err()
}
