package mediation

import (
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"busway/internal/amqp/wire"
	"busway/internal/message"
)

// An action is what a step does with the values of its expressions.
type action struct {
	key     string
	wants   string       // its kinds, in words
	kinds   []types.Kind // that its expressions may have
	perform func(*run, *step) error
}

var (
	dropAction  = action{"drop", "a bool", []types.Kind{types.BoolKind}, (*run).performDrop}
	routeAction = action{"route", "a string", []types.Kind{types.StringKind}, (*run).performRoute}
	bodyAction  = action{"body", "a string, bytes, a map or a list",
		[]types.Kind{types.StringKind, types.BytesKind, types.MapKind, types.ListKind}, (*run).performBody}
	setAction = action{"set", "a string, a number, a bool, bytes, a timestamp or null",
		[]types.Kind{types.StringKind, types.IntKind, types.UintKind, types.DoubleKind, types.BoolKind, types.BytesKind,
			types.TimestampKind, types.NullTypeKind}, (*run).performSet}
)

func (a *action) mismatch(found string) error {
	return fmt.Errorf("expected %s, found %s", a.wants, found)
}

func (r *run) performDrop(s *step) error {
	v, err := r.evaluate(s.expressions[0])
	switch v := v.(type) {
	case nil, types.Null:
		return err
	case types.Bool:
		r.drop = bool(v)
		return nil
	}
	return s.action.mismatch(typeName(v))
}

func (r *run) performRoute(s *step) error {
	v, err := r.evaluate(s.expressions[0])
	switch v := v.(type) {
	case nil, types.Null:
		return err
	case types.String:
		if len(v) > MaxRouteLength {
			return fmt.Errorf("the address takes more than %d bytes", MaxRouteLength)
		}
		r.route = string(v)
		return nil
	}
	return s.action.mismatch(typeName(v))
}

// performSet evaluates every assignment before it makes any, so that their order does not matter.
func (r *run) performSet(s *step) error {
	var encodedRoom [128]byte
	var propertiesRoom [4]message.Property
	encoded, properties := encodedRoom[:0], propertiesRoom[:0]
	for i, name := range s.names {
		v, err := r.evaluate(s.expressions[i])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		p := message.Property{Name: name}
		if _, remove := v.(types.Null); !remove {
			start := len(encoded)
			if encoded = appendScalar(encoded, v); len(encoded) == start {
				return fmt.Errorf("%s: %w", name, s.action.mismatch(typeName(v)))
			}
			if len(encoded) > message.MaxHeadSize {
				return fmt.Errorf("%s: the properties would take more than %d bytes", name, message.MaxHeadSize)
			}
			p.Value = encoded[start:]
		}
		properties = append(properties, p)
	}
	r.headChanged()
	return r.Message.SetProperties(properties)
}

// appendScalar appends a value in AMQP's encoding, or nothing if a property cannot hold it.
func appendScalar(b []byte, v ref.Val) []byte {
	switch v := v.(type) {
	case types.String:
		return wire.AppendString(b, v)
	case types.Int:
		return wire.AppendLong(b, int64(v))
	case types.Uint:
		return wire.AppendUlong(b, uint64(v))
	case types.Double:
		return wire.AppendDouble(b, float64(v))
	case types.Bool:
		return wire.AppendBool(b, bool(v))
	case types.Bytes:
		return wire.AppendBinary(b, v)
	case types.Timestamp:
		return wire.AppendTimestamp(b, v.UnixMilli())
	}
	return b
}

func (r *run) performBody(s *step) error {
	v, err := r.evaluate(s.expressions[0])
	var format message.Format
	var content []byte
	switch v := v.(type) {
	case nil:
	case types.String:
		format, content = message.FormatText, []byte(v)
	case types.Bytes:
		format, content = message.FormatBytes, v
	case traits.Mapper, traits.Lister:
		format = message.FormatJSON
		content, err = appendJSON(nil, v, 0)
	default:
		err = s.action.mismatch(typeName(v))
	}
	if err != nil {
		return err
	}
	if len(content) > MaxBodySize {
		return errNewBodyTooLarge
	}
	r.headChanged()
	r.body = body{}
	return r.Message.SetBody(format, content)
}

var errNewBodyTooLarge = fmt.Errorf("the new body takes more than %d bytes", MaxBodySize)

func typeName(v ref.Val) string {
	if _, null := v.(types.Null); null {
		return "null"
	}
	return v.Type().TypeName()
}
