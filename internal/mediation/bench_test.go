package mediation_test

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
)

func BenchmarkApply(b *testing.B) {
	in := input(b, amqp.Message{
		Header:                &amqp.MessageHeader{Durable: true},
		Properties:            &amqp.MessageProperties{MessageID: "ID:5f0c7a52-93be-4d1e:1:1:1-1000", To: new("orders")},
		ApplicationProperties: props{"test": false},
		Data:                  data(`{"id": 1, "total": 1200.5, "items": [1, 2, 3], "note": "` + strings.Repeat("x", 198) + `"}`),
	})
	tier := set("tier", "properties.region == 'eu' ? 'gold' : 'standard'")
	for _, c := range []struct {
		name  string
		steps steps
	}{
		{"drop", example[:1]},
		{"set", steps{tier}},
		{"drop and set", steps{example[0], tier}},
		{"example", example},
		{"loop", steps{{Drop: "json.items.exists(n, n > 5)"}}},
		{"body", steps{{Body: "{'order': json.id}"}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := compile(b, c.steps...)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := m.Apply(in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
