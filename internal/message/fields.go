package message

import (
	"math"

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
		return spellID(f.messageID[:0], s.rawField(fieldMessageID), IDTagBare)
	case JMSCorrelationID:
		return spellID(f.correlationID[:0], s.rawField(fieldCorrelationID), "")
	case JMSTimestamp:
		return timeValue(s.rawField(fieldCreationTime), 0)
	case JMSType:
		return DecodeValue(s.rawField(fieldSubject))
	case JMSExpiration:
		return timeValue(s.rawField(fieldAbsoluteExpiry), f.expires)
	case JMSDeliveryTime:
		return timeValue(s.rawEntry(annotationsSection, deliveryAtAnnotation), f.Header(JMSTimestamp).Int)
	case JMSRedelivered:
		return Value{Kind: KindBool, Int: int64(min(f.earlierDeliveries, 1))}
	case JMSXGroupID:
		return DecodeValue(s.rawField(fieldGroupID))
	case JMSXGroupSeq:
		// JMS has an int here, which travels as a uint with the same bits.
		if v := DecodeValue(s.rawField(fieldGroupSequence)); v.Kind == KindLong {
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
	return DecodeValue(f.sections.rawEntry(appPropertiesSection, name))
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

// DecodeValue reads one whole encoded value, or none, as JMS sees it. An unsigned number takes the narrowest Java type
// that holds it. The result aliases raw.
func DecodeValue(raw []byte) Value {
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
	if v := DecodeValue(raw); v.Kind == KindLong && v.Int != 0 {
		return v
	}
	return Value{Kind: KindLong, Int: fallback}
}
