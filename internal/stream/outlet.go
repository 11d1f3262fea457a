package stream

import (
	"errors"
	"fmt"

	"busway/internal/message"
	"busway/internal/store"
)

const (
	// Window is how many bytes a stream may have unconfirmed: 160 MB/s on a round trip of 200 ms.
	Window = 32 << 20
	// messageOverhead is what a message counts for beyond its bytes, which bounds the number in flight.
	messageOverhead = 128
)

// ErrFenced is the error on a connection that a newer one has replaced.
var ErrFenced = errors.New("a newer connection has taken over this stream")

// An Outlet is a sender's end of one connection.
type Outlet struct {
	sender *Sender
	wake   func()

	greeted bool         // the receiver has stated what it has
	resync  store.Commit // the commit that stores what follows from that
	open    bool         // that commit is durable, so transmitting may start (rule 3)

	line      [message.MaxPriority + 1][]*outLane // lanes that may have something to send; they take turns
	inFlight  int
	deferred  []Reply
	announced uint64 // the floor that the receiver has been told
}

// Connect starts a connection, in place of any other. wake is called when Next may have something.
func (s *Sender) Connect(wake func()) *Outlet {
	s.Interrupt()
	s.outlet = &Outlet{sender: s, wake: wake}
	return s.outlet
}

// Close ends the connection. What was in flight stays counted as sent until a receiver says otherwise.
func (o *Outlet) Close() {
	s := o.sender
	if s.outlet != o {
		return
	}
	s.outlet = nil
	for _, l := range s.lanes {
		if l.list != nil {
			l.rewind(l.list.Exposed())
		}
		l.held, l.restart, l.queued, l.allowance = Obstacle{}, false, false, 0
	}
}

// Handle takes in a reply. An error ends the connection.
func (o *Outlet) Handle(p *Reply) error {
	s := o.sender
	switch {
	case s.outlet != o:
		return ErrFenced
	case s.deferring:
		o.deferred = append(o.deferred, *p)
		return nil
	case o.greeted == (p.Identity != 0):
		return errors.New("the receiver must state its identity first, and once")
	case !o.greeted:
		o.resynchronise(p)
		return nil
	}
	wasFull := o.inFlight >= Window
	for _, position := range p.Positions {
		if l := s.lanes[position.Lane]; l != nil && l.list != nil {
			o.inFlight -= l.confirm(min(s.Runs.covered(position.Label), l.list.Exposed()))
		}
	}
	for _, hold := range p.Holds {
		o.hold(hold)
	}
	if p.Mark > s.mark {
		s.mark = p.Mark
		s.touch(store.Lazy)
	}
	if wasFull {
		o.wake()
	}
	return nil
}

// Defer has the sender put off its receiver's replies, and so remove nothing, or else act on those put off.
func (s *Sender) Defer(deferring bool) {
	if s.deferring = deferring; !deferring && s.outlet != nil {
		o, replies := s.outlet, s.outlet.deferred
		for o.deferred = nil; len(replies) > 0; replies = replies[1:] {
			if o.Handle(&replies[0]) != nil {
				s.Interrupt()
			}
		}
	}
}

// resynchronise is rule 3. The lanes' cursors do the deleting and setting aside as they come to each message.
func (o *Outlet) resynchronise(p *Reply) {
	s := o.sender
	lost := s.identity != 0 && (p.Identity != s.identity || p.Mark < s.mark)
	if lost && p.Identity != s.identity {
		s.LostHistory("it has a different store")
	} else if lost {
		s.LostHistory(fmt.Sprintf("it had confirmed %d arrivals, and now knows of %d", s.mark, p.Mark))
	}

	var floor uint64
	for _, label := range p.Floors {
		floor = max(floor, s.Runs.covered(label))
	}
	for _, l := range s.lanes {
		l.covered = floor
	}
	for _, position := range p.Positions {
		if l := s.lanes[position.Lane]; l != nil {
			l.covered = max(l.covered, s.Runs.covered(position.Label))
		}
	}

	o.greeted = true
	for _, l := range s.lanes {
		if l.list == nil {
			continue
		}
		l.diverting, l.diverter = nil, nil
		if lost && l.name.Destination != s.Repeatable {
			l.setDoubt(l.list.Exposed())
		}
		l.covered = min(l.covered, l.last)
		l.list.Pause(l.covered)
		l.list.Flow()
		l.offer()
	}
	s.identity, s.mark = p.Identity, p.Mark
	s.touch(store.Now)
	o.resync = s.joined
}

func (o *Outlet) hold(h Hold) {
	l := o.sender.lanes[h.Lane]
	if l == nil || l.list == nil {
		return
	}
	if l.held = h.Obstacle; h.Reason != "" {
		o.inFlight -= l.rewind(l.covered)
		return
	}
	l.restart, l.allowance = true, firstAllowance
	l.list.Flow()
	l.offer()
}

// Next appends the items of one transfer: none if there is nothing to send. An error ends the connection.
func (o *Outlet) Next(items []Item, now int64) ([]Item, error) {
	s := o.sender
	if s.outlet != o {
		return items, ErrFenced
	}
	if !o.open {
		return items, nil
	}
	items = o.announceFloor(items)
	room := TransferBytes
	for priority := message.MaxPriority; priority >= 0; priority-- {
		// A full window stops new messages, but not the chunks of those that have started.
		for turns := len(o.line[priority]); turns > 0 && room > 0; turns-- {
			l := o.line[priority][0]
			o.line[priority] = o.line[priority][1:]
			items, room, l.queued = o.take(l, items, room, now)
			if l.queued {
				o.line[priority] = append(o.line[priority], l)
			}
		}
	}
	return items, nil
}

func (o *Outlet) announceFloor(items []Item) []Item {
	s := o.sender
	if s.floor > o.announced {
		for i, start := range *s.Runs {
			if n := s.Runs.upTo(i, s.floor); n > o.announced {
				items = append(items, Item{Kind: FloorItem, Label: Label{start.Run, n}})
			}
		}
		o.announced = s.floor
	}
	return items
}

// take appends a lane's items until there is no room, and reports whether the lane may have more.
func (o *Outlet) take(l *outLane, items []Item, room int, now int64) (_ []Item, left int, more bool) {
	for room > 0 {
		if l.chunksLeft > 0 {
			e := l.inFlight[len(l.inFlight)-1].entry
			tail := e.Message.Tail
			items = append(items, Item{Kind: ChunkItem, Lane: l.name, Message: message.Message{Tail: tail}, Index: tail.Chunks() - l.chunksLeft})
			l.chunksLeft--
			room -= message.ChunkSize
			continue
		}
		if o.inFlight >= Window {
			break
		}
		e := l.next(now)
		if e == nil {
			return items, room, false
		}
		label := o.sender.Runs.label(e.Seq)
		if l.restart {
			items, l.restart = append(items, Item{Kind: RestartItem, Lane: l.name, Label: label}), false
		}
		items = append(items, Item{Kind: MessageItem, Lane: l.name, Label: label, Message: e.Message})
		l.list.Take(e)
		cost := len(e.Message.Data) + messageOverhead
		l.inFlight, l.chunksLeft = append(l.inFlight, inFlight{e, cost}), e.Message.Tail.Chunks()
		o.inFlight += cost
		room -= cost
	}
	return items, room, true
}
