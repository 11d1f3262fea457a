package peer

import (
	"bytes"
	"sync"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/stream"
)

// relayCredit is how many transfers a gateway holds for one direction of one stream. It is small, so that a backlog
// stays at its sender, where urgent messages can overtake it.
const relayCredit = 64

// relay joins a stream from an engine of this bus to a link, without storing or reading it. While the link is down,
// the stream waits here and is told why, so it goes on the moment that the link is up.
func (d *Door) relay(inner *channel, link *neighbour, properties wire.Map) endpoint {
	outward, inward := &pipe{from: inner}, &pipe{to: inner}
	d.tasks.Go(func() {
		conn := link.await(inner.done, inward.notify)
		if conn == nil {
			inner.conn.Do(func() { inner.close(errReloaded) }) // if it has not ended by itself
			return
		}
		outer := conn.open(properties, func(outer *channel) endpoint {
			outward.join(inner, outer)
			inward.join(outer, inner)
			return &relayEnd{channel: outer, incoming: inward, outgoing: outward}
		})
		select {
		case <-inner.done:
			conn.Do(func() { outer.close(inner.err) })
		case <-outer.done:
			inner.conn.Do(func() { inner.close(outer.err) })
		}
	})
	return &relayEnd{channel: inner, incoming: outward, outgoing: inward}
}

// A pipe holds transfers between two connections, which must not take each other's mutex.
type pipe struct {
	mu        sync.Mutex
	from, to  *channel
	transfers [][]byte
}

func (p *pipe) join(from, to *channel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.from, p.to = from, to
}

// notify replaces any earlier notice that has not gone yet. Nothing else is in the pipe while the link is down.
func (p *pipe) notify(down stream.Obstacle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.transfers = [][]byte{appendNotice(nil, down)}
	p.to.wake()
}

// A relayEnd is one of the two channels of a relay.
type relayEnd struct {
	*channel
	incoming, outgoing *pipe
}

func (r *relayEnd) receive(transfer []byte) error {
	transfer = bytes.Clone(transfer)
	r.incoming.mu.Lock()
	defer r.incoming.mu.Unlock()
	r.incoming.transfers = append(r.incoming.transfers, transfer)
	return nil
}

func (r *relayEnd) flush() error {
	p := r.incoming
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.transfers) > 0 && p.to != nil {
		p.to.wake()
	}
	r.grant(relayCredit - len(p.transfers))
	return nil
}

func (r *relayEnd) pump() error {
	p := r.outgoing
	p.mu.Lock()
	sent := 0
	for ; sent < len(p.transfers) && r.canSend(); sent++ {
		r.out.Send(amqp.SendOptions{Settled: true}, p.transfers[sent])
		p.transfers[sent] = nil
	}
	if p.transfers = p.transfers[sent:]; sent > 0 && p.from != nil {
		p.from.wake() // to give credit for the room that this made
	}
	p.mu.Unlock()

	r.incoming.mu.Lock()
	defer r.incoming.mu.Unlock()
	r.grant(relayCredit - len(r.incoming.transfers))
	return nil
}

func (r *relayEnd) closed() {}
