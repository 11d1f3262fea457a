package mediation

import (
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// An object is a map that keeps its keys in the message's order, so that a loop over it always gives one result.
type object struct {
	traits.Mapper
	keys []ref.Val
}

// Iterator yields the keys in order.
func (o *object) Iterator() traits.Iterator { return newList(o.keys).Iterator() }

// IsZeroValue reports whether the object is empty, for optional.ofNonZeroValue.
func (o *object) IsZeroValue() bool { return len(o.keys) == 0 }

type objectBuilder struct {
	keys   []ref.Val
	values map[ref.Val]ref.Val
}

func (b *objectBuilder) put(key, value ref.Val) {
	if b.values == nil {
		b.values = map[ref.Val]ref.Val{}
	}
	if b.values[key] = value; len(b.values) > len(b.keys) {
		b.keys = append(b.keys, key)
	}
}

func (b *objectBuilder) object() *object {
	return &object{Mapper: types.NewRefValMap(types.DefaultTypeAdapter, b.values), keys: b.keys}
}

func newList(elements []ref.Val) traits.Lister {
	return types.NewRefValList(types.DefaultTypeAdapter, elements)
}

var (
	errTooDeep       = fmt.Errorf("its values nest more than %d deep", MaxNesting)
	errTooManyValues = fmt.Errorf("it holds more than %d values", MaxValues)
)

// A tally keeps what a decoder builds within MaxNesting and MaxValues. Decoding stops at the first error.
type tally struct {
	values int
	err    error
}

// admit counts a value that is inside so many lists and maps, and reports whether to go on.
func (t *tally) admit(depth int) bool {
	t.values++
	if depth > MaxNesting {
		t.fail(errTooDeep)
	} else if t.values > MaxValues {
		t.fail(errTooManyValues)
	}
	return t.err == nil
}

func (t *tally) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}
