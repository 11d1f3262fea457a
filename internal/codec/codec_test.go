package codec_test

import (
	"errors"
	"math"
	"testing"

	"busway/internal/codec"
)

func TestARecordIsReadWholeOrNotAtAll(t *testing.T) {
	record := codec.AppendBytes(codec.AppendUint(nil, math.MaxUint64, 300), "text")
	for size := range len(record) + 1 {
		r := codec.NewReader(record[:size])
		a, b, text := r.Uint(), r.Int(), r.Text()
		if size < len(record) && (!errors.Is(r.Err(), codec.ErrMalformed) || text != "") {
			t.Errorf("%d bytes give %q, %v", size, text, r.Err())
		}
		if size == len(record) && (r.Err() != nil || r.More() || a != math.MaxUint64 || b != 300 || text != "text") {
			t.Errorf("got %d, %d, %q, %v", a, b, text, r.Err())
		}
	}
}

func TestANumberOutOfBoundsSpoilsTheRest(t *testing.T) {
	for name, read := range map[string]func(*codec.Reader) bool{
		"a limit":  func(r *codec.Reader) bool { return r.AtMost(9) == 0 },
		"a size":   func(r *codec.Reader) bool { return r.Int() == 0 },
		"a length": func(r *codec.Reader) bool { return r.Bytes() == nil },
	} {
		r := codec.NewReader(codec.AppendUint(nil, math.MaxUint64, 1))
		if !read(&r) || r.Uint() != 0 || r.Err() == nil {
			t.Errorf("%s was read out of bounds", name)
		}
	}
}
