package topology

import (
	"cmp"
	"slices"
	"strings"
)

// A pattern is a name in which each * stands for any run of characters, and what the names that match it get.
type pattern[T any] struct {
	text  string
	parts []string // the text around the stars: at least two
	value *T
}

// patterns are kept most specific first.
type patterns[T any] []pattern[T]

func isPattern(name string) bool { return strings.Contains(name, "*") }

func (ps *patterns[T]) add(text string, value *T) {
	p := pattern[T]{text, strings.Split(text, "*"), value}
	at, _ := slices.BinarySearchFunc(*ps, p, bySpecificity)
	*ps = slices.Insert(*ps, at, p)
}

// match returns the value of the most specific pattern that name matches, or nil.
func (ps patterns[T]) match(name string) *T {
	for _, p := range ps {
		if p.matches(name) {
			return p.value
		}
	}
	return nil
}

func (p pattern[T]) matches(name string) bool {
	last := len(p.parts) - 1
	name, ok := strings.CutPrefix(name, p.parts[0])
	for i := 1; ok && i < last; i++ {
		_, name, ok = strings.Cut(name, p.parts[i])
	}
	return ok && strings.HasSuffix(name, p.parts[last])
}

// bySpecificity is a total order on names, so that rearranging the file never changes a route.
func bySpecificity[T any](a, b pattern[T]) int {
	fixed := func(p pattern[T]) int { return len(p.text) - len(p.parts) + 1 }
	return cmp.Or(fixed(b)-fixed(a), len(b.parts[0])-len(a.parts[0]), len(a.parts)-len(b.parts),
		strings.Compare(a.text, b.text))
}
