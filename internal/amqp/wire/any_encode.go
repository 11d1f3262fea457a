package wire

import (
	"fmt"
	"math"
	"time"
)

// AppendAny appends a value of a type that Reader.Any returns, or an int (as a
// long), or Symbols (as an array). Any other type is the caller's bug, and panics.
func AppendAny(b []byte, v any) []byte {
	switch v := v.(type) {
	case bool:
		return AppendBool(b, v)
	case uint32:
		return AppendUint(b, v)
	case uint64:
		return AppendUlong(b, v)
	case int32:
		return AppendInt(b, v)
	case int64:
		return AppendLong(b, v)
	case int:
		return AppendLong(b, int64(v))
	case []byte:
		return AppendBinary(b, v)
	case string:
		return AppendString(b, v)
	case Symbol:
		return AppendSymbol(b, v)
	case Described:
		return AppendAny(AppendAny(append(b, CodeDescribed), v.Descriptor), v.Value)
	case []any:
		b, mark := BeginList(b)
		return EndList(appendElements(b, v), mark, len(v))
	case Map:
		b, mark := BeginMap(b)
		return EndMap(appendPairs(b, v), mark, len(v))
	case Symbols:
		array := make(Array, len(v))
		for i, s := range v {
			array[i] = s
		}
		return AppendAny(b, array)
	}
	at := len(b)
	b, code := appendWide(append(b, 0), v)
	b[at] = code
	return b
}

func appendElements(b []byte, list []any) []byte {
	for _, v := range list {
		b = AppendAny(b, v)
	}
	return b
}

func appendPairs(b []byte, m Map) []byte {
	for _, p := range m {
		b = AppendAny(AppendAny(b, p.Key), p.Value)
	}
	return b
}

// appendWide appends the data of v in the one encoding that suits every value
// of its type, as an array needs, and returns that encoding's format code.
func appendWide(b []byte, v any) (out []byte, code byte) {
	switch v := v.(type) {
	case nil:
		return b, CodeNull
	case bool:
		if v {
			return append(b, 1), CodeBool
		}
		return append(b, 0), CodeBool
	case uint8:
		return append(b, v), CodeUbyte
	case uint16:
		return be.AppendUint16(b, v), CodeUshort
	case uint32:
		return be.AppendUint32(b, v), CodeUint
	case uint64:
		return be.AppendUint64(b, v), CodeUlong
	case int8:
		return append(b, byte(v)), CodeByte
	case int16:
		return be.AppendUint16(b, uint16(v)), CodeShort
	case int32:
		return be.AppendUint32(b, uint32(v)), CodeInt
	case int64:
		return be.AppendUint64(b, uint64(v)), CodeLong
	case int:
		return be.AppendUint64(b, uint64(v)), CodeLong
	case float32:
		return be.AppendUint32(b, math.Float32bits(v)), CodeFloat
	case float64:
		return be.AppendUint64(b, math.Float64bits(v)), CodeDouble
	case Decimal32:
		return append(b, v[:]...), CodeDecimal32
	case Decimal64:
		return append(b, v[:]...), CodeDecimal64
	case Decimal128:
		return append(b, v[:]...), CodeDecimal128
	case Char:
		return be.AppendUint32(b, uint32(v)), CodeChar
	case time.Time:
		return be.AppendUint64(b, uint64(v.UnixMilli())), CodeTimestamp
	case UUID:
		return append(b, v[:]...), CodeUUID
	case []byte:
		return append(be.AppendUint32(b, uint32(len(v))), v...), CodeBinary32
	case string:
		return append(be.AppendUint32(b, uint32(len(v))), v...), CodeString32
	case Symbol:
		return append(be.AppendUint32(b, uint32(len(v))), v...), CodeSymbol32
	case []any:
		return setSize(appendElements(appendCount(b, len(v)), v), len(b)), CodeList32
	case Map:
		return setSize(appendPairs(appendCount(b, 2*len(v)), v), len(b)), CodeMap32
	case Array:
		return setSize(appendArray(appendCount(b, len(v)), v), len(b)), CodeArray32
	}
	panic(fmt.Sprintf("wire: %T has no AMQP encoding", v))
}

// appendCount leaves room for a size, which setSize fills in, and appends a count.
func appendCount(b []byte, count int) []byte {
	return be.AppendUint32(append(b, 0, 0, 0, 0), uint32(count))
}

func setSize(b []byte, at int) []byte {
	be.PutUint32(b[at:], uint32(len(b)-at-4))
	return b
}

// appendArray takes the shared constructor from the first element.
func appendArray(b []byte, array Array) []byte {
	if len(array) == 0 {
		return append(b, CodeNull)
	}
	for d, ok := array[0].(Described); ok; d, ok = d.Value.(Described) {
		b = AppendAny(append(b, CodeDescribed), d.Descriptor)
	}
	at := len(b)
	b = append(b, 0)
	for i, v := range array {
		for d, ok := v.(Described); ok; d, ok = v.(Described) {
			v = d.Value
		}
		var code byte
		if b, code = appendWide(b, v); i > 0 && code != b[at] {
			panic(fmt.Sprintf("wire: array mixes %T and %T", array[0], v))
		}
		b[at] = code
	}
	return b
}
