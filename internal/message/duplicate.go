package message

import (
	"bytes"
	"encoding/binary"
	"math"

	"busway/internal/amqp/wire"
)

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
	switch v := DecodeValue(raw); {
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
