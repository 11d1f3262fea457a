// Package message holds a message as an engine sees it: the bytes that arrived, and an envelope with what routing
// needs. It reads and edits the sections before the body, looks inside a body only when asked to, and knows nothing of
// where messages go.
package message

import "bytes"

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

	// Shared says where Data is stored, if that is apart from the message's record.
	Shared Shared

	Level    Level
	Priority uint8
	Hops     uint8     // streams that it has crossed
	Group    uint32    // a hash of its group's name; 0 if it has none
	Keys     [2]uint32 // those under which its list has indexed it; see IDKeys
	Route    []byte    // the engines that it has left; see Packer
	// Target is what its lane does not say of where it goes: a publication's topic, or a temporary destination.
	Target    string
	Publisher uint64 // a hash of a publication's client ID, for subscriptions that leave out their own
	Origin    Origin
	Moved     bool // it has been on a queue, so the next one must not take it for a duplicate
	// Served has the IDs, of 8 bytes each, of moved subscriptions that get a publication by a copy of their own.
	Served string
	// Sender is the user whose roles decide where a mediation may route it. Only a mediation point keeps it.
	Sender string
	RFH2   bool // an address on its way has asked that IBM MQ gets it with an MQRFH2

	// Times are Unix milliseconds on this engine's clock.
	Arrived   int64 // at this point
	NotBefore int64 // its delivery time; 0: at once
	Expires   int64 // 0: never
}

// An Origin labels a publication for all the buses that it reaches: the run of the engine that first fanned it out,
// mixed with its topic space there, and its number in that run.
type Origin struct {
	Run, N uint64
	Mapped bool // it has crossed a link by a mapping, so another copy may come by another
}

// Shared refers to a publication's bytes, which are stored once for all its subscriptions. The zero Shared is none.
type Shared struct {
	ID          uint64 // of the segment that it shares with other publications
	Index, Size uint32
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

// CutTail leaves in a whole message's Data what its record may hold, and returns the rest.
func (m *Message) CutTail() (rest []byte) {
	if len(m.Data) <= InlineSize {
		return nil
	}
	const bodyStart = 64 // holds the first section's descriptor and length
	keep := min(len(m.Data), max(InlineSize, len(m.Data)-len(m.sections().body)+bodyStart))
	m.Data, rest = bytes.Clone(m.Data[:keep]), m.Data[keep:]
	return rest
}
