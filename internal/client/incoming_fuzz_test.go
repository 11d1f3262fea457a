package client_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/amqp/wire"
	"busway/internal/client"
	"busway/internal/message"
	"busway/test/fuzz"
)

// repeatedDescriptors returns an array of nulls whose descriptor is another such array, and so on down.
func repeatedDescriptors(depth int) []byte {
	descriptor := []byte{wire.CodeNull}
	if depth > 1 {
		descriptor = repeatedDescriptors(depth - 1)
	}
	return append(append([]byte{wire.CodeArray8, byte(len(descriptor) + 3), 100, wire.CodeDescribed}, descriptor...), wire.CodeNull)
}

// The commands and the admin API show any message as JSON, at a cost that its size bounds.
func FuzzAMessageIsShownAsAStockClientReadsIt(f *testing.F) {
	for _, m := range []amqp.Message{
		{Header: &amqp.MessageHeader{Durable: true, Priority: 7}, Properties: &amqp.MessageProperties{MessageID: uint64(1), Subject: new("s")}, Value: "text"},
		{ApplicationProperties: map[string]any{"a": []int32{1}}, Data: [][]byte{{1}, {2}}},
		{Sequence: [][]any{{map[any]any{1.5: amqp.UUID{1}}}}},
	} {
		data, err := m.MarshalBinary()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add(append(wire.AppendDescriptor(nil, wire.DescValue), repeatedDescriptors(3)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m client.Incoming
		var err error
		fuzz.AllocatesAtMost(t, 64<<20+2000*len(data), func() {
			if m, err = client.Decode(data); err != nil {
				return
			}
			if _, err := json.Marshal(client.JSONValue([]any{m.ID, m.Created, m.Annotations, m.Properties, m.Body.Value})); err != nil {
				t.Fatal(err)
			}
		})
		var stock amqp.Message
		if _, _, refused := message.Admit(data, true, 0); err != nil || refused != nil || !fuzz.Decodes(data, stock.UnmarshalBinary) {
			return
		}
		if h := stock.Header; h != nil && (m.Durable != h.Durable || m.DeliveryCount != h.DeliveryCount) {
			t.Fatalf("the header is %+v, want %+v", m, h)
		}
		if len(stock.Data) > 0 && stock.Value == nil && stock.Sequence == nil && m.Body.Type == client.BytesBody && !bytes.HasSuffix(bytes.Join(stock.Data, nil), m.Body.Bytes) {
			t.Fatalf("the body is %x, want %x", m.Body.Bytes, stock.Data)
		}
		if text, ok := stock.Value.(string); ok && m.Body.Type == client.TextBody && string(m.Body.Bytes) != text {
			t.Fatalf("the body is %q, want %q", m.Body.Bytes, text)
		}
	})
}
