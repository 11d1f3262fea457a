package mediation

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// A node is the common part of what this package puts into a program in place of a call.
type node struct {
	id       int64
	operands []interpreter.InterpretableV2
}

func (n *node) ID() int64 { return n.id }

func (n *node) bind(call interpreter.InterpretableCall) { n.id, n.operands = call.ID(), call.Args() }

type replacement interface {
	interpreter.InterpretableV2
	bind(interpreter.InterpretableCall)
}

// A propertyNode reads one property straight from the message's bytes. One that is missing reads as null.
type propertyNode struct {
	node
	testOnly bool // as in has()
}

func (n *propertyNode) Eval(a interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(a, n.Exec)
}

func (n *propertyNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	key := n.operands[0].Exec(frame)
	name, ok := key.(types.String)
	if !ok {
		return types.LabelErrNode(n.id, types.MaybeNoSuchOverloadErr(key))
	}
	r := runOf(frame)
	fields := r.headFields()
	r.spend(int64(len(fields.PropertiesSection())))
	raw := fields.RawProperty(string(name))
	if n.testOnly {
		return types.Bool(raw != nil)
	}
	var d amqpDecoder
	v := d.value(raw, 0)
	if d.err != nil {
		return types.NewErrWithNodeID(n.id, "the property cannot be read: %v", d.err)
	}
	r.spend(int64(d.values) * valueCost)
	return v
}

// An arithmeticNode lets an int meet a double, which CEL does not. Otherwise json.price * 1.2 would work or fail by
// whether the sender wrote 10.5 or 10.
type arithmeticNode struct {
	node
	operator string
}

func (n *arithmeticNode) Eval(a interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(a, n.Exec)
}

func (n *arithmeticNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	a, b := n.operands[0].Exec(frame), n.operands[1].Exec(frame)
	switch {
	case types.IsError(a):
		return a
	case types.IsError(b):
		return b
	}
	return types.LabelErrNode(n.id, calculate(n.operator, promote(a, b), promote(b, a)))
}

func promote(v, other ref.Val) ref.Val {
	if n, ok := v.(types.Int); ok && other.Type() == types.DoubleType {
		return types.Double(n)
	}
	return v
}

func calculate(operator string, a, b ref.Val) ref.Val {
	if a, ok := a.(traits.Adder); ok && operator == operators.Add {
		return a.Add(b)
	}
	if a, ok := a.(traits.Subtractor); ok && operator == operators.Subtract {
		return a.Subtract(b)
	}
	if a, ok := a.(traits.Multiplier); ok && operator == operators.Multiply {
		return a.Multiply(b)
	}
	if a, ok := a.(traits.Divider); ok && operator == operators.Divide {
		return a.Divide(b)
	}
	return types.NewErr("no such overload")
}
