package message

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"busway/internal/amqp/wire"
)

// A Kind is the type of a Value.
type Kind uint8

// The kinds of value. The numeric ones are in Java's order of promotion.
const (
	KindNull Kind = iota
	KindBool
	KindInt
	KindLong
	KindFloat
	KindDouble
	KindText
	KindID     // text that is a message or correlation ID; see BareID
	KindOpaque // of a type that JMS lacks
)

// A Value is a header or a property as JMS sees it. The zero Value is null.
type Value struct {
	Kind  Kind
	Int   int64   // of an int or a long; 1 or 0 for a boolean
	Float float64 // of a float or a double
	Text  []byte  // of text or an ID; read only
}

// Fields reads a message as JMS sees it, a field at a time. Its Values alias it and the message.
type Fields struct {
	sections          sections
	priority          uint8
	expires           int64
	earlierDeliveries uint32
	// Room to spell the usual IDs without allocating.
	messageID, correlationID [80]byte
}

// Fields returns the message as a consumer would see it after so many earlier deliveries.
func (m *Message) Fields(earlierDeliveries uint32) Fields {
	return Fields{sections: m.sections(), priority: m.Priority, expires: m.Expires, earlierDeliveries: earlierDeliveries}
}

// A Header is a field that JMS names, and that AMQP keeps outside the application properties.
type Header uint8

// The headers.
const (
	JMSDeliveryMode Header = iota
	JMSPriority
	JMSMessageID
	JMSCorrelationID
	JMSTimestamp
	JMSType
	JMSExpiration
	JMSDeliveryTime
	JMSRedelivered
	JMSXGroupID
	JMSXGroupSeq
	JMSXUserID
	JMSXDeliveryCount
)

var persistent, nonPersistent = []byte("PERSISTENT"), []byte("NON_PERSISTENT")

// Header returns the value of a header. The times are never null: JMS gives 0 for one that is not set.
func (f *Fields) Header(h Header) Value {
	s := &f.sections
	switch h {
	case JMSDeliveryMode:
		if r := s.enter(headerSection); r.Bool() {
			return Value{Kind: KindText, Text: persistent}
		}
		return Value{Kind: KindText, Text: nonPersistent}
	case JMSPriority:
		return Value{Kind: KindInt, Int: int64(f.priority)}
	case JMSMessageID:
		return spellID(f.messageID[:0], s.rawField(fieldMessageID), noPrefixTag)
	case JMSCorrelationID:
		return spellID(f.correlationID[:0], s.rawField(fieldCorrelationID), "")
	case JMSTimestamp:
		return timeValue(s.rawField(fieldCreationTime), 0)
	case JMSType:
		return decodeValue(s.rawField(fieldSubject))
	case JMSExpiration:
		return timeValue(s.rawField(fieldAbsoluteExpiry), f.expires)
	case JMSDeliveryTime:
		return timeValue(s.rawEntry(annotationsSection, "x-opt-delivery-time"), f.Header(JMSTimestamp).Int)
	case JMSRedelivered:
		return Value{Kind: KindBool, Int: int64(min(f.earlierDeliveries, 1))}
	case JMSXGroupID:
		return decodeValue(s.rawField(fieldGroupID))
	case JMSXGroupSeq:
		// JMS has an int here, which travels as a uint with the same bits.
		if v := decodeValue(s.rawField(fieldGroupSequence)); v.Kind == KindLong {
			return Value{Kind: KindInt, Int: int64(int32(v.Int))}
		}
	case JMSXUserID:
		if r := wire.NewReader(s.rawField(fieldUserID)); r.More() {
			if user := r.Binary(); len(user) > 0 {
				return Value{Kind: KindText, Text: user}
			}
		}
	case JMSXDeliveryCount:
		return Value{Kind: KindInt, Int: min(int64(f.earlierDeliveries)+1, math.MaxInt32)}
	}
	return Value{}
}

// Property returns the value of an application property.
func (f *Fields) Property(name string) Value {
	return decodeValue(f.sections.rawEntry(appPropertiesSection, name))
}

// rawField returns the encoding of a field of the properties, or nil.
func (s *sections) rawField(field int) []byte {
	r := s.enter(propertiesSection)
	for range field {
		r.Skip()
	}
	return r.Raw()
}

// rawEntry returns the encoding of what a map section has under a key, or nil.
func (s *sections) rawEntry(section int, key string) []byte {
	for r := s.enter(section); r.More(); r.Skip() {
		if code := r.Code(); !isTextCode(code) {
			r.Skip()
		} else if string(r.Text()) == key {
			return r.Raw()
		}
	}
	return nil
}

func isTextCode(code byte) bool {
	return code == wire.CodeString8 || code == wire.CodeSymbol8 || code == wire.CodeString32 || code == wire.CodeSymbol32
}

// decodeValue reads one whole encoded value, or none. An unsigned number takes the narrowest Java type that holds it.
func decodeValue(raw []byte) Value {
	if raw == nil {
		return Value{}
	}
	r := wire.NewReader(raw)
	switch raw[0] {
	case wire.CodeNull:
		return Value{}
	case wire.CodeString8, wire.CodeSymbol8, wire.CodeString32, wire.CodeSymbol32:
		return Value{Kind: KindText, Text: r.Text()}
	case wire.CodeTrue, wire.CodeFalse, wire.CodeBool:
		if r.Bool() {
			return Value{Kind: KindBool, Int: 1}
		}
		return Value{Kind: KindBool}
	case wire.CodeByte, wire.CodeShort, wire.CodeSmallInt, wire.CodeInt:
		return Value{Kind: KindInt, Int: r.Long()}
	case wire.CodeUbyte, wire.CodeUshort:
		return Value{Kind: KindInt, Int: int64(r.Ushort())}
	case wire.CodeSmallLong, wire.CodeLong, wire.CodeTimestamp:
		return Value{Kind: KindLong, Int: r.Timestamp()}
	case wire.CodeUint0, wire.CodeSmallUint, wire.CodeUint, wire.CodeUlong0, wire.CodeSmallUlong, wire.CodeUlong:
		n := r.Ulong()
		if n > math.MaxInt64 {
			return Value{Kind: KindDouble, Float: float64(n)}
		}
		return Value{Kind: KindLong, Int: int64(n)}
	case wire.CodeFloat:
		return Value{Kind: KindFloat, Float: r.Double()}
	case wire.CodeDouble:
		return Value{Kind: KindDouble, Float: r.Double()}
	}
	return Value{Kind: KindOpaque}
}

func timeValue(raw []byte, fallback int64) Value {
	if v := decodeValue(raw); v.Kind == KindLong && v.Int != 0 {
		return v
	}
	return Value{Kind: KindLong, Int: fallback}
}

// The tags with which JMS spells an AMQP ID as a string.
const (
	idPrefix    = "ID:"
	tagPrefix   = "ID:AMQP_"
	stringTag   = tagPrefix + "STRING:"
	noPrefixTag = tagPrefix + "NO_PREFIX:"
	uuidTag     = tagPrefix + "UUID:"
	ulongTag    = tagPrefix + "ULONG:"
	binaryTag   = tagPrefix + "BINARY:"
)

func startsWith(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

func isTagged(id []byte) bool {
	return startsWith(id, tagPrefix) && (startsWith(id, stringTag) || startsWith(id, noPrefixTag) ||
		startsWith(id, uuidTag) || startsWith(id, ulongTag) || startsWith(id, binaryTag))
}

// spellID returns an encoded ID as JMS spells it, in b if need be. plainTag goes before a string that lacks "ID:".
func spellID(b, raw []byte, plainTag string) Value {
	r := wire.NewReader(raw)
	switch code := r.Code(); {
	case isTextCode(code):
		switch id := r.Text(); {
		case isTagged(id):
			b = append(append(b, stringTag...), id...)
		case plainTag == "" || startsWith(id, idPrefix):
			b = id
		default:
			b = append(append(b, plainTag...), id...)
		}
	case code == wire.CodeUUID:
		id := r.UUID()
		b = hex.AppendEncode(append(b, uuidTag...), id[:4])
		for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
			b = hex.AppendEncode(append(b, '-'), group)
		}
	case code == wire.CodeUlong0 || code == wire.CodeSmallUlong || code == wire.CodeUlong,
		code == wire.CodeUint0 || code == wire.CodeSmallUint || code == wire.CodeUint:
		b = strconv.AppendUint(append(b, ulongTag...), r.Ulong(), 10)
	case code == wire.CodeBinary8 || code == wire.CodeBinary32:
		const digits = "0123456789ABCDEF"
		b = append(b, binaryTag...)
		for _, c := range r.Binary() {
			b = append(b, digits[c>>4], digits[c&0xf])
		}
	default:
		return Value{}
	}
	return Value{Kind: KindID, Text: b}
}

// BareID strips the tags that JMS puts before an ID that is a string. Two spellings of one ID are equal once bare.
func BareID(id []byte) []byte {
	for {
		switch {
		case startsWith(id, stringTag):
			id = id[len(stringTag):]
		case startsWith(id, noPrefixTag):
			id = id[len(noPrefixTag):]
		default:
			return id
		}
	}
}

// BareIDs returns the message ID and the correlation ID as BareID gives them, or nil for one that is absent.
func (f *Fields) BareIDs() (messageID, correlationID []byte) {
	r := f.sections.enter(propertiesSection)
	messageID = BareID(spellID(f.messageID[:0], r.Raw(), "").Text)
	for field := fieldMessageID + 1; field < fieldCorrelationID && r.More(); field++ {
		r.Skip()
	}
	return messageID, BareID(spellID(f.correlationID[:0], r.Raw(), "").Text)
}

// SpellsID reports whether a person could mean a bare ID by some text, which may lack the tag of a UUID or a number.
func SpellsID(text string, id []byte) bool {
	if !bytes.HasSuffix(id, []byte(text)) {
		return false
	}
	tag := string(id[:len(id)-len(text)])
	return tag == "" || tag == uuidTag || tag == ulongTag || tag == binaryTag
}

// MayLackTag reports whether SpellsID could take text for an ID that has a tag, and so another IDKey.
func MayLackTag(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF-") == "" }

// IDKey returns the index key for any spelling of a JMSMessageID or a JMSCorrelationID. The low bits say which of
// the two it is, so a key is never 0 and never that of the other. Keys are stored: the hash (FNV-1a) must not change.
func IDKey(h Header, id []byte) uint32 {
	sum := uint32(2166136261)
	for _, c := range BareID(id) {
		sum = (sum ^ uint32(c)) * 16777619
	}
	if h == JMSMessageID {
		return sum | 1
	}
	return max(sum&^1, 2)
}

// IDKeys returns the IDKey of each of the message's IDs, or 0 for one that is absent.
func (m *Message) IDKeys() (messageID, correlationID uint32) {
	var room [80]byte
	s := m.sections()
	if id := spellID(room[:0], s.rawField(fieldMessageID), ""); id.Kind == KindID {
		messageID = IDKey(JMSMessageID, id.Text)
	}
	if id := spellID(room[:0], s.rawField(fieldCorrelationID), ""); id.Kind == KindID {
		correlationID = IDKey(JMSCorrelationID, id.Text)
	}
	return messageID, correlationID
}

// DuplicateKey returns a canonical form of an application property, or of the message ID if property is "". It is nil
// if that is absent or null. Integers of every width and sign are one type, as are float and double, and string and
// symbol. Keys are stored, so the form must not change. The result does not alias the message.
func (m *Message) DuplicateKey(property string) []byte {
	var raw []byte
	if s := m.sections(); property == "" {
		raw = s.rawField(fieldMessageID)
	} else {
		raw = s.rawEntry(appPropertiesSection, property)
	}
	r := wire.NewReader(raw)
	switch v := decodeValue(raw); {
	case v.Kind == KindNull:
		return nil
	case v.Kind == KindText:
		return taggedKey(wire.CodeString8, v.Text)
	case v.Kind == KindBool:
		return []byte{wire.CodeBool, byte(v.Int)}
	case raw[0] == wire.CodeBinary8 || raw[0] == wire.CodeBinary32:
		return taggedKey(wire.CodeBinary8, r.Binary())
	case v.Kind == KindOpaque, raw[0] == wire.CodeTimestamp, raw[0] == wire.CodeUlong && v.Kind == KindDouble:
		return bytes.Clone(raw) // the simple types among these have only one encoding
	case v.Kind == KindInt || v.Kind == KindLong:
		return numberKey(wire.CodeLong, uint64(v.Int))
	default:
		return numberKey(wire.CodeDouble, math.Float64bits(v.Float))
	}
}

func taggedKey(code byte, data []byte) []byte {
	return append(append(make([]byte, 0, 1+len(data)), code), data...)
}

func numberKey(code byte, bits uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 9), code), bits)
}
