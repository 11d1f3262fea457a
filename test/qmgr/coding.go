package qmgr

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/text/encoding/charmap"
)

// A Coding is how a machine writes integers and names.
type Coding struct {
	LittleEndian bool
	CCSID        uint16
}

// Two machines that agree on nothing.
var (
	Mainframe = Coding{CCSID: 37}
	PC        = Coding{LittleEndian: true, CCSID: 437}
)

// Encoding returns MQ's number for the byte order.
func (c Coding) Encoding() int32 {
	if c.LittleEndian {
		return 0x222
	}
	return 0x111
}

// Text returns Latin-1 text in the coding's character set.
func (c Coding) Text(s string) []byte {
	w := writer{Coding: c}
	w.text(s, len(s))
	return w.b
}

// These code pages spell MQ's names alike.
func (c Coding) ebcdic() bool { return c.CCSID == 37 || c.CCSID == 500 || c.CCSID == 1047 }

func (c Coding) blank() byte {
	if c.ebcdic() {
		return 0x40
	}
	return ' '
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

func (c Coding) order() byteOrder {
	if c.LittleEndian {
		return binary.LittleEndian
	}
	return binary.BigEndian
}

var toEBCDIC, fromEBCDIC = func() (to, from [256]byte) {
	for i := range from {
		from[i] = byte(charmap.CodePage037.DecodeByte(byte(i)))
		to[from[i]] = byte(i)
	}
	return to, from
}()

// A layout is a reader or a writer, so that each structure's fields are listed once.
type layout interface {
	tag(s string)
	octet(v *byte)
	short(v *uint16)
	long(v *int32)
	raw(v []byte)
	name(v *string, width int)
}

type writer struct {
	Coding
	b []byte
}

func (w *writer) tag(s string)              { w.text(s, 4) }
func (w *writer) octet(v *byte)             { w.b = append(w.b, *v) }
func (w *writer) short(v *uint16)           { w.b = w.order().AppendUint16(w.b, *v) }
func (w *writer) long(v *int32)             { w.b = w.order().AppendUint32(w.b, uint32(*v)) }
func (w *writer) raw(v []byte)              { w.b = append(w.b, v...) }
func (w *writer) name(v *string, width int) { w.text(*v, width) }

func (w *writer) text(s string, width int) {
	if len(s) > width {
		panic("too long for its field: " + s)
	}
	start := len(w.b)
	w.b = append(append(w.b, s...), make([]byte, width-len(s))...)
	field, blank := w.b[start:], w.blank()
	for i := len(s); i < width; i++ {
		field[i] = blank
	}
	if w.ebcdic() {
		for i := range len(s) {
			field[i] = toEBCDIC[field[i]]
		}
	}
}

// A reader keeps its first error, and yields zeros once it has run out.
type reader struct {
	Coding
	b   []byte
	err error
}

func (r *reader) take(n int) (field []byte) {
	if len(r.b) < n {
		r.fail("a structure is %d bytes short", n-len(r.b))
		r.b = make([]byte, n)
	}
	field, r.b = r.b[:n], r.b[n:]
	return field
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = faultf(CodeBadData, format, args...)
	}
}

func (r *reader) octet(v *byte)   { *v = r.take(1)[0] }
func (r *reader) short(v *uint16) { *v = r.order().Uint16(r.take(2)) }
func (r *reader) long(v *int32)   { *v = int32(r.order().Uint32(r.take(4))) }
func (r *reader) raw(v []byte)    { copy(v, r.take(len(v))) }

func (r *reader) tag(want string) {
	var got string
	if r.name(&got, 4); got != want {
		r.fail("found %q in CCSID %d where %q belongs", got, r.CCSID, want)
	}
}

func (r *reader) name(v *string, width int) {
	field, blank := r.take(width), r.blank()
	for len(field) > 0 && field[len(field)-1] == blank {
		field = field[:len(field)-1]
	}
	if r.ebcdic() {
		field = bytes.Clone(field)
		for i, b := range field {
			field[i] = fromEBCDIC[b]
		}
	}
	*v = string(field)
}
