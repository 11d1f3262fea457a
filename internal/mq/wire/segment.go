package wire

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// The sizes of the headers of a segment, in bytes.
const (
	SegmentHeaderSize = 28 // the TSH
	PartHeaderSize    = 20 // the MSH
	flagsOffset       = 10
)

// A Type says what a segment holds.
type Type uint8

// The types that a message channel uses.
const (
	Initial   Type = 1
	Resync    Type = 2
	Reset     Type = 3
	Message   Type = 4
	Status    Type = 5
	Ping      Type = 7
	Heartbeat Type = 9
)

var typeNames = map[Type]string{Initial: "initial data", Resync: "resync", Reset: "reset", Message: "message",
	Status: "status", 6: "security exit data", Ping: "ping", Heartbeat: "heartbeat"}

func (t Type) String() string {
	if name, ok := typeNames[t]; ok {
		return name
	}
	return fmt.Sprintf("type %#x", uint8(t))
}

// Flags are a segment's first control flags.
type Flags uint8

// The flags.
const (
	ConfirmRequest Flags = 1 << iota
	Error
	RequestClose
	CloseChannel
	First
	Last
	Accepted
	DeadLetterQueueUsed

	Whole = First | Last
)

// Has reports whether any of the flags is set.
func (f Flags) Has(flags Flags) bool { return f&flags != 0 }

func (f Flags) String() string {
	var set []string
	for i, name := range []string{"confirm-request", "error", "request-close", "close", "first", "last", "accepted", "dlq-used"} {
		if f.Has(1 << i) {
			set = append(set, name)
		}
	}
	return strings.Join(set, ",")
}

// A LUWID names a batch. The zero LUWID names none.
type LUWID [8]byte

// String spells it as DISPLAY CHSTATUS does.
func (l LUWID) String() string { return strings.ToUpper(hex.EncodeToString(l[:])) }

// A Segment is one transmission.
type Segment struct {
	Type   Type
	Flags  Flags
	LUWID  LUWID
	Coding Coding // of the structures in Body
	Body   []byte
}

// SegmentSize returns the size of the segment that starts with header, which has SegmentHeaderSize bytes.
func SegmentSize(header []byte, limit int) (int, error) {
	size := binary.BigEndian.Uint32(header[4:])
	switch {
	case header[0] == 0x16 && header[1] == 3:
		return 0, errors.New("the other end speaks TLS; remove SSLCIPH from its channel")
	case !(Coding{}).HasTag(header, "TSH "):
		return 0, fmt.Errorf("the other end is no MQ message channel: it sent %q", header[:8])
	case size < SegmentHeaderSize || size > uint32(limit):
		return 0, fmt.Errorf("a transmission claims %d bytes, and may have %d to %d", size, SegmentHeaderSize, limit)
	}
	return int(size), nil
}

// ReadSegment reads a whole segment, which the result aliases.
func ReadSegment(b []byte) (Segment, error) {
	s := Segment{Type: Type(b[9]), Flags: Flags(b[flagsOffset]), LUWID: LUWID(b[12:20]), Body: b[SegmentHeaderSize:]}
	s.Coding.BigEndian = b[8] == 1
	s.Coding.CCSID = int(s.Coding.Uint16(b[24:]))
	const compressed = 0x03
	switch {
	case b[8] != 1 && b[8] != 2:
		return s, fmt.Errorf("a transmission has the byte order %d, which is neither 1 nor 2", b[8])
	case b[11]&compressed != 0:
		return s, errors.New("a transmission is compressed, which was not agreed")
	}
	return s, nil
}

// Append appends the segment. Its body is Body, and then more.
func (s *Segment) Append(b, more []byte) []byte {
	c, order := s.Coding, byte(2)
	if c.BigEndian {
		order = 1
	}
	b = binary.BigEndian.AppendUint32(c.AppendText(b, "TSH", 4), uint32(SegmentHeaderSize+len(s.Body)+len(more)))
	b = append(append(b, order, byte(s.Type), byte(s.Flags), 0), s.LUWID[:]...)
	b = c.AppendUint16(c.AppendUint16(c.AppendUint32(b, c.Encoding()), uint16(c.CCSID)), 0)
	return append(append(b, s.Body...), more...)
}

// AddFlags sets flags in a segment that has been appended.
func AddFlags(segment []byte, f Flags) { segment[flagsOffset] |= byte(f) }

// A Part says which piece of which message follows it in a Message segment.
type Part struct {
	Sequence uint32
	Size     uint32 // of the piece
	Number   uint32
	Total    uint32 // the size of the whole message, with its transmission header
}

// Append appends the part's header.
func (p Part) Append(b []byte, c Coding) []byte {
	return c.AppendUint32(c.AppendUint32(c.AppendUint32(c.AppendUint32(c.AppendText(b, "MSH", 4), p.Sequence), p.Size), p.Number), p.Total)
}

// Part reads the body of a Message segment.
func (s *Segment) Part() (p Part, piece []byte, err error) {
	b, c := s.Body, s.Coding
	if len(b) < PartHeaderSize || !c.HasTag(b, "MSH ") {
		return p, nil, errors.New("a message does not start with an MSH")
	}
	return Part{c.Uint32(b[4:]), c.Uint32(b[8:]), c.Uint32(b[12:]), c.Uint32(b[16:])}, b[PartHeaderSize:], nil
}

// AppendNumbers appends the body of a Resync, Reset or Status segment: its own size, and then the numbers.
func AppendNumbers(b []byte, c Coding, numbers ...uint32) []byte {
	b = c.AppendUint32(b, uint32(4+4*len(numbers)))
	for _, n := range numbers {
		b = c.AppendUint32(b, n)
	}
	return b
}

// Number returns one of the numbers in such a body, counting from 0, and whether it is there.
func (s *Segment) Number(i int) (uint32, bool) {
	if at := 4 + 4*i; len(s.Body) >= at+4 {
		return s.Coding.Uint32(s.Body[at:]), true
	}
	return 0, false
}
