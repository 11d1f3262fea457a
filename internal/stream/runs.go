package stream

import (
	"slices"
	"sort"

	"busway/internal/codec"
)

// A Label names a message for good (rule 1). N is the message's number in its list: the engine's one counter serves
// every peer, since gaps are legal.
type Label struct {
	Run, N uint64
}

func (l Label) append(b []byte) []byte { return codec.AppendUint(b, l.Run, l.N) }

func readLabel(r *codec.Reader) Label { return Label{Run: r.Uint(), N: r.Uint()} }

// Runs are the starts of an engine, oldest first, each as the label of its first number. A store that is restored
// counts the same numbers again, but under a new run.
type Runs []Label

// keptRuns is how many runs are remembered after their last message has gone, to give receivers their final floors.
const keptRuns = 64

// Start returns the runs with a new one, which starts at first. lowest is the lowest number in any lane.
func (rs Runs) Start(run, first, lowest uint64) Runs {
	if n := len(rs); n > 0 && rs[n-1].N == first {
		rs = rs[:n-1]
	}
	rs = append(rs, Label{run, first})
	for len(rs) > keptRuns && rs[1].N <= lowest {
		rs = rs[1:]
	}
	return rs
}

// Current returns the run that is under way.
func (rs Runs) Current() uint64 { return rs[len(rs)-1].Run }

func (rs Runs) label(n uint64) Label {
	return Label{rs[sort.Search(len(rs), func(i int) bool { return rs[i].N > n })-1].Run, n}
}

// upTo returns the highest number of run i that is at most n, or 0.
func (rs Runs) upTo(i int, n uint64) uint64 {
	if n < rs[i].N {
		return 0
	}
	if i+1 < len(rs) {
		return min(n, rs[i+1].N-1)
	}
	return n
}

// covered returns the highest number that a receiver's floor or position covers. After a restore the receiver may
// know numbers that the run never reached here; they say nothing of the next run's.
func (rs Runs) covered(l Label) uint64 {
	i := slices.IndexFunc(rs, func(start Label) bool { return start.Run == l.Run })
	if i < 0 {
		return 0
	}
	return rs.upTo(i, l.N)
}

// Append appends the runs to a record.
func (rs Runs) Append(b []byte) []byte {
	for _, start := range rs {
		b = start.append(b)
	}
	return b
}

// ReadRuns reads the rest of a record as runs.
func ReadRuns(r *codec.Reader) (rs Runs) {
	for r.More() {
		rs = append(rs, readLabel(r))
	}
	return rs
}
