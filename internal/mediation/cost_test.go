package mediation_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/mediation"
)

func jsonList(element string, n int) string {
	return "[" + strings.Repeat(element+",", n-1) + element + "]"
}

func TestRunawayExpressionsFailInBoundedMemory(t *testing.T) {
	const (
		costly = "exceeds its cost limit"
		// In all, garbage included. With the race detector, size() makes four bytes of runes for each that it is charged.
		mostToTakeUp = 5 * mediation.MaxCost
	)
	long, numbers := strings.Repeat("a", 2<<20), jsonList("1", 5000)
	shared := "[[1]]" + strings.Repeat(".map(x, [x, x])", 50)
	var nested any
	for range mediation.MaxNesting + 1 {
		nested = []any{nested}
	}
	for _, c := range []struct {
		name, expression string
		body             any
		want             string
	}{
		{"nested loops", "[json.all(a, json.all(b, json.all(c, true)))]", numbers, costly},
		{"not absorbed", "[json.all(a, json.all(b, true)) || true]", numbers, costly},
		{"growing lists", "json.map(a, json.map(b, [a, b]))", numbers, costly},
		{"growing maps", "json.map(a, json.map(b, {a: b}))", numbers, costly},
		{"string doubling", "[text]" + strings.Repeat(".map(s, s + s)", 50), "ab", costly},
		{"list doubling", "[[1]]" + strings.Repeat(".map(l, l + l)", 50), "", costly},
		{"long sum", "text" + strings.Repeat(" + text", 100), long, costly},
		{"comparing shared values", shared + ".map(x, x == x)", "", costly},
		{"searching shared values", shared + ".map(x, x in [x])", "", costly},
		{"formatting shared values", "'%s'.format(" + shared + ")", "", costly},
		{"writing shared values", shared, "", "the new body takes more"},
		{"replace", "text.replace('', text)", long, costly},
		{"join", "text.split('').join(text)", long[:50_000], costly},
		{"split", "text.split('')", long, costly},
		{"indexOf", "[text.indexOf(text.substring(1000000) + 'b')]", long, costly},
		{"regex", "[text.matches('(a?){100}b')]", long, costly},
		{"search in a loop", "json.map(a, 2 in json)", numbers, costly},
		{"size in a loop", "json.map(a, size(text))", jsonList("1", 100_000), costly},
		{"key in a loop", "json.map(a, {'a': 1}[?text])", jsonList("1", 100_000), costly},
		{"deep JSON", "json", strings.Repeat("[", 100) + strings.Repeat("]", 100), "nest more than"},
		{"bottomless JSON", "json", strings.Repeat("[", 1<<20), "exceeded max depth"},
		{"wide JSON", "json", jsonList(`{"a":1}`, 500_000), "more than 500000 values"},
		{"deep AMQP", "json", nested, "nest more than"},
		{"wide AMQP", "json", make([]any, 2<<20), "more than 500000 values"},
		{"long AMQP array", "json", make([]int8, 2<<20), "an array"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m, in := compile(t, mediation.Step{Body: c.expression}), input(t, amqp.Message{Value: c.body})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := m.Apply(in)
			runtime.ReadMemStats(&after)
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if taken := after.TotalAlloc - before.TotalAlloc; taken > mostToTakeUp {
				t.Errorf("it took up %d MiB", taken>>20)
			}
		})
	}
}

func TestOrdinaryWorkOnALargeBodyIsAffordable(t *testing.T) {
	body := jsonList(`{"sku": "A-1000", "description": "an ordinary line of an order", "count": 2, "price": 9.5}`, 40_000)
	in := input(t, amqp.Message{Data: data(body)})
	for _, expression := range []string{
		"json.filter(line, line.price * line.count > 10).map(line, line.sku).size() == 40000",
		"json.all(line, line.sku.startsWith('A') && line.sku != properties.banned)",
		"text.lowerAscii().replace('a-1000', 'b').contains('\"b\"')",
		"text.matches('A-\\\\d+')",
		"size(text.split(',', 2)) == 2",
	} {
		if result, err := apply(t, in, mediation.Step{Drop: expression}); err != nil || !result.Drop {
			t.Errorf("%s: %v, %v", expression, result.Drop, err)
		}
	}
}
