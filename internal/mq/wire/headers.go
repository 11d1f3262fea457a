package wire

import "fmt"

// The headers that may stand between the descriptor and the body.
var (
	MQMDE = &Layout{Name: "MQMDE", Format: "MQHMDE", tag: "MDE ", version: 2, size: 72,
		encoding: integer(12), ccsid: integer(16), format: Field{20, 8}}
	MQDLH = &Layout{Name: "MQDLH", Format: "MQDEAD", tag: "DLH ", version: 1, size: 172,
		encoding: integer(108), ccsid: integer(112), format: Field{116, 8}}
	MQRFH2 = &Layout{Name: "MQRFH2", Format: "MQHRF2", tag: "RFH ", version: 2, size: 36,
		encoding: integer(12), ccsid: integer(16), format: Field{20, 8}}
)

// headerLength is where an MQMDE or an MQRFH2 gives its whole length.
var headerLength = integer(8)

// The fields of the MQDLH.
var (
	DLHReason       = integer(8)
	DLHDestQName    = Field{12, 48}
	DLHDestQMgrName = Field{60, 48}
	DLHPutApplType  = integer(124)
	DLHPutApplName  = Field{128, 28}
	DLHPutDate      = Field{156, 8}
	DLHPutTime      = Field{164, 8}
)

// GroupFields are the fields that place a message in a group.
type GroupFields struct{ ID, Sequence, offset, Flags, OriginalLength Field }

// Bits of GroupFields.Flags.
const (
	InGroup     = 0x08
	LastInGroup = 0x10
)

var (
	groupInMQMD  = groupFieldsAt(324)
	groupInMQMDE = groupFieldsAt(32)
)

func groupFieldsAt(at int) GroupFields {
	return GroupFields{Field{at, IDSize}, integer(at + 24), integer(at + 28), integer(at + 32), integer(at + 36)}
}

// Group returns the structure's group fields. Only an MQMDE and an MQMD of version 2 have them.
func (l *Layout) Group() (*GroupFields, bool) {
	switch l {
	case MQMDE:
		return &groupInMQMDE, true
	case mqmdV2:
		return &groupInMQMD, true
	}
	return nil, false
}

// NewExtension returns an MQMDE for a message in a group.
func NewExtension(c Coding, group [IDSize]byte, sequence, flags int32) Structure {
	const lengthUndefined = -1
	_, s := MQMDE.Append(nil, c)
	s.SetInt(headerLength, int32(MQMDE.size))
	copy(s.Bytes(groupInMQMDE.ID), group[:])
	s.SetInt(groupInMQMDE.Sequence, sequence)
	s.SetInt(groupInMQMDE.Flags, flags)
	s.SetInt(groupInMQMDE.OriginalLength, lengthUndefined)
	return s
}

// HeaderFor returns the header that a format announces, or nil if it announces none of those above.
func HeaderFor(format string) *Layout {
	for _, l := range [...]*Layout{MQRFH2, MQMDE, MQDLH} {
		if l.Format == format {
			return l
		}
	}
	return nil
}

// ReadHeader finds a header at the start of data, which it aliases. It does not look inside an MQRFH2's folders.
func (l *Layout) ReadHeader(data []byte, c Coding) (Structure, error) {
	if !c.Known() {
		return Structure{}, fmt.Errorf("the %s is in character set %d, which Busway cannot read", l.Name, c.CCSID)
	}
	s, err := l.read(data, c)
	if err != nil || l == MQDLH {
		return s, err
	}
	length := int(s.Int(headerLength))
	if length < l.size || length > len(data) {
		return Structure{}, fmt.Errorf("the %s gives its length as %d, with %d bytes left", l.Name, length, len(data))
	}
	s.Data = data[:length:length]
	return s, nil
}
