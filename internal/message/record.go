package message

import (
	"bytes"
	"fmt"
	"math"

	"busway/internal/codec"
)

const (
	recordVersion = 1
	// latest is the last time that a message may name, in Unix milliseconds. It leaves room to add to it.
	latest = 1 << 59
)

// The flags of an envelope.
const (
	mappedFlag = 1 << iota
	rfh2Flag
	movedFlag
	servedFlag // this and the next each add a field to the envelope
	senderFlag
)

// AppendEnvelope appends all of the message's record but Data, which follows it unless it is shared.
func (m *Message) AppendEnvelope(b []byte) []byte {
	b = codec.AppendUint(b, recordVersion, uint64(m.Level), uint64(m.Priority), uint64(m.Hops),
		uint64(m.Group), uint64(m.Keys[0]), uint64(m.Keys[1]), m.Publisher, m.Origin.Run, m.Origin.N,
		codec.Bit(m.Origin.Mapped)*mappedFlag|codec.Bit(m.RFH2)*rfh2Flag|codec.Bit(m.Moved)*movedFlag|codec.Bit(m.Served != "")*servedFlag|
			codec.Bit(m.Sender != "")*senderFlag,
		uint64(m.Arrived), uint64(m.NotBefore), uint64(m.Expires),
		m.Tail.ID, uint64(m.Tail.Size), m.Shared.ID, uint64(m.Shared.Index), uint64(m.Shared.Size))
	if b = codec.AppendBytes(codec.AppendBytes(b, m.Target), m.Route); m.Served != "" {
		b = codec.AppendBytes(b, m.Served)
	}
	if m.Sender != "" {
		b = codec.AppendBytes(b, m.Sender)
	}
	return b
}

// ReadEnvelope reads what AppendEnvelope wrote, which the message then aliases.
func (m *Message) ReadEnvelope(r *codec.Reader) error {
	if version := r.Uint(); version != recordVersion {
		return fmt.Errorf("%w: a message of version %d", codec.ErrMalformed, version)
	}
	small := func() uint32 { return uint32(r.AtMost(math.MaxUint32)) }
	m.Level = Level(r.AtMost(uint64(AssuredPersistent)))
	m.Priority = uint8(r.AtMost(MaxPriority))
	m.Hops = uint8(r.AtMost(MaxHops))
	m.Group, m.Keys, m.Publisher = small(), [2]uint32{small(), small()}, r.Uint()
	m.Origin = Origin{Run: r.Uint(), N: r.Uint()}
	flags := r.AtMost(mappedFlag | rfh2Flag | movedFlag | servedFlag | senderFlag)
	m.Origin.Mapped, m.RFH2, m.Moved = flags&mappedFlag != 0, flags&rfh2Flag != 0, flags&movedFlag != 0
	m.Arrived, m.NotBefore, m.Expires = r.Int(), r.Int(), r.Int()
	m.Tail = Tail{ID: r.Uint(), Size: int64(r.AtMost(MaxSize))}
	m.Shared = Shared{ID: r.Uint(), Index: small(), Size: small()}
	if m.Target, m.Route, m.Served = r.Text(), r.Bytes(), ""; flags&servedFlag != 0 {
		m.Served = r.Text()
	}
	if m.Sender = ""; flags&senderFlag != 0 {
		m.Sender = r.Text()
	}
	if !m.Level.Valid() {
		r.Fail()
	}
	return r.Err()
}

// UnmarshalRecord reads an envelope and the data behind it. The message aliases record.
func (m *Message) UnmarshalRecord(record []byte) error {
	r := codec.NewReader(record)
	if err := m.ReadEnvelope(&r); err != nil {
		return err
	}
	if m.Data = nil; r.More() == (m.Shared != Shared{}) {
		return codec.ErrMalformed
	}
	if r.More() {
		m.Data = r.Rest()
	}
	return nil
}

// A Packer writes messages for another engine.
type Packer struct {
	Engine string // this one, as it appears in routes

	route, envelope []byte
}

// Pack appends a message, with this engine added to its route and without what only this engine's store would know.
// Its times go as the time left, so that the two clocks need not agree.
func (p *Packer) Pack(b []byte, m Message, now int64) []byte {
	p.route = codec.AppendUint(codec.AppendBytes(append(p.route[:0], m.Route...), p.Engine), uint64(m.Arrived))
	m.Route, m.Arrived, m.Tail.ID, m.Shared, m.Keys = p.route, 0, 0, Shared{}, [2]uint32{}
	// A time that has passed stays a time: an overdue message must not pass delayed ones that arrived before it.
	if m.NotBefore != 0 {
		m.NotBefore = max(m.NotBefore-now, 1)
	}
	if m.Expires != 0 {
		m.Expires = max(m.Expires-now, 1)
	}
	p.envelope = m.AppendEnvelope(p.envelope[:0])
	b = codec.AppendUint(b, uint64(len(p.envelope)+len(m.Data)))
	return append(append(b, p.envelope...), m.Data...)
}

// Unpack reads a copy of what Pack wrote. If the message has a tail, only its size is set.
func (m *Message) Unpack(r *codec.Reader, now int64) error {
	if err := m.UnmarshalRecord(bytes.Clone(r.Bytes())); err != nil {
		return err
	}
	if m.Data == nil {
		return codec.ErrMalformed
	}
	m.Tail.ID, m.Keys, m.Arrived = 0, [2]uint32{}, now
	for _, t := range []*int64{&m.NotBefore, &m.Expires} {
		if *t != 0 {
			*t = min(now+*t, latest)
		}
	}
	return nil
}
