package engine

import (
	"cmp"
	"context"
	"fmt"

	"busway/internal/history"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/topology"
	"busway/internal/wake"
)

// An Action is what a job does to each message.
type Action uint8

// The actions.
const (
	Move    Action = iota
	Retry          // to where an exception message was first going
	Delete         //
	Release        // a pinned message goes back to its queue, and one in doubt is sent again
	handOver
)

// maxSkipReasons is how many different reasons a job counts.
const maxSkipReasons = 20

// A Job acts on the messages that a point had when it began. Each leaves the point in the commit that puts it
// elsewhere, so a job may stop anywhere.
type Job struct {
	Point  string
	Action Action
	To     string // for Move
	Filter Filter // unless that asks for doubtful messages, they are left where they are
	DryRun bool
	By     string
}

// Progress is how far a job has got.
type Progress struct {
	Bookmark
	Done    int64
	Skipped map[string]int64
	Waiting string // why the last step could not go on
}

// A jobStep is one step of a job.
type jobStep struct {
	Job
	*Progress
	engine *Engine
	route  topology.Route // for Move
	detail string         // for the history

	// cursor finds the picked messages again under the lock. They may have left, or gone back to disk.
	cursor *list.Cursor
	onward []onward
	retry  list.Task
	wake   wake.Signal
}

// onward is where a picked message goes, or why it cannot.
type onward struct {
	*Outgoing
	err error
}

// Work does one step of a job, and returns once that is durable. It must be called outside Do.
func (e *Engine) Work(ctx context.Context, job Job, p *Progress) (err error) {
	s := &jobStep{Job: job, Progress: p, engine: e, detail: "by " + job.By, wake: wake.New()}
	s.retry.Run, p.Waiting = s.wake.Raise, ""
	job.Filter.Thorough = !job.DryRun && job.Action != handOver // a dry run would count twice, and a handover comes again
	if job.Action == Move {
		if s.route, err = e.ResolveTarget(job.To, false); err != nil {
			return err
		}
	}
	p.Bookmark, err = e.Survey(ctx, job.Point, job.Filter, p.Bookmark, func(picked []Found) int { return s.take(ctx, picked) })
	return cmp.Or(err, e.Durably(ctx, s.retry.Cancel))
}

// take acts on messages of one list, and returns how many it has dealt with.
func (s *jobStep) take(ctx context.Context, picked []Found) (used int) {
	e, shelf := s.engine, picked[0].shelf
	s.onward = s.onward[:0]
	for i := range picked {
		o, err := s.prepare(&picked[i])
		s.onward = append(s.onward, onward{o, err})
	}
	ctx, cancel := context.WithTimeout(ctx, StepTime)
	defer cancel()
	for {
		e.Throttle(ctx.Done())
		e.Do(func() {
			if s.cursor == nil || s.cursor.List() != shelf.list {
				s.cursor = shelf.list.Survey()
			}
			done := s.Done
			for s.Waiting = ""; used < len(picked) && s.act(&picked[used], s.onward[used]); {
				used++
			}
			if e.savePins(); s.Done > done && !s.DryRun && shelf.held.Reason != "" && !shelf.point.outbound.exports() {
				shelf.point.outbound.Sender.Interrupt() // the receiver may hold the lane for a message that has now gone
			}
		})
		if used == len(picked) || wake.Wait(ctx, s.wake) != nil {
			return used
		}
	}
}

// prepare finds a message's way. It runs outside the engine.
func (s *jobStep) prepare(f *Found) (o *Outgoing, err error) {
	e, m := s.engine, f.Message
	m.Hops, m.Origin, m.Served, m.Moved = 0, message.Origin{}, "", true
	switch s.Action {
	case Move:
		if link := s.route.Link; link != nil && link.MQ != nil {
			m.UnmarkException() // or it would get a dead-letter header
		}
		o = &Outgoing{Route: &s.route, Message: m, Mediated: s.route.AtMediation}
		e.match(o, nil)
	case Retry:
		if f.shelf.lane.List != nil {
			return nil, nil // it stays in its lane
		}
		o, err = e.again(m)
	case handOver:
		if f.Deliveries > 0 {
			m.SetDeliveryCount(f.Deliveries)
		}
		o, err = e.successor(f.Point, m)
	default:
		return nil, nil
	}
	if err == nil && s.Action != handOver {
		err = o.Route.Admits(m.Level)
	}
	if err == nil && o.Route.Link != nil {
		e.qualifyReplyTo(&o.Message)
	}
	return o, err
}

// act reports false if the message must wait, for the disk or for room.
func (s *jobStep) act(f *Found, to onward) bool {
	e := s.engine
	s.cursor.SkipPast(f.Number - 1)
	entry, pending := s.cursor.Peek()
	if entry == nil && pending == f.Number {
		e.set.AfterNextPage(&s.retry)
		return false
	} else if entry == nil || entry.Seq != f.Number {
		return true // it has left by itself
	}
	state := e.stateOf(f.shelf, entry)
	if reason := s.refusal(f.shelf, entry, state); reason != "" || to.err != nil {
		return s.skip(cmp.Or(reason, fmt.Sprint(to.err)))
	}
	if o := to.Outgoing; o != nil {
		o.replaces = true
		full, err := e.obstacle(o)
		if err != nil {
			return s.skip(err.Error())
		} else if full != nil && !f.Point.limitedBy(full) && !s.DryRun {
			e.set.Room(full, 0, &s.retry)
			s.Waiting = "there is no room for it in " + o.Route.Destination + ", or on the way there"
			return false
		}
	}
	if s.Done++; !s.DryRun {
		s.apply(f.shelf, entry, state, to.Outgoing)
	}
	return true
}

// limitedBy reports whether a quota is the point's own, in which a message that leaves makes room for itself.
func (p *PointStatus) limitedBy(q *list.Quota) bool {
	return p.queue != nil && q == &p.queue.Quota || p.backlog != nil && q == &p.backlog.Waiting
}

func (s *jobStep) refusal(shelf *shelf, entry *list.Entry, state State) string {
	// Without being told to touch what is in doubt, a job does only what its own name asks for.
	harmless := Release
	if state == StateSent {
		harmless = Delete
	}
	switch inLane := shelf.lane.List != nil; {
	case state == StateDelivered:
		return "a consumer holds it"
	case inLane && entry.Held():
		return "it is being sent; stop the link first"
	case state.Doubtful() && !s.Filter.Doubtful && s.Action != harmless:
		return "it is in doubt, since it may have arrived or been consumed; --in-doubt acts on it"
	case s.Action == Release && !state.Doubtful(), s.Action == Retry && inLane && !state.Doubtful():
		return "it is on its way already, and is not in doubt"
	}
	return ""
}

func (s *jobStep) skip(reason string) bool {
	if s.Skipped == nil {
		s.Skipped = map[string]int64{}
	}
	if len(s.Skipped) >= maxSkipReasons && s.Skipped[reason] == 0 {
		reason = "other reasons"
	}
	s.Skipped[reason]++
	return true
}

func (s *jobStep) apply(shelf *shelf, entry *list.Entry, state State, o *Outgoing) {
	e, fate, detail := s.engine, history.Moved, s.detail
	pinned := state == StatePinned || state == StateInDoubt && shelf.lane.List == nil
	switch {
	case o != nil:
		if e.place(o, true); s.Action == handOver {
			fate = history.Unrecorded
		}
		detail = "to " + o.Route.Destination + "@" + o.Route.Bus + ", " + detail
	case s.Action == Delete:
		fate = history.Deleted
	case pinned:
		e.unpin(entry).Interrupt()
		return
	default:
		// It gets a new label, or its receiver could take it for one that it has had (rule 6).
		shelf.point.outbound.Sender.Append(shelf.lane.Lane(), &entry.Message, true)
		detail = "to be sent again, " + detail
	}
	switch {
	case pinned:
		e.unpin(entry).Withdraw(fate, detail)
	case shelf.lane.List != nil:
		shelf.lane.Withdraw(entry, fate, detail)
	default:
		shelf.point.queue.Withdraw(entry, fate, detail)
	}
}
