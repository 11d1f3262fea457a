// Package history remembers what became of the messages that have left an engine's points: their IDs, and a few chosen
// properties. It knows nothing of why they left. The engine's lock guards a Log.
package history

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/store"
)

// A Fate is what became of a message. The numbers are stored.
type Fate uint8

// The fates, and what an Event's Detail says for each.
const (
	Unrecorded         Fate = iota // a later event tells more
	Consumed                       // by whom
	Expired                        //
	Duplicate                      //
	DroppedByMediation             //
	Dropped                        // why
	HandedOn                       // to which engine or bus
	Failed                         // why it went to an exception destination
	Moved                          // where to, and by whom
	Deleted                        // by whom
)

var fateNames = [...]string{"", "consumed", "expired", "duplicate", "dropped-by-mediation", "dropped", "handed-on", "failed", "moved", "deleted"}

func (f Fate) String() string { return fateNames[f] }

// An Event is what became of a message on a point.
type Event struct {
	Fate          Fate
	Point, Detail string
}

// Settings bound a Log. Keep is 0 if it records nothing.
type Settings struct {
	Keep       time.Duration
	MaxBytes   int64
	Properties []string
}

const (
	// segmentsKept is how many segments make up a full log. It is trimmed a whole segment at a time.
	segmentsKept = 32
	// maxTextSize is how much is kept of an ID or a detail. A longer property is left out.
	maxTextSize = 256
	// keyOverhead is about what a block costs on disk beyond its bytes.
	keyOverhead = 32
)

// A Log writes one block for each commit, in which a record costs only the bytes that differ from the one before it.
type Log struct {
	settings Settings
	journal  *store.Journal
	joined   store.Commit
	segments []segment // oldest first
	open     bool      // the last is this run's, and may be written to
	unsaved  bool      // its size has grown since it was stored

	block           []byte
	time            int64
	event           Event
	trace, previous []byte
}

type segment struct {
	number             uint64
	first, last, bytes int64
}

func (s *segment) key(table store.Table) []byte {
	return binary.BigEndian.AppendUint64(table.Key(""), s.number)
}

// Open reads the sizes of a store's history. The log records nothing until it is configured.
func Open(ctx context.Context, from store.Store, journal *store.Journal) (*Log, error) {
	l := &Log{journal: journal}
	return l, store.Each(ctx, from, store.HistorySegments, func(p store.Pair) error {
		r := codec.NewReader(p.Value)
		l.segments = append(l.segments, segment{r.Uint(), r.Int(), r.Int(), r.Int()})
		return store.Damaged(p.Key, r.Err())
	})
}

// Configure changes the settings.
func (l *Log) Configure(s Settings) { l.settings = s }

// On reports whether the log records anything.
func (l *Log) On() bool { return l.settings.Keep > 0 }

// AppendTrace appends what the log keeps of a message: nothing if it has no ID and none of the properties.
func (l *Log) AppendTrace(b []byte, m *message.Message) []byte {
	start, fields := len(b), m.Fields(0)
	id, correlation := fields.BareIDs()
	b = codec.AppendBytes(codec.AppendBytes(b, id[:min(len(id), maxTextSize)]), correlation[:min(len(correlation), maxTextSize)])
	for _, name := range l.settings.Properties {
		if value := fields.RawProperty(name); value != nil && len(value) <= maxTextSize {
			b = codec.AppendBytes(codec.AppendBytes(b, name), value)
		}
	}
	if len(b) == start+2 {
		return b[:start]
	}
	return b
}

// Record notes an event in the open commit. It hurries no sync.
func (l *Log) Record(now int64, e Event, m *message.Message) {
	if l.On() && e.Fate != Unrecorded {
		l.trace = l.AppendTrace(l.trace[:0], m)
		l.RecordTrace(now, e, l.trace)
	}
}

// RecordTrace is Record for a message of which only a trace is at hand.
func (l *Log) RecordTrace(now int64, e Event, trace []byte) {
	if len(trace) == 0 || !l.On() || e.Fate == Unrecorded {
		return
	}
	start := len(l.block)
	if start == 0 || now != l.time || e != l.event {
		l.time, l.event = now, e
		l.block = codec.AppendBytes(codec.AppendUint(l.block, eventTag, uint64(now), uint64(e.Fate)), e.Point)
		l.block = codec.AppendBytes(l.block, e.Detail[:min(len(e.Detail), 2*maxTextSize)])
		l.journal.Join(l, &l.joined, store.Idle)
	}
	shared := 0
	for shared < len(trace) && shared < len(l.previous) && trace[shared] == l.previous[shared] {
		shared++
	}
	l.block = codec.AppendBytes(codec.AppendUint(l.block, firstTraceTag+uint64(shared)), trace[shared:])
	l.previous = append(l.previous[:shared], trace[shared:]...)
	l.journal.Batch().Grow(len(l.block) - start)
}

// What starts each item of a block. A trace's tag also says how many bytes it shares with the one before.
const (
	eventTag = iota
	firstTraceTag
)

// Seal implements store.Participant.
func (l *Log) Seal(b *store.Batch) {
	starts := !l.open
	if n := len(l.segments); starts && n > 0 {
		l.segments = append(l.segments, segment{number: l.segments[n-1].number + 1, first: l.time})
	} else if starts {
		l.segments = append(l.segments, segment{first: l.time})
	}
	s := &l.segments[len(l.segments)-1]
	b.Set(binary.BigEndian.AppendUint64(s.key(store.History), uint64(l.joined)), l.block, nil)
	s.last, s.bytes = l.time, s.bytes+int64(len(l.block))+keyOverhead
	l.block, l.previous, l.unsaved = l.block[:0], l.previous[:0], true
	l.open = s.bytes < l.settings.MaxBytes/segmentsKept && s.last-s.first < l.settings.Keep.Milliseconds()/segmentsKept
	if starts || !l.open {
		l.saveLast(b)
		l.trim(b, l.time)
	}
}

// Synced implements store.Participant.
func (l *Log) Synced() {}

func (l *Log) saveLast(b *store.Batch) {
	s := &l.segments[len(l.segments)-1]
	b.Set(s.key(store.HistorySegments), codec.AppendUint(nil, s.number, uint64(s.first), uint64(s.last), uint64(s.bytes)), nil)
	l.unsaved = false
}

// Tick has what was recorded written, and drops what is too old. Once a second is often enough.
func (l *Log) Tick(now int64) {
	b := l.journal.Batch()
	ops := len(b.Ops)
	if l.unsaved {
		l.saveLast(b)
	}
	if l.trim(b, now); len(l.block) > 0 || len(b.Ops) > ops {
		l.journal.Urge(store.Lazy)
	}
}

// trim leaves room for the open segment to fill.
func (l *Log) trim(b *store.Batch, now int64) {
	room := l.settings.MaxBytes - l.settings.MaxBytes/segmentsKept
	for _, s := range l.segments {
		room -= s.bytes
	}
	for len(l.segments) > 0 && (room < 0 || l.segments[0].last <= now-l.settings.Keep.Milliseconds()) {
		s := l.segments[0]
		b.Delete(s.key(store.HistorySegments))
		b.DeleteRange(s.key(store.History), (&segment{number: s.number + 1}).key(store.History))
		if room, l.segments = room+s.bytes, slices.Delete(l.segments, 0, 1); len(l.segments) == 0 {
			l.open, l.unsaved = false, false
		}
	}
}
