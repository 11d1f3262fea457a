package client

import (
	"fmt"
	"math"
	"time"

	"busway/internal/amqp/wire"
)

// JSONValue turns any AMQP value into one that encoding/json accepts.
func JSONValue(value any) any {
	switch v := value.(type) {
	case wire.Map:
		object := make(map[string]any, len(v))
		for _, p := range v {
			object[fmt.Sprint(JSONValue(p.Key))] = JSONValue(p.Value)
		}
		return object
	case wire.Array:
		return JSONValue([]any(v))
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = JSONValue(element)
		}
		return list
	case wire.Described:
		return map[string]any{"descriptor": JSONValue(v.Descriptor), "value": JSONValue(v.Value)}
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case wire.UUID:
		return v.String()
	case wire.Char:
		return string(rune(v))
	case wire.Decimal32, wire.Decimal64, wire.Decimal128:
		return fmt.Sprintf("%#x", v)
	case float32:
		return finiteOrText(value, float64(v))
	case float64:
		return finiteOrText(value, v)
	}
	return value
}

func finiteOrText(value any, f float64) any {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Sprint(f)
	}
	return value
}
