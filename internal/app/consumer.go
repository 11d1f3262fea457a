package app

import (
	"math"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/list"
	"busway/internal/point"
)

// A consumer is a link on which an application receives.
type consumer struct {
	link
	node       node
	feed       *point.Consumer
	presettled bool

	flowed      bool // the engine has yet to hear of the link's credit
	drained     bool // the engine has nothing more for the drain under way
	uncollected bool // the engine may have deliveries that the last visit could not take

	// The deliveries from sent on have been collected and are not yet written whole. They hold their tails.
	deliveries []point.Delivery
	sent       int
	chunk      int // which piece of the next is due: 0 for its start, then 1 for its first chunk
}

func (c *connection) attachConsumer(l *amqp.Link) (err error) {
	source := l.Peer().Source
	switch {
	case source == nil:
		return notSupported("subscriptions")
	case len(source.Filters) > 0:
		return notSupported("selectors and other filters")
	case source.DistributionMode == wire.DistributeCopy && !source.Capabilities.Has("topic"):
		return notSupported("browsers")
	}
	r := &consumer{link: link{Link: l, c: c}, presettled: l.Peer().SenderSettleMode == wire.SendSettled}
	if r.node, err = c.findNode(source.Address, source.Dynamic, source.Capabilities); err != nil {
		return err
	}
	if err := c.mayConsume(&r.node); err != nil {
		return err
	}
	if c.engine.Do(func() { r.feed, err = c.engine.Consume(&r.node.route, c.waker(r)) }); err != nil {
		return err
	}
	if t := c.temporaries[r.node.route.Destination]; t != nil {
		t.consumers[r] = true
	}
	answer := *source
	answer.Address = r.node.address
	l.Accept(wire.Attach{Source: &answer}, r)
	return nil
}

// Transfer implements amqp.LinkHandler. A consumer sends nothing.
func (r *consumer) Transfer(*amqp.Link, amqp.Fragment) {}

// Flow implements amqp.LinkHandler.
func (r *consumer) Flow(*amqp.Link) {
	r.flowed, r.drained = true, false
	r.c.markBusy(r)
}

// Outcome implements amqp.LinkHandler.
func (r *consumer) Outcome(_ *amqp.Link, o amqp.Outcome) {
	state := &o.State
	switch {
	case state.TxnID != nil:
		r.Detach(true, wire.Errorf(wire.CondTransactionUnknownID, "this connection has no such transaction"))
		return
	case state.Outcome == wire.NoOutcome && !o.Settled:
		return
	case state.Outcome == wire.NoOutcome:
		state = &r.Peer().Source.DefaultOutcome
	}
	s := settlement{consumer: r, entry: o.Token.(*list.Entry), outcome: outcomeOf(state), id: o.ID}
	// Only a removal must be durable before the application is told that it holds.
	if s.answer = !o.Settled && s.outcome.Verdict == point.Consumed; !o.Settled && !s.answer {
		r.Settle(o.ID, *state)
	}
	r.c.settlements = append(r.c.settlements, s)
}

func outcomeOf(state *wire.State) point.Outcome {
	switch state.Outcome {
	case wire.Accepted:
		return point.Outcome{Verdict: point.Consumed}
	case wire.Released:
		return point.Outcome{Verdict: point.Returned}
	case wire.Rejected:
		if state.Error == nil {
			return point.Outcome{Verdict: point.Rejected, Why: "no reason was given"}
		}
		return point.Outcome{Verdict: point.Rejected, Why: state.Error.Error()}
	case wire.Modified:
		if !state.DeliveryFailed {
			return point.Outcome{Verdict: point.Returned, NotHere: state.UndeliverableHere}
		}
	default:
	}
	return point.Outcome{Verdict: point.Failed, NotHere: state.UndeliverableHere}
}

// apply runs inside the engine.
func (s *settlement) apply() {
	r := s.consumer
	r.feed.Settle(s.entry, s.outcome)
	if r.changed = r.c.engine.Pending(); s.answer {
		r.c.promise(promise{commit: r.changed, link: r.Link, id: s.id})
	}
}

func (r *consumer) visit(collect bool) {
	if r.flowed {
		r.flowed = false
		credit, unstarted := int(min(r.Credit(), math.MaxInt32)), len(r.deliveries)-r.sent-min(r.chunk, 1)
		r.giveBack(unstarted - credit)
		r.feed.SetCredit(max(credit-unstarted, 0), r.Draining())
	}
	if collect && r.sent == len(r.deliveries) && r.Writable() {
		var drained bool
		r.deliveries, drained = r.feed.Collect(emptied(r.deliveries))
		r.sent, r.drained, r.uncollected = 0, r.drained || drained, false
		for i := range r.deliveries {
			r.c.engine.Lists().RetainTail(r.deliveries[i].Message.Tail)
		}
	} else {
		r.uncollected = true
	}
}

// giveBack runs inside the engine, and returns the last n deliveries, which the application has not been sent.
func (r *consumer) giveBack(n int) {
	for ; n > 0; n-- {
		last := len(r.deliveries) - 1
		d := &r.deliveries[last]
		r.feed.Settle(d.Entry, point.Outcome{Verdict: point.Returned})
		r.c.engine.Lists().ReleaseTail(d.Message.Tail)
		*d, r.deliveries = point.Delivery{}, r.deliveries[:last]
	}
}

func (r *consumer) write() bool {
	now := r.c.now()
	for r.sent < len(r.deliveries) && r.Writable() {
		d := &r.deliveries[r.sent]
		if !r.writePiece(d, now) {
			return false
		}
		if r.chunk++; r.chunk <= d.Message.Tail.Chunks() {
			continue
		}
		if r.presettled {
			r.c.settlements = append(r.c.settlements, settlement{consumer: r, entry: d.Entry})
		}
		if d.Message.Tail.ID != 0 {
			r.c.tails = append(r.c.tails, d.Message.Tail)
		}
		*d, r.sent, r.chunk = point.Delivery{}, r.sent+1, 0
	}
	if r.sent < len(r.deliveries) {
		return true
	}
	if r.Draining() && (r.drained || r.Credit() == 0) {
		r.Drained()
	}
	return r.uncollected
}

func (r *consumer) writePiece(d *point.Delivery, now int64) (ok bool) {
	c, m := r.c, &d.Message
	options := amqp.SendOptions{Settled: r.presettled, More: r.chunk < m.Tail.Chunks(), Token: d.Entry}
	if r.chunk == 0 {
		head, rest := m.Deliver(c.scratch[:0], c.engine.Name(), d.Earlier, now)
		c.scratch = head
		r.Send(options, head, rest)
		return true
	}
	chunk, err := c.engine.ReadChunk(m.Tail, r.chunk-1)
	if err != nil {
		c.conn.CloseLocked(amqpError(err))
		return false
	}
	r.Send(options, chunk)
	return true
}

// Ended implements amqp.LinkHandler.
func (r *consumer) Ended(_ *amqp.Link, e amqp.Ending) {
	how := point.Orderly
	if e.Err != nil {
		if how = point.Lost; e.Local {
			how = point.Interrupted
		}
	}
	r.end(func() {
		r.giveBack(len(r.deliveries) - r.sent)
		r.feed.Close(how)
	})
	if t := r.c.temporaries[r.node.route.Destination]; t != nil {
		delete(t.consumers, r)
	}
	r.c.dropNode(&r.node)
}
