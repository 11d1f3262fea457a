package point

import (
	"cmp"
	"slices"
	"time"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/message"
)

// Delayed messages wait in buckets, which are ordinary lists. A bucket of stage 0 spans 32 ms of delivery times, and
// opens at their end. Each further stage spans 64 times as much, and opens one span early, into the stage below. So a
// message is rewritten at most once a stage, and messages with equal delays keep their order.
const stages = 5

func span(stage int) int64 { return 32 << (6 * stage) }

// firstStage returns the highest stage whose bucket for a message is far from opening, or still has earlier messages,
// which this one must not pass.
func (q *Queue) firstStage(m *message.Message) int {
	stage, delay := stages-1, m.NotBefore-q.host.Now()
	for stage > 0 && delay < 2*span(stage) && q.delayed.buckets[q.keyFor(m, stage)] == nil {
		stage--
	}
	return stage
}

// A wheel is a queue's delayed messages.
type wheel struct {
	buckets map[bucketKey]*bucket
	open    []*bucket // in the order of their opening; only the first is being emptied
}

type bucketKey struct {
	opens      int64
	stage      int
	persistent bool
}

type bucket struct {
	bucketKey
	list   *list.List
	cursor *list.Cursor // once it is open
}

func (q *Queue) keyFor(m *message.Message, stage int) bucketKey {
	key := bucketKey{opens: m.NotBefore - m.NotBefore%span(stage) - span(stage), stage: stage, persistent: q.Keeps(m)}
	if stage == 0 {
		key.opens += 2 * span(0)
	}
	return key
}

func (q *Queue) delay(m *message.Message, stage int, durableWork bool) {
	key := q.keyFor(m, stage)
	b := q.delayed.buckets[key]
	if b == nil {
		name := codec.AppendUint(codec.AppendBytes([]byte{DelayedKind}, q.Name), uint64(key.opens), uint64(stage))
		b = q.addBucket(key, q.set.New(string(name), key.persistent))
	}
	b.list.Append(m, durableWork)
}

func (q *Queue) addBucket(key bucketKey, l *list.List) *bucket {
	if q.delayed.buckets == nil {
		q.delayed.buckets = map[bucketKey]*bucket{}
	}
	b := &bucket{bucketKey: key, list: l}
	q.delayed.buckets[key] = b
	l.Own(&q.Quota, &q.changed)
	if key.opens <= q.host.Now() {
		q.delayed.openBucket(b) // now, to take its place before those that opened later
	}
	q.openLater(b)
	return b
}

// openLater looks at the clock at least once an hour, in case that has been set.
func (q *Queue) openLater(b *bucket) {
	wait := min(b.opens-q.host.Now(), time.Hour.Milliseconds())
	q.host.After(time.Duration(wait)*time.Millisecond, func() {
		if b.cursor == nil && q.host.Now() < b.opens {
			q.openLater(b)
			return
		}
		q.delayed.openBucket(b)
		q.set.Schedule(&q.changed)
	})
}

func (w *wheel) openBucket(b *bucket) {
	if b.cursor == nil {
		b.cursor = b.list.Inspect()
		at, _ := slices.BinarySearchFunc(w.open, b.opens+1, func(b *bucket, opens int64) int { return cmp.Compare(b.opens, opens) })
		w.open = slices.Insert(w.open, at, b)
	}
}

func (w *wheel) openAll() {
	for _, b := range w.buckets {
		w.openBucket(b)
	}
}

// moveDue empties the open buckets, as far as their messages are in memory.
func (q *Queue) moveDue() {
	w := &q.delayed
	for len(w.open) > 0 {
		b := w.open[0]
		e, pending := b.cursor.Peek()
		switch {
		case e == nil && pending != 0:
			return
		case e == nil:
			delete(w.buckets, b.bucketKey)
			w.open[0], w.open = nil, w.open[1:]
			continue
		case q.deleted:
			q.drop(e)
			continue
		case b.stage > 0:
			q.delay(&e.Message, b.stage-1, false)
		default:
			q.listFor(&e.Message).Append(&e.Message, false)
		}
		b.list.Remove(e)
	}
}
