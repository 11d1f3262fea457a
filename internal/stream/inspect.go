package stream

import (
	"busway/internal/history"
	"busway/internal/list"
)

// A Shelf is one list of a lane, for an operator: its messages, or those of them that are in doubt.
type Shelf struct {
	List *list.List
	lane *outLane
}

// Shelves visits the lists of a backlog.
func (s *Sender) Shelves(of *Backlog, visit func(Shelf)) {
	for _, l := range s.lanes {
		for _, messages := range []*list.List{l.inDoubt, l.list} {
			if l.backlog == of && messages != nil {
				visit(Shelf{messages, l})
			}
		}
	}
}

// Lane returns the shelf's lane.
func (s Shelf) Lane() Lane { return s.lane.name }

// Held says why the receiver does not take the lane, if it does not.
func (s Shelf) Held() Obstacle { return s.lane.held }

// SetAside reports whether all of the shelf's messages are in doubt.
func (s Shelf) SetAside() bool { return s.List == s.lane.inDoubt }

// InDoubt reports whether a message was sent to a receiver that has since lost history.
func (s Shelf) InDoubt(e *list.Entry) bool { return s.SetAside() || e.Seq <= s.lane.doubt }

// Sent reports whether a message may have arrived.
func (s Shelf) Sent(e *list.Entry) bool {
	return e.Seq <= max(s.List.Exposed(), s.lane.covered, s.lane.arrived)
}

// Withdraw removes an entry that is not in flight, for an operator (rule 6).
func (s Shelf) Withdraw(e *list.Entry, fate history.Fate, detail string) {
	s.List.Retire(e, fate, detail)
	s.lane.awaitRemovals()
}

// Interrupt ends the connection in use, if any, so that the receiver starts afresh on the next.
func (s *Sender) Interrupt() {
	if o := s.outlet; o != nil {
		o.Close()
		o.wake()
	}
}

// Interrupt ends the connection in use, if any.
func (r *Receiver) Interrupt() {
	if in := r.inlet; in != nil {
		in.Close()
		in.wake()
	}
}
