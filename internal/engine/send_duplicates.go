package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/topology"
)

// MaxDuplicateKeys is how many keys an engine's queues may remember between them. Past it their producers are held
// back, since forgetting a key early would let a duplicate in.
const MaxDuplicateKeys = 2_000_000

// A duplicateKey is a hash of a queue's name and a message's key.
type duplicateKey [16]byte

// duplicates remembers the keys that deduplicating queues have had. Those of persistent messages are stored in the
// commits of their messages, grouped by the second in which they are forgotten.
type duplicates struct {
	quota   list.Quota
	until   map[duplicateKey]int64
	seconds map[int64][]duplicateKey
	unsaved map[int64][]byte
	joined  store.Commit
	run     uint64
}

// isFirst reports whether a queue has not had a message's key within its window, and remembers that it now has.
func (e *Engine) isFirst(route *topology.Route, m *message.Message) bool {
	id := m.DuplicateKey(route.Queue.DeduplicateKey)
	if id == nil {
		return true
	}
	sum := sha256.Sum256(append(codec.AppendBytes(make([]byte, 0, 256), route.Destination), id...))
	d, key := &e.duplicates, duplicateKey(sum[:len(duplicateKey{})])
	if d.until[key] > e.Now() {
		return false
	}
	until := e.Now() + route.Queue.DeduplicateWindow.Milliseconds()
	if second := e.remember(key, until); m.Level.Persistent() {
		d.unsaved[second] = codec.AppendUint(codec.AppendBytes(d.unsaved[second], key[:]), uint64(until))
		e.journal.Join(d, &d.joined, store.Now)
	}
	return true
}

func (e *Engine) remember(key duplicateKey, until int64) (second int64) {
	d, second := &e.duplicates, until/1000+1
	if d.seconds[second] == nil {
		e.After(time.Duration(second*1000-e.Now())*time.Millisecond, func() { e.forget(second) })
	}
	d.until[key], d.seconds[second] = max(d.until[key], until), append(d.seconds[second], key)
	e.set.Count(&d.quota, 1)
	return second
}

func (e *Engine) forget(second int64) {
	d := &e.duplicates
	for _, key := range d.seconds[second] {
		if d.until[key] < second*1000 {
			delete(d.until, key)
		}
	}
	e.set.Count(&d.quota, -int64(len(d.seconds[second])))
	delete(d.seconds, second)
	delete(d.unsaved, second)
	e.journal.Batch().DeleteRange(secondKey(second), secondKey(second+1))
	e.journal.Urge(store.Lazy)
}

func secondKey(second int64) []byte {
	return binary.BigEndian.AppendUint64(store.Duplicates.Key(""), uint64(second))
}

// Seal implements store.Participant.
func (d *duplicates) Seal(b *store.Batch) {
	for second, keys := range d.unsaved {
		b.Set(codec.AppendUint(secondKey(second), d.run, uint64(d.joined)), nil, keys)
	}
	clear(d.unsaved)
}

// Synced implements store.Participant.
func (d *duplicates) Synced() {}

func (e *Engine) recoverDuplicates(p store.Pair) error {
	r := codec.NewReader(p.Value)
	for r.More() {
		if key, until := r.Bytes(), r.Int(); len(key) == len(duplicateKey{}) {
			e.remember(duplicateKey(key), until)
		} else {
			r.Fail()
		}
	}
	return store.Damaged(p.Key, r.Err())
}
