package sim

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/message"
)

// A Trait changes a message that is being made.
type Trait func(*amqp.Message)

// Message returns a durable message whose ID is name. Its body follows from that and its size, so Intact can check it.
func Message(name string, traits ...Trait) *amqp.Message {
	m := amqp.NewMessage(Body(name, len(name)))
	m.Header = &amqp.MessageHeader{Durable: true, Priority: message.DefaultPriority}
	m.Properties = &amqp.MessageProperties{MessageID: name}
	for _, trait := range traits {
		trait(m)
	}
	return m
}

// Series returns n messages, named prefix0, prefix1 and so on.
func Series(prefix string, n int, traits ...Trait) (messages []*amqp.Message) {
	for i := range n {
		messages = append(messages, Message(fmt.Sprint(prefix, i), traits...))
	}
	return messages
}

// Body returns the body for a name and size. It repeats with an odd period, so no chunk can stand in for its neighbour.
func Body(name string, size int) []byte {
	unit := fmt.Appendf(nil, "%s/%d;", name, size)
	unit = append(unit, make([]byte, 1-len(unit)%2)...)
	return bytes.Repeat(unit, size/len(unit)+1)[:size]
}

// Size sets the size of the body, in bytes.
func Size(bytes int) Trait { return func(m *amqp.Message) { m.Data[0] = Body(Name(m), bytes) } }

// Priority sets the priority.
func Priority(p uint8) Trait { return func(m *amqp.Message) { m.Header.Priority = p } }

// Lifetime sets the time to live.
func Lifetime(d time.Duration) Trait { return func(m *amqp.Message) { m.Header.TTL = d } }

// ReplyTo sets the address for an answer.
func ReplyTo(address string) Trait { return func(m *amqp.Message) { m.Properties.ReplyTo = &address } }

// To sets the address, for an anonymous producer.
func To(address string) Trait { return func(m *amqp.Message) { m.Properties.To = &address } }

// Name returns the name that a message was made with.
func Name(m *amqp.Message) string { return fmt.Sprint(m.Properties.MessageID) }

// Intact reports whether a message has the body that it was made with.
func Intact(m *amqp.Message) bool { return bytes.Equal(m.GetData(), Body(Name(m), len(m.GetData()))) }

// Expect fails the test unless got is the wanted messages, intact and in order.
func Expect(t *testing.T, got []*amqp.Message, want ...*amqp.Message) {
	t.Helper()
	same := func(a, b *amqp.Message) bool { return Name(a) == Name(b) && bytes.Equal(a.GetData(), b.GetData()) }
	if slices.EqualFunc(got, want, same) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && same(got[at], want[at]) {
		at++
	}
	t.Fatalf("got %d messages and wanted %d; from number %d on, got %v and wanted %v", len(got), len(want), at, few(got[at:]), few(want[at:]))
}

func few(messages []*amqp.Message) (names []string) {
	for _, m := range messages[:min(len(messages), 8)] {
		names = append(names, Name(m))
	}
	return names
}
