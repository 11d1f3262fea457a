package stream

import (
	"busway/internal/history"
	"busway/internal/message"
)

// A Diversion is what a Diverter has done with a message.
type Diversion uint8

// The diversions.
const (
	Diverted Diversion = iota // it has appended a copy somewhere else
	Stays
	NotYet // nor any behind it, until the next Divert
)

// A Diverter is offered the messages of a lane that its receiver cannot have.
type Diverter func(*message.Message) Diversion

// Divert offers the messages that have never been sent, while there is no connection. diverter returns nil for a lane
// whose messages must all stay. Once a second is often enough.
func (s *Sender) Divert(diverter func(Lane) Diverter) {
	if s.Connected() {
		return
	}
	for _, l := range s.lanes {
		if l.empty() {
			continue
		}
		if l.diverting == nil {
			l.diverting, l.diverter = l.list.Inspect(), diverter(l.name)
		}
		l.divert()
	}
}

func (l *outLane) divert() {
	for l.diverter != nil {
		e, _ := l.diverting.Peek()
		if e == nil {
			return
		}
		// A message that was sent may have arrived, and only an operator may move it (rule 6).
		diversion := Stays
		if e.Seq > max(l.list.Exposed(), l.doubt) {
			diversion = l.diverter(&e.Message)
		}
		switch diversion {
		case Diverted:
			l.list.Retire(e, history.Unrecorded, "")
			l.awaitRemovals()
		case Stays:
			l.diverting.Pass(e)
		case NotYet:
			return
		}
	}
}
