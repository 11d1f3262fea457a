package convert

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"unicode"
	"unicode/utf8"

	amqp "busway/internal/amqp/wire"
	"busway/internal/message"
	"busway/internal/mq/wire"
)

// An mqID is a MsgId, a CorrelId or a GroupId. All zeros means none.
//
// Invariant: packID(id.spell()) == id, so an MQ program always gets its own ID back. The reverse holds for every JMS ID
// that can be made to fit, so that a JMS program gets its own back too, though no engine remembers it.
type mqID [wire.IDSize]byte

// The first byte of a packed ID. None of them occurs in UTF-8.
const (
	packedUlong = 0xfa + iota
	packedQpid  // a UUID and four varints
	packedUUID  // plus the index in uuidPrefixes
)

const (
	uuidLength = 36
	// qpidSeparators stand before the four numbers of Qpid JMS's ID:<uuid>:<connection>:<session>:<producer>-<message>.
	qpidSeparators = ":::-"
)

var uuidPrefixes = [...]string{"", message.IDPrefix, message.IDTagUUID}

func cutPrefix(text []byte, prefix string) ([]byte, bool) {
	if len(text) < len(prefix) || string(text[:len(prefix)]) != prefix {
		return text, false
	}
	return text[len(prefix):], true
}

// packID turns an ID, as JMS spells a correlation ID, into MQ's.
func packID(text []byte) (id mqID) {
	if digits, ok := cutPrefix(text, message.IDTagBinary); ok && decodeHex(id[:], digits) {
		return id
	}
	if digits, ok := cutPrefix(text, message.IDPrefix); ok && len(digits) == 2*len(id) && decodeHex(id[:], digits) {
		return id
	}
	// Only what comes back the same counts as packed: an upper-case UUID or a number with a leading zero does not.
	var room [80]byte
	if id = packStructured(text); id != (mqID{}) && bytes.Equal(id.appendUnpacked(room[:0]), text) {
		return id
	}
	if id = (mqID{}); len(text) <= len(id) && isPlainText(text) {
		copy(id[:], text)
		return id
	}
	sum := sha256.Sum256(text)
	return mqID(sum[:])
}

func decodeHex(into, digits []byte) bool {
	if len(digits) > 2*len(into) {
		return false
	}
	_, err := hex.Decode(into, digits)
	return err == nil
}

func isPlainText(text []byte) bool {
	_, tagged := cutPrefix(text, message.IDTagPrefix)
	return !tagged && utf8.Valid(text) && !bytes.ContainsFunc(text, unicode.IsControl)
}

// packStructured packs an ID that looks like one of the known shapes. It is the caller that checks the result.
func packStructured(text []byte) (id mqID) {
	if digits, ok := cutPrefix(text, message.IDTagUlong); ok {
		n, _ := strconv.ParseUint(string(digits), 10, 64)
		binary.BigEndian.AppendUint64(append(id[:0], packedUlong), n)
		return id
	}
	for i, prefix := range uuidPrefixes {
		rest, ok := cutPrefix(text, prefix)
		if !ok || len(rest) < uuidLength || !decodeUUID(id[1:17], rest) {
			continue
		}
		if rest = rest[uuidLength:]; len(rest) == 0 {
			id[0] = packedUUID + byte(i)
			return id
		}
		id[0] = packedQpid
		numbers := id[17:17]
		for len(rest) > 0 && len(numbers) <= len(id[17:]) {
			n := uint64(0)
			for rest = rest[1:]; len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9'; rest = rest[1:] {
				n = n*10 + uint64(rest[0]-'0')
			}
			numbers = binary.AppendUvarint(numbers, n) // if that outgrows id, id will not unpack to text
		}
		return id
	}
	return mqID{}
}

// uuidGroups are the sizes in bytes of the groups of a UUID's text.
var uuidGroups = [...]int{4, 2, 2, 2, 6}

func decodeUUID(into, text []byte) bool {
	for _, size := range uuidGroups {
		if !decodeHex(into, text[:2*size]) {
			return false
		}
		into, text = into[size:], text[min(2*size+1, len(text)):]
	}
	return true
}

func appendUUID(b, uuid []byte) []byte { return amqp.UUID(uuid).Spell(b) }

// appendUnpacked appends what id would stand for if packStructured had made it.
func (id *mqID) appendUnpacked(b []byte) []byte {
	switch kind := int(id[0]); {
	case kind == packedUlong:
		b = strconv.AppendUint(append(b, message.IDTagUlong...), binary.BigEndian.Uint64(id[1:]), 10)
	case kind == packedQpid:
		b = appendUUID(append(b, message.IDPrefix...), id[1:])
		numbers := id[17:]
		for i := range len(qpidSeparators) {
			n, size := binary.Uvarint(numbers)
			if size <= 0 {
				return nil
			}
			b, numbers = strconv.AppendUint(append(b, qpidSeparators[i]), n, 10), numbers[size:]
		}
	case kind >= packedUUID && kind < packedUUID+len(uuidPrefixes):
		b = appendUUID(append(b, uuidPrefixes[kind-packedUUID]...), id[1:])
	}
	return b
}

// spell returns the ID as JMS spells a correlation ID, in room if it fits. It is empty for no ID.
func (id *mqID) spell(room []byte) []byte {
	if *id == (mqID{}) {
		return nil
	}
	if text := id.appendUnpacked(room[:0]); len(text) > 0 && packID(text) == *id {
		return text
	}
	// A queue manager's own IDs start so, and now and then the rest happens to be printable too.
	text := bytes.TrimRight(id[:], "\x00")
	if _, generated := cutPrefix(text, "AMQ "); !generated && isPlainText(text) {
		return append(room[:0], text...)
	}
	return id.appendHex(room[:0])
}

func (id *mqID) appendHex(b []byte) []byte {
	return hex.AppendEncode(append(b, message.IDPrefix...), id[:])
}

// spellWith is spell for an ID that an MQRFH2 gives whole. That is stale if a program has copied the header and
// changed the descriptor, so it counts only if the two agree.
func (id *mqID) spellWith(whole, room []byte) []byte {
	if len(whole) == 0 || bytes.Equal(whole, id.appendHex(room[:0])) {
		return id.spell(room)
	}
	var cut mqID // as MQ's JMS client shortens it
	if copy(cut[:], whole); *id == (mqID{}) || *id == cut || *id == packID(whole) {
		return whole
	}
	return id.spell(room)
}

// belongsInFolder reports whether an MQRFH2 should give an ID whole. MQ's JMS client takes what starts with "ID:" for
// hexadecimal, so such an ID is left out if its 24 bytes are enough to restore it.
func belongsInFolder(text []byte) bool {
	if _, ok := cutPrefix(text, message.IDPrefix); !ok {
		return len(text) > 0
	}
	var room [80]byte
	id := packID(text)
	return !bytes.Equal(id.spell(room[:0]), text)
}
