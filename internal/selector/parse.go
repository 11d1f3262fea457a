package selector

import (
	"unicode/utf8"

	"busway/internal/message"
)

// A parser has a method for each level of precedence, from the loosest down. After an error they all still return
// nodes, which are thrown away.
type parser struct {
	scanner
	depth int
}

var (
	equalities = map[string]op{"=": opEqual, "<>": opNotEqual}
	orderings  = map[string]op{"<": opLess, "<=": opLessOrEqual, ">": opGreater, ">=": opGreaterOrEqual}
	sums       = map[string]op{"+": opAdd, "-": opSubtract}
	products   = map[string]op{"*": opMultiply, "/": opDivide, "%": opRemainder}
)

// selector returns nil if there is nothing but blanks.
func (p *parser) selector() *node {
	if p.next(); p.token.kind == endToken {
		return nil
	}
	n := p.or()
	if p.token.kind != endToken {
		p.expected("an operator or the end")
	}
	p.require(condition, n)
	return n
}

func (p *parser) or() *node  { return p.run(opOr, "OR", p.and) }
func (p *parser) and() *node { return p.run(opAnd, "AND", p.not) }

func (p *parser) run(o op, keyword string, operand func() *node) *node {
	args := []*node{operand()}
	for p.take(keyword) {
		args = append(args, operand())
	}
	if len(args) == 1 {
		return args[0]
	}
	p.require(condition, args...)
	return p.build(o, condition, args...)
}

func (p *parser) not() *node {
	if p.at("NOT") {
		return p.prefix(opNot, condition, p.not)
	}
	return p.equality()
}

func (p *parser) equality() *node {
	n := p.comparison()
	for {
		if o, ok := p.takeOperator(equalities); ok {
			n = p.equate(o, n, p.comparison())
			continue
		}
		if !p.take("IS") {
			return n
		}
		negated := p.take("NOT")
		if !p.take("NULL") {
			p.expected("NULL")
		}
		n = p.negateIf(negated, p.build(opIsNull, condition, n))
	}
}

func (p *parser) equate(o op, left, right *node) *node {
	for _, n := range [...]*node{left, right} {
		if n.op == opLiteral && n.literal.Kind == message.KindNull {
			p.failf(n.offset, "expected a value, found NULL: write IS NULL or IS NOT NULL")
		}
	}
	if left.class != anything {
		p.require(left.class, right)
	}
	return p.build(o, condition, left, right)
}

func (p *parser) comparison() *node {
	n := p.sum()
	for {
		if o, ok := p.takeOperator(orderings); ok {
			n = p.numeric(o, condition, n, p.sum())
			continue
		}
		switch negated := p.take("NOT"); {
		case p.take("BETWEEN"):
			n = p.between(n, negated)
		case p.take("IN"):
			n = p.negateIf(negated, p.in(n))
		case p.take("LIKE"):
			n = p.negateIf(negated, p.like(n))
		case negated:
			p.expected("BETWEEN, IN or LIKE")
		default:
			return n
		}
	}
}

func (p *parser) between(subject *node, negated bool) *node {
	low := p.sum()
	if !p.take("AND") {
		p.expected("AND")
	}
	if negated {
		return p.numeric(opNotBetween, condition, subject, low, p.sum())
	}
	return p.numeric(opBetween, condition, subject, low, p.sum())
}

func (p *parser) in(subject *node) *node {
	p.require(text, subject)
	n := p.build(opIn, condition, subject)
	n.set = map[string]struct{}{}
	if !p.take("(") {
		p.expected(`"("`)
	}
	for more := true; more; more = p.take(",") {
		member := p.stringLiteral().value
		if subject.isID() {
			member = string(message.BareID([]byte(member)))
		}
		n.set[member] = struct{}{}
	}
	if !p.take(")") {
		p.expected(`"," or ")"`)
	}
	return n
}

func (p *parser) like(subject *node) *node {
	p.require(text, subject)
	source, escape := p.stringLiteral(), noEscape
	if len(source.value) > MaxPatternLength {
		p.failf(source.offset, "a pattern may take at most %d bytes", MaxPatternLength)
	}
	if p.take("ESCAPE") {
		t := p.stringLiteral()
		if utf8.RuneCountInString(t.value) != 1 {
			p.failf(t.offset, "expected one character, found %.40q", t.value)
		}
		escape, _ = utf8.DecodeRuneInString(t.value)
	}
	n := p.build(opLike, condition, subject)
	var ok bool
	if n.pattern, ok = compilePattern(source.value, escape); !ok {
		p.failf(source.offset, "expected a character after the %q that ends this pattern", string(escape))
	}
	return n
}

func (p *parser) stringLiteral() token {
	t := p.token
	if t.kind != stringToken {
		p.expected("a string in single quotes")
	}
	p.next()
	return t
}

func (p *parser) sum() *node {
	n := p.product()
	for {
		o, ok := p.takeOperator(sums)
		if !ok {
			return n
		}
		if right := p.product(); o == opAdd && (n.class == text || n.class == anything && right.class == text) {
			p.require(text, right)
			n = p.build(opJoin, text, n, right)
		} else {
			n = p.numeric(o, number, n, right)
		}
	}
}

func (p *parser) product() *node {
	n := p.unary()
	for {
		o, ok := p.takeOperator(products)
		if !ok {
			return n
		}
		n = p.numeric(o, number, n, p.unary())
	}
}

func (p *parser) unary() *node {
	switch {
	case p.at("+"):
		return p.prefix(opPlus, number, p.unary)
	case p.at("-"):
		return p.prefix(opNegate, number, p.unary)
	case p.at("NOT"): // as in a = NOT b, which Qpid JMS lets through
		return p.prefix(opNot, condition, p.unary)
	}
	return p.primary()
}

// prefix parses the operator at the current token, and its operand.
func (p *parser) prefix(o op, c class, operand func() *node) *node {
	offset := p.token.offset
	if p.next(); o == opNegate && p.token.kind == numberToken {
		return p.numberLiteral(offset, true)
	}
	arg := p.nested(offset, operand)
	p.require(c, arg)
	n := p.build(o, c, arg)
	n.offset = offset
	return n
}

func (p *parser) primary() *node {
	t := p.token
	n := &node{op: opLiteral, class: anything, offset: t.offset}
	switch {
	case t.kind == numberToken:
		return p.numberLiteral(t.offset, false)
	case t.kind == stringToken:
		n.class, n.literal = text, message.Value{Kind: message.KindText, Text: []byte(t.value)}
	case t.kind == nameToken:
		n.op, n.name = opProperty, t.value
		if h, ok := headers[t.value]; ok {
			n.op, n.header = opHeader, h
		}
	case p.at("TRUE"), p.at("FALSE"):
		n.class, n.literal = condition, truthOf(p.at("TRUE")).value()
	case p.at("NULL"):
	case p.take("("):
		n = p.nested(t.offset, p.or)
		n.offset = t.offset
		if !p.at(")") {
			p.expected(`an operator or ")"`)
		}
	default:
		p.expected(`a name, a literal or "("`)
	}
	p.next()
	return n
}

func (p *parser) numberLiteral(offset int, negative bool) *node {
	v, ok := parseNumber(p.token.value, negative)
	if !ok {
		p.expected("a number that is in range, and octal if it starts with 0")
	}
	p.next()
	return &node{op: opLiteral, class: number, literal: v, offset: offset}
}

func (p *parser) takeOperator(operators map[string]op) (op, bool) {
	o, ok := operators[p.token.value]
	return o, ok && p.take(p.token.value)
}

// nested bounds the parser's recursion, as build does the evaluator's.
func (p *parser) nested(offset int, parse func() *node) *node {
	p.depth++
	p.limitNesting(offset, p.depth)
	n := parse()
	p.depth--
	return n
}

func (p *parser) build(o op, c class, args ...*node) *node {
	n := &node{op: o, class: c, args: args, offset: args[0].offset}
	for _, arg := range args {
		n.height = max(n.height, arg.height+1)
	}
	p.limitNesting(args[len(args)-1].offset, n.height)
	return n
}

func (p *parser) limitNesting(offset, levels int) {
	if levels > MaxNesting {
		p.failf(offset, "brackets and operators may nest at most %d deep", MaxNesting)
	}
}

// numeric builds an operation on numbers.
func (p *parser) numeric(o op, result class, args ...*node) *node {
	p.require(number, args...)
	return p.build(o, result, args...)
}

func (p *parser) negateIf(negated bool, n *node) *node {
	if negated {
		return p.build(opNot, condition, n)
	}
	return n
}

// require refuses an operand that is of the wrong type whatever the message.
func (p *parser) require(c class, operands ...*node) {
	for _, n := range operands {
		if n.class != c && n.class != anything {
			p.failf(n.offset, "expected %s, found %s", c, n.class)
		}
	}
}
