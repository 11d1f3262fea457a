package mediation

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"
)

// placeholder names a call that is there only to be replaced by a node.
const placeholder = "@node"

// A rewriter puts this package's nodes into a checked expression. Meters go only where work depends on the message,
// so an expression that cannot loop or grow runs without any.
type rewriter struct {
	tree    *ast.AST
	factory ast.ExprFactory
	lastID  int64
	nodes   map[int64]replacement // by the ID of the call that each replaces
	slots   int
	err     error
}

func rewrite(tree *ast.AST) (*rewriter, error) {
	w := &rewriter{tree: tree, factory: ast.NewExprFactory(), lastID: ast.MaxID(tree), nodes: map[int64]replacement{}}
	w.visit(tree.Expr(), false)
	return w, w.err
}

// decorate makes the replacements as CEL plans the program.
func (w *rewriter) decorate(planned interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := planned.(interpreter.InterpretableCall); ok && w.nodes[call.ID()] != nil {
		n := w.nodes[call.ID()]
		n.bind(call)
		return n, nil
	}
	return planned, nil
}

func (w *rewriter) newID() int64 {
	w.lastID++
	return w.lastID
}

func (w *rewriter) metered(e ast.Expr, m meter) ast.Expr {
	id := w.newID()
	w.nodes[id] = &m
	return w.factory.NewCall(id, placeholder, e)
}

// visit rewrites an expression, and returns what one evaluation of it costs apart from what its meters charge.
// shadowed says that a loop has named its variable properties.
func (w *rewriter) visit(e ast.Expr, shadowed bool) (cost int64) {
	switch e.Kind() {
	case ast.LiteralKind:
		switch v := e.AsLiteral().(type) {
		case types.String:
			cost = int64(len(v)) * runeRate
		case types.Bytes:
			cost = int64(len(v)) * runeRate
		}
	case ast.SelectKind:
		s := e.AsSelect()
		cost = w.visit(s.Operand(), shadowed) + int64(len(s.FieldName()))
		if isProperties(s.Operand(), shadowed) {
			w.readProperty(e, w.factory.NewLiteral(w.newID(), types.String(s.FieldName())), s.IsTestOnly())
		}
	case ast.ListKind:
		cost = listCost
		for _, element := range e.AsList().Elements() {
			cost += w.visit(element, shadowed)
		}
	case ast.MapKind:
		cost = w.visitMap(e, shadowed)
	case ast.StructKind:
		w.fail(e, "protocol buffer messages are not supported: use a map")
	case ast.ComprehensionKind:
		cost = w.visitLoop(e, shadowed)
	case ast.CallKind:
		cost = w.visitCall(e, shadowed)
	}
	return cost + valueCost
}

func (w *rewriter) fail(e ast.Expr, problem string) {
	if w.err == nil {
		w.err = located(w.tree.SourceInfo().GetStartLocation(e.ID()), problem)
	}
}

func isProperties(e ast.Expr, shadowed bool) bool {
	return e.Kind() == ast.IdentKind && (e.AsIdent() == propertiesName && !shadowed || e.AsIdent() == "."+propertiesName)
}

func (w *rewriter) readProperty(e, name ast.Expr, testOnly bool) {
	w.nodes[e.ID()] = &propertyNode{testOnly: testOnly}
	delete(w.tree.ReferenceMap(), e.ID())
	e.SetKindCase(w.factory.NewCall(e.ID(), placeholder, name))
}

func (w *rewriter) visitMap(e ast.Expr, shadowed bool) int64 {
	cost := int64(mapCost)
	entries := slices.Clone(e.AsMap().Entries())
	for i, entry := range entries {
		pair := entry.AsMapEntry()
		cost += w.visit(pair.Key(), shadowed) + w.visit(pair.Value(), shadowed)
		entries[i] = w.factory.NewMapEntry(entry.ID(), w.weighed(pair.Key(), reachText, 1), pair.Value(), pair.IsOptional())
	}
	e.SetKindCase(w.factory.NewMap(e.ID(), entries))
	return cost
}

// visitLoop charges for each turn of a loop at its condition.
func (w *rewriter) visitLoop(e ast.Expr, shadowed bool) int64 {
	loop := e.AsComprehension()
	inside := shadowed || loop.IterVar() == propertiesName || loop.AccuVar() == propertiesName
	once := w.visit(loop.IterRange(), shadowed) + w.visit(loop.AccuInit(), shadowed) +
		w.visit(loop.Result(), shadowed || loop.AccuVar() == propertiesName)
	turn := w.visit(loop.LoopCondition(), inside) + w.visit(loop.LoopStep(), inside)
	e.SetKindCase(w.factory.NewComprehension(e.ID(), loop.IterRange(), loop.IterVar(), loop.AccuVar(), loop.AccuInit(),
		w.metered(loop.LoopCondition(), meter{flat: turn}), loop.LoopStep(), loop.Result()))
	return once
}

func (w *rewriter) visitCall(e ast.Expr, shadowed bool) (cost int64) {
	call := e.AsCall()
	function, operands := call.FunctionName(), slices.Clone(call.Args())
	if call.IsMemberFunction() {
		operands = slices.Insert(operands, 0, call.Target())
	}
	for _, operand := range operands {
		cost += w.visit(operand, shadowed)
	}
	switch {
	case function == operators.Index && isProperties(operands[0], shadowed):
		w.readProperty(e, operands[1], false)
		return cost
	case slices.ContainsFunc(operands, isAccumulator):
		// CEL appends to a loop's list in place only while the step keeps its shape. The turn has paid for it.
		return cost
	case strings.HasPrefix(function, "get") && len(operands) == 2:
		cost += zoneCost
	}
	w.mixNumbers(e, function, operands)
	w.meterOperands(function, operands)
	if call.IsMemberFunction() {
		e.SetKindCase(w.factory.NewMemberCall(e.ID(), function, operands[0], operands[1:]...))
	} else {
		e.SetKindCase(w.factory.NewCall(e.ID(), function, operands...))
	}
	return cost
}

func isAccumulator(e ast.Expr) bool {
	return e.Kind() == ast.IdentKind && strings.HasPrefix(e.AsIdent(), "@")
}

func isLiteral(e ast.Expr) bool { return e.Kind() == ast.LiteralKind }

// mixNumbers lets ints and doubles meet. What the checker took for an int may then be a double, so a call with such
// an operand picks its overload when it runs.
func (w *rewriter) mixNumbers(e ast.Expr, function string, operands []ast.Expr) {
	switch function {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide:
		w.nodes[e.ID()] = &arithmeticNode{operator: function}
	}
	for _, operand := range operands {
		if !isLiteral(operand) && w.tree.GetType(operand.ID()).Kind() == types.IntKind {
			delete(w.tree.ReferenceMap(), e.ID())
		}
	}
}

// meterOperands replaces each operand whose size bears on the call's cost. A function that is not named here is taken
// to visit all of its operands once.
func (w *rewriter) meterOperands(function string, operands []ast.Expr) {
	reach, rate := reachAll, int64(1)
	switch function {
	case operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.OptSelect,
		overloads.TypeConvertDyn, overloads.TypeConvertType,
		"optional.of", "optional.ofNonZeroValue", "or", "orValue", "value", "first", "last":
		return
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater,
		operators.GreaterEquals, overloads.StartsWith, overloads.EndsWith:
		if slices.ContainsFunc(operands, isLiteral) {
			return // the shorter operand bounds the work
		}
	case "hasValue":
		if len(operands) == 1 {
			return
		}
	case operators.Index, operators.OptIndex:
		operands, reach = operands[1:], reachText
	case operators.In:
		operands[1] = w.weighed(operands[1], reachSearch, rate)
		operands = operands[:1]
	case overloads.Size:
		reach = reachText
	case operators.Add:
		reach = reachElements
	case overloads.Matches:
		operands, rate = operands[:1], w.matchRate(operands[1])
	case "charAt", "indexOf", "lastIndexOf", "lowerAscii", "upperAscii", "substring", "reverse", "format", "strings.quote":
		rate = runeRate
	}

	price, first := priceOf(function), w.slots
	for i, operand := range operands {
		if price == nil {
			operands[i] = w.weighed(operand, reach, rate)
			continue
		}
		operands[i] = w.metered(operand, meter{reach: reach, rate: rate,
			price: price, first: first, slot: first + i, last: first + len(operands) - 1})
		w.slots++
	}
}

// weighed meters an operand unless its size is fixed.
func (w *rewriter) weighed(e ast.Expr, reach reach, rate int64) ast.Expr {
	switch w.tree.GetType(e.ID()).Kind() {
	case types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind, types.TimestampKind, types.DurationKind:
		return e
	}
	if isLiteral(e) && rate <= runeRate {
		return e
	}
	return w.metered(e, meter{reach: reach, rate: rate})
}

// matchRate insists on a literal pattern, because the cost of compiling one from a message cannot be known beforehand.
func (w *rewriter) matchRate(pattern ast.Expr) int64 {
	text, ok := pattern.AsLiteral().(types.String)
	if !ok {
		w.fail(pattern, "the pattern of matches must be a string literal")
		return 0
	}
	rate, err := patternRate(string(text))
	if err != nil {
		w.fail(pattern, err.Error())
	}
	return rate
}
