package mediation

import (
	"errors"
	"fmt"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"busway/internal/amqp/wire"
	"busway/internal/message"
)

// An amqpDecoder turns AMQP values into CEL's. Numbers and times read as they do in a selector.
type amqpDecoder struct{ tally }

func decodeAMQP(body message.Body) (ref.Val, error) {
	var d amqpDecoder
	if body.Value != nil {
		v := d.value(body.Value, 0)
		return v, d.err
	}
	var elements []ref.Val
	for _, list := range body.Sequence {
		elements = d.appendElements(elements, list, 1)
	}
	return newList(elements), d.err
}

func (d *amqpDecoder) value(raw []byte, depth int) ref.Val {
	if !d.admit(depth) {
		return types.NullValue
	}
	switch v := message.DecodeValue(raw); v.Kind {
	case message.KindNull:
		return types.NullValue
	case message.KindBool:
		return types.Bool(v.Int != 0)
	case message.KindInt, message.KindLong:
		return types.Int(v.Int)
	case message.KindFloat, message.KindDouble:
		return types.Double(v.Float)
	case message.KindText:
		return types.String(v.Text)
	}
	switch raw[0] {
	case wire.CodeList0, wire.CodeList8, wire.CodeList32:
		return newList(d.appendElements(nil, raw, depth+1))
	case wire.CodeMap8, wire.CodeMap32:
		return d.object(raw, depth+1)
	case wire.CodeArray8, wire.CodeArray32, wire.CodeDescribed:
		// These are decoded whole before they can be counted, and each byte may be a value.
		if len(raw) > MaxValues {
			d.fail(fmt.Errorf("it holds an array or a described value of more than %d bytes", MaxValues))
			return types.NullValue
		}
	}
	r := wire.NewReader(raw)
	v := r.Any()
	d.fail(r.Err())
	return d.native(v, depth)
}

func (d *amqpDecoder) appendElements(elements []ref.Val, list []byte, depth int) []ref.Val {
	r := wire.NewReader(list)
	for r.List(); r.More() && d.err == nil; {
		elements = append(elements, d.value(r.Raw(), depth))
	}
	d.fail(r.Err())
	return elements
}

func (d *amqpDecoder) object(raw []byte, depth int) ref.Val {
	var b objectBuilder
	r := wire.NewReader(raw)
	for r.Map(); r.More() && d.err == nil; {
		d.put(&b, d.value(r.Raw(), depth), d.value(r.Raw(), depth))
	}
	d.fail(r.Err())
	return b.object()
}

func (d *amqpDecoder) put(b *objectBuilder, key, value ref.Val) {
	switch key.(type) {
	case types.String, types.Int, types.Uint, types.Bool:
		b.put(key, value)
	default:
		d.fail(errors.New("it holds a map whose key is not text, an integer or a boolean"))
	}
}

// native converts what wire.Reader.Any returns.
func (d *amqpDecoder) native(v any, depth int) ref.Val {
	if !d.admit(depth) {
		return types.NullValue
	}
	switch v := v.(type) {
	case wire.Described:
		return d.native(v.Value, depth)
	case wire.Array:
		return d.native([]any(v), depth)
	case []any:
		elements := make([]ref.Val, len(v))
		for i, element := range v {
			elements[i] = d.native(element, depth+1)
		}
		return newList(elements)
	case wire.Map:
		var b objectBuilder
		for _, pair := range v {
			d.put(&b, d.native(pair.Key, depth+1), d.native(pair.Value, depth+1))
		}
		return b.object()
	case time.Time:
		return types.Int(v.UnixMilli())
	case wire.Symbol:
		return types.String(v)
	case wire.Char:
		return types.String(string(rune(v)))
	case wire.UUID:
		return types.String(v.String())
	case wire.Decimal32:
		return types.Bytes(v[:])
	case wire.Decimal64:
		return types.Bytes(v[:])
	case wire.Decimal128:
		return types.Bytes(v[:])
	}
	return types.DefaultTypeAdapter.NativeToValue(v)
}
