// Package app is the door for applications: it turns AMQP links into an engine's producers and consumers. It knows
// nothing of how messages are stored, or of what lies beyond their next point.
package app

import (
	"context"
	"sync/atomic"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/auth"
	"busway/internal/budget"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/store"
)

const soleConnection wire.Symbol = "sole-connection-for-container"

var capabilities = wire.Symbols{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS", soleConnection}

// Serve serves an application's connection until it ends, and returns why. Whoever ends ctx closes the connection.
func Serve(ctx context.Context, conn *amqp.Conn, e *engine.Engine, guard *auth.Guard, party *auth.Party) error {
	c := &connection{conn: conn, engine: e, guard: guard, party: party, watch: engine.Watch{Wake: conn.Wake},
		starved: map[*producer]bool{}, rights: map[*amqp.Link]func() error{}, charge: budget.Charge{Account: conn.Account()}}
	var err error
	if c.user, err = userOf(party, e); err != nil {
		conn.Refuse(amqpError(c.refused(err)))
		return err
	}
	client := &engine.Client{ID: conn.Peer().ContainerID, Sole: conn.Peer().DesiredCapabilities.Has(soleConnection), Wake: conn.Wake}
	if e.Draining() {
		conn.Refuse(drainingError(e))
		return drainingError(e)
	}
	admitted := make(chan error, 1)
	e.Do(func() { e.Connect(client, func(err error) { admitted <- err }) })
	select {
	case <-ctx.Done():
		conn.Close(nil)
		return ctx.Err()
	case err := <-admitted:
		if err != nil {
			conn.Refuse(&wire.Error{Condition: wire.CondInvalidField, Description: err.Error(),
				Info: wire.Map{{Key: wire.Symbol("invalid-field"), Value: wire.Symbol("container-id")}}})
			return err
		}
	}
	conn.Offer(capabilities, wire.Map{{Key: wire.Symbol("product"), Value: "Busway"}})
	c.client = client
	defer guard.Watch(func() { conn.Do(c.recheck) })()
	conn.Do(c.recheck) // the bus file may have changed meanwhile
	return conn.Serve(c)
}

// A connection gathers what one read brings and takes it to the engine in one visit, which also fetches what there is
// to write. The AMQP connection's mutex guards it, except where a field says otherwise.
type connection struct {
	conn   *amqp.Conn
	engine *engine.Engine
	client *engine.Client

	guard  *auth.Guard
	party  *auth.Party
	user   string
	rights map[*amqp.Link]func() error // whether each link is still allowed

	// For the next visit.
	sends       []send
	settlements []settlement
	tails       []message.Tail // to release

	busy   []party  // links that need a visit, or have something to write
	woken  []party  // those that the engine wants to see; the engine's lock guards this
	posted []func() // the engine's answers, to run in the next Pump; the engine's lock guards this

	promises []promise    // in the order of their commits
	durable  store.Commit // as of the last visit
	watch    engine.Watch

	buffered     int                // bytes of messages that are unfinished, or wait for room
	opening      map[*consumer]bool // links that wait for their answer
	transactions map[string]*transaction
	coordinators map[*amqp.Session]int // how many each session has
	declared     uint64
	transacted   int // bytes of messages in open transactions
	temporaries  map[string]*temporary
	scratch      []byte
	time         int64 // of the batch under way, or 0

	charge    budget.Charge
	waiting   int // messages that wait for room
	refusals  int // that have yet to be sent
	consumers int
	stalled   atomic.Bool // it has more than a few messages that wait for room, and no consumer

	draining                 bool // the engine is, as of the last visit
	drainingSince, lastHeard int64
	starved                  map[*producer]bool // those that get no credit for that reason
	unsettled                int                // deliveries that the application has
}

// A party is a link, as its connection serves it.
type party interface {
	base() *link
	// visit runs inside the engine. collect says that write will follow.
	visit(collect bool)
	// write sends what it can, and reports whether anything is left.
	write() (more bool)
}

// link is what producers and consumers have in common.
type link struct {
	*amqp.Link
	c     *connection
	busy  bool
	woken bool // the engine's lock guards this
	ended bool
}

func (l *link) base() *link { return l }

// Attached implements amqp.LinkHandler. The engine starts no links of its own here.
func (l *link) Attached(*amqp.Link) {}

// A promise is an answer that waits for a commit: a delivery to settle, or else a hold to release.
type promise struct {
	commit  store.Commit
	link    *amqp.Link
	id      uint32
	release func(*wire.Error)
}

type settlement struct {
	consumer    *consumer
	ticket      any
	outcome     point.Outcome
	transaction *transaction // if it is accepted as part of one
}

var accepted = wire.State{Outcome: wire.Accepted}

// Attach implements amqp.Handler.
func (c *connection) Attach(l *amqp.Link) {
	attach := c.attachConsumer
	if l.Role() == wire.Receiver {
		if attach = c.attachProducer; l.Peer().Coordinator != nil {
			attach = c.attachCoordinator
		}
	}
	if err := attach(l); err != nil {
		l.Refuse(amqpError(c.refused(err)))
	}
}

// SessionEnded implements amqp.EndWatcher.
func (c *connection) SessionEnded(s *amqp.Session, _ amqp.Ending) {
	for r := range c.opening {
		if r.Session() == s {
			r.answer(remote.Spec{}, nil) // which ends it at once
		}
	}
}

// ConnEnded implements amqp.EndWatcher. The client ID is free before the close is answered.
func (c *connection) ConnEnded(amqp.Ending) { c.engine.Do(func() { c.engine.Disconnect(c.client) }) }

// BatchEnd implements amqp.Handler.
func (c *connection) BatchEnd() {
	if len(c.sends)+len(c.settlements)+len(c.tails)+len(c.busy) > 0 {
		c.engine.Do(func() { c.visit(false) })
		c.lastHeard = c.now()
	}
	c.time = 0
	c.recharge()
}

// Pump implements amqp.Handler.
func (c *connection) Pump() {
	var posted []func()
	c.engine.Do(func() {
		c.visit(true)
		posted, c.posted = c.posted, nil
	})
	c.keepPromises()
	for _, f := range posted {
		f()
	}
	left := c.busy[:0]
	for _, p := range c.busy {
		l := p.base()
		if l.busy = !l.ended && p.write(); l.busy {
			left = append(left, p)
		}
	}
	c.leaveIfDraining()
	c.recharge()
	c.time = 0
	clear(c.busy[len(left):])
	if c.busy = left; len(left) > 1 {
		c.busy = append(c.busy[1:], c.busy[0]) // the first has had the room; another gets it next
	}
}

// now returns the time in Unix milliseconds, read once for each batch.
func (c *connection) now() int64 {
	if c.time == 0 {
		c.time = c.engine.Clock().UnixMilli()
	}
	return c.time
}

// visit runs inside the engine.
func (c *connection) visit(collect bool) {
	promised := len(c.promises)
	if c.draining = c.engine.Draining(); !c.draining && len(c.starved) > 0 {
		for p := range c.starved {
			c.markBusy(p)
		}
		clear(c.starved)
	}
	for i := range c.sends {
		c.sends[i].producer.offer(&c.sends[i])
	}
	for i := range c.settlements {
		c.settlements[i].apply()
	}
	for _, tail := range c.tails {
		c.engine.Lists().ReleaseTail(tail)
	}
	for _, p := range c.woken {
		p.base().woken = false
		c.markBusy(p)
	}
	c.sends, c.settlements, c.tails, c.woken = emptied(c.sends), emptied(c.settlements), emptied(c.tails), emptied(c.woken)
	for _, p := range c.busy {
		if !p.base().ended {
			p.visit(collect)
		}
	}
	if c.durable = c.engine.Durable(); len(c.promises) > promised && c.promises[len(c.promises)-1].commit > c.durable {
		c.engine.Await(&c.watch)
	}
}

// emptied returns s ready for reuse, pinning nothing.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

func (c *connection) markBusy(p party) {
	if l := p.base(); !l.busy {
		l.busy = true
		c.busy = append(c.busy, p)
	}
}

// waker returns a function by which the engine, under its lock, asks for a visit from p.
func (c *connection) waker(p party) func() {
	return func() {
		if l := p.base(); !l.woken {
			l.woken = true
			c.woken = append(c.woken, p)
			c.conn.Wake()
		}
	}
}

// post runs inside the engine, and has f run outside it, by this connection. It is dropped if that has ended.
func (c *connection) post(f func()) {
	c.posted = append(c.posted, f)
	c.conn.Wake()
}

// later returns a function for the engine to call, which posts f.
func (c *connection) later(f func(error)) func(error) {
	return func(err error) { c.post(func() { f(err) }) }
}

// promise runs inside the engine. An answer that waits for nothing still goes behind the earlier ones.
func (c *connection) promise(p promise) {
	if n := len(c.promises); n > 0 {
		p.commit = max(p.commit, c.promises[n-1].commit)
	}
	c.promises = append(c.promises, p)
}

func (c *connection) keepPromises() {
	kept := 0
	for ; kept < len(c.promises) && c.promises[kept].commit <= c.durable; kept++ {
		if p := &c.promises[kept]; p.release != nil {
			p.release(nil)
		} else {
			p.link.Settle(p.id, accepted)
		}
	}
	left := copy(c.promises, c.promises[kept:])
	clear(c.promises[left:])
	c.promises = c.promises[:left]
}
