package bridge

import (
	"crypto/rand"
	"slices"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/message"
)

const (
	// maxTargets is how many destinations may have a link at once, if the broker allows that many sessions.
	maxTargets = 256
	// idleAfter is how long an unused target, or lane, is kept.
	idleAfter = time.Minute
	// waryFor is how long after a refusal a place gets one message at a time, so that none can pass one that is refused.
	waryFor = 30 * time.Second
)

// A target is an AMQP link to one place. It has a session of its own, because brokers answer some mistakes by ending
// the session, and hold producers back by its window.
type target struct {
	place
	tx       *transmitter
	link     *amqp.Link
	attached bool
	used     bool      // it has been given a message
	moved    time.Time // when it last got anywhere

	sent       []*parcel // those that have no answer, and some that have
	unanswered int

	tail  message.Tail // of the message that is being written, which it holds
	chunk int          // the next of those
}

// targetFor returns the link to a place, which may still be attaching, or nil if there is no room for one yet.
func (tx *transmitter) targetFor(p place) *target {
	if t := tx.targets[p]; t != nil {
		return t
	}
	if len(tx.targets) >= min(maxTargets, int(tx.conn.Peer().ChannelMax)+1) && !tx.closeLeastUsed() {
		return nil
	}
	session, err := tx.conn.Begin()
	if err != nil {
		return nil // the broker has yet to answer the end of another
	}
	kind := wire.Symbol("queue")
	if p.topic {
		kind = "topic"
	}
	t := &target{place: p, tx: tx, moved: tx.time}
	t.link, err = session.Attach(wire.Attach{
		Name: "busway-" + rand.Text(), Role: wire.Sender,
		Source: &wire.Source{Outcomes: wire.Symbols{"amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list"}},
		Target: &wire.Target{Address: p.address, Capabilities: wire.Symbols{kind}},
	}, t)
	if err != nil {
		session.End(nil)
		return nil
	}
	tx.targets[p] = t
	return t
}

// closeLeastUsed spares a target that has not had its chance, or more places than links would all starve.
func (tx *transmitter) closeLeastUsed() bool {
	var least *target
	for _, t := range tx.targets {
		if t.quiet() && (t.used || tx.time.Sub(t.moved) > stalledAfter) && (least == nil || t.moved.Before(least.moved)) {
			least = t
		}
	}
	if least != nil {
		least.close()
	}
	return least != nil
}

func (t *target) open() bool    { return t.tx.targets[t.place] == t }
func (t *target) quiet() bool   { return t.unanswered == 0 && !t.writing() }
func (t *target) writing() bool { return t.tail.ID != 0 }

func (t *target) close() {
	delete(t.tx.targets, t.place)
	t.link.Detach(true, nil)
	t.link.Session().End(nil)
}

// ready reports whether a message can start now.
func (t *target) ready() bool {
	return t.attached && !t.writing() && t.link.Credit() > 0 && t.link.Writable() &&
		(t.unanswered == 0 || !t.tx.time.Before(t.tx.wary[t.place]))
}

// obstacle says why the target gets nowhere.
func (t *target) obstacle() error {
	switch {
	case !t.attached:
		return t.errorf("has not answered our attach")
	case t.link.Credit() == 0 || !t.link.Writable():
		return full(t.errorf("gives no credit, and may be full"))
	}
	return t.errorf("has not answered for what was sent, and may be full")
}

// send starts a message, and returns how many bytes that took.
func (t *target) send(p *parcel) int {
	tx, m := t.tx, &p.Message
	f := message.Forwarding{To: t.address, Topic: t.topic, ReplyTo: tx.replyTo(m)}
	head, body := m.Forward(tx.scratch[:0], &f, tx.clock)
	tx.scratch = head
	size := uint64(len(head)+len(body)) + uint64(m.Tail.Size)
	if limit := t.link.Peer().MaxMessageSize; limit != 0 && size > limit {
		p.decide(verdict{t.errorf("takes messages of up to %d bytes, and this one has %d", limit, size), message.ReasonTooLarge})
		return 0
	}
	if m.Tail.ID != 0 {
		t.tail, t.chunk = m.Tail, 0
		tx.Engine.Do(func() { tx.Engine.Lists().RetainTail(t.tail) })
	}
	t.link.Send(amqp.SendOptions{More: t.writing(), Token: p}, head, body)
	p.target, t.sent, t.used, t.moved = t, append(t.sent, p), true, tx.time
	t.unanswered++
	p.lane.unanswered++
	tx.unanswered++
	return len(head) + len(body)
}

// writeChunk continues a large message.
func (t *target) writeChunk() error {
	chunk, err := t.tx.Engine.ReadChunk(t.tail, t.chunk)
	if err != nil {
		return err
	}
	t.chunk, t.moved = t.chunk+1, t.tx.time
	more := t.chunk < t.tail.Chunks()
	if t.link.Send(amqp.SendOptions{More: more}, chunk); !more {
		t.releaseTail()
	}
	return nil
}

func (t *target) releaseTail() {
	if e := t.tx.Engine; t.writing() {
		e.Do(func() { e.Lists().ReleaseTail(t.tail) })
		t.tail = message.Tail{}
	}
}

func (t *target) answer(p *parcel, v verdict) {
	p.target = nil
	t.unanswered--
	p.lane.unanswered--
	t.tx.unanswered--
	p.decide(v)
}

// Attached implements amqp.LinkHandler.
func (t *target) Attached(*amqp.Link) { t.attached, t.moved = true, time.Now() }

// Flow implements amqp.LinkHandler. Pump follows every read.
func (t *target) Flow(l *amqp.Link) { l.Drained() }

// Transfer implements amqp.LinkHandler. A sender is sent nothing.
func (t *target) Transfer(*amqp.Link, amqp.Fragment) {}

// Outcome implements amqp.LinkHandler.
func (t *target) Outcome(l *amqp.Link, o amqp.Outcome) {
	if !o.Settled {
		l.Settle(o.ID, o.State)
	}
	v := t.judgeOutcome(&o.State)
	if t.moved = time.Now(); v.why != nil && (v.reason == 0 || t.tx.spec.Block) {
		t.tx.wary[t.place] = t.moved.Add(waryFor)
	}
	t.answer(o.Token.(*parcel), v)
	if len(t.sent) > 2*t.unanswered {
		t.sent = slices.DeleteFunc(t.sent, func(p *parcel) bool { return p.target == nil })
	}
}

// Ended implements amqp.LinkHandler.
func (t *target) Ended(_ *amqp.Link, e amqp.Ending) {
	tx := t.tx
	if t.releaseTail(); !t.open() {
		return
	}
	t.close()
	suspects := t.unanswered
	if e.Cause >= amqp.ConnClosed {
		// Every target ends now, and none gives up its messages, so each sees the same count.
		if suspects = tx.unanswered; !blamesMessage(e) {
			return
		}
	} else if !t.used {
		tx.refuseAll(t.place, t.judgeRefusal(e))
		return
	}
	v := t.judgeEnding(e, suspects)
	if v.reason != 0 && !tx.spec.Block {
		delete(tx.wary, t.place)
	} else if t.unanswered > 0 {
		tx.wary[t.place] = time.Now().Add(waryFor)
	}
	if e.Cause >= amqp.ConnClosed && v.reason == 0 {
		return
	}
	for _, p := range t.sent {
		if p.target != nil {
			t.answer(p, v)
		}
	}
}
