package selector

import (
	"maps"
	"slices"
	"testing"

	"busway/internal/amqp/wire"
	"busway/internal/message"
)

type properties map[string]any

// newMessage returns a message with these application properties, and these fields in AMQP's properties section.
func newMessage(t testing.TB, props properties, fields ...any) *message.Message {
	t.Helper()
	var pairs wire.Map
	for _, name := range slices.Sorted(maps.Keys(props)) {
		pairs = append(pairs, wire.Pair{Key: name, Value: props[name]})
	}
	b := wire.AppendAny(wire.AppendDescriptor(nil, wire.DescHeader), []any{true, uint8(7)})
	b = wire.AppendAny(wire.AppendDescriptor(b, wire.DescProperties), fields)
	b = wire.AppendAny(wire.AppendDescriptor(b, wire.DescApplicationProperties), pairs)
	m, _, err := message.Admit(wire.AppendAny(wire.AppendDescriptor(b, wire.DescValue), "body"), true, 0)
	if err != nil {
		t.Fatal(err)
	}
	return &m
}

func withIDs(t testing.TB, messageID, correlationID any) *message.Message {
	t.Helper()
	return newMessage(t, nil, messageID, nil, nil, nil, nil, correlationID)
}

func mustParse(t testing.TB, source string) *Selector {
	t.Helper()
	s, err := Parse(source)
	if err != nil {
		t.Fatalf("%.80q: %v", source, err)
	}
	return s
}

// check tells false from unknown as a user would, by whether the negation selects the message.
func check(t *testing.T, m *message.Message, want truth, sources ...string) {
	t.Helper()
	for _, source := range sources {
		got := unknown
		if mustParse(t, source).Matches(m, 0) {
			got = yes
		} else if mustParse(t, "NOT ("+source+")").Matches(m, 0) {
			got = no
		}
		if names := [...]string{no: "false", unknown: "unknown", yes: "true"}; got != want {
			t.Errorf("%.80q is %s, want %s", source, names[got], names[want])
		}
	}
}
