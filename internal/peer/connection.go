package peer

import (
	"fmt"
	"slices"
	"sync/atomic"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/auth"
)

// The purposes of a channel.
const (
	streamPurpose   = "stream"
	requestsPurpose = "requests"
	callPurpose     = "call"
	clockPurpose    = "clock"
)

// A connection is the one to a neighbour. It carries a channel on each session. The AMQP connection's mutex guards it
// and its channels.
type connection struct {
	*amqp.Conn
	door    *Door
	remote  greeting
	party   *auth.Party
	dialled bool         // by this engine
	rivals  atomic.Int32 // connections that were closed in its favour

	closing  error // why no more channels may open
	opened   int   // channels, from this end
	channels []*channel
	read     []*channel // those that the batch under way brought something for
}

func (c *connection) sameBus() bool { return c.remote.Bus == c.door.Engine.Bus().Name }

// open starts a channel. It takes the mutex.
func (c *connection) open(properties wire.Map, attach func(*channel) endpoint) *channel {
	ch := newChannel(c)
	c.Do(func() {
		if err := ch.start(properties); err != nil {
			ch.close(err)
			return
		}
		c.channels = append(c.channels, ch)
		ch.serve(attach(ch))
	})
	return ch
}

// Attach implements amqp.Handler. A channel starts once the peer has attached both of its links.
func (c *connection) Attach(l *amqp.Link) {
	ch, _ := l.Session().User.(*channel)
	if ch == nil {
		ch = newChannel(c)
		ch.session, l.Session().User = l.Session(), ch
	}
	side := &ch.in
	if l.Role() == wire.Sender {
		side = &ch.out
	}
	if *side != nil {
		l.Refuse(wire.Errorf(wire.CondNotAllowed, "a session between engines has one link in each direction"))
		return
	}
	*side = l
	if l.Accept(wire.Attach{MaxMessageSize: maxTransferSize}, ch); ch.in == nil || ch.out == nil || ch.err != nil {
		return
	}
	end, err := c.answer(ch, ch.in.Peer().Properties)
	if err != nil {
		ch.close(err)
		return
	}
	c.channels = append(c.channels, ch)
	ch.serve(end)
}

// answer makes this engine's end of a channel that the peer has opened.
func (c *connection) answer(ch *channel, properties wire.Map) (endpoint, error) {
	ch.purpose = property[string](properties, purposeKey)
	switch purpose := ch.purpose; {
	case c.closing != nil:
		return nil, c.closing
	case purpose == streamPurpose:
		return c.answerStream(ch, properties)
	case purpose == requestsPurpose:
		return c.provide(ch), nil
	case purpose == callPurpose && c.sameBus():
		return &callee{channel: ch}, nil
	case purpose == clockPurpose:
		return &timeTeller{callee{channel: ch}}, nil
	default:
		return nil, fmt.Errorf("%s does not serve %q to %s", c.door.Engine.Name(), purpose, c.remote.Source)
	}
}

// Throttle implements amqp.Throttler.
func (c *connection) Throttle(done <-chan struct{}) { c.door.Engine.Throttle(done) }

// InTurn implements amqp.TurnTaker.
func (c *connection) InTurn(done <-chan struct{}, handle func()) { c.door.Engine.InTurn(done, handle) }

// BatchEnd implements amqp.Handler.
func (c *connection) BatchEnd() {
	for _, ch := range c.read {
		if ch.unflushed = false; ch.err == nil {
			ch.check(ch.end.flush())
		}
	}
	clear(c.read)
	c.read = c.read[:0]
}

// Pump implements amqp.Handler.
func (c *connection) Pump() {
	c.channels = slices.DeleteFunc(c.channels, func(ch *channel) bool { return ch.err != nil })
	for i, ch := range c.channels {
		if ch.err != nil || !ch.woken.Load() || !ch.out.Writable() {
			continue
		}
		ch.woken.Store(false)
		if ch.check(ch.end.pump()); ch.err == nil && !ch.out.Writable() {
			// It has had the room, and may have more. Those behind it go first next time.
			ch.wake()
			c.channels = slices.Concat(c.channels[i+1:], c.channels[:i+1])
			return
		}
	}
}
