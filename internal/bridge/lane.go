package bridge

import (
	"fmt"
	"maps"
	"time"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/stream"
)

const (
	// laneBytes is how much of the export's window one lane may take, when few share it.
	laneBytes = 2 << 20
	// parcelOverhead is what a message counts for beyond its bytes.
	parcelOverhead = 128
	// stalledAfter is how long a lane may get nowhere before it gives its part of the window back, and says why.
	stalledAfter = 2 * time.Second
	// maxRetryAfter is the longest pause before a message that was refused is tried again.
	maxRetryAfter = 5 * time.Second
)

// A parcel is a message that has been taken from the export.
type parcel struct {
	stream.Item
	lane    *lane
	place   place
	target  *target // while it awaits an answer
	decided bool
	verdict verdict
}

func (p *parcel) cost() int { return len(p.Message.Data) + parcelOverhead }

// A lane is one of the export's. Its messages are sent in order and confirmed in order, though a topic space's may go
// to many places.
type lane struct {
	tx   *transmitter
	name stream.Lane

	parcels    []*parcel // not confirmed; none while it is held
	next       int       // the first of those that may still have to be sent
	bytes      int
	unanswered int       // counting those that a hold has taken back
	moved      time.Time // when it last got anywhere
	turn       uint64    // when it last sent

	lastTopic string
	lastPlace place

	setback error   // why it must be held, or is
	held    bool    // the export has been told
	awaited *target // that it is held for, if it is not for a refusal
	retryAt time.Time
	backoff time.Duration
	logged  string
	// decided has the verdicts on messages that a hold has taken back, by number, so that they are not sent twice.
	decided   map[uint64]verdict
	confirmed uint64
}

func (l *lane) take(item *stream.Item) {
	if l.lastPlace.address == "" || item.Message.Target != l.lastTopic {
		l.lastTopic, l.lastPlace = item.Message.Target, l.tx.names.there(engine.AddressOf(item))
	}
	if len(l.parcels) == 0 {
		l.moved = l.tx.time
	}
	p := &parcel{Item: *item, lane: l, place: l.lastPlace}
	p.verdict, p.decided = l.decided[item.Label.N]
	l.parcels, l.bytes = append(l.parcels, p), l.bytes+p.cost()
}

// decide gives a parcel its verdict, or sets its lane back so that it is tried again.
func (p *parcel) decide(v verdict) {
	l := p.lane
	switch {
	case v.why != nil && v.reason == 0:
		l.setBack(v.why, nil)
	case v.why != nil && l.tx.spec.Block:
		l.setBack(fmt.Errorf("%w; the link has `on-failure: block`", v.why), nil)
	case l.held:
		l.decided[p.Label.N], l.awaited = v, nil
	default:
		p.decided, p.verdict, l.moved = true, v, l.tx.time
	}
}

func (l *lane) setBack(why error, awaited *target) {
	if l.setback == nil {
		l.backoff = min(max(2*l.backoff, reviewEvery), maxRetryAfter)
		l.setback, l.awaited, l.retryAt = why, awaited, time.Now().Add(l.backoff)
	}
}

// send sends until budget bytes are used or the lane must wait, and returns what is left of them.
func (l *lane) send(budget int) int {
	tx := l.tx
	if budget <= 0 {
		l.moved = tx.time // it only waits for its turn
	}
	var t *target
	for ; l.next < len(l.parcels) && l.setback == nil && budget > 0; l.next++ {
		switch p := l.parcels[l.next]; {
		case p.decided:
		case p.Message.Expired(tx.clock):
			p.decide(verdict{})
		default:
			if t == nil || t.place != p.place {
				t = tx.targetFor(p.place)
			}
			if t == nil || !t.ready() {
				return budget
			}
			tx.turns++
			budget, l.turn, l.moved = budget-t.send(p), tx.turns, tx.time
		}
	}
	return budget
}

// checkStall sets the lane back if its first message has got nowhere for a while.
func (l *lane) checkStall() {
	tx := l.tx
	if len(l.parcels) == 0 || l.parcels[0].decided || tx.time.Sub(l.moved) < stalledAfter {
		return
	}
	place := l.parcels[0].place
	if t := tx.targets[place]; t == nil {
		l.setBack(fmt.Errorf("%s on %s waits for one of the %d links in use", place.address, tx.spec.Bus, len(tx.targets)), nil)
	} else if tx.time.Sub(t.moved) >= stalledAfter {
		l.setBack(t.obstacle(), t)
	}
}

// settle runs inside the engine. It removes the messages that are decided, and holds the lane if it is set back.
func (l *lane) settle() {
	x, n := l.tx.export, 0
	for ; n < len(l.parcels) && l.parcels[n].decided; n++ {
		p := l.parcels[n]
		if l.bytes -= p.cost(); p.verdict.why != nil {
			if n > 0 {
				x.Confirm(l.parcels[n-1].Position())
			}
			x.Fail(&p.Item, p.verdict.reason, p.verdict.why)
			l.warn("messages go to the exception destination", p.verdict.why)
		}
	}
	if n > 0 {
		x.Confirm(l.parcels[n-1].Position())
		l.confirmed, l.backoff = l.parcels[n-1].Label.N, 0
		clear(l.parcels[:n])
		l.parcels, l.next = l.parcels[n:], max(l.next-n, 0)
	}
	if l.setback != nil && !l.held {
		l.hold()
	}
}

func (l *lane) hold() {
	for _, p := range l.parcels {
		if p.Message = (message.Message{}); p.decided {
			l.decided[p.Label.N] = p.verdict
		}
	}
	l.parcels, l.next, l.bytes, l.held = nil, 0, 0, true
	l.tx.export.Hold(l.name, stream.ObstacleOf(l.setback))
	l.warn("messages wait", l.setback)
}

func (l *lane) warn(what string, why error) {
	if text := why.Error(); text != l.logged {
		l.logged, l.tx.warnings = text, append(l.tx.warnings, warning{what, text})
	}
}

// review runs inside the engine. It resumes the lane if it may go on, and reports whether it can be forgotten.
func (l *lane) review() (unused bool) {
	now := l.tx.time
	maps.DeleteFunc(l.decided, func(n uint64, _ verdict) bool { return n <= l.confirmed })
	if !l.held {
		return len(l.parcels) == 0 && now.Sub(l.moved) > idleAfter
	}
	// While any has no answer, it is not known which must be sent again.
	if t := l.awaited; l.unanswered == 0 && (t == nil && !now.Before(l.retryAt) || t != nil && (!t.open() || t.ready())) {
		l.setback, l.held, l.awaited, l.moved = nil, false, nil, now
		l.tx.export.Resume(l.name)
	}
	return false
}
