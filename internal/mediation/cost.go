package mediation

import (
	"fmt"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// Prices, in the units of MaxCost. Each covers both the time and the memory that a thing takes.
const (
	valueCost = 32   // a node evaluated in a loop, or an element of a list or a map
	listCost  = 128  // a list made in a loop
	mapCost   = 512  // a map made in a loop
	zoneCost  = 8192 // a time zone looked up by name
	runeRate  = 4    // for each byte of a string that a function expands
	regexRate = 2    // for each byte of input and each instruction of the pattern
)

var errTooCostly = fmt.Errorf("the expression exceeds its cost limit of %d: it loops, searches or builds too much", MaxCost)

func (r *run) spend(cost int64) {
	if r.budget -= cost; r.budget < 0 {
		r.abort(errTooCostly)
	}
}

// A reach says how much of an operand its function may visit.
type reach uint8

const (
	reachNothing  reach = iota
	reachText           // the bytes of a string, but nothing of a list or a map
	reachElements       // also the length of a list
	reachSearch         // everything in a list, but nothing of a map
	reachAll
)

// spendOn charges for visiting a value. It charges as it goes, since a small value may hold another many times over.
func (r *run) spendOn(v ref.Val, reach reach, rate int64) {
	switch v := v.(type) {
	case types.String:
		r.spend(int64(len(v)) * rate)
	case types.Bytes:
		r.spend(int64(len(v)) * rate)
	case *types.Optional:
		if reach == reachAll && v.HasValue() {
			r.spendOn(v.GetValue(), reach, rate)
		}
	case traits.Mapper:
		if reach == reachAll {
			for it := v.Iterator(); it.HasNext() == types.True; {
				key := it.Next()
				r.spend(2 * valueCost * rate)
				r.spendOn(key, reach, rate)
				r.spendOn(v.Get(key), reach, rate)
			}
		}
	case traits.Lister:
		size := v.Size().(types.Int)
		if reach >= reachElements {
			r.spend(int64(size) * valueCost * rate)
		}
		for i := types.IntZero; reach >= reachSearch && i < size; i++ {
			r.spendOn(v.Get(i), reachAll, rate)
		}
	}
}

// A meter stands between a call and one of its operands, and charges for the call before it is made. CEL's own cost
// tracker charges afterwards, when text.replace("", text) has already taken all the memory there is.
type meter struct {
	node
	flat  int64
	reach reach
	rate  int64

	// A call whose cost depends on several operands keeps them in the run's slots, from first to last. Expressions
	// do not recurse, so each call has slots of its own.
	price             func(operands []ref.Val) int64
	first, slot, last int
}

func (m *meter) Eval(a interpreter.Activation) ref.Val { return interpreter.EvalActivation(a, m.Exec) }

func (m *meter) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	v, r := m.operands[0].Exec(frame), runOf(frame)
	r.spend(m.flat)
	if m.reach != reachNothing {
		r.spendOn(v, m.reach, m.rate)
	}
	if m.price != nil {
		if r.slots[m.slot] = v; m.slot == m.last {
			r.spend(m.price(r.slots[m.first : m.last+1]))
		}
	}
	return v
}

// priceOf returns the price of a function that can cost more than a multiple of its operands' sizes, or nil.
func priceOf(function string) func(operands []ref.Val) int64 {
	switch function {
	case "indexOf", "lastIndexOf":
		return func(o []ref.Val) int64 { return textSize(o, 0) * textSize(o, 1) / 2 }
	case "replace":
		return func(o []ref.Val) int64 { return occurrences(o, 3) * (runeRate + textSize(o, 2)) }
	case "split":
		return func(o []ref.Val) int64 { return occurrences(o, 2) * valueCost }
	case "join":
		return func(o []ref.Val) int64 {
			if list, ok := o[0].(traits.Lister); ok {
				return int64(list.Size().(types.Int)) * textSize(o, 1)
			}
			return 0
		}
	}
	return nil
}

// textAt returns "" for an operand that is absent or of another type, for which the call will fail anyway.
func textAt(operands []ref.Val, i int) string {
	if i >= len(operands) {
		return ""
	}
	s, _ := operands[i].(types.String)
	return string(s)
}

func textSize(operands []ref.Val, i int) int64 { return int64(len(textAt(operands, i))) }

// occurrences counts the second operand in the first, up to the optional operand that limits them.
func occurrences(operands []ref.Val, limitAt int) int64 {
	n := int64(strings.Count(textAt(operands, 0), textAt(operands, 1)))
	if limitAt < len(operands) {
		if limit, ok := operands[limitAt].(types.Int); ok && limit >= 0 {
			return min(n, int64(limit))
		}
	}
	return n
}

// patternRate returns the cost of matching one byte against a regular expression.
func patternRate(pattern string) (int64, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0, err
	}
	return regexRate * int64(len(program.Inst)), nil
}
