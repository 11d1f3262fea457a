package wire

import (
	"encoding/binary"
	"math"
)

var be = binary.BigEndian

// AppendNull appends null.
func AppendNull(b []byte) []byte { return append(b, CodeNull) }

// AppendBool appends a boolean.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, CodeTrue)
	}
	return append(b, CodeFalse)
}

// AppendByte appends a signed byte.
func AppendByte(b []byte, v int8) []byte { return append(b, CodeByte, byte(v)) }

// AppendUbyte appends an unsigned byte.
func AppendUbyte(b []byte, v uint8) []byte { return append(b, CodeUbyte, v) }

// AppendUshort appends an unsigned short.
func AppendUshort(b []byte, v uint16) []byte { return be.AppendUint16(append(b, CodeUshort), v) }

// AppendUint appends an unsigned int in its shortest encoding.
func AppendUint(b []byte, v uint32) []byte {
	switch {
	case v == 0:
		return append(b, CodeUint0)
	case v <= math.MaxUint8:
		return append(b, CodeSmallUint, byte(v))
	}
	return be.AppendUint32(append(b, CodeUint), v)
}

// AppendUlong appends an unsigned long in its shortest encoding.
func AppendUlong(b []byte, v uint64) []byte {
	switch {
	case v == 0:
		return append(b, CodeUlong0)
	case v <= math.MaxUint8:
		return append(b, CodeSmallUlong, byte(v))
	}
	return be.AppendUint64(append(b, CodeUlong), v)
}

// AppendInt appends an int in its shortest encoding.
func AppendInt(b []byte, v int32) []byte {
	if v == int32(int8(v)) {
		return append(b, CodeSmallInt, byte(v))
	}
	return be.AppendUint32(append(b, CodeInt), uint32(v))
}

// AppendLong appends a long in its shortest encoding.
func AppendLong(b []byte, v int64) []byte {
	if v == int64(int8(v)) {
		return append(b, CodeSmallLong, byte(v))
	}
	return be.AppendUint64(append(b, CodeLong), uint64(v))
}

// AppendDouble appends a double.
func AppendDouble(b []byte, v float64) []byte {
	return be.AppendUint64(append(b, CodeDouble), math.Float64bits(v))
}

// AppendTimestamp appends a timestamp, given in milliseconds since the Unix epoch.
func AppendTimestamp(b []byte, ms int64) []byte {
	return be.AppendUint64(append(b, CodeTimestamp), uint64(ms))
}

// AppendString appends a string.
func AppendString[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(appendLength(b, CodeString8, len(v)), v...)
}

// AppendSymbol appends a symbol.
func AppendSymbol[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(appendLength(b, CodeSymbol8, len(v)), v...)
}

// AppendBinary appends a binary.
func AppendBinary(b, v []byte) []byte { return append(AppendBinaryHead(b, len(v)), v...) }

// AppendBinaryHead appends the start of a binary whose n bytes the caller supplies.
func AppendBinaryHead(b []byte, n int) []byte { return appendLength(b, CodeBinary8, n) }

// wide turns the code of a form with 8-bit sizes into that of the 32-bit form.
const wide = 0x10

func appendLength(b []byte, code8 byte, n int) []byte {
	if n <= math.MaxUint8 {
		return append(b, code8, byte(n))
	}
	return be.AppendUint32(append(b, code8|wide), uint32(n))
}

// AppendDescriptor starts a described value; the value itself must follow.
func AppendDescriptor(b []byte, descriptor uint64) []byte {
	return AppendUlong(append(b, CodeDescribed), descriptor)
}

// compoundHead is the length of a 32-bit compound's code, size and count.
const compoundHead = 9

// BeginList starts a list. Append its elements, then pass mark to EndList.
func BeginList(b []byte) (out []byte, mark int) {
	return append(b, CodeList32, 0, 0, 0, 0, 0, 0, 0, 0), len(b)
}

// EndList finishes a list of count elements. It may move them.
func EndList(b []byte, mark, count int) []byte {
	if count == 0 {
		return append(b[:mark], CodeList0)
	}
	return endCompound(b, mark, count)
}

// BeginMap starts a map. Append keys and values in turn, then pass mark to EndMap.
func BeginMap(b []byte) (out []byte, mark int) {
	return append(b, CodeMap32, 0, 0, 0, 0, 0, 0, 0, 0), len(b)
}

// EndMap finishes a map of so many key-value pairs. It may move them.
func EndMap(b []byte, mark, pairs int) []byte { return endCompound(b, mark, 2*pairs) }

func endCompound(b []byte, mark, count int) []byte {
	body := b[mark+compoundHead:]
	if len(body) < math.MaxUint8 {
		b[mark] &^= wide
		b[mark+1], b[mark+2] = byte(len(body)+1), byte(count)
		return append(b[:mark+3], body...)
	}
	be.PutUint32(b[mark+1:], uint32(len(body)+4))
	be.PutUint32(b[mark+5:], uint32(count))
	return b
}
