package message_test

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/message"
)

func fieldsSection(descriptor uint64, v any) []byte {
	return wire.AppendAny(wire.AppendDescriptor(nil, descriptor), v)
}

func admitFields(t *testing.T, sections ...[]byte) *message.Message {
	t.Helper()
	const now = 1000
	m, _, err := message.Admit(bytes.Join(append(sections, fieldsSection(wire.DescValue, "body")), nil), true, now)
	if err != nil {
		t.Fatal(err)
	}
	return &m
}

func withIDs(t *testing.T, messageID, correlationID any) *message.Message {
	t.Helper()
	return admitFields(t, fieldsSection(wire.DescProperties, []any{messageID, nil, nil, nil, nil, correlationID}))
}

// withEncoded returns a message whose property p has the given encoding, behind a key that is no string.
func withEncoded(t *testing.T, encoded []byte) *message.Message {
	t.Helper()
	b, mark := wire.BeginMap(wire.AppendDescriptor(nil, wire.DescApplicationProperties))
	b = wire.AppendString(wire.AppendString(wire.AppendLong(b, 1), "p"), "p")
	return admitFields(t, wire.EndMap(append(b, encoded...), mark, 2))
}

func textValue(s string) message.Value { return message.Value{Kind: message.KindText, Text: []byte(s)} }
func intValue(n int64) message.Value   { return message.Value{Kind: message.KindInt, Int: n} }
func longValue(n int64) message.Value  { return message.Value{Kind: message.KindLong, Int: n} }

func TestHeadersAsJMSSeesThem(t *testing.T) {
	empty := admitFields(t).Fields(0)
	full := admitFields(t,
		fieldsSection(wire.DescHeader, []any{true, uint8(200)}),
		fieldsSection(wire.DescMessageAnnotations, wire.Map{{Key: wire.Symbol("x-opt-delivery-time"), Value: int64(7000)}}),
		fieldsSection(wire.DescProperties, []any{nil, []byte("ann"), nil, "order", nil, nil, nil, nil,
			time.UnixMilli(9000), time.UnixMilli(500), "g", uint32(math.MaxUint32)}),
	).Fields(2)
	for header, want := range map[message.Header][2]message.Value{
		message.JMSDeliveryMode:   {textValue("NON_PERSISTENT"), textValue("PERSISTENT")},
		message.JMSPriority:       {intValue(4), intValue(9)},
		message.JMSMessageID:      {},
		message.JMSCorrelationID:  {},
		message.JMSTimestamp:      {longValue(0), longValue(500)},
		message.JMSType:           {{}, textValue("order")},
		message.JMSExpiration:     {longValue(0), longValue(9000)},
		message.JMSDeliveryTime:   {longValue(0), longValue(7000)},
		message.JMSRedelivered:    {{Kind: message.KindBool}, {Kind: message.KindBool, Int: 1}},
		message.JMSXGroupID:       {{}, textValue("g")},
		message.JMSXGroupSeq:      {{}, intValue(-1)},
		message.JMSXUserID:        {{}, textValue("ann")},
		message.JMSXDeliveryCount: {intValue(1), intValue(3)},
	} {
		if got := [2]message.Value{empty.Header(header), full.Header(header)}; !reflect.DeepEqual(got, want) {
			t.Errorf("header %d of an empty and a full message = %v, want %v", header, got, want)
		}
	}
}

func TestTimesThatAreNotSentAreWorkedOut(t *testing.T) {
	f := admitFields(t,
		fieldsSection(wire.DescHeader, []any{nil, nil, uint32(60)}),
		fieldsSection(wire.DescProperties, []any{9: time.UnixMilli(500)}),
	).Fields(0)
	if expiry, delivery := f.Header(message.JMSExpiration).Int, f.Header(message.JMSDeliveryTime).Int; expiry != 1060 || delivery != 500 {
		t.Errorf("expiration = %d and delivery time = %d, want 1060 and 500", expiry, delivery)
	}
}

func TestPropertyTypes(t *testing.T) {
	for _, c := range []struct {
		sent any
		want message.Value
	}{
		{nil, message.Value{}},
		{true, message.Value{Kind: message.KindBool, Int: 1}},
		{int8(-1), intValue(-1)},
		{int16(-300), intValue(-300)},
		{int32(1 << 20), intValue(1 << 20)},
		{uint8(255), intValue(255)},
		{uint16(65535), intValue(65535)},
		{uint32(math.MaxUint32), longValue(math.MaxUint32)},
		{int64(-1), longValue(-1)},
		{uint64(0), longValue(0)},
		{uint64(1 << 63), message.Value{Kind: message.KindDouble, Float: 1 << 63}},
		{time.UnixMilli(5), longValue(5)},
		{float32(0.5), message.Value{Kind: message.KindFloat, Float: 0.5}},
		{0.1, message.Value{Kind: message.KindDouble, Float: 0.1}},
		{"", textValue("")},
		{wire.Symbol("s"), textValue("s")},
		{[]byte("b"), message.Value{Kind: message.KindOpaque}},
		{[]any{"x"}, message.Value{Kind: message.KindOpaque}},
	} {
		f := withEncoded(t, wire.AppendAny(nil, c.sent)).Fields(0)
		if got := f.Property("p"); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%T %v reads as %v, want %v", c.sent, c.sent, got, c.want)
		}
		if got := f.Property("P"); got.Kind != message.KindNull {
			t.Errorf("an absent property reads as %v", got)
		}
	}
}

func TestIDSpellingsAndKeys(t *testing.T) {
	long := strings.Repeat("x", 300)
	for _, c := range []struct {
		sent                     any
		messageID, correlationID string // the latter is "" if they are the same
	}{
		{"ID:a:1", "ID:a:1", ""},
		{"ID:AMQP_OTHER:1", "ID:AMQP_OTHER:1", ""},
		{"ID:AMQP_ULONG:1", "ID:AMQP_STRING:ID:AMQP_ULONG:1", ""},
		{"ID:AMQP_NO_PREFIX:x", "ID:AMQP_STRING:ID:AMQP_NO_PREFIX:x", ""},
		{"x", "ID:AMQP_NO_PREFIX:x", "x"},
		{long, "ID:AMQP_NO_PREFIX:" + long, long},
		{uint64(math.MaxUint64), "ID:AMQP_ULONG:18446744073709551615", ""},
		{[]byte{0x0a, 0xff}, "ID:AMQP_BINARY:0AFF", ""},
		{wire.UUID{0: 0xab, 4: 1, 6: 2, 8: 3, 15: 0xf}, "ID:AMQP_UUID:ab000000-0100-0200-0300-00000000000f", ""},
	} {
		if c.correlationID == "" {
			c.correlationID = c.messageID
		}
		m := withIDs(t, c.sent, c.sent)
		f := m.Fields(0)
		if a, b := f.Header(message.JMSMessageID).Text, f.Header(message.JMSCorrelationID).Text; string(a) != c.messageID || string(b) != c.correlationID {
			t.Errorf("%v is spelled %s and %s, want %s and %s", c.sent, a, b, c.messageID, c.correlationID)
		}
		a, b := m.IDKeys()
		for _, spelling := range []string{c.messageID, c.correlationID} {
			if a == b || a != message.IDKey(message.JMSMessageID, []byte(spelling)) || b != message.IDKey(message.JMSCorrelationID, []byte(spelling)) {
				t.Errorf("the keys %#x and %#x are not those of %s", a, b, spelling)
			}
		}
	}
}

func TestStoredKeysNeverChange(t *testing.T) {
	m := withIDs(t, "a", "a")
	if a, b := m.IDKeys(); a != 0xe40c292d || b != 0xe40c292c {
		t.Errorf("IDKeys = %#x, %#x", a, b)
	}
	if key := m.DuplicateKey(""); string(key) != "\xa1a" {
		t.Errorf("DuplicateKey = %q", key)
	}
}

func TestAbsentFieldsHaveNoKeys(t *testing.T) {
	for _, m := range []*message.Message{admitFields(t), withIDs(t, nil, nil), withEncoded(t, wire.AppendNull(nil)), {Data: []byte("not AMQP")}} {
		if a, b := m.IDKeys(); a != 0 || b != 0 || m.DuplicateKey("") != nil || m.DuplicateKey("p") != nil {
			t.Errorf("%q has a key", m.Data)
		}
	}
}

func TestDuplicateKeysAreEqualOnlyForEqualValues(t *testing.T) {
	encode := func(values ...any) (encodings []string) {
		for _, v := range values {
			encodings = append(encodings, string(wire.AppendAny(nil, v)))
		}
		return encodings
	}
	groups := [][]string{
		append(encode(int8(1), int16(1), int32(1), int64(1), uint8(1), uint32(1), uint64(1)), "\x71\x00\x00\x00\x01"),
		append(encode(uint32(0), uint64(0), int64(0)), "\x52\x00"),
		append(encode("1", wire.Symbol("1")), "\xb1\x00\x00\x00\x011"),
		append(encode([]byte("1")), "\xb0\x00\x00\x00\x011"),
		append(encode(true), "\x56\x01"),
		encode(float32(1), 1.0), encode(false), encode(""), encode([]byte{}), encode(int64(-1)), encode(time.UnixMilli(1)),
		encode(uint64(math.MaxUint64)), encode(uint64(math.MaxUint64 - 1)), encode(wire.UUID{1}), encode(wire.UUID{2}),
	}
	owners := map[string]int{}
	for i, group := range groups {
		for _, encoded := range group {
			key := string(withEncoded(t, []byte(encoded)).DuplicateKey("p"))
			if owner, seen := owners[key]; key == "" || seen && owner != i {
				t.Errorf("%q has the key %q, as has group %d", encoded, key, owner)
			}
			owners[key] = i
		}
	}
	if len(owners) != len(groups) {
		t.Errorf("%d keys for %d values: %v", len(owners), len(groups), owners)
	}
}

func TestIDKeysDoesNotAllocate(t *testing.T) {
	m := withIDs(t, wire.UUID{1}, make([]byte, 24))
	if n := testing.AllocsPerRun(10, func() { m.IDKeys() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
