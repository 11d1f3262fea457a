package topic

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func mustParse(t testing.TB, text string) Pattern {
	t.Helper()
	p, err := ParsePattern(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return p
}

func visits(p Pattern, topic string) (count int) {
	var tree Tree[int]
	tree.Add(p, 0)
	tree.Match(topic, func(int) { count++ })
	return count
}

type example struct {
	pattern      string
	hits, misses []string
}

func checkExamples(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		for want, topics := range [][]string{e.misses, e.hits} {
			for _, topic := range topics {
				if got, err := visits(mustParse(t, e.pattern), topic), CheckName(topic); got != want || err != nil {
					t.Errorf("%q matches %q %d times, want %d (%v)", e.pattern, topic, got, want, err)
				}
			}
		}
	}
}

func TestWildcards(t *testing.T) {
	checkExamples(t, []example{
		{"", []string{""}, []string{"A"}},
		{"A/B", []string{"A/B"}, []string{"A", "A/b", "A/B/C", "A/BB"}},
		{"*", []string{"A", "a.b"}, []string{"", "A/B"}},
		{"A/*", []string{"A/x"}, []string{"A", "A/x/y"}},
		{"A/*/B", []string{"A/x/B"}, []string{"A/B", "A/x/y/B"}},
		{"A/./B", []string{"A/B"}, []string{"A/x/B"}},
		{"A//B", []string{"A/B", "A/x/B", "A/x/y/B", "A/B/B"}, []string{"A", "A/B/x"}},
		{"//A", []string{"A", "x/y/A", "A/A"}, []string{"", "A/x"}},
		{"A//*", []string{"A/x", "A/x/y"}, []string{"A"}},
		{"A//.", []string{"A", "A/x/y"}, []string{"", "B/A"}},
		{"//*", []string{"A", "A/B"}, []string{""}},
		{"//.", []string{"", "A", "A/B"}, nil},
	})
}

// For each of these patterns SIBus gives other answers than its wildcards' meanings do.
func TestTheWildcardsWinOverSIBus(t *testing.T) {
	checkExamples(t, []example{
		{"//*//*", []string{"A/B"}, []string{"A"}},
		{"A//*//B", []string{"A/x/B"}, []string{"A/B"}},
		{"//A//.", []string{"A", "x/A/y"}, []string{"AB", "xA", "A B"}},
		{"A//.//*", []string{"A/x", "A/x/y"}, []string{"A"}},
		{"*/B//././B", []string{"A/B/B", "A/B/A/B"}, []string{"A/B"}},
		{"*/B/*//./.", []string{"A/B/A"}, []string{"A/B"}},
	})
}

func TestBlanksCountOnlyInsideATopic(t *testing.T) {
	checkExamples(t, []example{
		{" A\t", []string{"A", " A", "A\t"}, nil},
		{" //. ", []string{" ", "A"}, nil},
		{" ", []string{"", " "}, []string{"A"}},
		{"A/ B", []string{"A/ B"}, []string{"A/B"}},
	})
}

func TestMistakesAreLocated(t *testing.T) {
	for _, c := range []struct {
		text          string
		pattern, name int // the position of the mistake in each role; 0 if there is none
	}{
		{"é/A*", 4, 4}, {"**", 1, 1}, {"A/", 3, 3}, {" A/ ", 4, 4}, {"A//", 4, 4}, {"/A", 1, 1}, {"A///B", 4, 4}, {"A:B", 2, 2},
		{".", 1, 1}, {"./A", 1, 1}, {" .//A", 2, 2}, {"A/..", 3, 3}, {"A/.x", 3, 3}, {"A..B", 2, 2},
		{"A/*", 0, 3}, {"A//B", 0, 2}, {"//A", 0, 1}, {"A/./B", 0, 3}, {"A./b.c", 0, 0},
		{strings.Repeat("x", MaxLength), 0, 0},
		{strings.Repeat("x", MaxLength+1), MaxLength + 1, MaxLength + 1},
		{strings.Repeat("x/", MaxLevels-1) + "x", 0, 0},
		{strings.Repeat("x/", MaxLevels) + "x", 2*MaxLevels + 1, 2*MaxLevels + 1},
	} {
		_, patternErr := ParsePattern(c.text)
		if nameErr := CheckName(c.text); position(t, patternErr) != c.pattern || position(t, nameErr) != c.name {
			t.Errorf("%.20q: as a pattern %v, as a name %v; want positions %d and %d", c.text, patternErr, nameErr, c.pattern, c.name)
		}
	}
}

func position(t *testing.T, err error) int {
	t.Helper()
	var mistake *Error
	if errors.As(err, &mistake) {
		return mistake.Position
	}
	if err != nil {
		t.Fatalf("no position in %v", err)
	}
	return 0
}

func FuzzParsePattern(f *testing.F) {
	f.Add("//A/*/.//é//.", "x/A/B/é")
	f.Add(" a.b/c ", "a.b/c")
	f.Fuzz(func(t *testing.T, text, topic string) {
		p, err := ParsePattern(text)
		if CheckName(text) == nil && (err != nil || visits(p, text) != 1) {
			t.Fatalf("a name is not a pattern that matches itself: %v", err)
		}
		if err != nil {
			if at := position(t, err); at < 1 || at > utf8.RuneCountInString(text)+1 {
				t.Fatalf("no position in the text: %v", err)
			}
			return
		}
		if CheckName(topic) != nil {
			return
		}
		want := 0
		if modelOf(p.String()).MatchString(rooted(topic)) {
			want = 1
		}
		if got := visits(p, topic); got != want {
			t.Fatalf("%d visits, want %d", got, want)
		}
	})
}
