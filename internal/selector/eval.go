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

// asTruth reads a value as a condition.
func asTruth(v message.Value) truth {
	if v.Kind != message.KindBool {
		return unknown
	}
	return truthOf(v.Int != 0)
}

// eval gives null for unknown. It recurses only through itself: with a second function in the cycle, the compiler
// would move f to the heap.
func (n *node) eval(f *message.Fields) message.Value {
	switch n.op {
	case opLiteral:
		return n.literal
	case opProperty:
		return f.Property(n.name)
	case opHeader:
		return f.Header(n.header)
	}
	a := n.args[0].eval(f)
	switch n.op {
	case opPlus, opNegate:
		return signed(n.op, a)
	case opNot:
		return (yes - asTruth(a)).value()
	case opIsNull:
		return truthOf(a.Kind == message.KindNull).value()
	case opIn, opLike:
		return n.testText(a).value()
	case opAnd:
		t := asTruth(a)
		for i := 1; i < len(n.args) && t != no; i++ {
			t = min(t, asTruth(n.args[i].eval(f)))
		}
		return t.value()
	case opOr:
		t := asTruth(a)
		for i := 1; i < len(n.args) && t != yes; i++ {
			t = max(t, asTruth(n.args[i].eval(f)))
		}
		return t.value()
	}
	b := n.args[1].eval(f)
	switch n.op {
	case opAdd, opSubtract, opMultiply, opDivide, opRemainder:
		return calculate(n.op, &a, &b)
	case opJoin:
		return join(&a, &b)
	case opBetween:
		c := n.args[2].eval(f)
		return min(compare(opGreaterOrEqual, &a, &b), compare(opLessOrEqual, &a, &c)).value()
	case opNotBetween:
		c := n.args[2].eval(f)
		return max(compare(opLess, &a, &b), compare(opGreater, &a, &c)).value()
	default:
		return compare(n.op, &a, &b).value()
	}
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

func join(a, b *message.Value) message.Value {
	if !isText(a) || !isText(b) || len(a.Text)+len(b.Text) > MaxLength {
		return message.Value{}
	}
	return message.Value{Kind: message.KindText, Text: slices.Concat(a.Text, b.Text)}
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
