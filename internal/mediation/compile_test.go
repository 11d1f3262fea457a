package mediation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"busway/internal/mediation"
)

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		step            mediation.Step
		key, name, want string
	}{
		{mediation.Step{Drop: "properties.test =="}, "drop", "", "column 19: Syntax error"},
		{mediation.Step{Drop: "true && propertes.test"}, "drop", "", "column 9: undeclared reference to 'propertes'"},
		{mediation.Step{Drop: "true &&\n  nothing"}, "drop", "", "line 2, column 3: undeclared"},
		{mediation.Step{Drop: "text"}, "drop", "", "column 1: expected a bool, found string"},
		{mediation.Step{Drop: "priority == 'high'"}, "drop", "", "column 10: found no matching overload"},
		{mediation.Step{Drop: "text.matches('(')"}, "drop", "", "column 14: error parsing regexp"},
		{mediation.Step{Drop: "text.matches(subject)"}, "drop", "", "column 14: the pattern of matches must be a string literal"},
		{mediation.Step{Drop: "duration('soon') > duration('1s')"}, "drop", "", "column 10: invalid duration"},
		{mediation.Step{Drop: "google.protobuf.BoolValue{value: true}"}, "drop", "", "use a map"},
		{mediation.Step{Drop: strings.Repeat("(", 1000) + "true" + strings.Repeat(")", 1000)}, "drop", "", "recursion"},
		{mediation.Step{Route: "'" + strings.Repeat("x", mediation.MaxExpressionLength) + "'"}, "route", "", "size exceeds limit"},
		{mediation.Step{Route: "priority"}, "route", "", "expected a string, found int"},
		{mediation.Step{Route: "optional.of(1)"}, "route", "", "expected a string, found int"},
		{mediation.Step{Body: "1.5"}, "body", "", "expected a string, bytes, a map or a list, found double"},
		{set("a", "[1]"), "set", "a", "found list(int)"},
		{set("a", "gold"), "set", "a", "undeclared reference to 'gold'"},
		{set("a", " "), "set", "a", "found no expression"},
		{set("", "1"), "set", "", "needs a name"},
		{set("JMSXGroupID", "'g'"), "set", "JMSXGroupID", "is a header"},
		{mediation.Step{Set: []mediation.Assignment{assign("a", "1"), assign("a", "2")}}, "set", "a", "twice"},
		{mediation.Step{Selector: "a = ", Drop: "true"}, "selector", "", "position 5"},
		{mediation.Step{Drop: "true", Route: "'q'"}, "route", "", "this one has drop too"},
		{mediation.Step{Selector: "a = 1"}, "", "", "needs one of"},
	} {
		m, mistakes := mediation.Compile(steps{{Drop: "false"}, c.step})
		if m != nil || len(mistakes) != 1 {
			t.Errorf("%.80v: got %v, want one mistake", c.step, mistakes)
			continue
		}
		got := mistakes[0]
		if text := got.Err.Error(); got.Step != 1 || got.Key != c.key || got.Name != c.name ||
			!strings.Contains(text, c.want) || strings.Contains(text, "\n") {
			t.Errorf("%.80v: got %+v, want %s %s: %s", c.step, got, c.key, c.name, c.want)
		}
	}
}

func TestEveryMistakeIsFoundInOnePass(t *testing.T) {
	_, mistakes := mediation.Compile(steps{
		{Selector: "(", Drop: "1"},
		{Set: []mediation.Assignment{assign("a", "x"), assign("b", "1"), assign("c", "+")}},
	})
	var got []string
	for _, m := range mistakes {
		got = append(got, fmt.Sprint(m.Step, m.Key, m.Name))
	}
	if want := []string{"0selector", "0drop", "1seta", "1setc"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
