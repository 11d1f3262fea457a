package mediation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// A jsonDecoder builds CEL's values from text that is known to be valid JSON. Unlike json.Unmarshal it can stop at a
// limit, and it keeps whole numbers exact and keys in order.
type jsonDecoder struct {
	tally
	rest []byte
}

func decodeJSON(text []byte) (ref.Val, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8 text")
	}
	if !json.Valid(text) {
		return nil, json.Unmarshal(text, new(struct{}))
	}
	d := jsonDecoder{rest: text}
	v := d.value(0)
	return v, d.err
}

// peek returns the first byte of the next value or closing bracket.
func (d *jsonDecoder) peek() byte {
	for d.rest[0] <= ' ' || d.rest[0] == ',' || d.rest[0] == ':' {
		d.rest = d.rest[1:]
	}
	return d.rest[0]
}

func (d *jsonDecoder) take(n int) (taken []byte) {
	taken, d.rest = d.rest[:n], d.rest[n:]
	return taken
}

// more reports whether a list or an object goes on, and passes its end if not.
func (d *jsonDecoder) more(end byte) bool {
	if d.err == nil && d.peek() != end {
		return true
	}
	d.take(min(1, len(d.rest)))
	return false
}

func (d *jsonDecoder) value(depth int) ref.Val {
	if !d.admit(depth) {
		return types.NullValue
	}
	switch d.peek() {
	case '{':
		var b objectBuilder
		for d.take(1); d.more('}'); {
			b.put(d.text(), d.value(depth+1))
		}
		return b.object()
	case '[':
		var elements []ref.Val
		for d.take(1); d.more(']'); {
			elements = append(elements, d.value(depth+1))
		}
		return newList(elements)
	case '"':
		return d.text()
	case 't':
		d.take(len("true"))
		return types.True
	case 'f':
		d.take(len("false"))
		return types.False
	case 'n':
		d.take(len("null"))
		return types.NullValue
	}
	return d.number()
}

func (d *jsonDecoder) text() ref.Val {
	end, escaped := 1, false
	for ; d.rest[end] != '"'; end++ {
		if d.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	quoted := d.take(end + 1)
	if !escaped {
		return types.String(quoted[1:end])
	}
	var s string
	d.fail(json.Unmarshal(quoted, &s))
	return types.String(s)
}

func (d *jsonDecoder) number() ref.Val {
	digits := d.take(len(d.rest) - len(bytes.TrimLeft(d.rest, "+-.0123456789Ee")))
	if !bytes.ContainsAny(digits, ".Ee") {
		if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
			return types.Int(n)
		}
	}
	f, err := strconv.ParseFloat(string(digits), 64)
	if err != nil {
		d.fail(errors.New("it holds a number that is out of range"))
	}
	return types.Double(f)
}

// appendJSON appends a value as JSON. It stops soon after MaxBodySize, however often a value is repeated inside v.
func appendJSON(b []byte, v ref.Val, depth int) ([]byte, error) {
	switch {
	case len(b) > MaxBodySize:
		return nil, errNewBodyTooLarge
	case depth > MaxNesting:
		return nil, fmt.Errorf("the new body cannot be written: %w", errTooDeep)
	}
	switch v := v.(type) {
	case traits.Mapper:
		return appendObject(b, v, depth+1)
	case traits.Lister:
		return appendList(b, v, depth+1)
	case *types.Optional:
		if v.HasValue() {
			return appendJSON(b, v.GetValue(), depth)
		}
		return append(b, "null"...), nil
	case types.Null:
		return append(b, "null"...), nil
	case types.String:
		if len(v) > MaxBodySize {
			return nil, errNewBodyTooLarge
		}
		return appendQuoted(b, string(v)), nil
	case types.Timestamp, types.Duration:
		return appendQuoted(b, asText(v)), nil
	case types.Bool, types.Int, types.Uint:
		return append(b, asText(v)...), nil
	case types.Double, types.Bytes:
		if f, ok := v.(types.Double); ok && (math.IsNaN(float64(f)) || math.IsInf(float64(f), 0)) {
			return nil, fmt.Errorf("JSON cannot hold %v", float64(f))
		}
		text, err := json.Marshal(v.Value())
		return append(b, text...), err
	}
	return nil, fmt.Errorf("JSON cannot hold a value of type %s", typeName(v))
}

func appendList(b []byte, list traits.Lister, depth int) (_ []byte, err error) {
	b = append(b, '[')
	for i := range list.Size().(types.Int) {
		if i > 0 {
			b = append(b, ',')
		}
		if b, err = appendJSON(b, list.Get(i), depth); err != nil {
			return nil, err
		}
	}
	return append(b, ']'), nil
}

func appendObject(b []byte, m traits.Mapper, depth int) (_ []byte, err error) {
	b = append(b, '{')
	for i, key := range orderedKeys(m) {
		if i > 0 {
			b = append(b, ',')
		}
		if b, err = appendJSON(b, types.String(asText(key)), depth); err != nil {
			return nil, err
		}
		if b, err = appendJSON(append(b, ':'), m.Get(key), depth); err != nil {
			return nil, err
		}
	}
	return append(b, '}'), nil
}

// orderedKeys sorts the keys of a map that an expression made, since it has no order of its own.
func orderedKeys(m traits.Mapper) (keys []ref.Val) {
	if o, ok := m.(*object); ok {
		return o.keys
	}
	for it := m.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int { return cmp.Compare(asText(a), asText(b)) })
	return keys
}

func asText(v ref.Val) string {
	s, _ := v.ConvertToType(types.StringType).(types.String)
	return string(s)
}

func appendQuoted(b []byte, s string) []byte {
	b = append(b, '"')
	for _, c := range s {
		switch {
		case c == '"' || c == '\\':
			b = append(b, '\\', byte(c))
		case c == '\n':
			b = append(b, `\n`...)
		case c < ' ':
			b = fmt.Appendf(b, `\u%04x`, c)
		default:
			b = utf8.AppendRune(b, c)
		}
	}
	return append(b, '"')
}
