package selector

import (
	"testing"

	"busway/internal/amqp/wire"
	"busway/internal/message"
)

const mixedSelector = "JMSPriority > 4 AND (amount * 2 BETWEEN 10 AND 1000 OR urgent) AND region IN ('emea', 'apac')"

// commonSelectors all match commonMessage.
var commonSelectors = []struct{ name, source string }{
	{"equal", "region = 'emea'"},
	{"correlation", "JMSCorrelationID = 'order-17'"},
	{"uuid", "JMSMessageID = 'ID:AMQP_UUID:01000000-0000-0000-0000-000000000000'"},
	{"like", "customer LIKE 'A%_ing%Ltd'"},
	{"in10000", "region IN (" + numbered("'%d'", ",", 10_000) + ", 'emea')"},
	{"mixed", mixedSelector},
}

func commonMessage(t testing.TB) *message.Message {
	return newMessage(t, properties{"amount": 120.5, "customer": "Acme Trading and Shipping Company (Holdings) Ltd", "region": "emea", "urgent": false},
		wire.UUID{1}, nil, "orders", nil, nil, "order-17")
}

func TestMatchesDoesNotAllocate(t *testing.T) {
	m := commonMessage(t)
	for _, c := range commonSelectors {
		s := mustParse(t, c.source)
		if n := testing.AllocsPerRun(10, func() { s.Matches(m, 0) }); n != 0 {
			t.Errorf("%s: %v allocations", c.name, n)
		}
	}
}

func BenchmarkMatches(b *testing.B) {
	m := commonMessage(b)
	for _, c := range commonSelectors {
		b.Run(c.name, func(b *testing.B) {
			s := mustParse(b, c.source)
			b.ReportAllocs()
			for b.Loop() {
				if !s.Matches(m, 0) {
					b.Fatal("no match")
				}
			}
		})
	}
}

func BenchmarkParse(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		mustParse(b, mixedSelector)
	}
}
