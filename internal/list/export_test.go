package list

// WatchSweep returns a function that gives the numbers of the messages that a sweep has removed since.
func (l *List) WatchSweep() (removed func() map[uint64]bool) {
	var entries []*Entry
	for e := l.root.next; l.expiry.sweep != nil && e != &l.root; e = e.next {
		entries = append(entries, e)
	}
	return func() map[uint64]bool {
		seqs := map[uint64]bool{}
		for _, e := range entries {
			if e.is(isRemoved) && !e.is(isGap) {
				seqs[e.Seq] = true
			}
		}
		return seqs
	}
}
