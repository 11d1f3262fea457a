package wire

import (
	"bytes"
	"errors"
	"slices"
)

// The first capability flags.
const (
	CanNumber       = 0x01 // messages have sequence numbers
	CanConvert      = 0x02
	CanSplit        = 0x04
	WantsInitiation = 0x08 // the caller is a requester channel
	IsClient        = 0x20
)

// The flags for the values that an answer refuses.
const (
	RefusedCCSID = 1 << iota
	RefusedEncoding
	RefusedTransmissionSize
	RefusedLevel
	RefusedMessageSize
	RefusedBatchSize
	RefusedWrap
	RefusedHeartbeat
)

// Terms are what one end of a channel offers or answers in an Initial segment.
type Terms struct {
	Level                  uint8
	Capabilities, Rejected [2]uint8
	Refused                uint8

	BatchSize                                   uint16
	TransmissionSize, MessageSize, SequenceWrap uint32
	Heartbeat                                   uint32 // seconds
	Channel, Manager                            string
}

// The sizes of initial data: at the lowest levels, and from levels 4, 9 and 11.
const (
	shortestTerms = 44
	level4Terms   = 104
	level9Terms   = 208
	level11Terms  = 240
)

// Terms reads the body of an Initial segment, by the length that it has.
func (s *Segment) Terms() (Terms, error) {
	b, c := s.Body, s.Coding
	if len(b) < shortestTerms || !c.HasTag(b, "ID  ") {
		return Terms{}, errors.New("its initial data is malformed")
	}
	b = slices.Concat(b[:min(len(b), level4Terms)], make([]byte, level4Terms))
	return Terms{
		Level: b[4], Capabilities: [2]uint8{b[5], b[44]}, Rejected: [2]uint8{b[6], b[45]}, Refused: b[7],
		BatchSize: c.Uint16(b[10:]), TransmissionSize: c.Uint32(b[12:]), MessageSize: c.Uint32(b[16:]), SequenceWrap: c.Uint32(b[20:]),
		Channel: c.Text(b[24:44]), Manager: c.Text(b[48:96]), Heartbeat: c.Uint32(b[96:]),
	}, nil
}

// Append appends the terms as the body of an Initial segment. Whatever later levels add is left switched off.
func (t *Terms) Append(b []byte, c Coding) []byte {
	start := len(b)
	b = append(c.AppendText(b, "ID", 4), t.Level, t.Capabilities[0], t.Rejected[0], t.Refused, 0, 0)
	b = c.AppendUint32(c.AppendUint32(c.AppendUint32(c.AppendUint16(b, t.BatchSize), t.TransmissionSize), t.MessageSize), t.SequenceWrap)
	b = append(c.AppendText(b, t.Channel, 20), t.Capabilities[1], t.Rejected[1])
	b = append(c.AppendUint32(c.AppendText(c.AppendUint16(b, uint16(c.CCSID)), t.Manager, 48), t.Heartbeat), 0, 0, 0, 0)
	if t.Level < 9 {
		return b
	}
	// Each list of compressions names "none", and leaves its other places unused.
	const none, unused = 0x00, 0xff
	b = append(append(b, none, unused, none), bytes.Repeat([]byte{unused}, 15)...)
	size := level9Terms
	if t.Level >= 11 {
		size = level11Terms
	}
	return append(b, make([]byte, start+size-len(b))...)
}
