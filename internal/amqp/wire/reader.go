package wire

import "fmt"

// A Reader reads encoded values from a slice without copying them.
//
// The first error sticks: from then on every read gives a zero value, so check
// Err once at the end. A typed read gives the zero value for null, and so it
// does past the last element of a list, since trailing nulls may be left out.
type Reader struct {
	buf  []byte // ends where the innermost list or map does
	pos  int
	left int // elements left in that list or map; topLevel outside any
	err  error
	// empties counts the array elements decoded so far that took up no bytes.
	empties int
	// repeated counts the bytes of the descriptors that array elements have shared.
	repeated int
	// values counts those that have been decoded into memory. Unless maxValues is 0, there may be no more than that.
	values, maxValues int32
}

const topLevel = -1

// NewReader returns a Reader at the start of b.
func NewReader(b []byte) Reader { return Reader{buf: b, left: topLevel} }

// NewFrameReader is NewReader for a frame's body. A decoded value can take a hundred times the room of an encoded one, so
// it decodes at most MaxFrameValues.
func NewFrameReader(b []byte) Reader {
	return Reader{buf: b, left: topLevel, maxValues: MaxFrameValues}
}

// Values returns how many values of no fixed type have been decoded.
func (r *Reader) Values() int { return int(r.values) }

// Err returns the first error met.
func (r *Reader) Err() error { return r.err }

// Offset returns how many bytes have been read.
func (r *Reader) Offset() int { return r.pos }

// Rest returns the unread bytes of the current list or map, or of the whole input.
func (r *Reader) Rest() []byte { return r.buf[r.pos:] }

// More reports whether the current list or map, or the input, has another value.
func (r *Reader) More() bool { return r.left > 0 || r.left == topLevel && r.pos < len(r.buf) }

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.left = 0
}

func (r *Reader) failf(format string, args ...any) {
	if r.err == nil {
		r.fail(fmt.Errorf(format, args...))
	}
}

func (r *Reader) mismatch(code byte, want string) {
	if code != CodeNull {
		r.failf("expected %s, found format code %#02x", want, code)
	}
}

// Code returns the format code of the next value without reading it.
func (r *Reader) Code() byte {
	if r.left == 0 {
		return CodeNull
	}
	if r.pos == len(r.buf) {
		r.fail(ErrShort)
		return CodeNull
	}
	return r.buf[r.pos]
}

// Null reads the next value only if it is null, and reports whether it was.
func (r *Reader) Null() bool {
	if r.Code() != CodeNull {
		return false
	}
	if r.left != 0 {
		r.pos++
		r.counted()
	}
	return true
}

func (r *Reader) counted() {
	if r.left > 0 {
		r.left--
	}
}

// next reads one value that has no descriptor, and returns what follows its size field.
func (r *Reader) next() (code byte, data []byte) {
	code = r.Code()
	if r.left == 0 {
		return CodeNull, nil
	}
	if code == CodeDescribed {
		r.failf("unexpected described value")
		return CodeNull, nil
	}
	r.pos++
	data = r.data(code)
	if r.err != nil {
		return CodeNull, nil
	}
	r.counted()
	return code, data
}

// data reads what follows a format code.
func (r *Reader) data(code byte) []byte {
	rest := r.buf[r.pos:]
	prefix, size, err := measure(code, rest)
	if err == nil && size > int64(len(rest)-prefix) {
		err = ErrShort
	}
	if err != nil {
		r.fail(err)
		return nil
	}
	end := prefix + int(size)
	r.pos += end
	return rest[prefix:end:end]
}

// Skip passes over the next value, without looking inside it.
func (r *Reader) Skip() {
	for pending := 1; pending > 0; {
		code := r.Code()
		if r.left == 0 {
			return
		}
		r.pos++
		if code == CodeDescribed {
			pending++
		} else {
			r.data(code)
			pending--
		}
	}
	r.counted()
}

// Raw reads the next value and returns its whole encoding, or nil if there is none.
func (r *Reader) Raw() []byte {
	start := r.pos
	r.Skip()
	if r.err != nil || r.pos == start {
		return nil
	}
	return r.buf[start:r.pos:r.pos]
}

// Descriptor reads the descriptor of a described value, which must be read next.
// A symbolic descriptor is returned as its number, or as DescUnknown.
func (r *Reader) Descriptor() uint64 {
	if code := r.Code(); code != CodeDescribed {
		r.failf("expected a described value, found format code %#02x", code)
		return DescUnknown
	}
	r.pos++
	if r.left > 0 {
		r.left++ // descriptor and value are one element
	}
	code, data := r.next()
	switch code {
	case CodeUlong0, CodeSmallUlong, CodeUlong:
		return unsigned(data)
	case CodeSymbol8, CodeSymbol32:
		if d, ok := descriptorByName[string(data)]; ok {
			return d
		}
	default:
		r.failf("descriptor has format code %#02x", code)
	}
	return DescUnknown
}

// A Scope is what a Reader needs to leave a list or map.
type Scope struct {
	// Len is the number of elements in a list, or of pairs in a map.
	Len       int
	buf       []byte
	pos, left int
}

// List enters a list; null counts as an empty one. Reads then give its elements.
func (r *Reader) List() Scope {
	code, data := r.next()
	if code&^wide != CodeList8 {
		if code != CodeList0 {
			r.mismatch(code, "list")
		}
		code = CodeList0
	}
	return r.enter(code, data)
}

// Map enters a map; null counts as an empty one. Reads then give keys and values in turn.
func (r *Reader) Map() Scope {
	code, data := r.next()
	if code&^wide != CodeMap8 {
		r.mismatch(code, "map")
		code = CodeList0
	}
	return r.enterMap(code, data)
}

func (r *Reader) enterMap(code byte, data []byte) Scope {
	s := r.enter(code, data)
	if s.Len%2 != 0 {
		r.failf("map has a key without a value")
	}
	s.Len /= 2
	return s
}

// enter goes back into the list or map whose data was just read.
func (r *Reader) enter(code byte, data []byte) Scope {
	s := Scope{buf: r.buf, pos: r.pos, left: r.left}
	r.buf, r.left = r.buf[:r.pos], 0
	if code == CodeList0 {
		return s
	}
	count, elements := r.count(code, data)
	if count > int64(len(elements)) {
		r.failf("%d elements cannot fit in %d bytes", count, len(elements))
		return s
	}
	r.pos -= len(elements)
	r.left, s.Len = int(count), int(count)
	return s
}

// count splits the data of a list, map or array.
func (r *Reader) count(code byte, data []byte) (count int64, rest []byte) {
	prefix, count, err := measure(code, data)
	if err != nil {
		r.fail(err)
	}
	return count, data[prefix:]
}

// Leave skips what is left of the list or map that returned s.
func (r *Reader) Leave(s Scope) {
	r.buf, r.pos = s.buf, s.pos
	if r.err == nil {
		r.left = s.left
	}
}
