package engine

import (
	"cmp"
	"slices"

	"busway/internal/codec"
)

// maxGaps is how many ranges of skipped numbers are remembered for an origin.
const maxGaps = 32

// numbers says which of an origin's publications have been taken. Each path keeps their order, but one may lack some
// that a slower one has: it heard of the subscription later, or they had been through this bus already. So what was
// skipped may yet come. Topics that nobody wants leave gaps too, mostly narrow ones, and the narrowest is given up first.
type numbers struct {
	highest uint64
	gaps    []gap // ascending
}

type gap struct{ first, last uint64 }

// add takes a number, and reports whether it is new.
func (s *numbers) add(n uint64) bool {
	if n > s.highest {
		s.insert(len(s.gaps), gap{s.highest + 1, n - 1})
		s.highest = n
	} else {
		i := slices.IndexFunc(s.gaps, func(g gap) bool { return g.first <= n && n <= g.last })
		if i < 0 {
			return false
		}
		g := s.gaps[i]
		s.gaps = slices.Delete(s.gaps, i, i+1)
		s.insert(i, gap{n + 1, g.last})
		s.insert(i, gap{g.first, n - 1})
	}
	if len(s.gaps) > maxGaps {
		i := slices.Index(s.gaps, slices.MinFunc(s.gaps, func(a, b gap) int { return cmp.Compare(a.last-a.first, b.last-b.first) }))
		s.gaps = slices.Delete(s.gaps, i, i+1)
	}
	return true
}

func (s *numbers) insert(i int, g gap) {
	if g.first <= g.last {
		s.gaps = slices.Insert(s.gaps, i, g)
	}
}

func (s *numbers) appendTo(b []byte) []byte {
	b = codec.AppendUint(b, s.highest, uint64(len(s.gaps)))
	for _, g := range s.gaps {
		b = codec.AppendUint(b, g.first, g.last)
	}
	return b
}

func readNumbers(r *codec.Reader) numbers {
	s := numbers{highest: r.Uint()}
	for range r.AtMost(maxGaps) {
		s.gaps = append(s.gaps, gap{r.Uint(), r.Uint()})
	}
	return s
}
