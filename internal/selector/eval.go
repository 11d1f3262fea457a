package selector

import (
	"bytes"
	"slices"

	"busway/internal/message"
)

// A truth is a value of SQL's three-valued logic. In this order, AND is min and OR is max.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

func (t truth) value() message.Value {
	switch t {
	case yes:
		return message.Value{Kind: message.KindBool, Int: 1}
	case no:
		return message.Value{Kind: message.KindBool}
	default:
		return message.Value{}
	}
}

// test evaluates the node as a condition.
func (n *node) test(f *message.Fields) truth {
	switch n.op {
	case opAnd:
		t := yes
		for i := 0; i < len(n.args) && t != no; i++ {
			t = min(t, n.args[i].test(f))
		}
		return t
	case opOr:
		t := no
		for i := 0; i < len(n.args) && t != yes; i++ {
			t = max(t, n.args[i].test(f))
		}
		return t
	case opNot:
		return yes - n.args[0].test(f)
	case opEqual, opNotEqual, opLess, opLessOrEqual, opGreater, opGreaterOrEqual:
		a, b := n.args[0].value(f), n.args[1].value(f)
		return compare(n.op, &a, &b)
	case opBetween, opNotBetween:
		v, low, high := n.args[0].value(f), n.args[1].value(f), n.args[2].value(f)
		if n.op == opNotBetween {
			return max(compare(opLess, &v, &low), compare(opGreater, &v, &high))
		}
		return min(compare(opGreaterOrEqual, &v, &low), compare(opLessOrEqual, &v, &high))
	case opIn, opLike:
		return n.testText(n.args[0].value(f))
	case opIsNull:
		return truthOf(n.args[0].value(f).Kind == message.KindNull)
	}
	if v := n.value(f); v.Kind == message.KindBool {
		return truthOf(v.Int != 0)
	}
	return unknown
}

func (n *node) testText(v message.Value) truth {
	switch {
	case v.Kind == message.KindNull, n.op == opLike && !isText(&v):
		return unknown
	case !isText(&v):
		return no
	case n.op == opLike:
		return truthOf(n.pattern.matches(v.Text))
	case v.Kind == message.KindID:
		v.Text = message.BareID(v.Text)
	}
	_, found := n.set[string(v.Text)]
	return truthOf(found)
}

// value evaluates the node as an operand. Unknown is null.
func (n *node) value(f *message.Fields) message.Value {
	switch n.op {
	case opLiteral:
		return n.literal
	case opProperty:
		return f.Property(n.name)
	case opHeader:
		return f.Header(n.header)
	case opPlus, opNegate:
		return signed(n.op, n.args[0].value(f))
	case opAdd, opSubtract, opMultiply, opDivide, opRemainder:
		a, b := n.args[0].value(f), n.args[1].value(f)
		return calculate(n.op, &a, &b)
	case opJoin:
		a, b := n.args[0].value(f), n.args[1].value(f)
		if !isText(&a) || !isText(&b) || len(a.Text)+len(b.Text) > MaxLength {
			return message.Value{}
		}
		return message.Value{Kind: message.KindText, Text: slices.Concat(a.Text, b.Text)}
	}
	return n.test(f).value()
}

func isText(v *message.Value) bool { return v.Kind == message.KindText || v.Kind == message.KindID }

// compare is false, whatever the operator, of unlike types. The order of two strings or two booleans is unknown.
func compare(o op, a, b *message.Value) truth {
	var equal bool
	switch {
	case a.Kind == message.KindNull || b.Kind == message.KindNull:
		return unknown
	case isNumber(a) && isNumber(b):
		return truthOf(compareNumbers(o, a, b))
	case a.Kind == message.KindText && b.Kind == message.KindText:
		equal = bytes.Equal(a.Text, b.Text)
	case isText(a) && isText(b):
		equal = bytes.Equal(message.BareID(a.Text), message.BareID(b.Text))
	case a.Kind == message.KindBool && b.Kind == message.KindBool:
		equal = a.Int == b.Int
	default:
		return no
	}
	if o != opEqual && o != opNotEqual {
		return unknown
	}
	return truthOf(equal == (o == opEqual))
}
