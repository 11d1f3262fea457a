package engine

import (
	"cmp"
	"slices"
	"time"

	"busway/internal/point"
	"busway/internal/remote"
)

// surplusKept is how long a gathering consumer with no credit keeps what its points sent beyond it.
const surplusKept = 100 * time.Millisecond

// A gatheringFeed is a consumer of a queue that has a point on several engines. It cannot know where the next message
// will be, so each point gets all of its credit. What they send beyond that serves its next credit, or soon goes back.
type gatheringFeed struct {
	engine  *Engine
	browses bool
	wake    func()

	parts  []*gatheredPart
	turn   int
	buffer []point.Delivery

	credit   int
	draining bool
	changes  uint64 // counts calls of SetCredit and Close
}

type gatheredPart struct {
	Feed
	credit            int // beyond what has been collected from it
	draining, drained bool
}

type gatheredTicket struct {
	part   *gatheredPart
	ticket any
}

// gather opens a consumer at every point. It is ready when the first is, so that a dead engine does not hold it up.
func (e *Engine) gather(r *Request, wake func(), ready func(remote.Spec, error)) *gatheringFeed {
	g := &gatheringFeed{engine: e, browses: r.Browse, wake: wake}
	unanswered := len(r.Route.Owners)
	for _, owner := range r.Route.Owners {
		part := new(gatheredPart)
		part.Feed = e.openAt(owner, r, wake, func(spec remote.Spec, err error) {
			if unanswered--; ready != nil && (err == nil || unanswered == 0) {
				ready(spec, err)
				ready = nil
			}
		})
		g.parts = append(g.parts, part)
	}
	return g
}

func (g *gatheringFeed) SetCredit(credit int, drain bool) {
	g.credit, g.draining = credit, drain
	g.changes++
	wanted := credit - len(g.buffer)
	for _, p := range g.parts {
		// Credit is not lowered here, since that would send messages back and forth.
		if p.drained = false; wanted > p.credit || drain || p.draining {
			p.credit, p.draining = max(p.credit, wanted), drain
			p.SetCredit(p.credit, drain)
		}
	}
	if credit == 0 {
		g.returnSurplusSoon()
	} else {
		g.wake() // a part may have had something for a while
	}
}

func (g *gatheringFeed) Collect(spare []point.Delivery) (deliveries []point.Delivery, drained bool) {
	if g.credit == 0 {
		return spare, false
	}
	for i := 0; i < len(g.parts) && len(g.buffer) == 0; i++ {
		g.turn = (g.turn + 1) % len(g.parts)
		g.collectFrom(g.parts[g.turn])
	}
	n := min(g.credit, len(g.buffer))
	spare = append(spare, g.buffer[:n]...)
	g.buffer = slices.Delete(g.buffer, 0, n)
	switch g.credit -= n; {
	case g.credit == 0:
		g.returnSurplusSoon()
	case n > 0:
		g.wake() // the other parts have not had their turn
	case g.draining && !slices.ContainsFunc(g.parts, (*gatheredPart).mayHaveMore):
		g.credit, g.draining, drained = 0, false, true
	}
	return spare, drained
}

func (p *gatheredPart) mayHaveMore() bool { return !p.drained && p.Err() == nil }

func (g *gatheringFeed) collectFrom(p *gatheredPart) {
	var drained bool
	g.buffer, drained = p.Collect(g.buffer[:0])
	if p.credit -= len(g.buffer); drained {
		p.credit, p.drained = 0, true
	}
	for i := range g.buffer {
		if d := &g.buffer[i]; d.Ticket != nil {
			d.Ticket = &gatheredTicket{p, d.Ticket}
		}
	}
}

func (g *gatheringFeed) returnSurplusSoon() {
	if g.browses {
		return // it holds nothing, and would not be shown a message again
	}
	changes := g.changes
	g.engine.After(surplusKept, func() {
		if g.changes == changes {
			g.returnSurplus(nil)
		}
	})
}

// returnSurplus gives back all that the application has not had: from one part, or if that is nil, from all.
func (g *gatheringFeed) returnSurplus(from *gatheredPart) {
	for _, p := range g.parts {
		if from == nil || p == from {
			p.credit, p.draining = 0, false
			p.SetCredit(0, false)
		}
	}
	g.buffer = slices.DeleteFunc(g.buffer, func(d point.Delivery) bool {
		t, _ := d.Ticket.(*gatheredTicket)
		if from != nil && (t == nil || t.part != from) {
			return false
		}
		if g.engine.set.ReleaseTail(d.Message.Tail); t != nil {
			t.part.Settle(t.ticket, point.Outcome{Verdict: point.Unwanted})
		}
		return true
	})
}

func (g *gatheringFeed) Settle(ticket any, o point.Outcome) {
	t, ok := ticket.(*gatheredTicket)
	if !ok {
		return
	}
	if o.Verdict == point.Consumed {
		t.part.Settle(t.ticket, o)
		return
	}
	// The surplus must not pass a message that comes back.
	g.returnSurplus(t.part)
	t.part.Settle(t.ticket, o)
	g.SetCredit(g.credit, g.draining)
}

func (g *gatheringFeed) Claim(ticket any, transaction *Transaction) {
	if t, ok := ticket.(*gatheredTicket); ok {
		if t.part.Claim(t.ticket, transaction); !slices.Contains(transaction.gathering, g) {
			transaction.gathering = append(transaction.gathering, g)
		}
	}
}

func (g *gatheringFeed) Flush(done func(error)) {
	all(g.parts, func(p *gatheredPart, done func(error)) { p.Flush(done) }, done)
}

// Err fails with any part, whose point would otherwise be left without this consumer for good.
func (g *gatheringFeed) Err() (err error) {
	for _, p := range g.parts {
		err = cmp.Or(err, p.Err())
	}
	return err
}

func (g *gatheringFeed) Close(how point.Leaving, _ bool, done func(error)) {
	g.credit, g.draining = 0, false
	g.changes++
	g.returnSurplus(nil)
	all(g.parts, func(p *gatheredPart, done func(error)) { p.Close(how, false, done) }, done)
}
