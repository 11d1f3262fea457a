package client

import (
	"reflect"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"busway/internal/amqp/wire"
)

func TestAnotherClientReadsOurMessage(t *testing.T) {
	created := time.UnixMilli(1_700_000_000_000)
	ours := Outgoing{
		Durable: true, Priority: new(uint8(7)), TTL: time.Minute, ID: []byte("ID:1"), CorrelationID: "c", ReplyTo: "replies",
		Created: created, Properties: wire.Map{{Key: "region", Value: "eu"}}, Body: []byte("héllo"), Text: true,
	}
	var got goamqp.Message
	if err := got.UnmarshalBinary(ours.append(nil)); err != nil {
		t.Fatal(err)
	}
	if want := (goamqp.MessageHeader{Durable: true, Priority: 7, TTL: time.Minute}); *got.Header != want {
		t.Errorf("header is %+v", got.Header)
	}
	if p := got.Properties; p.MessageID != "ID:1" || p.CorrelationID != "c" || *p.ReplyTo != "replies" || !p.CreationTime.Equal(created) {
		t.Errorf("properties are %+v", p)
	}
	if got.ApplicationProperties["region"] != "eu" || got.Value != "héllo" {
		t.Errorf("got %+v", got)
	}
}

func TestWeReadAnotherClientsMessage(t *testing.T) {
	for _, c := range []struct {
		theirs goamqp.Message
		want   Body
	}{
		{goamqp.Message{}, Body{Type: NoBody}},
		{goamqp.Message{Value: "text"}, Body{Type: TextBody, Bytes: []byte("text")}},
		{goamqp.Message{Value: []byte{1}}, Body{Type: BytesBody, Bytes: []byte{1}}},
		{goamqp.Message{Data: [][]byte{{1}, {2, 3}}}, Body{Type: BytesBody, Bytes: []byte{1, 2, 3}}},
		{goamqp.Message{Value: int64(-5)}, Body{Type: ValueBody, Value: int64(-5)}},
		{goamqp.Message{Sequence: [][]any{{"a"}, {true}}}, Body{Type: SequenceBody, Value: []any{"a", true}}},
	} {
		c.theirs.Header = &goamqp.MessageHeader{Durable: true, Priority: 9, DeliveryCount: 2}
		c.theirs.Properties = &goamqp.MessageProperties{MessageID: uint64(12), ReplyToGroupID: new("last")}
		c.theirs.Footer = goamqp.Annotations{"x-sum": "1"}
		encoded, err := c.theirs.MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		want := Incoming{Durable: true, Priority: 9, DeliveryCount: 2, ID: uint64(12), ReplyToGroupID: "last", Body: c.want}
		if got, err := Decode(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		if got, err := DecodeBody(encoded); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("got body %+v, %v; want %+v", got, err, c.want)
		}
		if _, err := Decode(encoded[:len(encoded)-1]); err == nil {
			t.Errorf("%+v was decoded without its last byte", c.want)
		}
	}
}

func TestPlainMessagesCostNoAllocation(t *testing.T) {
	m := Outgoing{Durable: true, ID: []byte("ID:1"), Created: time.Now(), Body: make([]byte, 1024)}
	var encoded []byte
	if n := testing.AllocsPerRun(100, func() {
		encoded = m.append(encoded[:0])
		_, _ = DecodeBody(encoded)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
