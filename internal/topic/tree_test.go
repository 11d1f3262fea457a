package topic

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// modelOf is the naive matcher: a valid pattern as a regular expression over rooted topics.
func modelOf(pattern string) *regexp.Regexp {
	expression := "^"
	for _, level := range strings.Split(strings.Replace(rooted(pattern), "///", "//", 1), "/")[1:] {
		switch level {
		case ".":
		case "":
			expression += "(/[^/]+)*"
		case "*":
			expression += "/[^/]+"
		default:
			expression += "/" + regexp.QuoteMeta(level)
		}
	}
	return regexp.MustCompile(expression + "$")
}

// rooted puts a slash before the first level too, and makes each byte a character, since a topic need not be UTF-8.
func rooted(topic string) string {
	if topic = trim(topic); topic == "" {
		return ""
	}
	var b strings.Builder
	for _, c := range []byte("/" + topic) {
		b.WriteRune(rune(c))
	}
	return b.String()
}

func matches(tree *Tree[int], topic string) (values []int) {
	tree.Match(topic, func(v int) { values = append(values, v) })
	return values
}

func TestTreeAgreesWithANaiveMatcher(t *testing.T) {
	type pair struct {
		pattern string
		value   int
	}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		var tree, twin Tree[int]
		var held []pair
		models := map[string]*regexp.Regexp{}
		for range 300 {
			if len(held) > 0 && random.IntN(4) == 0 {
				p := held[random.IntN(len(held))]
				p.value += random.IntN(2) // which may not be there
				tree.Remove(mustParse(t, p.pattern), p.value)
				twin.Remove(mustParse(t, p.pattern), p.value)
				held = slices.DeleteFunc(held, func(q pair) bool {
					return q.value == p.value && slices.Equal(mustParse(t, q.pattern).steps, mustParse(t, p.pattern).steps)
				})
			} else {
				p := pair{pick("", "//") + pick("A", "B", "*"), random.IntN(60)}
				for range random.IntN(5) {
					p.pattern += pick("/", "//") + pick("A", "B", "*", ".")
				}
				tree.Add(mustParse(t, p.pattern), p.value)
				twin.Add(mustParse(t, p.pattern), p.value)
				held, models[p.pattern] = append(held, p), modelOf(p.pattern)
			}

			topic := ""
			for range random.IntN(7) {
				topic += "/" + pick("A", "B", "A", "B", "C")
			}
			var want []int
			for _, p := range held {
				if models[p.pattern].MatchString(topic) && !slices.Contains(want, p.value) {
					want = append(want, p.value)
				}
			}
			topic = strings.TrimPrefix(topic, "/")
			got := matches(&tree, topic)
			if again := matches(&twin, topic); !slices.Equal(got, again) {
				t.Fatalf("seed %d: %q gives the orders %v and %v", seed, topic, got, again)
			}
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) || tree.Empty() != (len(held) == 0) {
				t.Fatalf("seed %d: %q gives %v, want %v of %v", seed, topic, got, want, held)
			}
		}
		for _, p := range held {
			tree.Remove(mustParse(t, p.pattern), p.value)
		}
		if !tree.Empty() || !reflect.DeepEqual(tree, Tree[int]{}) {
			t.Fatalf("seed %d: an emptied tree keeps %+v", seed, tree)
		}
	}
}

// A matcher that tried every way to divide the topic would never finish this.
func TestRepeatedDoubleSlashesStayCheap(t *testing.T) {
	topic := strings.Repeat("A/", MaxLevels-1) + "A"
	checkExamples(t, []example{
		{strings.Repeat("//A", MaxLevels/2), []string{topic}, nil},
		{strings.Repeat("//*", MaxLevels/2) + "//B", nil, []string{topic}},
	})
}

const busyTopic = "prices/fx/eur/spot"

// busyTree has three values that match busyTopic, and so many others that do not.
func busyTree(t testing.TB, others int) *Tree[int] {
	var tree Tree[int]
	for i, text := range []string{busyTopic, "prices/*/eur/*", "prices//."} {
		tree.Add(mustParse(t, text), i)
	}
	shapes := []string{"prices/fx/x%d/spot", "prices/*/x%d", "prices//x%d", "//x%d//.", "x%d/*"}
	for i := range others {
		tree.Add(mustParse(t, fmt.Sprintf(shapes[i%len(shapes)], i)), 3+i)
	}
	return &tree
}

func TestMatchDoesNotAllocate(t *testing.T) {
	tree, count := busyTree(t, 100), 0
	if n := testing.AllocsPerRun(10, func() { tree.Match(busyTopic, func(int) { count++ }) }); n != 0 || count == 0 {
		t.Errorf("%v allocations for %d visits", n, count)
	}
}

func TestMatchesMayOverlap(t *testing.T) {
	tree := busyTree(t, 100)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 1000 {
				if got := matches(tree, busyTopic); len(got) != 3 {
					t.Errorf("got %v", got)
					return
				}
			}
		})
	}
	wg.Wait()
}

func BenchmarkMatch(b *testing.B) {
	for _, others := range []int{0, 100, 10_000} {
		b.Run(fmt.Sprintf("others=%d", others), func(b *testing.B) {
			tree, count := busyTree(b, others), 0
			b.ReportAllocs()
			for b.Loop() {
				tree.Match(busyTopic, func(int) { count++ })
			}
			if count != 3*b.N {
				b.Fatalf("%d visits in %d matches", count, b.N)
			}
		})
	}
}

func BenchmarkRemoveAndAdd(b *testing.B) {
	for _, values := range []int{10, 10_000} {
		b.Run(fmt.Sprintf("values=%d", values), func(b *testing.B) {
			var tree Tree[int]
			p := mustParse(b, busyTopic)
			for v := range values {
				tree.Add(p, v)
			}
			for v := 0; b.Loop(); v = (v + 1) % values {
				tree.Remove(p, v)
				tree.Add(p, v)
			}
		})
	}
}
