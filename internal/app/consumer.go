package app

import (
	"cmp"
	"math"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/budget"
	"busway/internal/engine"
	"busway/internal/point"
	"busway/internal/remote"
)

// A consumer is a link on which an application receives.
type consumer struct {
	link
	node       node
	request    *engine.Request
	feed       engine.Feed
	presettled bool
	temporary  *temporary // that it consumes from

	unanswered []uint32 // accepted deliveries that the application waits for us to settle too
	failure    error
	unsettled  int

	flowed      bool // the engine has yet to hear of the link's credit
	drained     bool // the engine has nothing more for the drain under way
	uncollected bool // the engine may have deliveries that the last visit could not take

	// The deliveries from sent on have been collected and are not yet written whole. They hold their tails.
	deliveries []point.Delivery
	sent       int
	chunk      int // which piece of the next is due: 0 for its start, then 1 for its first chunk
	weight     int // of those deliveries
	charge     budget.Charge
}

func (c *connection) attachConsumer(l *amqp.Link) (err error) {
	r := &consumer{link: link{Link: l, c: c}, presettled: l.Peer().SenderSettleMode == wire.SendSettled, charge: budget.Charge{Account: c.charge.Account}}
	if source := l.Peer().Source; source != nil {
		if r.node, err = c.newNode(l, source.Address, source.Dynamic, source.Capabilities); err != nil {
			return err
		}
	}
	request, err := c.requestOf(l, &r.node)
	if err != nil {
		c.dropNode(&r.node)
		return err
	}
	r.request = request
	if r.temporary = c.temporaries[request.Route.Destination]; r.temporary != nil {
		r.temporary.consumers[r] = true
	}
	if c.opening == nil {
		c.opening = map[*consumer]bool{}
	}
	c.opening[r] = true
	c.consumers++
	c.engine.Do(func() {
		r.feed = c.engine.Open(request, c.waker(r), func(got remote.Spec, err error) {
			c.post(func() { r.answer(got, err) })
		})
	})
	return nil
}

// answer answers the consumer's attach, once.
func (r *consumer) answer(got remote.Spec, err error) {
	if !r.c.opening[r] {
		return
	}
	if err == nil && r.request.Resume {
		r.request = &engine.Request{Spec: remote.Spec{Resume: true, User: r.c.user, Resolved: got.Resolved}}
	}
	if err == nil {
		err = r.allowed() // the bus file may have changed meanwhile
	}
	if delete(r.c.opening, r); err != nil {
		r.Refuse(amqpError(r.c.refused(err)))
		r.end(point.Orderly, false, func(error) {})
		return
	}
	r.c.rights[r.Link] = r.allowed
	r.Accept(wire.Attach{Source: sourceOf(r.Peer().Source, r.node.address, got)}, r)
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
	if state.Outcome == wire.NoOutcome {
		if !o.Settled {
			return
		}
		state = &cmp.Or(r.Peer().Source, &wire.Source{}).DefaultOutcome
	}
	r.count(-1)
	s := settlement{consumer: r, ticket: o.Token, outcome: outcomeOf(state)}
	switch consumed := s.outcome.Verdict == point.Consumed; {
	case consumed && o.State.TxnID != nil:
		if err := r.c.acceptInTransaction(&o, s); err != nil {
			r.Detach(true, amqpError(err))
		}
		return
	case o.Settled:
	case consumed:
		// Only a removal must be durable before the application is told that it holds.
		r.unanswered = append(r.unanswered, o.ID)
		r.c.markBusy(r)
	default:
		r.Settle(o.ID, *state)
	}
	r.c.settlements = append(r.c.settlements, s)
}

// count changes the number of deliveries that the application has. It may speak of one twice.
func (r *consumer) count(change int) {
	change = max(change, -r.unsettled)
	r.unsettled, r.c.unsettled = r.unsettled+change, r.c.unsettled+change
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
	if s.transaction != nil {
		s.consumer.feed.Claim(s.ticket, &s.transaction.Transaction)
	} else {
		s.consumer.feed.Settle(s.ticket, s.outcome)
	}
}

// answerAccepted runs inside the engine, and settles the accepted deliveries once their removal is durable.
func (r *consumer) answerAccepted() {
	ids := r.unanswered
	if r.unanswered = nil; len(ids) == 0 {
		return
	}
	r.feed.Flush(r.c.later(func(err error) {
		if err != nil {
			r.Detach(false, amqpError(err))
			return
		}
		for _, id := range ids {
			r.Settle(id, accepted)
		}
	}))
}

func (r *consumer) visit(collect bool) {
	r.answerAccepted()
	if r.failure = r.feed.Err(); r.flowed {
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
			r.weight += int(r.deliveries[i].Weight)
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
		r.feed.Settle(d.Ticket, point.Outcome{Verdict: point.Unwanted})
		r.c.engine.Lists().ReleaseTail(d.Message.Tail)
		r.weight -= int(d.Weight)
		*d, r.deliveries = point.Delivery{}, r.deliveries[:last]
	}
}

func (r *consumer) recharge() {
	if r.sent == len(r.deliveries) && (r.ended || r.charge.Account.Tight()) {
		r.deliveries, r.sent = nil, 0
	}
	r.charge.Set(r.weight + cap(r.deliveries)*point.DeliveryCost)
}

func (r *consumer) write() bool {
	defer r.recharge()
	if r.failure != nil {
		r.Detach(true, amqpError(r.failure)) // closing, for go-amqp; a durable subscription stays
		return false
	}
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
			r.c.settlements = append(r.c.settlements, settlement{consumer: r, ticket: d.Ticket})
		} else {
			r.count(+1)
		}
		if d.Message.Tail.ID != 0 {
			r.c.tails = append(r.c.tails, d.Message.Tail)
		}
		r.weight -= int(d.Weight)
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
	options := amqp.SendOptions{Settled: r.presettled, More: r.chunk < m.Tail.Chunks(), Token: d.Ticket}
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
	// Only the application's own closing detach ends a durable subscription.
	unsubscribe := e.Cause == amqp.LinkDetached && e.Closed && !e.Local && e.Err == nil
	// The detach, end or close is answered once the link's settlements are durable, so an application that has closed
	// will not see those messages again.
	release := r.Hold()
	r.end(how, unsubscribe, r.c.later(func(err error) { release(amqpError(err)) }))
}

func (r *consumer) end(how point.Leaving, unsubscribe bool, done func(error)) {
	c := r.c
	r.ended = true
	delete(c.rights, r.Link)
	r.count(-r.unsettled)
	for _, t := range c.transactions {
		t.claimUnsettled(c, r)
	}
	c.engine.Do(func() {
		c.visit(false)
		r.answerAccepted()
		r.giveBack(len(r.deliveries) - r.sent)
		r.feed.Close(how, unsubscribe, done)
	})
	r.recharge()
	if c.consumers--; r.temporary != nil {
		delete(r.temporary.consumers, r)
	}
	c.dropNode(&r.node)
}
