package convert

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	amqp "busway/internal/amqp/wire"
	"busway/internal/message"
	"busway/internal/mq/wire"
)

// appendValue appends an element's value in AMQP's encoding. One that is not what its type says becomes a string,
// with ok false.
func appendValue(b []byte, e wire.Element) (out []byte, ok bool) {
	if null := string(e.Attribute("xsi:nil")); null == "true" || null == "1" {
		return amqp.AppendNull(b), true
	}
	if bytes.IndexByte(e.Content, '<') >= 0 {
		return amqp.AppendString(b, e.Content), false
	}
	text, dt := e.Text(), e.Attribute("dt")
	if len(dt) == 0 || string(dt) == "string" {
		return amqp.AppendString(b, text), true
	}
	if out, ok = appendTyped(b, dt, text); ok {
		return out, true
	}
	return amqp.AppendString(b, text), false
}

func appendTyped(b, dt, text []byte) ([]byte, bool) {
	trimmed := bytes.TrimSpace(text)
	switch string(dt) {
	case "boolean":
		v, err := strconv.ParseBool(string(trimmed))
		return amqp.AppendBool(b, v), err == nil
	case "i1":
		n, err := strconv.ParseInt(string(trimmed), 10, 8)
		return amqp.AppendByte(b, int8(n)), err == nil
	case "i2":
		n, err := strconv.ParseInt(string(trimmed), 10, 16)
		return amqp.AppendAny(b, int16(n)), err == nil
	case "i4":
		n, err := strconv.ParseInt(string(trimmed), 10, 32)
		return amqp.AppendInt(b, int32(n)), err == nil
	case "i8", "int":
		n, err := strconv.ParseInt(string(trimmed), 10, 64)
		return amqp.AppendLong(b, n), err == nil
	case "r4":
		x, err := strconv.ParseFloat(string(trimmed), 32)
		return amqp.AppendAny(b, float32(x)), err == nil
	case "r8":
		x, err := strconv.ParseFloat(string(trimmed), 64)
		return amqp.AppendDouble(b, x), err == nil
	case "bin.hex":
		b, err := hex.AppendDecode(amqp.AppendBinaryHead(b, len(trimmed)/2), trimmed)
		return b, err == nil
	case "char":
		r, size := utf8.DecodeRune(text)
		return amqp.AppendAny(b, amqp.Char(r)), size > 0 && size == len(text)
	}
	return b, false
}

// appendValueElement appends an element that holds a value, given in AMQP's encoding. attributes go before its type.
// A property cannot be a char, so only inBody keeps that type.
func appendValueElement(b, name, attributes, raw []byte, inBody bool) ([]byte, error) {
	var textRoom, attributeRoom [48]byte
	dt, text, err := spellValue(textRoom[:0], raw)
	switch {
	case err != nil:
		return nil, err
	case raw[0] == amqp.CodeNull:
		attributes = append(append(attributeRoom[:0], attributes...), " xsi:nil='true'"...)
	case dt != "" && (inBody || dt != "char"):
		attributes = append(append(append(append(attributeRoom[:0], attributes...), " dt='"...), dt...), '\'')
	}
	return wire.AppendElement(b, name, attributes, text), nil
}

var errNotUTF8 = errors.New("it is not valid UTF-8")

// spellValue returns a value's type in MQ, which is empty for a string, and its text. An unsigned number takes the
// narrowest signed type that always holds it.
func spellValue(room, raw []byte) (dt string, text []byte, err error) {
	v, r := message.DecodeValue(raw), amqp.NewReader(raw)
	switch code := raw[0]; {
	case v.Kind == message.KindNull:
		return "", nil, nil
	case v.Kind == message.KindText && !utf8.Valid(v.Text):
		return "", nil, errNotUTF8
	case v.Kind == message.KindText:
		return "", v.Text, nil
	case v.Kind == message.KindBool:
		dt = "boolean"
	case code == amqp.CodeByte:
		dt = "i1"
	case code == amqp.CodeShort, code == amqp.CodeUbyte:
		dt = "i2"
	case v.Kind == message.KindInt:
		dt = "i4"
	case v.Kind == message.KindLong:
		dt = "i8"
	case code == amqp.CodeUlong:
		return "", strconv.AppendUint(room, r.Ulong(), 10), nil
	case v.Kind == message.KindFloat:
		return "r4", appendFloat(room, v.Float, 32), nil
	case v.Kind == message.KindDouble:
		return "r8", appendFloat(room, v.Float, 64), nil
	case code == amqp.CodeBinary8, code == amqp.CodeBinary32:
		return "bin.hex", bytes.ToUpper(hex.AppendEncode(room, r.Binary())), nil
	case code == amqp.CodeUUID:
		return "", appendUUID(room, raw[1:]), nil
	case code == amqp.CodeChar && utf8.ValidRune(rune(binary.BigEndian.Uint32(raw[1:]))):
		return "char", utf8.AppendRune(room, rune(binary.BigEndian.Uint32(raw[1:]))), nil
	default:
		return "", nil, fmt.Errorf("MQ has no type for it (AMQP format code %#02x); it has none for lists, maps or decimals", code)
	}
	return dt, strconv.AppendInt(room, v.Int, 10), nil
}

// appendFloat spells a number so that Java reads it.
func appendFloat(b []byte, x float64, bits int) []byte {
	switch {
	case math.IsInf(x, 1):
		return append(b, "Infinity"...)
	case math.IsInf(x, -1):
		return append(b, "-Infinity"...)
	}
	return strconv.AppendFloat(b, x, 'G', -1, bits)
}

// A property's name becomes an element's. A character that may not be in one is written _xHHHH_, as SQL/XML does.
const escapeStart = "_x"

func isNameCharacter(r rune, first bool) bool {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', r == '_', r == '$': // XML forbids the last, but IBM's classes write it
		return true
	case r < 'À':
		return !first && strings.ContainsRune("0123456789-.", r)
	}
	// The ranges of XML 1.0, section 2.3, that hold the letters of living scripts.
	return r <= 0x2ff && r != '×' && r != '÷' || 0x370 <= r && r <= 0x1fff && r != 0x37e || 0x3001 <= r && r <= 0xd7ff
}

// cutEscape reads an escaped character at the start of name. size is 0 if there is none.
func cutEscape(name []byte) (r rune, size int) {
	const fewestDigits, mostDigits = 4, 6
	rest, ok := cutPrefix(name, escapeStart)
	if !ok {
		return 0, 0
	}
	digits, _, ended := bytes.Cut(rest[:min(len(rest), mostDigits+1)], []byte{'_'})
	if !ended || len(digits) < fewestDigits {
		return 0, 0
	}
	n, err := strconv.ParseUint(string(digits), 16, 31)
	if err != nil || !utf8.ValidRune(rune(n)) {
		return 0, 0
	}
	return rune(n), len(escapeStart) + len(digits) + 1
}

func appendElementName(b, name []byte) []byte {
	for at := 0; at < len(name); {
		r, size := utf8.DecodeRune(name[at:])
		if isNameCharacter(r, at == 0) && !mayReadAsEscape(name[at:]) {
			b = append(b, name[at:at+size]...)
		} else {
			b = fmt.Appendf(b, escapeStart+"%04X_", r)
		}
		at += size
	}
	return b
}

// mayReadAsEscape does not look for the closing underscore, which the escape of a later character could supply.
func mayReadAsEscape(name []byte) bool {
	var digits [2]byte
	rest, ok := cutPrefix(name, escapeStart)
	return ok && len(rest) >= 2*len(digits) && decodeHex(digits[:], rest[:2*len(digits)])
}

// propertyName is the reverse of appendElementName. The result may alias name.
func propertyName(name []byte) []byte {
	if !bytes.Contains(name, []byte(escapeStart)) {
		return name
	}
	b := make([]byte, 0, len(name))
	for len(name) > 0 {
		if r, size := cutEscape(name); size > 0 {
			b, name = utf8.AppendRune(b, r), name[size:]
		} else {
			b, name = append(b, name[0]), name[1:]
		}
	}
	return b
}

// A nameSet finds repeated keys, which an AMQP map must not have. It allocates nothing for a few.
type nameSet struct {
	few   [16][]byte
	count int
	more  map[string]struct{}
}

// add reports whether name is new.
func (s *nameSet) add(name []byte) bool {
	for _, seen := range s.few[:s.count] {
		if bytes.Equal(seen, name) {
			return false
		}
	}
	if s.count < len(s.few) {
		s.few[s.count] = name
		s.count++
		return true
	}
	if s.more == nil {
		s.more = map[string]struct{}{}
	}
	before := len(s.more)
	s.more[string(name)] = struct{}{}
	return len(s.more) > before
}
