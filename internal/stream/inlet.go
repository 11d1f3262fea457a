package stream

import (
	"errors"
	"fmt"

	"busway/internal/message"
	"busway/internal/store"
)

// Limits on what a receiver keeps for one sender. Lanes outlast the sender's restarts here, so there may be more
// than MaxLanes. Floors are kept for good: a sender that is restored may send from any earlier run.
const (
	maxInLanes = 4 * MaxLanes
	maxRuns    = 1_000_000
	// maxLaneRuns is how many runs may have a position in one lane: the sender's restarts while one message is stuck.
	maxLaneRuns = 10_000
	// maxMappedSpaces is how many topic spaces have their arrivals counted apart.
	maxMappedSpaces = 1000
	// maxUnreadReplies is more than a whole window of the smallest messages could bring about.
	maxUnreadReplies = Window / messageOverhead
)

// An Inlet is a receiver's end of one connection.
type Inlet struct {
	receiver *Receiver
	sink     func(Lane) Sink
	wake     func()

	run     uint64 // the sender's
	heard   bool   // the sender has answered, so that run is alive, and this is no connection left over from an earlier one
	greeted bool
	holds   []Hold  // for the next reply
	replies []Reply // durable, and not yet collected
}

// partial is a message whose tail is still arriving.
type partial struct {
	item   Item // its Tail has the size to come
	staged message.Tail
}

// Connect starts a connection from the sender's given run, and fences any other, which may be half open (rule 3).
// wake is called when Replies has something.
func (r *Receiver) Connect(run uint64, sink func(Lane) Sink, wake func()) *Inlet {
	r.Interrupt()
	r.inlet = &Inlet{receiver: r, run: run, sink: sink, wake: wake}
	r.touch(store.Now)
	return r.inlet
}

// Close ends the connection.
func (in *Inlet) Close() {
	r := in.receiver
	if r.inlet != in {
		return
	}
	r.inlet = nil
	for _, l := range r.lanes {
		r.dropPartial(l)
		l.retry.Cancel()
		l.sink, l.held, l.dropping = nil, Obstacle{}, false
	}
}

// Replies takes what the sender should be told. An error ends the connection.
func (in *Inlet) Replies() ([]Reply, error) {
	if in.receiver.inlet != in {
		return nil, ErrFenced
	}
	replies := in.replies
	in.replies = nil
	return replies, nil
}

// Handle takes in items. An error ends the connection.
func (in *Inlet) Handle(items []Item) error {
	r := in.receiver
	if r.inlet != in {
		return ErrFenced
	}
	if len(in.replies) > maxUnreadReplies {
		return errors.New("the sender does not read its confirmations")
	}
	if !in.heard && len(items) > 0 {
		// A non-persistent message ends with its run, whose last floor may never be announced.
		in.heard = true
		r.retire(func(p Position) bool { return p.Label.Run != in.run && !p.Lane.Level.Persistent() })
	}
	var l *inLane
	for i := range items {
		item := &items[i]
		if item.Kind == FloorItem {
			r.raiseFloor(item.Label)
			l = nil
		} else {
			if l == nil || l.name != item.Lane {
				l = r.lane(item.Lane)
			}
			if err := in.handle(l, item); err != nil {
				return err
			}
		}
		if len(r.lanes) > maxInLanes || len(r.floors) > maxRuns {
			return fmt.Errorf("the sender has more than %d lanes or %d runs", maxInLanes, maxRuns)
		}
	}
	return nil
}

func (in *Inlet) handle(l *inLane, item *Item) error {
	switch {
	case item.Kind == RestartItem:
		l.dropping = l.held.Reason != ""
		return nil
	case l.dropping:
		return nil
	case (item.Kind == ChunkItem) != (l.partial != nil):
		return errors.New("a large message has too few or too many chunks")
	case item.Kind == ChunkItem:
		return in.chunk(l, item.Chunk)
	case len(l.positions) > maxLaneRuns:
		return fmt.Errorf("a lane spans more than %d runs", maxLaneRuns)
	}
	if l.sink == nil {
		l.sink = in.sink(l.name)
		l.retry.Run = func() { in.reconsider(l) }
	}
	switch obstacle := l.sink.Obstacle(item, &l.retry); {
	case obstacle.Reason != "":
		refused := *item
		refused.Message.Data, refused.Message.Route = nil, nil
		l.dropping, l.refused = true, &refused
		in.setHeld(l, obstacle)
	case item.Message.Tail.Size > 0:
		l.partial = &partial{item: *item}
	default:
		in.arrive(l, item)
	}
	return nil
}

func (in *Inlet) chunk(l *inLane, chunk []byte) error {
	r, p := in.receiver, l.partial
	whole, err := r.set.StagePart(&p.staged, p.item.Message.Tail.Size, chunk)
	if whole {
		p.item.Message.Tail = p.staged
		in.arrive(l, &p.item)
		r.dropPartial(l)
	}
	return err
}

func (r *Receiver) dropPartial(l *inLane) {
	if l.partial != nil {
		r.set.ReleaseTail(l.partial.staged)
		l.partial = nil
	}
}

// arrive is rule 4.
func (in *Inlet) arrive(l *inLane, item *Item) {
	r, label, p := in.receiver, item.Label, l.position(item.Label.Run)
	if label.N > p.Label.N && label.N > r.floors[label.Run] {
		l.sink.Place(item)
		r.mark++
		if space := l.name.mappedInto(); space != "" && (len(r.mapped) < maxMappedSpaces || r.mapped[space] > 0) {
			r.mapped[space]++
		}
	}
	r.advance(p, label.N)
}

// reconsider lets a held lane go on, if what held it has gone.
func (in *Inlet) reconsider(l *inLane) {
	if in.receiver.inlet == in && l.held.Reason != "" {
		in.setHeld(l, l.sink.Obstacle(l.refused, &l.retry))
	}
}

func (in *Inlet) setHeld(l *inLane, by Obstacle) {
	if by != l.held {
		l.held = by
		in.holds = append(in.holds, Hold{l.name, by})
		in.receiver.touch(store.Now)
	}
}
