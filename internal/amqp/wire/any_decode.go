package wire

import (
	"bytes"
	"math"
	"time"
)

const (
	// MaxNesting is how many levels of lists, maps, arrays and descriptors Any follows.
	MaxNesting = 32
	// MaxEmptyElements is how many array elements of zero width one Reader decodes.
	// Every other element takes up a byte of input, which bounds its cost.
	MaxEmptyElements = 4096
	// MaxRepeatedBytes is how many bytes of descriptors one Reader repeats, by giving each element of an array the one
	// that they share. A descriptor may be such an array itself, so a few bytes could stand for billions of values.
	MaxRepeatedBytes = 64 << 10
	// MaxFrameValues is how many values a frame's properties, capabilities and filters may have between them.
	MaxFrameValues = 4096
)

// Any reads a value of any type, as a copy that does not alias the input.
//
// The result is nil, a bool, a sized integer or float, a time.Time, a string, a
// []byte, a []any for a list, or one of Symbol, Char, UUID, Decimal32, Decimal64,
// Decimal128, Map, Array and Described.
func (r *Reader) Any() any {
	if v := r.value(0); r.err == nil {
		return v
	}
	return nil
}

// AnyMap reads a map as Any does. It returns nil for null.
func (r *Reader) AnyMap() Map { return r.pairs(r.Map(), 0) }

// Symbols reads null, one symbol or an array of them.
func (r *Reader) Symbols() Symbols {
	if r.Null() {
		return nil
	}
	if r.Code()&^wide != CodeArray8 {
		return Symbols{r.Symbol()}
	}
	array, _ := r.Any().(Array)
	var out Symbols
	for _, v := range array {
		s, ok := v.(Symbol)
		if !ok {
			r.failf("expected an array of symbols, found one of %T", v)
			return nil
		}
		out = append(out, s)
	}
	return out
}

func (r *Reader) tooDeep(depth int) bool {
	if depth > MaxNesting {
		r.failf("values are nested more than %d deep", MaxNesting)
	}
	return r.err != nil
}

func (r *Reader) countValues(n int) {
	if r.values += int32(n); r.maxValues > 0 && r.values > r.maxValues {
		r.failf("it has more than %d values", r.maxValues)
	}
}

func (r *Reader) value(depth int) any {
	if r.tooDeep(depth) {
		return nil
	}
	if r.Code() != CodeDescribed {
		code, data := r.next()
		return r.convert(code, data, depth)
	}
	r.pos++
	if r.left > 0 {
		r.left++ // descriptor and value are one element
	}
	descriptor := r.value(depth + 1)
	return Described{descriptor, r.value(depth + 1)}
}

// convert decodes the data that was just read.
func (r *Reader) convert(code byte, data []byte, depth int) any {
	if r.countValues(1); r.tooDeep(depth) {
		return nil
	}
	switch code {
	case CodeList0, CodeList8, CodeList32:
		list, s := []any{}, r.enter(code, data)
		for r.More() {
			list = append(list, r.value(depth+1))
		}
		r.Leave(s)
		return list
	case CodeMap8, CodeMap32:
		return r.pairs(r.enterMap(code, data), depth)
	case CodeArray8, CodeArray32:
		return r.array(code, data, depth)
	}
	v, ok := scalar(code, data)
	if !ok {
		r.failf("%#02x is not a format code", code)
	}
	return v
}

func (r *Reader) pairs(s Scope, depth int) Map {
	var m Map
	for r.More() {
		key := r.value(depth + 1)
		m = append(m, Pair{key, r.value(depth + 1)})
	}
	r.Leave(s)
	return m
}

func (r *Reader) array(code byte, data []byte, depth int) Array {
	count, rest := r.count(code, data)
	if r.err != nil {
		return nil
	}
	outer := Scope{buf: r.buf, pos: r.pos, left: r.left}
	defer r.Leave(outer)
	r.buf, r.pos, r.left = r.buf[:r.pos], r.pos-len(rest), topLevel

	var descriptors []any
	before := r.pos + r.empties + r.repeated
	for r.Code() == CodeDescribed {
		r.pos++
		depth++
		descriptors = append(descriptors, r.value(depth))
	}
	if repeats := int64(r.pos+r.empties+r.repeated-before) * max(count-1, 0); repeats > int64(MaxRepeatedBytes-r.repeated) {
		r.failf("arrays repeat more than %d bytes of descriptors", MaxRepeatedBytes)
	} else {
		r.repeated += int(repeats)
	}
	if code = r.Code(); r.err != nil {
		return nil
	}
	r.pos++

	array := Array{}
	for ; count > 0 && r.err == nil; count-- {
		start := r.pos
		v := r.convert(code, r.data(code), depth+1)
		if r.pos == start {
			if r.empties++; r.empties > MaxEmptyElements {
				r.failf("arrays have more than %d elements of zero width", MaxEmptyElements)
			}
		}
		r.countValues(len(descriptors))
		for i := len(descriptors) - 1; i >= 0; i-- {
			v = Described{descriptors[i], v}
		}
		array = append(array, v)
	}
	return array
}

func scalar(code byte, data []byte) (v any, ok bool) {
	switch code {
	case CodeNull:
	case CodeTrue, CodeFalse:
		v = code == CodeTrue
	case CodeBool:
		v = data[0] != 0
	case CodeUbyte:
		v = data[0]
	case CodeUshort:
		v = be.Uint16(data)
	case CodeUint0, CodeSmallUint, CodeUint:
		v = uint32(unsigned(data))
	case CodeUlong0, CodeSmallUlong, CodeUlong:
		v = unsigned(data)
	case CodeByte:
		v = int8(data[0])
	case CodeShort:
		v = int16(signed(data))
	case CodeSmallInt, CodeInt:
		v = int32(signed(data))
	case CodeSmallLong, CodeLong:
		v = signed(data)
	case CodeFloat:
		v = math.Float32frombits(be.Uint32(data))
	case CodeDouble:
		v = math.Float64frombits(be.Uint64(data))
	case CodeDecimal32:
		v = Decimal32(data)
	case CodeDecimal64:
		v = Decimal64(data)
	case CodeDecimal128:
		v = Decimal128(data)
	case CodeChar:
		v = Char(be.Uint32(data))
	case CodeTimestamp:
		v = time.UnixMilli(signed(data)).UTC()
	case CodeUUID:
		v = UUID(data)
	case CodeBinary8, CodeBinary32:
		v = bytes.Clone(data)
	case CodeString8, CodeString32:
		v = string(data)
	case CodeSymbol8, CodeSymbol32:
		v = Symbol(data)
	default:
		return nil, false
	}
	return v, true
}
