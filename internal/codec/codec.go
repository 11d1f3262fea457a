// Package codec writes and reads the fields of Busway's own records, on disk and between engines: unsigned varints,
// and bytes behind their length. It does not know what any record holds.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is the error for a record that is cut short or holds an impossible value.
var ErrMalformed = errors.New("malformed record")

// AppendUint appends each of the numbers.
func AppendUint(b []byte, values ...uint64) []byte {
	for _, v := range values {
		b = binary.AppendUvarint(b, v)
	}
	return b
}

// Bit returns a flag as a number.
func Bit(flag bool) uint64 {
	if flag {
		return 1
	}
	return 0
}

// AppendBytes appends a string or bytes.
func AppendBytes[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(v))), v...)
}

// A Reader takes fields off a record. After a fault every read gives zero, so one check of Err at the end is enough.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads from b, which the results alias.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Uint reads a number.
func (r *Reader) Uint() uint64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 {
		v := r.rest[0]
		r.rest = r.rest[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// AtMost reads a number, which is malformed above limit.
func (r *Reader) AtMost(limit uint64) uint64 {
	v := r.Uint()
	if v > limit {
		r.Fail()
		return 0
	}
	return v
}

// Int reads a size or a time: a number small enough that the sum of two cannot overflow.
func (r *Reader) Int() int64 { return int64(r.AtMost(1 << 61)) }

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	v := r.rest[:n:n]
	r.rest = r.rest[n:]
	return v
}

// Text reads what AppendBytes wrote, as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Rest takes all that is left.
func (r *Reader) Rest() []byte {
	rest := r.rest
	r.rest = nil
	return rest
}

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Fail marks the record as malformed.
func (r *Reader) Fail() { r.rest, r.err = nil, ErrMalformed }

// Err returns ErrMalformed if any read failed.
func (r *Reader) Err() error { return r.err }
