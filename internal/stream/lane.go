// Package stream moves messages from one engine to another exactly once and in order: a Sender, a Receiver, and what
// they say to each other. It has no goroutine, socket or clock, and knows nothing of routes. The engine's lock guards
// all of it but encoding and decoding. Comments cite the rules as docs/architecture.md numbers them.
package stream

import (
	"busway/internal/codec"
	"busway/internal/message"
)

// MaxNameSize bounds the names in a lane, in bytes. They are part of a key, and PostgreSQL indexes about 2,700.
const MaxNameSize = 512

// A Lane names the messages of a stream that keep their order among themselves, and that are held up together.
type Lane struct {
	Bus, Destination string // the final ones
	// Mapped is the topic space that a publication is from, if it crosses a link by a mapping. Within a bus, it names the
	// one subscription that a copy is for.
	Mapped   string
	Priority uint8
	Level    message.Level
	// Hops keeps a loop of buses from blocking itself: a lane only ever waits for one with more hops.
	Hops uint8
}

func (l Lane) append(b []byte) []byte {
	b = codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(b, l.Bus), l.Destination), l.Mapped)
	return codec.AppendUint(b, uint64(l.Priority), uint64(l.Level), uint64(l.Hops))
}

func readLane(r *codec.Reader) Lane {
	l := Lane{Bus: r.Text(), Destination: r.Text(), Mapped: r.Text()}
	l.Priority = uint8(r.AtMost(message.MaxPriority))
	l.Level = message.Level(r.AtMost(uint64(message.AssuredPersistent)))
	l.Hops = uint8(r.AtMost(message.MaxHops - 1))
	if !l.Level.Valid() || max(len(l.Bus), len(l.Destination), len(l.Mapped)) > MaxNameSize {
		r.Fail()
	}
	return l
}
