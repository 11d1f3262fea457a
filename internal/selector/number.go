package selector

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"busway/internal/message"
)

// numberSyntax is that of Java's hexadecimal, floating-point and other integer literals, in turn.
var numberSyntax = regexp.MustCompile(`^(?i:0x[0-9a-f]+l?` +
	`|(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?[fd]?|\d+(?:e[+-]?\d+[fd]?|[fd])` +
	`|\d+l?)`)

// maxNumberLength bounds the work of reading one literal. Every double can be written in fewer bytes.
const maxNumberLength = 1100

// numberLength returns the length of the literal at the start of s.
func numberLength(s string) int {
	return len(numberSyntax.FindString(s[:min(len(s), maxNumberLength+1)]))
}

// parseNumber gives the value of a literal. The sign is part of it, because the lowest long has no positive twin.
func parseNumber(literal string, negative bool) (v message.Value, ok bool) {
	if len(literal) > maxNumberLength {
		return v, false
	}
	literal = strings.ToLower(literal)
	floating := !strings.HasPrefix(literal, "0x") && strings.ContainsAny(literal, ".efd")
	if negative {
		literal = "-" + literal
	}
	if floating {
		kind, bits := message.KindDouble, 64
		if strings.HasSuffix(literal, "f") {
			kind, bits = message.KindFloat, 32
		}
		f, err := strconv.ParseFloat(strings.TrimRight(literal, "fd"), bits)
		return message.Value{Kind: kind, Float: f}, err == nil
	}
	digits, long := strings.CutSuffix(literal, "l")
	n, ok := new(big.Int).SetString(digits, 0)
	switch {
	case !ok:
		return v, false
	case !n.IsInt64():
		f, _ := n.Float64()
		return message.Value{Kind: message.KindDouble, Float: f}, !math.IsInf(f, 0)
	case long || n.Int64() != int64(int32(n.Int64())):
		return message.Value{Kind: message.KindLong, Int: n.Int64()}, true
	}
	return message.Value{Kind: message.KindInt, Int: n.Int64()}, true
}

func isNumber(v *message.Value) bool {
	return message.KindInt <= v.Kind && v.Kind <= message.KindDouble
}

// promote returns a number as it is once Java has widened it to a float or a double.
func promote(v *message.Value, to message.Kind) float64 {
	switch {
	case v.Kind >= message.KindFloat:
		return v.Float
	case to == message.KindFloat:
		return float64(float32(v.Int))
	}
	return float64(v.Int)
}

func compareNumbers(o op, a, b *message.Value) bool {
	if kind := max(a.Kind, b.Kind); kind >= message.KindFloat {
		return holds(o, promote(a, kind), promote(b, kind))
	}
	return holds(o, a.Int, b.Int)
}

func holds[T int64 | float64](o op, a, b T) bool {
	switch o {
	case opEqual:
		return a == b
	case opNotEqual:
		return a != b
	case opLess:
		return a < b
	case opLessOrEqual:
		return a <= b
	case opGreater:
		return a > b
	default:
		return a >= b
	}
}

// calculate does Java's arithmetic, overflow included. It gives null where Java would throw or not compile.
func calculate(o op, a, b *message.Value) message.Value {
	if !isNumber(a) || !isNumber(b) {
		return message.Value{}
	}
	v := message.Value{Kind: max(a.Kind, b.Kind)}
	switch floating := v.Kind >= message.KindFloat; {
	case floating && o == opRemainder:
		v.Float = math.Mod(promote(a, v.Kind), promote(b, v.Kind))
	case floating:
		v.Float = apply(o, promote(a, v.Kind), promote(b, v.Kind))
	case b.Int == 0 && (o == opDivide || o == opRemainder):
		return message.Value{}
	case o == opRemainder:
		v.Int = a.Int % b.Int
	default:
		v.Int = apply(o, a.Int, b.Int)
	}
	return narrow(v)
}

func apply[T int64 | float64](o op, a, b T) T {
	switch o {
	case opAdd:
		return a + b
	case opSubtract:
		return a - b
	case opMultiply:
		return a * b
	default:
		return a / b
	}
}

// signed applies a unary plus or minus.
func signed(o op, v message.Value) message.Value {
	if !isNumber(&v) {
		return message.Value{}
	}
	if o == opNegate {
		v.Int, v.Float = -v.Int, -v.Float
	}
	return narrow(v)
}

// narrow cuts a result that was worked out in 64 bits down to its kind.
func narrow(v message.Value) message.Value {
	switch v.Kind {
	case message.KindInt:
		v.Int = int64(int32(v.Int))
	case message.KindFloat:
		v.Float = float64(float32(v.Float))
	}
	return v
}
