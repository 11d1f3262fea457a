package selector

import (
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"busway/internal/message"
	"busway/test/fuzz"
)

// Any selector, on any message, obeys the laws of logic and is not hidden from it by its index key.
func FuzzAnySelectorIsConsistentOnAnyMessage(f *testing.F) {
	data, err := (&amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 7}, Annotations: amqp.Annotations{"x-opt-delivery-time": int64(5)},
		Properties: &amqp.MessageProperties{MessageID: amqp.UUID{1}, CorrelationID: "c", UserID: []byte("u"), Subject: new("t"),
			CreationTime: new(time.UnixMilli(1)), GroupID: new("g"), GroupSequence: new(uint32(2))},
		ApplicationProperties: map[string]any{"a": int16(-1), "b": true, "d": 0.5, "s": "é%", "u": uint64(1 << 63)},
	}).MarshalBinary()
	if err != nil {
		f.Fatal(err)
	}
	for _, source := range []string{"a * u / 0 < d % 2 OR b", "s + JMSType LIKE '_!%%' ESCAPE '!'", "JMSCorrelationID = 'c' AND JMSMessageID NOT IN ('x')",
		"JMSXGroupSeq BETWEEN JMSTimestamp AND JMSDeliveryTime - JMSExpiration AND JMSXUserID <> JMSXGroupID AND JMSDeliveryMode = 'PERSISTENT'"} {
		f.Add(source, data)
	}
	f.Fuzz(func(t *testing.T, source string, data []byte) {
		s, err := Parse(source)
		if err != nil || s == nil {
			return
		}
		m := &message.Message{Data: data} // another engine's messages have not been admitted here
		var matches bool
		fuzz.AllocatesAtMost(t, MaxLength*strings.Count(source, "+")+8*len(data)*len(source), func() { matches = s.Matches(m, 0) })
		if id, correlation := m.IDKeys(); matches && s.IndexKey() != 0 && s.IndexKey() != id && s.IndexKey() != correlation {
			t.Fatalf("the key %#x would hide a message that matches", s.IndexKey())
		}
		for law, want := range map[string]bool{"NOT NOT (§\n)": matches, "(§\n) AND (§\n)": matches, "FALSE OR (§\n)": matches, "(§\n) AND NOT (§\n)": false} {
			if other, err := Parse(strings.ReplaceAll(law, "§", source)); err == nil && other.Matches(m, 0) != want {
				t.Fatalf("%q is not %v", law, want)
			}
		}
	})
}

// A selector sees each property with the value that a stock client decodes.
func FuzzASelectorSeesThePropertiesThatAStockClientDoes(f *testing.F) {
	for _, value := range []any{"it's", true, int8(-1), uint16(300), int32(-70000), int64(1) << 40, uint32(1) << 31, float32(0.1), 1e300, nil} {
		f.Add(newMessage(f, properties{"a": 1.5, "p": value}).Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var stock amqp.Message
		m, _, err := message.Admit(data, true, 0)
		// Where a key comes twice, a selector takes the first, and a map the last.
		if err != nil || strings.Count(string(data), "\x01p") != 1 || !fuzz.Decodes(data, stock.UnmarshalBinary) {
			return
		}
		value, found := stock.ApplicationProperties["p"]
		switch v := reflect.ValueOf(value); {
		case !found:
		case value == nil:
			check(t, &m, yes, "p IS NULL")
		case v.Kind() == reflect.Bool:
			check(t, &m, truthOf(v.Bool()), "p")
		case v.Kind() == reflect.String && utf8.ValidString(v.String()):
			check(t, &m, yes, "p = '"+strings.ReplaceAll(v.String(), "'", "''")+"'")
		case v.CanInt():
			check(t, &m, yes, "p = "+strconv.FormatInt(v.Int(), 10)+"L")
		case v.CanUint() && int64(v.Uint()) >= 0:
			check(t, &m, yes, "p = "+strconv.FormatUint(v.Uint(), 10)+"L")
		case v.CanFloat() && v.Float()-v.Float() == 0: // it is finite
			check(t, &m, yes, "p = "+strconv.FormatFloat(v.Float(), 'e', -1, 64))
		}
	})
}
