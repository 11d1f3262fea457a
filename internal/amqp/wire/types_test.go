package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

// encodings lists, for each value, the encoding that we write and then others that mean the same (1.6).
var encodings = []struct {
	value any
	forms []string
}{
	{nil, []string{"40"}},
	{true, []string{"41", "56 01"}},
	{false, []string{"42", "56 00"}},
	{uint8(200), []string{"50 c8"}},
	{uint16(258), []string{"60 0102"}},
	{uint32(0), []string{"43", "52 00", "70 00000000"}},
	{uint32(255), []string{"52 ff", "70 000000ff"}},
	{uint32(256), []string{"70 00000100"}},
	{uint64(0), []string{"44", "53 00"}},
	{uint64(math.MaxUint64), []string{"80 ffffffffffffffff"}},
	{int8(-1), []string{"51 ff"}},
	{int16(-2), []string{"61 fffe"}},
	{int32(-128), []string{"54 80", "71 ffffff80"}},
	{int32(128), []string{"71 00000080"}},
	{int64(-3), []string{"55 fd", "81 fffffffffffffffd"}},
	{int64(math.MinInt64), []string{"81 8000000000000000"}},
	{float32(1.5), []string{"72 3fc00000"}},
	{-2.0, []string{"82 c000000000000000"}},
	{Decimal32{1, 2, 3, 4}, []string{"74 01020304"}},
	{Decimal64{7: 1}, []string{"84 0000000000000001"}},
	{Decimal128{15: 1}, []string{"94 00000000000000000000000000000001"}},
	{Char('é'), []string{"73 000000e9"}},
	{time.UnixMilli(-1).UTC(), []string{"83 ffffffffffffffff"}},
	{UUID{0: 0xab}, []string{"98 ab000000000000000000000000000000"}},
	{[]byte{}, []string{"a0 00", "b0 00000000"}},
	{"hi", []string{"a1 02 6869", "b1 00000002 6869"}},
	{strings.Repeat("a", 256), []string{"b1 00000100" + strings.Repeat("61", 256)}},
	{Symbol("hi"), []string{"a3 02 6869", "b3 00000002 6869"}},
	{[]any{}, []string{"45", "c0 01 00", "d0 00000004 00000000"}},
	{[]any{true, nil}, []string{"c0 03 02 41 40", "d0 00000006 00000002 41 40"}},
	{[]any{make([]byte, 252)}, []string{"c0 ff 01 a0 fc" + strings.Repeat("00", 252)}},
	{[]any{make([]byte, 253)}, []string{"d0 00000103 00000001 a0 fd" + strings.Repeat("00", 253)}},
	{Map{{"b", true}, {Symbol("a"), nil}}, []string{"c1 09 04 a10162 41 a30161 40"}},
	{Array{true, true}, []string{"f0 00000007 00000002 56 01 01", "e0 02 02 41"}},
	{Array{Symbol("a")}, []string{"f0 0000000a 00000001 b3 00000001 61", "e0 04 01 a3 01 61"}},
	{Array{Described{uint64(1), int8(2)}, Described{uint64(1), int8(3)}}, []string{"f0 0000000a 00000002 00 5301 51 02 03"}},
	{Array{[]any{true}, []any{}}, []string{"f0 00000016 00000002 d0 00000005 00000001 41 00000004 00000000", "e0 07 02 c0 02 01 41 01 00"}},
	{[]any{Described{Symbol("d"), Described{uint64(0), nil}}, true}, []string{"c0 09 02 00 a30164 00 44 40 41"}},
}

func TestEncodings(t *testing.T) {
	for _, tc := range encodings {
		if got := AppendAny(nil, tc.value); !bytes.Equal(got, unhex(tc.forms[0])) {
			t.Errorf("%#v encodes as %x, want %s", tc.value, got, tc.forms[0])
		}
		for _, form := range tc.forms {
			b := unhex(form)
			r := NewReader(b)
			if got := r.Any(); !reflect.DeepEqual(got, tc.value) || r.Err() != nil || r.More() {
				t.Errorf("%s decodes as %#v, %v; want %#v", form, got, r.Err(), tc.value)
			}
			if r = NewReader(append(b, CodeNull)); !bytes.Equal(r.Raw(), b) {
				t.Errorf("Raw misjudges the end of %s", form)
			}
			for cut := range b {
				r = NewReader(b[:cut])
				if r.Any(); !errors.Is(r.Err(), ErrShort) {
					t.Errorf("%s cut to %d bytes: %v", form, cut, r.Err())
				}
			}
		}
	}
}

func TestTypedReads(t *testing.T) {
	r := NewReader(unhex("56 01  53 07  43  61 fffe  55 80  72 3fc00000  81 0000000000000009  b3 00000001 61  a0 00  40 40 40"))
	got := []any{r.Bool(), r.Ushort(), r.Ulong(), r.Int(), r.Byte(), r.Double(), r.Timestamp(), r.Str(), r.Binary(), r.Binary(), r.Long(), r.UUID()}
	want := []any{true, uint16(7), uint64(0), int32(-2), int8(-128), 1.5, int64(9), "a", []byte{}, []byte(nil), int64(0), UUID{}}
	if !reflect.DeepEqual(got, want) || r.Err() != nil {
		t.Errorf("got %#v, %v", got, r.Err())
	}
}

func TestErrorsStick(t *testing.T) {
	for input, read := range map[string]func(*Reader){
		"a1 01 61":       func(r *Reader) { r.Uint() },
		"60 0100":        func(r *Reader) { r.Ubyte() },
		"61 ff7f":        func(r *Reader) { r.Byte() },
		"00 5301 43":     func(r *Reader) { r.Uint() },
		"43":             func(r *Reader) { r.Descriptor() },
		"10":             func(r *Reader) { r.Skip() },
		"c1 02 01 40":    func(r *Reader) { r.Leave(r.Map()) },
		"c0 02 01 52":    func(r *Reader) { s := r.List(); r.Uint(); r.Leave(s) },
		"e0 03 01 50 01": func(r *Reader) { r.Symbols() },
	} {
		r := NewReader(unhex(input + "41"))
		if read(&r); r.Err() == nil || r.More() || r.Bool() {
			t.Errorf("%s: error %v, and reading goes on", input, r.Err())
		}
	}
}

// 1.4: trailing fields may be left out, and unknown ones are passed over.
func TestListScope(t *testing.T) {
	r := NewReader(unhex("c0 03 01 5201  c0 05 02 5202 5203  5204"))
	short := r.List()
	got := []uint32{r.Uint(), r.Uint()}
	r.Leave(short)
	long := r.List()
	got = append(got, r.Uint())
	r.Leave(long)
	if got = append(got, r.Uint()); !reflect.DeepEqual(got, []uint32{1, 0, 2, 4}) || r.Err() != nil || long.Len != 2 {
		t.Errorf("got %v, %v", got, r.Err())
	}
}

// 1.5.
func TestReadHead(t *testing.T) {
	b := AppendBinaryHead(AppendSymbol([]byte{CodeDescribed}, "amqp:data:binary"), 100<<20)
	if h, err := ReadHead(b); err != nil || h != (Head{true, DescData, CodeBinary32, len(b), 100 << 20}) {
		t.Errorf("got %+v, %v", h, err)
	}
	for cut := range b {
		if _, err := ReadHead(b[:cut]); !errors.Is(err, ErrShort) {
			t.Errorf("cut to %d bytes: %v", cut, err)
		}
	}
}

func TestReadHeadPassesOverInnerDescriptors(t *testing.T) {
	b := unhex("00 53 77 00 53 31 00 a3 01 78 c0 02")
	if h, err := ReadHead(b); err != nil || h != (Head{true, DescValue, CodeList8, len(b), 2}) {
		t.Errorf("got %+v, %v", h, err)
	}
	for cut := range b {
		if _, err := ReadHead(b[:cut]); !errors.Is(err, ErrShort) {
			t.Errorf("cut to %d bytes: %v", cut, err)
		}
	}
}

func TestHostileValuesAreCheap(t *testing.T) {
	var nested any
	for range MaxNesting + 1 {
		nested = []any{nested}
	}
	for name, input := range map[string][]byte{
		"long binary":        unhex("b0 ffffffff 00"),
		"long list":          unhex("d0 00000005 ffffffff 40"),
		"long array":         unhex("f0 00000006 ffffffff 50 00"),
		"array of nothing":   unhex("f0 00000005 ffffffff 40"),
		"arrays of those":    unhex("e0 c2 40 e0" + strings.Repeat("02 ff 40", 64)),
		"shared descriptors": unhex("e0 0c ff 00 e0 07 0f 00 e0 02 0f 40 40 40"),
		"nested lists":       AppendAny(nil, nested),
		"descriptors":        make([]byte, 1<<20),
	} {
		var r Reader
		allocs := testing.AllocsPerRun(1, func() {
			r = NewReader(input)
			r.Any()
		})
		if r.Err() == nil || allocs > 300 {
			t.Errorf("%s: error %v after %v allocations", name, r.Err(), allocs)
		}
	}
}

// What decodes must encode to a fixed point, and Skip and ReadHead must agree on its length.
func FuzzAny(f *testing.F) {
	for _, tc := range encodings {
		for _, form := range tc.forms {
			f.Add(unhex(form))
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		r, skipper := NewReader(input), NewReader(input)
		v, raw := r.Any(), skipper.Raw()
		head, headErr := ReadHead(input)
		if r.Err() != nil {
			return
		}
		if len(raw) != r.Offset() || headErr == nil && int64(head.Len)+head.Size != int64(len(raw)) {
			t.Fatalf("Any read %d bytes, Raw %d, and the head is %+v", r.Offset(), len(raw), head)
		}
		encoded := AppendAny(nil, v)
		r = NewReader(encoded)
		if again := AppendAny(nil, r.Any()); !bytes.Equal(again, encoded) {
			t.Fatalf("%x became %x: %v", encoded, again, r.Err())
		}
	})
}
