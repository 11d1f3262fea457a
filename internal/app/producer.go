package app

import (
	"errors"
	"fmt"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/topology"
)

const (
	// producerCredit is the credit of a producer whose point has that much room.
	producerCredit = 4096
	// MaxBuffered is how many bytes of one connection's messages may be in memory while they are unfinished or wait
	// for room. Further ones are rejected.
	MaxBuffered = 32 << 20
)

// A producer is a link on which an application sends. A full point holds it back by its credit. What it sends on
// credit that it had before the point filled waits here, unconfirmed.
type producer struct {
	link
	node      node
	anonymous bool
	lastTo    string // anonymous: the address of lastRoute
	lastRoute *topology.Route

	partial  *partial
	lastSize int64

	lines    map[destination]*line
	waiting  int
	retry    list.Task // waits for room to give credit for
	room     int64     // as of the last visit
	refusals []refusal
}

type destination struct{ bus, name string }

// A line is a producer's messages that wait for room in one destination, in order.
type line struct {
	sends []send
	retry list.Task
}

// A send is one whole message from a producer. It holds its tail.
type send struct {
	producer *producer
	route    *topology.Route
	message  message.Message
	id       uint32
	settled  bool
}

type refusal struct {
	id      uint32
	settled bool
	err     error
}

func (c *connection) attachProducer(l *amqp.Link) (err error) {
	target := l.Peer().Target
	if target == nil {
		if l.Peer().Coordinator != nil {
			return notSupported("transactions")
		}
		return wire.Errorf(wire.CondInvalidField, "a producer needs a target; for an anonymous one, leave only its address out")
	}
	p := &producer{link: link{Link: l, c: c}, anonymous: target.Address == "" && !target.Dynamic, lastSize: message.InlineSize}
	p.retry.Run = c.waker(p)
	if !p.anonymous {
		if p.node, err = c.findNode(target.Address, target.Dynamic, target.Capabilities); err != nil {
			return err
		}
		if c.engine.Do(func() { _, err = c.engine.Room(&p.node.route, 0, nil) }); err != nil {
			return err
		}
	}
	answer := *target
	answer.Address = p.node.address
	l.Accept(wire.Attach{Target: &answer, MaxMessageSize: message.MaxSize}, p)
	c.markBusy(p)
	return nil
}

// Flow implements amqp.LinkHandler.
func (p *producer) Flow(*amqp.Link) { p.c.markBusy(p) }

// Outcome implements amqp.LinkHandler. A producer is sent nothing.
func (p *producer) Outcome(*amqp.Link, amqp.Outcome) {}

// route finds where a message goes, and fits it to that.
func (p *producer) route(m *message.Message, w message.Wishes) (*topology.Route, error) {
	route := &p.node.route
	if p.anonymous {
		if len(w.To) == 0 {
			return nil, fmt.Errorf("%w: a message from an anonymous producer needs a `to` property", topology.ErrBadAddress)
		}
		if p.lastTo != string(w.To) {
			to := string(w.To)
			resolved, err := p.c.engine.Resolve(to)
			if err != nil {
				return nil, err
			}
			p.lastTo, p.lastRoute = to, &resolved
		}
		route = p.lastRoute
	}
	return route, p.c.engine.Prepare(route, m, w)
}

// offer runs inside the engine, and sends a message or puts it in line.
func (p *producer) offer(s *send) {
	to := destination{s.route.Bus, s.route.Destination}
	l := p.lines[to]
	if l == nil && p.try(s, nil) {
		return
	}
	if p.c.buffered+len(s.message.Data) > MaxBuffered {
		p.finish(s, fmt.Errorf("%w in %q, and %d MiB from this connection already wait for some", engine.ErrFull, to.name, MaxBuffered>>20))
		return
	}
	if l == nil {
		if p.lines == nil {
			p.lines = map[destination]*line{}
		}
		l = &line{retry: list.Task{Run: p.retry.Run}}
		p.lines[to] = l
	}
	l.sends = append(l.sends, *s)
	p.waiting++
	p.c.buffered += len(s.message.Data)
}

// try reports whether a send is done with, one way or the other.
func (p *producer) try(s *send, retry *list.Task) bool {
	commit, err := p.c.engine.Send(s.route, &s.message, retry)
	if err != nil && errors.Is(err, engine.ErrFull) {
		return false
	}
	if err == nil && !s.settled {
		p.c.promise(promise{commit: commit, link: p.Link, id: s.id})
	}
	p.finish(s, err)
	return true
}

func (p *producer) finish(s *send, err error) {
	p.c.engine.Lists().ReleaseTail(s.message.Tail)
	if err != nil {
		p.refusals = append(p.refusals, refusal{s.id, s.settled, err})
	} else if s.message.Level.Persistent() {
		p.changed = p.c.engine.Pending()
	}
}

func (p *producer) leaveLine(l *line) {
	p.waiting--
	p.c.buffered -= len(l.sends[0].message.Data)
	l.sends[0] = send{}
	l.sends = l.sends[1:]
}

func (p *producer) visit(bool) {
	for to, l := range p.lines {
		for len(l.sends) > 0 && p.try(&l.sends[0], &l.retry) {
			p.leaveLine(l)
		}
		if len(l.sends) == 0 {
			l.retry.Cancel()
			delete(p.lines, to)
		}
	}
	// Credit cannot safely be taken back, so what it lets in must fit in the buffer if the point fills meanwhile.
	fits := int64(MaxBuffered-p.c.buffered) / 2 / min(p.lastSize, message.InlineSize)
	p.room = min(int64(producerCredit-p.waiting), max(fits, 1))
	if !p.anonymous {
		// With a route that has come to fail, the producer keeps its credit, and each message gets the error.
		if room, err := p.c.engine.Room(&p.node.route, p.lastSize, &p.retry); err == nil {
			p.room = min(p.room, room)
		}
	}
}

func (p *producer) write() bool {
	p.sendRefusals()
	if int64(p.Credit())*2 < p.room {
		p.SetCredit(uint32(p.room))
	}
	return false
}

func (p *producer) sendRefusals() {
	for _, r := range p.refusals {
		if err := amqpError(r.err); r.settled {
			p.Detach(true, err) // the only way to tell a producer that asked for no outcome
		} else {
			p.Settle(r.id, wire.State{Outcome: wire.Rejected, Error: err})
		}
	}
	p.refusals = nil
}

// Ended implements amqp.LinkHandler.
func (p *producer) Ended(*amqp.Link, amqp.Ending) {
	p.dropPartial()
	p.end(func() {
		p.retry.Cancel()
		for _, l := range p.lines {
			for l.retry.Cancel(); len(l.sends) > 0; p.leaveLine(l) {
				p.abandon(&l.sends[0])
			}
		}
	})
	p.sendRefusals()
	p.c.dropNode(&p.node)
}

// abandon deals with a message that still waits for room as its producer ends. JMS does not wait for the outcome of a
// non-persistent send, so like a settled one it has been taken for sent, and goes in over the limit.
func (p *producer) abandon(s *send) {
	err := fmt.Errorf("%w in %q before the producer closed", engine.ErrFull, s.route.Destination)
	if s.settled || !s.message.Level.Persistent() {
		_, err = p.c.engine.SendRegardless(s.route, &s.message)
	}
	p.finish(s, err)
}
