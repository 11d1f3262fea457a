package message_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/amqp/wire"
	"busway/internal/codec"
	"busway/internal/message"
)

const now = 1_000_000

func encode(t testing.TB, m amqp.Message) []byte {
	b, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func admit(t *testing.T, data []byte) (message.Message, message.Wishes) {
	t.Helper()
	m, w, err := message.Admit(data, true, now)
	if err != nil {
		t.Fatal(err)
	}
	return m, w
}

func deliver(m *message.Message, deliveries uint32, at int64) []byte {
	head, rest := m.Deliver(nil, "B@Y", deliveries, at)
	return slices.Concat(head, rest)
}

func decode(t *testing.T, data []byte) (m amqp.Message) {
	t.Helper()
	if err := m.UnmarshalBinary(data); err != nil {
		t.Fatal(err)
	}
	return m
}

// bare is the part of a message that no broker may change (3.2).
func bare() amqp.Message {
	return amqp.Message{
		Properties:            &amqp.MessageProperties{MessageID: "id", To: new("q"), ReplyTo: new("replies"), GroupID: new("g")},
		ApplicationProperties: map[string]any{"n": int16(7)},
		Data:                  [][]byte{[]byte("body")},
	}
}

func full() amqp.Message {
	m := bare()
	m.Header = &amqp.MessageHeader{Durable: true, Priority: 7, TTL: time.Minute, DeliveryCount: 3}
	m.DeliveryAnnotations = amqp.Annotations{"x-opt-hop": "only"}
	m.Annotations = amqp.Annotations{"x-opt-kept": "yes", message.RouteAnnotation: "forged"}
	return m
}

func TestTheHeadSaysHowAMessageIsRouted(t *testing.T) {
	jms := amqp.Annotations{"x-opt-jms-msg-type": int8(5)}
	until := func(ms int64) *amqp.MessageProperties {
		return &amqp.MessageProperties{AbsoluteExpiryTime: new(time.UnixMilli(ms))}
	}
	for name, c := range map[string]struct {
		sent     amqp.Message
		level    message.Level
		priority uint8
		expires  int64
	}{
		"no header":             {priority: 4},
		"durable":               {sent: amqp.Message{Header: &amqp.MessageHeader{Durable: true}}, level: message.AssuredPersistent},
		"not durable":           {sent: amqp.Message{Header: &amqp.MessageHeader{Priority: 200}}, level: message.ExpressNonpersistent, priority: 9},
		"JMS with no header":    {sent: amqp.Message{Annotations: jms}, level: message.ExpressNonpersistent, priority: 4},
		"durable JMS":           {sent: amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Annotations: jms}, level: message.AssuredPersistent},
		"absolute expiry":       {sent: amqp.Message{Properties: until(5)}, priority: 4, expires: 5},
		"expiry before 1970":    {sent: amqp.Message{Properties: until(-5000)}, priority: 4, expires: 1},
		"time to live prevails": {amqp.Message{Header: &amqp.MessageHeader{TTL: time.Second}, Properties: until(5)}, message.ExpressNonpersistent, 0, now + 1000},
	} {
		c.sent.Value = "body"
		if m, w := admit(t, encode(t, c.sent)); w.Level != c.level || m.Priority != c.priority || m.Expires != c.expires {
			t.Errorf("%s: level %v, priority %d, expires %d", name, w.Level, m.Priority, m.Expires)
		}
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	header, body := encode(t, amqp.Message{Header: &amqp.MessageHeader{}}), encode(t, amqp.Message{Value: "body"})
	for name, data := range map[string][]byte{
		"empty":                     nil,
		"only delivery annotations": encode(t, amqp.Message{DeliveryAnnotations: amqp.Annotations{"a": "b"}}),
		"not a section":             wire.AppendString(nil, "text"),
		"repeated":                  slices.Concat(header, header, body),
		"header after the body":     slices.Concat(body, header),
		"cut short":                 body[:len(body)-1],
		"header is not a list":      wire.AppendString(wire.AppendDescriptor(nil, wire.DescHeader), "text"),
		"head too large":            encode(t, amqp.Message{ApplicationProperties: map[string]any{"p": make([]byte, message.MaxHeadSize)}}),
	} {
		if _, _, err := message.Admit(data, true, now); err == nil {
			t.Errorf("%s: admitted", name)
		}
	}
}

func TestTheStartOfAMessageIsAdmittedOnceItReachesTheBody(t *testing.T) {
	sent := full()
	data := encode(t, sent)
	bodyStart := len(data) - len(encode(t, amqp.Message{Data: sent.Data}))
	for size := range len(data) {
		_, _, err := message.Admit(data[:size], false, now)
		if incomplete := errors.Is(err, message.ErrHeadIncomplete); size <= bodyStart && !incomplete || size >= len(data)-4 && err != nil {
			t.Errorf("%d of %d bytes: %v", size, len(data), err)
		}
	}
}

func TestDeliveryRewritesOnlyTheHeaderAndAnnotations(t *testing.T) {
	m, w := admit(t, encode(t, full()))
	if string(w.To) != "q" || !w.HasReplyTo {
		t.Errorf("the wishes are %+v", w)
	}
	if got := decode(t, m.Data); got.Header.DeliveryCount != 0 || got.DeliveryAnnotations != nil || len(got.Annotations) != 1 {
		t.Errorf("what an earlier hop wrote is kept: %+v", got)
	}
	m.Level = message.BestEffort
	packed := codec.NewReader((&message.Packer{Engine: "A@X"}).Pack(nil, m, now))
	if err := m.Unpack(&packed, now); err != nil {
		t.Fatal(err)
	}
	data := deliver(&m, 2, now+15_000)
	if !bytes.HasSuffix(data, encode(t, bare())) {
		t.Error("the bare message has changed")
	}
	got, at := decode(t, data), time.UnixMilli(now)
	if want := (amqp.MessageHeader{Durable: true, Priority: 7, TTL: 45 * time.Second, DeliveryCount: 2}); *got.Header != want {
		t.Errorf("the header is %+v", got.Header)
	}
	want := amqp.Annotations{"x-opt-kept": "yes", message.RouteAnnotation: []any{[]any{"A@X", at}, []any{"B@Y", at}}}
	if !reflect.DeepEqual(got.Annotations, want) {
		t.Errorf("the annotations are %+v", got.Annotations)
	}
}

func TestEditsKeepAllElse(t *testing.T) {
	m, _ := admit(t, encode(t, bare()))
	m.SetReplyTo("replies@X")
	m.MarkException(message.Exception{Reason: message.ReasonLimit, Text: "first", Destination: "p", Retry: "p@X"}, 1)
	m.MarkException(message.Exception{Reason: message.ReasonUnknownBus, Text: "second", Destination: "q", Retry: "q@X"}, 2)
	want := bare()
	want.Properties.ReplyTo, want.Annotations = new("replies@X"), amqp.Annotations{"x-opt-busway-retry": "p@X"}
	want.ApplicationProperties = map[string]any{"n": int16(7), "JMS_IBM_ExceptionReason": int32(38), "JMS_IBM_ExceptionMessage": "second",
		"JMS_IBM_ExceptionTimestamp": int64(2), "JMS_IBM_ExceptionProblemDestination": "q"}
	if got := decode(t, m.Data); !reflect.DeepEqual(got, want) || bytes.Contains(m.Data, []byte("first")) {
		t.Errorf("got %+v", got)
	}
}

func FuzzAnAdmittedMessageStaysWellFormedThroughEveryEdit(f *testing.F) {
	for _, m := range []amqp.Message{full(), bare(), {Value: "text"}, {Header: &amqp.MessageHeader{}}, {Sequence: [][]any{{1}}, Footer: amqp.Annotations{"a": 1}}} {
		f.Add(encode(f, m), true)
		f.Add(encode(f, m), false)
	}
	f.Fuzz(func(t *testing.T, data []byte, whole bool) {
		sent := bytes.Clone(data)
		m, _, err := message.Admit(data, whole, now)
		if err != nil {
			return
		}
		m.SetReplyTo("replies@X")
		m.MarkException(message.Exception{Text: "why"}, now)
		m.Level = message.BestEffort
		packed := codec.NewReader((&message.Packer{Engine: "A@X"}).Pack(nil, m, now))
		if err := m.Unpack(&packed, now); err != nil {
			t.Fatal(err)
		}
		again, w, err := message.Admit(deliver(&m, 1, now), whole, now)
		replyTo, _ := again.ReplyTo()
		if err != nil || !w.HasReplyTo || replyTo != "replies@X" || again.Priority != m.Priority {
			t.Fatalf("it comes back with reply-to %q and priority %d: %v", replyTo, again.Priority, err)
		}
		if !bytes.Equal(data, sent) {
			t.Fatal("the bytes that arrived have changed")
		}
	})
}

func FuzzARecordThatIsReadCanBeWrittenAndDelivered(f *testing.F) {
	m := message.Message{Data: encode(f, full()), Level: message.BestEffort, Priority: 9, Hops: 1, Target: "t", Arrived: now, Expires: now + 1,
		Tail: message.Tail{ID: 1, Size: 2}}
	packed := codec.NewReader((&message.Packer{Engine: "A@X"}).Pack(nil, m, now))
	if err := m.Unpack(&packed, now); err != nil {
		f.Fatal(err)
	}
	f.Add(append(m.AppendEnvelope(nil), m.Data...))
	f.Fuzz(func(t *testing.T, record []byte) {
		var m, again message.Message
		if m.UnmarshalRecord(record) != nil {
			return
		}
		if err := again.UnmarshalRecord(append(m.AppendEnvelope(nil), m.Data...)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v comes back as %+v: %v", m, again, err)
		}
		m.MarkException(message.Exception{}, now)
		if !bytes.Contains(deliver(&m, 1, now), []byte("JMS_IBM_ExceptionReason")) {
			t.Fatal("the exception is not delivered")
		}
	})
}
