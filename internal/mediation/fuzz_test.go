package mediation_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/mediation"
	"busway/internal/message"
)

// FuzzApply checks that any admitted message is left alone, and gives an ordinary error or a well-formed message.
func FuzzApply(f *testing.F) {
	for _, m := range []amqp.Message{
		{ApplicationProperties: props{"region": "eu", "n": 1.5, "id": amqp.UUID{1}}, Data: data(`{"total": 1e3, "a": ["\u00e9", null]}`)},
		{Annotations: amqp.Annotations{jmsType: int8(2)}, Value: props{"total": 1, "array": []int32{1}, "list": []any{true}}},
		{Properties: &amqp.MessageProperties{MessageID: uint64(1), ContentType: new("text/plain")}, Value: "[-0.5, true]"},
		{Header: &amqp.MessageHeader{Durable: true}, Sequence: [][]any{{1}, {"a"}}, Footer: amqp.Annotations{"x": 1}},
	} {
		f.Add(encode(f, m))
	}
	mediations := []*mediation.Mediation{
		compile(f, example...),
		compile(f, mediation.Step{Body: "[json]"}, mediation.Step{Body: "json"}),
		compile(f, mediation.Step{Body: "properties"}, set("n", "null")),
		compile(f, mediation.Step{Body: "body + b'x'"}, set("size", "size(body)")),
		compile(f, mediation.Step{Selector: "n > 1", Body: "text.upperAscii()"}, set("region", "properties.id")),
		compile(f, set("all", "message_id + correlation_id + reply_to + subject + user_id + group_id + content_type + "+
			"string(priority + group_sequence + creation_time)")),
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		admitted, _, err := message.Admit(sent, true, 1000)
		if err != nil {
			return
		}
		before := bytes.Clone(admitted.Data)
		for i, m := range mediations {
			result, err := m.Apply(mediation.Input{Message: admitted})
			if !bytes.Equal(admitted.Data, before) {
				t.Fatalf("mediation %d changed its input", i)
			}
			if err != nil {
				// This is how CEL reports a panic.
				if strings.Contains(err.Error(), "internal error") {
					t.Fatalf("mediation %d: %v", i, err)
				}
			} else if _, _, err := message.Admit(result.Message.Data, true, 1000); err != nil {
				t.Fatalf("mediation %d made a malformed message: %v", i, err)
			}
		}
	})
}
