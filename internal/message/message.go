// Package message holds a message as an engine sees it: the bytes that arrived, and an envelope with what routing
// needs. It reads and edits the sections before the body, never the body, and knows nothing of where messages go.
package message

import (
	"fmt"

	"busway/internal/codec"
)

// Limits on one message, in bytes.
const (
	// MaxSize is the most that a message may take: a body of 100 MiB, and room for the sections before it.
	MaxSize = 100<<20 + MaxHeadSize
	// MaxHeadSize is the most that the sections before the body may take.
	MaxHeadSize = 1 << 20
	// InlineSize is how much of a message is kept in its record. The rest is its Tail.
	InlineSize = 96 << 10
	// ChunkSize is the size of each piece of a Tail but the last.
	ChunkSize = 64 << 10
)

// The priorities run from 0 to MaxPriority, which goes first.
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// A Message is copied freely: the bytes that it points to never change.
type Message struct {
	Data []byte // the AMQP sections. With a Tail, only their start, which has all the sections before the body
	Tail Tail

	Level    Level
	Priority uint8
	Hops     uint8  // streams that it has crossed
	Route    []byte // the engines that it has left; see AppendHop
	Target   string // its destination, where its lane serves several

	// Times are Unix milliseconds on this engine's clock.
	Arrived int64 // at this point
	Expires int64 // 0: never
}

// A Tail refers to the rest of a large message, which stays on disk in chunks. The zero Tail is none.
type Tail struct {
	ID   uint64
	Size int64
}

// Chunks returns the number of chunks in the tail.
func (t Tail) Chunks() int { return int((t.Size + ChunkSize - 1) / ChunkSize) }

// Size returns the size of the whole message.
func (m *Message) Size() int64 { return int64(len(m.Data)) + m.Tail.Size }

// Expired reports whether the message's time is up.
func (m *Message) Expired(now int64) bool { return m.Expires != 0 && m.Expires <= now }

const recordVersion = 1

// AppendEnvelope appends all of the message's record but Data, which follows it.
func (m *Message) AppendEnvelope(b []byte) []byte {
	b = codec.AppendUint(b, recordVersion, uint64(m.Level), uint64(m.Priority), uint64(m.Hops),
		uint64(m.Arrived), uint64(m.Expires), m.Tail.ID, uint64(m.Tail.Size))
	return codec.AppendBytes(codec.AppendBytes(b, m.Target), m.Route)
}

// UnmarshalRecord reads an envelope and the data behind it. The message aliases record.
func (m *Message) UnmarshalRecord(record []byte) error {
	r := codec.NewReader(record)
	if version := r.Uint(); version != recordVersion {
		return fmt.Errorf("%w: a message of version %d", codec.ErrMalformed, version)
	}
	m.Level = Level(r.AtMost(uint64(AssuredPersistent)))
	m.Priority = uint8(r.AtMost(MaxPriority))
	m.Hops = uint8(r.AtMost(MaxHops))
	m.Arrived, m.Expires = r.Int(), r.Int()
	m.Tail = Tail{ID: r.Uint(), Size: int64(r.AtMost(MaxSize))}
	m.Target, m.Route = r.Text(), r.Bytes()
	m.Data = r.Rest()
	if !m.Level.Valid() || len(m.Data) == 0 {
		r.Fail()
	}
	return r.Err()
}
