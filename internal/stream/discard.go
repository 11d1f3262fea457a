package stream

// Discard removes the messages up to each position, which are known to have arrived, with or without a connection. It
// returns the positions whose messages have yet to come from disk to be removed.
func (s *Sender) Discard(positions []Position) (unfinished []Position) {
	for _, p := range positions {
		if l := s.lanes[p.Lane]; l != nil {
			l.arrived = max(l.arrived, s.Runs.covered(p.Label))
			if l.discard(); l.hasArrived() {
				unfinished = append(unfinished, p)
			}
		}
	}
	return unfinished
}

func (l *outLane) hasArrived() bool { return !l.empty() && l.list.First() <= l.arrived }

func (l *outLane) discard() {
	if !l.hasArrived() {
		return
	}
	cursor := l.list.Inspect()
	for e, _ := cursor.Peek(); e != nil && e.Seq <= l.arrived; e, _ = cursor.Peek() {
		l.handedOn(e)
	}
}
