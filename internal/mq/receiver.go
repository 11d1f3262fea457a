package mq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"busway/internal/engine"
	"busway/internal/mq/wire"
	"busway/internal/stream"
)

// maxGreeting is how long a caller may be silent before it uses the channel, whatever heartbeat it has asked for.
const maxGreeting = 10 * time.Minute

var errAdopted = errors.New("a newer connection has taken over the channel")

// A receiver is a link's receiver channel. The newest connection from its queue manager has it.
type receiver struct {
	channel
	committed progress
	running   context.Context // nil while the link is stopped; the engine's lock guards it
}

// A sequenceMismatch stops the channel until one end is reset.
type sequenceMismatch struct {
	got, expected uint32
	channel, bus  string
}

func (m sequenceMismatch) Error() string {
	return fmt.Sprintf("the queue manager sent message %d, and %d was expected. One end was restored or redefined, or two senders share "+
		"the channel. Nothing is lost; to go on, run RESET CHANNEL('%s') on %s, or `busway link reset %[4]s --receiver --sequence %[1]d`, "+
		"and start the channel there", m.got, m.expected, m.channel, m.bus)
}

// newReceiver runs inside the engine.
func newReceiver(l *Link) (r *receiver, err error) {
	r = &receiver{channel: newChannel(l, receiverRole, l.definition.MQ.ReceiverChannel, func(why stream.Obstacle) { l.gateway.NotReceiving = why.Reason })}
	r.committed, err = decodeReceiverMemory(l.gateway.Record(receiverRecord(r.name)))
	r.showWaiting()
	return r, err
}

func (r *receiver) showWaiting() {
	r.show(engine.LinkWaiting, stream.Obstacle{Reason: "waiting for " + r.link.definition.Bus + " to dial"})
}

// advance runs inside the engine.
func (r *receiver) advance(p progress) {
	r.committed = p
	r.link.gateway.Save(receiverRecord(r.name), p.append(nil))
}

// run lets connections in until ctx ends, and then waits for the last to end.
func (r *receiver) run(ctx context.Context) {
	e := r.link.Engine
	e.Do(func() {
		r.running = ctx
		r.showWaiting()
	})
	<-ctx.Done()
	e.Do(func() { r.running = nil })
	r.turn <- struct{}{}
	r.release()
}

// answer serves a connection whose first offer names this channel.
func (r *receiver) answer(c *conn, first wire.Segment, offer wire.Terms, admit func()) error {
	r.traced(c)
	traceSegment(c.trace, "received", &first)
	var running context.Context
	var busy bool
	if r.link.Engine.Do(func() { running = r.running }); running == nil {
		return c.refuse(fault{wire.ChannelUnavailable, engine.ErrLinkStopped})
	}
	defer context.AfterFunc(running, func() { c.cancel(context.Cause(running)) })()

	terms, s, err := r.greet(c, first.Coding, offer)
	if err == nil {
		err = r.seize(c.ctx, errAdopted)
	}
	if err != nil {
		// A caller that is turned away, or only pings, says nothing of a channel that is running.
		r.link.Engine.Do(func() { busy = r.state == engine.LinkRunning })
		if _, faulty := errors.AsType[fault](err); faulty && !busy {
			r.reportEnd(err)
		}
		return c.refuse(err)
	}
	if admit != nil {
		admit()
	}
	err = r.receive(c, terms, s)
	r.reportEnd(err)
	r.release()
	return c.refuse(err)
}

func (r *receiver) reportEnd(err error) {
	if _, mismatch := errors.AsType[sequenceMismatch](err); mismatch || errors.Is(err, errWrongPartner) {
		r.report(engine.LinkStopped, err)
	} else {
		r.report(engine.LinkWaiting, err)
	}
}

// greet answers offers and pings, and returns the terms with the first segment that is neither. A caller may carry on
// after a counter-offer without repeating it.
func (r *receiver) greet(c *conn, coding wire.Coding, offer wire.Terms) (terms wire.Terms, s wire.Segment, err error) {
	terms, err = r.counter(c, coding, offer)
	for rounds := 1; err == nil; rounds++ {
		c.timeout = min(cmp.Or(patience(terms), maxGreeting), maxGreeting)
		switch s, err = c.read(); {
		case err != nil:
		case s.Type == wire.Ping:
			err = c.send(wire.Ping, wire.Whole, wire.LUWID{}, s.Body)
		case s.Type == wire.Status && !s.Flags.Has(wire.ConfirmRequest):
			err = unexpected(&s)
		case s.Type != wire.Initial:
			return terms, s, nil
		case rounds >= maxRounds:
			err = faultf(wire.NegotiationFailed, "the queue manager has made %d offers; set `trace: true` to see them", rounds)
		default:
			if offer, err = s.Terms(); err == nil {
				terms, err = r.counter(c, s.Coding, offer)
			}
		}
	}
	return terms, s, err
}
