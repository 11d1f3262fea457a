package qmgr

import (
	"errors"
	"fmt"
)

// The types of segment.
const (
	TypeID        = 1
	TypeResync    = 2
	TypeReset     = 3
	TypeMessage   = 4
	TypeStatus    = 5
	TypePing      = 7
	TypeHeartbeat = 9
)

// The control flags.
const (
	FlagConfirm      = 0x01
	FlagError        = 0x02
	FlagRequestClose = 0x04
	FlagClose        = 0x08
	FlagFirst        = 0x10
	FlagLast         = 0x20
	FlagAccepted     = 0x40
)

// The codes of a status.
const (
	CodeNoChannel    = 0x01
	CodeWrongType    = 0x02
	CodeSequence     = 0x04
	CodeClosedByUser = 0x07
	CodeUnknownQueue = 0x09
	CodeBadLength    = 0x0B
	CodeBadData      = 0x0C
	CodeBadSegment   = 0x0D
	CodeWrap         = 0x15
	CodeUnavailable  = 0x16
)

// HeaderSize is the size of a TSH.
const HeaderSize = 28

// A LUWID names a batch.
type LUWID [8]byte

// A Segment is one transmission.
type Segment struct {
	Type, Flags byte
	LUWID       LUWID
	Words       []int32 // if set, the body of a status, resync or reset, less its length

	coding Coding
	body   []byte
}

func (s Segment) String() string {
	return fmt.Sprintf("a segment of type %d with flags %#02x", s.Type, s.Flags)
}

func (s Segment) has(flag byte) bool { return s.Flags&flag != 0 }

func (s Segment) reader() *reader { return &reader{Coding: s.coding, b: s.body} }

// readWords fills in Words, of which there must be between least and most.
func (s *Segment) readWords(least, most int) error {
	if len(s.body) == 0 && least == 0 {
		return nil
	}
	r, length := s.reader(), int32(0)
	r.long(&length)
	count := len(r.b) / 4
	if int(length) != len(s.body) || length%4 != 0 || count < max(least, 1) || count > most {
		return faultf(CodeBadLength, "%v has the body % x", s, s.body)
	}
	s.Words = make([]int32, count)
	for i := range s.Words {
		r.long(&s.Words[i])
	}
	return nil
}

// A Refusal is a status with which the partner ended a channel.
type Refusal struct{ Code, Value int32 }

func (r Refusal) Error() string {
	return fmt.Sprintf("the partner sent status %#02x, with the value %d", r.Code, r.Value)
}

// A Fault is something that the partner should not have sent.
type Fault struct {
	Code, Value int32
	Text        string
}

func (f Fault) Error() string { return f.Text }

func faultf(code int32, format string, args ...any) Fault {
	return Fault{Code: code, Text: fmt.Sprintf(format, args...)}
}

func unexpected(s Segment, wanted string) error {
	return faultf(CodeBadSegment, "%v came instead of %s", s, wanted)
}

var errCut = errors.New("the connection was cut on purpose")
