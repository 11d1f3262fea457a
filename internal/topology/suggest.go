package topology

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxCompared    = 64 // names measured against a wrong one: a client can send wrong ones at will
	maxListed      = 16 // names worth printing in full
	maxQuotedBytes = 100
)

// A vocabulary is the set of right names that a wrong one is compared with.
type vocabulary []word

type word struct{ folded, name string }

func newVocabulary(names []string) vocabulary {
	v := make(vocabulary, len(names))
	for i, name := range names {
		v[i] = word{fold(name), name}
	}
	slices.SortFunc(v, compareWords)
	return slices.Compact(v)
}

func compareWords(a, b word) int {
	return cmp.Or(strings.Compare(a.folded, b.folded), strings.Compare(a.name, b.name))
}

// fold makes MAX_DEPTH and max-depth the same word.
func fold(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", "-")) }

// nearest returns the name that wrong is most likely a slip for, or "". In a large vocabulary it looks only at
// the alphabetical neighbours.
func (v vocabulary) nearest(wrong string) string {
	folded := fold(wrong)
	at, _ := slices.BinarySearchFunc(v, word{folded: folded}, compareWords)
	from := max(0, min(at-maxCompared/2, len(v)-maxCompared))
	best, limit := "", min(3, (len(folded)+4)/4, len(folded)-1)
	for _, w := range v[from:min(len(v), from+maxCompared)] {
		if w.name == wrong || max(len(w.folded)-len(folded), len(folded)-len(w.folded)) > limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(folded, w.folded); distance <= limit {
			best, limit = w.name, distance-1
		}
	}
	return best
}

// didYouMean returns a clause to end a message with, or "".
func (v vocabulary) didYouMean(wrong string) string {
	if name := v.nearest(wrong); name != "" {
		return "; did you mean " + quote(name) + "?"
	}
	return ""
}

// hint is didYouMean, falling back on the whole vocabulary if that is short.
func (v vocabulary) hint(wrong string) string {
	if clause := v.didYouMean(wrong); clause != "" || len(v) == 0 || len(v) > maxListed {
		return clause
	}
	names := make([]string, len(v))
	for i, w := range v {
		names[i] = w.name
	}
	return "; expected " + alternatives(names)
}

func alternatives(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// quote shows a value from outside, cut short so that a message stays fit for an AMQP frame or a log line.
func quote(s string) string {
	if len(s) > maxQuotedBytes {
		s = strings.ToValidUTF8(s[:maxQuotedBytes], "") + "…"
	}
	return strconv.Quote(s)
}
