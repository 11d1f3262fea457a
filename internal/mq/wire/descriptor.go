package wire

// IDSize is the length of a message, correlation or group ID.
const IDSize = 24

// The fields of the MQMD.
var (
	MDReport           = integer(8)
	MDMsgType          = integer(12)
	MDExpiry           = integer(16) // tenths of a second left, or ExpiryUnlimited
	MDFeedback         = integer(20)
	MDPriority         = integer(40)
	MDPersistence      = integer(44)
	MDMsgID            = Field{48, IDSize}
	MDCorrelID         = Field{72, IDSize}
	MDBackoutCount     = integer(96)
	MDReplyToQ         = Field{100, 48}
	MDReplyToQMgr      = Field{148, 48}
	MDUserIdentifier   = Field{196, 12}
	MDApplIdentityData = Field{240, 32}
	MDPutApplType      = integer(272)
	MDPutApplName      = Field{276, 28}
	MDPutDate          = Field{304, 8} // YYYYMMDD
	MDPutTime          = Field{312, 8} // HHMMSSTH, in UTC
	MDApplOriginData   = Field{320, 4}
)

// Values of the MQMD's fields.
const (
	ExpiryUnlimited = -1
	MsgTypeRequest  = 1
	MsgTypeDatagram = 8
)

// The two versions of the message descriptor. The second adds the fields of an MQMDE.
var (
	MQMD   = descriptorLayout(1, 324)
	mqmdV2 = descriptorLayout(2, 364, groupInMQMD.Sequence, groupInMQMD.offset, groupInMQMD.Flags, groupInMQMD.OriginalLength)
)

func descriptorLayout(version int32, size int, moreIntegers ...Field) *Layout {
	l := &Layout{Name: "MQMD", tag: "MD  ", version: version, size: size, encoding: integer(24), ccsid: integer(28), format: Field{32, 8}}
	l.integers = []Field{MDReport, MDMsgType, MDExpiry, MDFeedback, l.encoding, l.ccsid, MDPriority, MDPersistence, MDBackoutCount, MDPutApplType}
	l.integers = append(l.integers, moreIntegers...)
	l.texts = []Field{l.format, MDReplyToQ, MDReplyToQMgr, MDUserIdentifier, MDApplIdentityData, MDPutApplName, MDPutDate, MDPutTime,
		MDApplOriginData}
	return l
}

// ReadDescriptor finds an MQMD of either version at the start of data.
func ReadDescriptor(data []byte, c Coding) (Structure, error) {
	if len(data) >= MQMD.size && int32(c.Uint32(data[structureVersion.offset:])) == mqmdV2.version {
		return mqmdV2.read(data, c)
	}
	return MQMD.read(data, c)
}

// The MQXQH, short of the MQMD with which it ends.
var (
	xqhQueue   = Field{8, 48}
	xqhManager = Field{56, 48}
	mqxqh      = &Layout{Name: "MQXQH", tag: "XQH ", version: 1, size: 104}
)

// A TransmissionHeader is the MQXQH, with which every message on a channel starts. It aliases what it was read from.
type TransmissionHeader struct {
	RemoteQueue, RemoteManager string
	Descriptor                 Structure
	Rest                       []byte // further headers, and the body
}

// ReadTransmissionHeader reads the start of a message.
func ReadTransmissionHeader(data []byte, c Coding) (TransmissionHeader, error) {
	s, err := mqxqh.read(data, c)
	if err != nil {
		return TransmissionHeader{}, err
	}
	md, err := ReadDescriptor(data[len(s.Data):], c)
	if err != nil {
		return TransmissionHeader{}, err
	}
	return TransmissionHeader{s.Text(xqhQueue), s.Text(xqhManager), md, data[len(s.Data)+len(md.Data):]}, nil
}

// BeginTransmissionHeader appends an MQXQH up to its MQMD, which must follow in the same coding.
func BeginTransmissionHeader(b []byte, c Coding, queue, manager string) []byte {
	b, s := mqxqh.Append(b, c)
	s.SetText(xqhQueue, queue)
	s.SetText(xqhManager, manager)
	return b
}
