package app

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	stock "github.com/Azure/go-amqp"

	"busway/internal/amqp"
)

func shapeError(data []byte, fragment int) (err error) {
	var s shape
	for at := 0; at < len(data); at += fragment {
		end := min(at+fragment, len(data))
		err = s.add(&amqp.Fragment{First: at == 0, More: end < len(data), Payload: data[at:end]})
	}
	return err
}

func richMessage(t testing.TB) []byte {
	t.Helper()
	data, err := (&stock.Message{
		Header: &stock.MessageHeader{Durable: true}, Properties: &stock.MessageProperties{UserID: []byte("alice")},
		ApplicationProperties: map[string]any{"k": "v"},
		Value:                 []any{nil, []any{}, map[string]any{"k": []any{1.5}}, []int32{}, []int32{1 << 20}, []string{strings.Repeat("s", 300)}},
	}).MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestShapes(t *testing.T) {
	value := func(b ...byte) []byte { return append([]byte{0, 0x53, 0x77}, b...) }
	nested := func(depth int) []byte {
		b := []byte{0x40}
		for range depth {
			b = slices.Concat([]byte{0xd0, 0, 0, byte((len(b) + 4) >> 8), byte(len(b) + 4), 0, 0, 0, 1}, b)
		}
		return value(b...)
	}
	rich := richMessage(t)
	for name, c := range map[string]struct {
		data  []byte
		fault string
	}{
		"every kind of value":       {rich, ""},
		"two data sections":         {bytes.Repeat([]byte{0, 0x53, 0x75, 0xa0, 1, 'x'}, 2), ""},
		"an array of many nulls":    {value(0xf0, 0, 0, 0, 5, 0xff, 0xff, 0xff, 0xff, 0x40), ""},
		"an array of described":     {value(0xe0, 7, 2, 0, 0x53, 9, 0x50, 1, 2), ""},
		"an array of lists":         {value(0xe0, 7, 2, 0xc0, 2, 1, 0x40, 1, 0), ""},
		"an array without its type": {value(0xe0, 1, 0), ""},
		"the deepest":               {nested(maxNesting), ""},
		"too deep":                  {nested(maxNesting + 1), "nested"},
		"cut short":                 {rich[:len(rich)-1], "cut short"},
		"a count too low":           {value(0xc0, 3, 1, 0x40, 0x40), "size"},
		"a count too high":          {slices.Concat(value(0xc0, 2, 2, 0x40), value(0x40)), "size"},
		"an odd map":                {value(0xc1, 2, 1, 0x40), "key without"},
		"a list as a descriptor":    {value(0, 0xc0, 1, 0, 0x40), "descriptor"},
		"a header after the body":   {value(0x40, 0, 0x53, 0x70, 0x45), "out of order"},
	} {
		for _, fragment := range []int{1, 2, 7, len(c.data)} {
			if err := shapeError(c.data, fragment); (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("%s, in fragments of %d: %v", name, fragment, err)
			}
		}
	}
}

func FuzzShapeDoesNotDependOnFragments(f *testing.F) {
	f.Add(richMessage(f), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, fragment uint8) {
		if whole, cut := shapeError(data, len(data)), shapeError(data, int(fragment)+1); (whole == nil) != (cut == nil) {
			t.Errorf("whole, it gives %v, and in fragments %v", whole, cut)
		}
	})
}
