package message

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"

	"busway/internal/amqp/wire"
)

// The tags with which JMS spells an AMQP ID as a string.
const (
	IDPrefix    = "ID:"
	IDTagPrefix = "ID:AMQP_"
	idTagString = IDTagPrefix + "STRING:"
	IDTagBare   = IDTagPrefix + "NO_PREFIX:"
	IDTagUUID   = IDTagPrefix + "UUID:"
	IDTagUlong  = IDTagPrefix + "ULONG:"
	IDTagBinary = IDTagPrefix + "BINARY:"
)

func startsWith(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

func isTagged(id []byte) bool {
	return startsWith(id, IDTagPrefix) && (startsWith(id, idTagString) || startsWith(id, IDTagBare) ||
		startsWith(id, IDTagUUID) || startsWith(id, IDTagUlong) || startsWith(id, IDTagBinary))
}

// spellID returns an encoded ID as JMS spells it, in b if need be. plainTag goes before a string that lacks "ID:".
func spellID(b, raw []byte, plainTag string) Value {
	r := wire.NewReader(raw)
	switch code := r.Code(); {
	case isTextCode(code):
		switch id := r.Text(); {
		case isTagged(id):
			b = append(append(b, idTagString...), id...)
		case plainTag == "" || startsWith(id, IDPrefix):
			b = id
		default:
			b = append(append(b, plainTag...), id...)
		}
	case code == wire.CodeUUID:
		b = r.UUID().Spell(append(b, IDTagUUID...))
	case code == wire.CodeUlong0 || code == wire.CodeSmallUlong || code == wire.CodeUlong,
		code == wire.CodeUint0 || code == wire.CodeSmallUint || code == wire.CodeUint:
		b = strconv.AppendUint(append(b, IDTagUlong...), r.Ulong(), 10)
	case code == wire.CodeBinary8 || code == wire.CodeBinary32:
		const digits = "0123456789ABCDEF"
		b = append(b, IDTagBinary...)
		for _, c := range r.Binary() {
			b = append(b, digits[c>>4], digits[c&0xf])
		}
	default:
		return Value{}
	}
	return Value{Kind: KindID, Text: b}
}

// appendID is the reverse of spellID. What does not keep the promise of its tag is taken as a string.
func appendID(b, id []byte) []byte {
	switch {
	case !startsWith(id, IDTagPrefix):
	case startsWith(id, idTagString):
		id = id[len(idTagString):]
	case startsWith(id, IDTagBare):
		id = id[len(IDTagBare):]
	case startsWith(id, IDTagUlong):
		if n, err := strconv.ParseUint(string(id[len(IDTagUlong):]), 10, 64); err == nil {
			return wire.AppendUlong(b, n)
		}
	case startsWith(id, IDTagBinary):
		if raw, err := hex.AppendDecode(nil, id[len(IDTagBinary):]); err == nil {
			return wire.AppendBinary(b, raw)
		}
	case startsWith(id, IDTagUUID):
		raw, err := hex.AppendDecode(nil, bytes.ReplaceAll(id[len(IDTagUUID):], []byte{'-'}, nil))
		if err == nil && len(raw) == len(wire.UUID{}) {
			return append(append(b, wire.CodeUUID), raw...)
		}
	}
	return wire.AppendString(b, id)
}

// BareID strips the tags that JMS puts before an ID that is a string. Two spellings of one ID are equal once bare.
func BareID(id []byte) []byte {
	for {
		switch {
		case startsWith(id, idTagString):
			id = id[len(idTagString):]
		case startsWith(id, IDTagBare):
			id = id[len(IDTagBare):]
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
	return tag == "" || tag == IDTagUUID || tag == IDTagUlong || tag == IDTagBinary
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
