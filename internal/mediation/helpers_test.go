package mediation_test

import (
	"bytes"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/mediation"
	"busway/internal/message"
)

type (
	steps = []mediation.Step
	props = map[string]any
)

// example is the mediation that the documentation opens with.
var example = steps{
	{Drop: "properties.test == true"},
	set("tier", "json.total > 1000.0 ? 'gold' : 'standard'"),
	{Route: "properties.region == 'eu' ? 'orders@Bus2' : ''"},
}

func set(name, expression string) mediation.Step {
	return mediation.Step{Set: []mediation.Assignment{assign(name, expression)}}
}

func assign(name, expression string) mediation.Assignment {
	return mediation.Assignment{Name: name, Expression: expression}
}

func compile(t testing.TB, s ...mediation.Step) *mediation.Mediation {
	t.Helper()
	m, mistakes := mediation.Compile(s)
	if mistakes != nil {
		t.Fatalf("mistakes: %v", mistakes)
	}
	return m
}

func data(body string) [][]byte { return [][]byte{[]byte(body)} }

func encode(t testing.TB, m amqp.Message) []byte {
	t.Helper()
	b, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// input admits a message as an engine would, with a tail if it is large.
func input(t testing.TB, m amqp.Message) mediation.Input {
	t.Helper()
	b := encode(t, m)
	cut := min(len(b), message.InlineSize)
	admitted, _, err := message.Admit(b[:cut], cut == len(b), 1000)
	if err != nil {
		t.Fatal(err)
	}
	admitted.Level, admitted.Shared = message.AssuredPersistent, message.Shared{ID: 9}
	tail := b[cut:]
	if len(tail) > 0 {
		admitted.Tail = message.Tail{ID: 7, Size: int64(len(tail))}
	}
	return mediation.Input{Message: admitted, Destination: "orders", Topic: "fx/eur",
		ReadChunk: func(_ message.Tail, i int) ([]byte, error) {
			return tail[i*message.ChunkSize : min((i+1)*message.ChunkSize, len(tail))], nil
		}}
}

// apply also checks that the input is left alone, with any room behind it.
func apply(t testing.TB, in mediation.Input, s ...mediation.Step) (mediation.Result, error) {
	t.Helper()
	memory := in.Message.Data[:cap(in.Message.Data)]
	before := bytes.Clone(memory)
	result, err := compile(t, s...).Apply(in)
	if !bytes.Equal(memory, before) {
		t.Error("the input's bytes changed")
	}
	return result, err
}

// mediate returns what a consumer would get of a small message.
func mediate(t testing.TB, m amqp.Message, s ...mediation.Step) (out amqp.Message, result mediation.Result) {
	t.Helper()
	result, err := apply(t, input(t, m), s...)
	if err != nil {
		t.Fatal(err)
	}
	if err := out.UnmarshalBinary(result.Message.Data); err != nil {
		t.Fatal(err)
	}
	return out, result
}
