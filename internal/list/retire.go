package list

import (
	"busway/internal/history"
	"busway/internal/message"
)

// Retire is Remove for a message that leaves its point, and not just its list: it is counted, and goes into the history.
func (l *List) Retire(e *Entry, fate history.Fate, detail string) {
	s, q := l.set, l.quota
	if fate == history.Expired && l.BoundFor != "" {
		detail = "on its way to " + l.BoundFor
	}
	event := history.Event{Fate: fate, Point: q.Point, Detail: detail}
	if e.resident() {
		s.History.Record(s.now, event, &e.Message)
	} else if e.trace != nil {
		s.History.RecordTrace(s.now, event, *e.trace)
	}
	if q.Retired, q.LastRetired = q.Retired+1, s.now; fate == history.Expired {
		q.Expired++
	}
	l.Remove(e)
}

// Record notes what became of a message that is on no list.
func (s *Set) Record(event history.Event, m *message.Message) { s.History.Record(s.now, event, m) }

// keepTrace keeps what the history will want of a held message that is paged out.
func (s *Set) keepTrace(e *Entry) {
	if s.History.On() {
		e.trace = new(s.History.AppendTrace(nil, &e.Message))
	}
}
