package selector

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestBlankSelectsEverything(t *testing.T) {
	for _, source := range []string{"", " \t\r\n\f", "/* nothing */"} {
		if s := mustParse(t, source); s != nil || !s.Matches(newMessage(t, nil), 0) || s.String() != "" {
			t.Errorf("%q gives %v", source, s)
		}
	}
}

func TestWhatQpidJMSLetsThrough(t *testing.T) {
	m := newMessage(t, properties{"a": int32(7), "a.b-c": "x", `q"`: true, "t": true, "f": false, "in": int32(1)})
	check(t, m, yes, "a % 2 = 1", "-a % 2 = -1", "7.5 % 2 = 1.5", "a < 99999999999999999999", `"a.b-c" = 'x'`, `"q"""`, `"in" = 1`,
		"a = 7 = t", "a > 0 = TRUE", "t = NOT f", "NOT NOT t", "'x' + 'y' = 'xy'", `"a.b-c" + 'y' = 'xy'`, "'x' LIKE 'x'", "(a) IS NOT NULL",
		"a /* one */ = /**/ 7", "a = 7 -- seven\n AND t", "--first\r\nt", "a = 6--1", "a = 6--1\n", "a = 6--(1)\n", "a --a = 14")
	check(t, m, unknown, "NULL", "1 / 0 = 1", "'x' + a = 'x7'")
}

func TestMistakesAreLocated(t *testing.T) {
	for _, c := range []struct{ before, after, problem string }{ // the mistake is where after starts
		{"a = ", "", `expected a name, a literal or "(", found the end`},
		{"a =", "= 1", `found "="`},
		{"a ", "!= 1", `expected "<>"`},
		{"é = 'é' ", "b", `expected an operator or the end, found "b"`},
		{"a", ".b = 1", `found "."`},
		{"a = 1", "\x00", `found "\x00"`},
		{"a = 1", ")", "expected an operator or the end"},
		{"(a = 1", "", `expected an operator or ")"`},
		{"a = ", "'x''", "expected a closing '"},
		{"", `"a = 1`, `expected a closing "`},
		{"a ", "/*/", `expected "*/"`},
		{"", "like = 1", `found "like"`},
		{"a IS ", "1", "expected NULL"},
		{"a NOT ", "= 1", "expected BETWEEN, IN or LIKE"},
		{"a BETWEEN 1 ", "OR 2", "expected AND"},
		{"a IN ", "'x'", `expected "("`},
		{"a IN (", ")", "expected a string"},
		{"a IN ('x', ", "1)", "expected a string"},
		{"a IN ('x' ", "'y')", `expected "," or ")"`},
		{"a LIKE ", "b", "expected a string"},
		{"a LIKE 'x' ESCAPE ", "'!!'", "expected one character"},
		{"a LIKE ", "'x!' ESCAPE '!'", `expected a character after the "!"`},
		{"a = ", "NULL", "write IS NULL"},
		{"a > ", "'x'", "expected a number, found a string"},
		{"a BETWEEN ", "'a' AND 'z'", "expected a number"},
		{"a + ", "TRUE = 1", "expected a number, found a condition"},
		{"'x' + ", "1 = a", "expected a string, found a number"},
		{"1 = ", "'x'", "expected a number, found a string"},
		{"", "1 LIKE '1'", "expected a string"},
		{"", "(a + 1)", "expected a condition, found a number"},
		{"a AND ", "-b", "expected a condition"},
		{"NOT ", "'x'", "expected a condition"},
		{"a = ", "08", "octal"},
		{"a = ", "1e999", "in range"},
		{"a = ", "1e39f", "in range"},
		{"a = ", "0." + strings.Repeat("1", maxNumberLength), "in range"},
		{"a LIKE ", "'" + strings.Repeat("x", MaxPatternLength+1) + "'", "at most 1024 bytes"},
		{strings.Repeat(" ", MaxLength), "a", "at most 262144 bytes"},
		{strings.Repeat("(", MaxNesting), strings.Repeat("(", 100_000), "at most 200 deep"},
		{strings.Repeat("NOT ", MaxNesting), "NOT a", "at most 200 deep"},
		{strings.Repeat("-", MaxNesting), "-a = 1", "at most 200 deep"},
		{strings.Repeat("a+", MaxNesting+1), "a = 1", "at most 200 deep"},
	} {
		s, err := Parse(c.before + c.after)
		var mistake *Error
		want := utf8.RuneCountInString(c.before) + 1
		if s != nil || !errors.As(err, &mistake) || mistake.Position != want || !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%.60q: got %v, want position %d and %q", c.before+c.after, err, want, c.problem)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a = 1 AND NOT (s LIKE '%x!__' ESCAPE '!' OR b)", "-a * 0x1F % 2 NOT BETWEEN .5e1f AND 017L",
		`"s" + 'é''' IN ('x', 'y') /* c */ -- d` + "\n", "JMSCorrelationID = 'c' AND JMSType IS NOT NULL = TRUE"} {
		f.Add(seed)
	}
	m := newMessage(f, properties{"a": int32(1), "b": true, "s": "xé\xff", "d": 0.5}, uint64(1), nil, nil, "t", nil, "c")
	messageKey, correlationKey := m.IDKeys()
	f.Fuzz(func(t *testing.T, source string) {
		s, err := Parse(source)
		if err != nil {
			var mistake *Error
			if !errors.As(err, &mistake) || mistake.Position < 1 || mistake.Position > utf8.RuneCountInString(source)+1 {
				t.Fatalf("no position in the text: %v", err)
			}
			return
		}
		matches := s.Matches(m, 0)
		if key := s.IndexKey(); matches && key != 0 && key != messageKey && key != correlationKey {
			t.Fatalf("the key %#x would hide a message that matches", key)
		}
		if s != nil && s.String() != source {
			t.Fatalf("String = %q", s)
		}
		if negation, err := Parse("NOT (" + source + ")"); err == nil && matches && negation.Matches(m, 0) {
			t.Fatal("both it and its negation match")
		}
	})
}
