package engine

import (
	"math"

	"busway/internal/budget"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/remote"
)

// servedCost is about how many bytes of memory an idle servedConsumer takes.
const servedCost = 1024

// A servedConsumer is the owner's end of a consumer on another engine.
type servedConsumer struct {
	provider *Provider
	id       uint64
	feed     *localFeed
	tickets  map[uint64]any // by delivery
	queued   bool           // it is in its provider's line
	charge   budget.Charge

	collected uint64 // deliveries, in all
	window    int64  // bytes that may still be sent
	drain     uint64 // the number of the last drain
	drained   bool

	// The deliveries from sent on are not yet sent whole, and hold their tails.
	deliveries []point.Delivery
	sent       int
	piece      int // which piece of the next is due: 0 for its start, then 1 for its first chunk
}

func (c *servedConsumer) offer() {
	if p := c.provider; !c.queued {
		c.queued, p.line = true, append(p.line, c)
		p.wake()
	}
}

func (c *servedConsumer) handle(n *remote.Note) {
	p := c.provider
	switch n.Kind {
	case remote.Credit:
		// Those that have been collected count as received: the other engine gives back any that it has no use for.
		credit := min(max(n.Count, c.collected)-c.collected, math.MaxInt32)
		c.drain, c.drained = n.Delivery, n.Flag && credit == 0
		if c.feed.SetCredit(int(credit), n.Flag); c.drained {
			c.offer()
		}
	case remote.Read:
		c.window = min(c.window+int64(min(n.Count, math.MaxInt32)), maxFeedWindow)
		c.offer()
	case remote.Settle:
		c.feed.Settle(c.tickets[n.Delivery], point.Outcome{Verdict: point.Verdict(n.Count), NotHere: n.Flag, Why: string(n.Detail)})
		delete(c.tickets, n.Delivery)
	case remote.Claim:
		if claim, ok := c.feed.claim(c.tickets[n.Delivery]); ok {
			p.claims[n.Delivery] = claim
		}
		delete(c.tickets, n.Delivery)
	case remote.Flush:
		c.feed.Flush(p.answerer(n.Request))
	case remote.Close:
		c.close(point.Leaving(n.Count), n.Flag, p.answerer(n.Request))
	default:
	}
}

func (c *servedConsumer) close(how point.Leaving, unsubscribe bool, done func(error)) {
	p := c.provider
	for i := range c.deliveries[c.sent:] {
		d := &c.deliveries[c.sent+i]
		c.feed.Settle(d.Ticket, point.Outcome{Verdict: point.Unwanted})
		p.engine.set.ReleaseTail(d.Message.Tail)
	}
	c.deliveries, c.sent, c.drained = nil, 0, false
	c.feed.Close(how, unsubscribe, done)
	c.charge.Set(0)
	delete(p.consumers, c.id)
}

// take appends the consumer's notes until there is no room. It collects at most once, because the notes of one
// transfer point into what was collected.
func (c *servedConsumer) take(notes []remote.Note, room int) (_ []remote.Note, left int) {
	p := c.provider
	if c.sent == len(c.deliveries) && c.window > 0 {
		var drained bool
		clear(c.deliveries)
		c.deliveries, drained = c.feed.Collect(c.deliveries[:0])
		c.sent, c.drained = 0, c.drained || drained
		c.collected += uint64(len(c.deliveries))
	}
	// A wake that came while it was still sending has not been acted on.
	mayHaveMore := c.sent < len(c.deliveries) && (c.sent > 0 || c.piece > 0)
	for c.sent < len(c.deliveries) && room > 0 {
		d := &c.deliveries[c.sent]
		if c.piece == 0 {
			notes, room = append(notes, c.deliver(d)), room-len(d.Message.Data)
		} else {
			notes = append(notes, remote.Note{Kind: remote.Chunk, Consumer: c.id, Message: &d.Message, Count: uint64(c.piece - 1)})
			room -= message.ChunkSize
			p.engine.set.RetainTail(d.Message.Tail)
			p.reading = append(p.reading, d.Message.Tail)
		}
		if c.piece++; c.piece > d.Message.Tail.Chunks() {
			c.sent, c.piece = c.sent+1, 0
			p.engine.set.ReleaseTail(d.Message.Tail)
		}
	}
	if c.sent == len(c.deliveries) && c.drained {
		notes, c.drained = append(notes, remote.Note{Kind: remote.Drained, Consumer: c.id, Delivery: c.drain}), false
	}
	if mayHaveMore {
		c.offer()
	}
	return notes, room
}

func (c *servedConsumer) deliver(d *point.Delivery) remote.Note {
	n := remote.Note{Kind: remote.Deliver, Consumer: c.id, Message: &d.Message, Count: uint64(d.Earlier)}
	if p := c.provider; d.Ticket != nil {
		p.deliveries++
		n.Delivery, c.tickets[p.deliveries] = p.deliveries, d.Ticket
	}
	c.window -= d.Message.Size()
	return n
}
