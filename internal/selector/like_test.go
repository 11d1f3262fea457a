package selector

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestLikeEscapes(t *testing.T) {
	m := newMessage(t, properties{"s": `5%_\!`})
	check(t, m, yes, `s LIKE '5!%!_\!!' ESCAPE '!'`, `s LIKE '5\%\_\\%' ESCAPE '\'`, `s LIKE '%\_'`, `s LIKE 'é5é%%' ESCAPE 'é'`)
	check(t, m, no, `s LIKE '5\%%'`, `s LIKE '5!_%' ESCAPE '!'`, `s LIKE '5!%' ESCAPE '!'`)
}

func TestLikeAgreesWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		letters, w := []rune(alphabet), make([]rune, random.IntN(7))
		for i := range w {
			w[i] = letters[random.IntN(len(letters))]
		}
		return string(w)
	}
	for range 2000 {
		source := word("aaé😀%%_")
		p, _ := compilePattern(source, noEscape)
		model := regexp.MustCompile("(?s)^" + strings.NewReplacer("%", ".*", "_", ".").Replace(source) + "$")
		for range 30 {
			if s := word("aaé😀\n"); p.matches([]byte(s)) != model.MatchString(s) {
				t.Fatalf("%q LIKE %q should be %v", s, source, model.MatchString(s))
			}
		}
	}
}

// A matcher that backtracks would never finish this.
func TestLikeDoesNotBacktrack(t *testing.T) {
	m := newMessage(t, properties{"s": strings.Repeat("a", 100_000)})
	check(t, m, no, "s LIKE '"+strings.Repeat("%a_", 300)+"%b%'")
}
