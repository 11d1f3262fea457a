package engine

import (
	"math/rand/v2"
	"testing"

	"busway/internal/codec"
)

func TestNoNumberIsTakenTwiceAndNoneIsRefusedWhileGapsAreFew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, span := range []uint64{2 * maxGaps, 50 * maxGaps} {
		var s numbers
		had := map[uint64]bool{}
		for range 4 * span {
			n := 1 + random.Uint64N(span)
			isNew := s.add(n)
			if isNew && had[n] || !isNew && !had[n] && span <= 2*maxGaps {
				t.Fatalf("of %d numbers, %d is new: %v, and was taken before: %v", span, n, isNew, had[n])
			}
			had[n] = had[n] || isNew
			stored := codec.NewReader(s.appendTo(nil))
			if s = readNumbers(&stored); stored.Err() != nil {
				t.Fatal(stored.Err())
			}
		}
	}
}
