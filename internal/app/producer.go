package app

import (
	"errors"
	"fmt"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/topology"
)

const (
	// producerCredit is the credit of a producer whose point has that much room.
	producerCredit = 4096
	// creditCopies is how many copies a publisher's credit may make. A wide fan-out goes fastest in small commits,
	// whose copies are consumed before the store has to file them.
	creditCopies    = 8192
	minFanOutCredit = 16
	// shortAddress is how many bytes of an anonymous producer's last address the cost of a link covers.
	shortAddress = 256
	// MaxBuffered is how many bytes of one connection's messages may be in memory while they are unfinished or wait
	// for room. Further ones are rejected.
	MaxBuffered = 32 << 20
)

// A producer is a link on which an application sends. A full point holds it back by its credit. What it sends on
// credit that it had before the point filled waits here, unconfirmed.
type producer struct {
	link
	node       node
	route      *topology.Route
	authorised *topology.Route
	anonymous  bool
	lastTo     string // anonymous: the address of route
	lastTopic  bool
	longestTo  int // the link has been charged for it

	partial    *partial
	shape      shape
	lastSize   int64
	lastCopies int64 // that a publication made

	lines    map[destination]*line
	waiting  int
	retry    list.Task // waits for room to give credit for
	room     int64     // as of the last visit
	refusals []refusal
	// changed is the last commit with a message of the link's.
	changed store.Commit
}

type destination struct{ bus, name string }

// A line is a producer's messages that wait for room in one destination, in order.
type line struct {
	sends []send
	retry list.Task
}

// A send is one whole message from a producer. It holds its tail.
type send struct {
	engine.Outgoing
	producer *producer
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
		return wire.Errorf(wire.CondInvalidField, "a producer needs a target; for an anonymous one, leave only its address out")
	}
	p := &producer{link: link{Link: l, c: c}, anonymous: target.Address == "" && !target.Dynamic, lastSize: message.InlineSize}
	p.retry.Run = c.waker(p)
	if !p.anonymous {
		if p.node, err = c.newNode(l, target.Address, target.Dynamic, target.Capabilities); err != nil {
			return err
		}
		p.route = new(topology.Route)
		if *p.route, err = c.engine.ResolveTarget(p.node.address, p.node.markedTopic); err != nil {
			return err
		}
		if err := p.allowed(); err != nil {
			return err
		}
		if c.engine.Do(func() { _, err = c.engine.Room(p.route, 0, nil) }); err != nil {
			return err
		}
		c.rights[l] = p.allowed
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

// address finds where a message goes, and fits it to that.
func (p *producer) address(o *engine.Outgoing, w message.Wishes) (err error) {
	if p.anonymous {
		if len(w.To) == 0 {
			return fmt.Errorf("%w: a message from an anonymous producer needs a `to` property", topology.ErrBadAddress)
		}
		if p.lastTo != string(w.To) || p.lastTopic != w.ToTopic {
			to := string(w.To)
			resolved, err := p.c.engine.ResolveTarget(to, w.ToTopic)
			if err != nil {
				return err
			}
			if more := len(to) - max(p.longestTo, shortAddress); more > 0 {
				if err := p.Charge(2 * more); err != nil {
					return err
				}
				p.longestTo = len(to)
			}
			p.lastTo, p.lastTopic, p.route = to, w.ToTopic, &resolved
		}
	}
	if p.route, err = p.c.engine.Current(p.route); err != nil {
		return err
	}
	o.Route = p.route
	if err := p.authorise(o, &w); err != nil {
		return err
	}
	return p.c.engine.Prepare(o, w)
}

// offer runs inside the engine, and sends a message or puts it in line.
func (p *producer) offer(s *send) {
	to := destination{s.Route.Bus, s.Route.Destination}
	l := p.lines[to]
	if l == nil && p.try(s, nil) {
		return
	}
	if p.c.buffered+len(s.Message.Data) > MaxBuffered {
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
	p.c.waiting++
	p.c.buffered += len(s.Message.Data)
}

// try reports whether a send is done with, one way or the other.
func (p *producer) try(s *send, retry *list.Task) bool {
	commit, err := p.c.engine.Send(&s.Outgoing, retry)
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
	p.c.engine.Lists().ReleaseTail(s.Message.Tail)
	if err != nil {
		p.refuse(s, err)
	} else if s.Message.Level.Persistent() {
		p.changed = p.c.engine.Pending()
	}
}

func (p *producer) refuse(s *send, err error) {
	p.refusals = append(p.refusals, refusal{s.id, s.settled, err})
	p.c.refusals++
}

func (p *producer) leaveLine(l *line) {
	p.waiting--
	p.c.waiting--
	p.c.buffered -= len(l.sends[0].Message.Data)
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
	if p.c.charge.Account.Short() {
		fits = min(fits, int64(minFanOutCredit-p.waiting))
	}
	if p.waiting == 0 {
		fits = max(fits, 1)
	}
	p.room = min(int64(producerCredit-p.waiting), fits, max(creditCopies/max(p.lastCopies, 1), minFanOutCredit))
	// A transaction waits for room at its commit: it may itself hold the messages that fill the point.
	transacted := p.c.coordinators[p.Session()] > 0 && p.waiting == 0
	if p.c.draining && !transacted {
		p.room, p.c.starved[p] = 0, true
	} else if !p.anonymous && !transacted {
		// With a route that has come to fail, the producer keeps its credit, and each message gets the error.
		if room, err := p.c.engine.Room(p.route, p.lastSize, &p.retry); err == nil {
			p.room = min(p.room, room-int64(p.waiting))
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
	p.refusals, p.c.refusals = nil, p.c.refusals-len(p.refusals)
}

// Ended implements amqp.LinkHandler.
func (p *producer) Ended(_ *amqp.Link, e amqp.Ending) {
	if p.partial != nil && e.Err != nil {
		// The link has failed in the middle of a message, as it does for one that is too large.
		if t, err := p.c.transaction(p.partial.transaction); err == nil {
			t.Doom(e.Err)
		}
	}
	p.dropPartial()
	c := p.c
	p.ended = true
	delete(c.starved, p)
	delete(c.rights, p.Link)
	c.engine.Do(func() {
		c.visit(false)
		p.retry.Cancel()
		for _, l := range p.lines {
			for l.retry.Cancel(); len(l.sends) > 0; p.leaveLine(l) {
				p.abandon(&l.sends[0])
			}
		}
		// The peer's detach, end or close is answered once what it sent is durable, and has been confirmed.
		if p.changed > c.durable || len(c.promises) > 0 {
			c.promise(promise{commit: c.engine.Pending(), release: p.Hold()})
			c.engine.Await(&c.watch)
		}
	})
	p.sendRefusals()
	p.c.dropNode(&p.node)
}

// abandon deals with a message that still waits for room as its producer ends. JMS does not wait for the outcome of a
// non-persistent send, so like a settled one it has been taken for sent, and goes in over the limit.
func (p *producer) abandon(s *send) {
	err := fmt.Errorf("%w in %q before the producer closed", engine.ErrFull, s.Route.Destination)
	if s.settled || !s.Message.Level.Persistent() {
		err = p.c.engine.SendRegardless(&s.Outgoing)
	}
	p.finish(s, err)
}
