package client

import (
	"cmp"
	"context"
	"errors"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

const (
	defaultPrefetch = 4096
	// firstPrefetch is what PrefetchBytes allows before any size is known.
	firstPrefetch = 8
	// keptBytes is the largest buffer that is used again.
	keptBytes = 16 << 20
	// inboxBytes is how much may wait for Fetch before a Receiver stops reading. Credit alone does not bound bytes, but
	// is all that a shared connection has, since its other links wait for answers.
	inboxBytes = 1 << 20
)

// ErrEnd is what Fetch returns when a browser has seen the whole queue.
var ErrEnd = errors.New("the queue has no more messages")

// ReceiverOptions say what a Receiver takes, and how much of it.
type ReceiverOptions struct {
	Limit    int // messages to ask for in all; 0 is any number
	Prefetch int // messages that may be on their way or not yet accepted; 0 is 4096
	// PrefetchBytes, unless 0, lowers Prefetch to as many messages of the recent size as fit in it.
	PrefetchBytes  int
	MaxMessageSize uint64 // a larger message ends the link; 0 is no limit

	Selector string
	Browse   bool // look at a queue's messages without taking them
	Queue    bool // mark the address as a queue
	Topic    bool // mark the address as a topic, as a Subscription does too

	Subscription    string // its name, within the connection's client ID if there is one
	Durable, Shared bool   // what kind of Subscription it is

	Conn ConnOptions // only for NewReceiver
}

// A Receiver takes messages in batches. One goroutine may use it.
type Receiver struct {
	endpoint
	options    ReceiverOptions
	fetched    inbox
	messages   [][]byte   // slices of fetched.data
	unaccepted []delivery // the end of fetched.deliveries, not yet accepted

	// These need the connection's mutex.
	inbox           inbox
	partial         []byte // the fragments so far of a message in several frames
	taken, accepted int    // taken includes that message
	drainTo         int    // what taken will be if a browser's last drain uses all its credit
	recentSize      int    // of the largest message, fading with each smaller one
	closing         bool
}

// An inbox is whole messages, back to back.
type inbox struct {
	data       []byte
	deliveries []delivery
}

type delivery struct {
	id      uint32
	settled bool
	end     int // in data
}

// NewReceiver is Conn.Receiver on a connection of its own.
func NewReceiver(ctx context.Context, url, address string, o ReceiverOptions) (*Receiver, error) {
	return dialFor(ctx, url, o.Conn, func(c *Conn) (*Receiver, error) { return c.Receiver(ctx, address, o) })
}

// Receiver attaches to address.
func (c *Conn) Receiver(ctx context.Context, address string, o ReceiverOptions) (*Receiver, error) {
	o.Prefetch = cmp.Or(o.Prefetch, defaultPrefetch)
	r := &Receiver{options: o, recentSize: o.PrefetchBytes / firstPrefetch}
	if err := r.open(ctx, c, c.receiverAttach(address, &o), r); err != nil {
		return nil, err
	}
	c.amqp.Do(r.grant)
	return r, nil
}

// Fetch waits for at least one message, and returns all that have arrived, encoded. They are valid until the next call.
func (r *Receiver) Fetch(ctx context.Context) ([][]byte, error) {
	for {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if r.hasEnded() {
			return nil, r.Err() // what is in the inbox can no longer be accepted, and will be delivered again
		}
		var atEnd bool
		r.conn.amqp.Do(func() {
			r.fetched, r.inbox = r.inbox, inbox{emptied(r.fetched.data), r.fetched.deliveries[:0]}
			atEnd = r.taken < r.drainTo && !r.link.Draining() && !r.hasEnded()
			r.grant()
			r.conn.resume()
		})
		if r.unaccepted = r.fetched.deliveries; len(r.unaccepted) > 0 {
			break
		}
		if atEnd {
			return nil, ErrEnd
		}
		select {
		case <-r.changed:
		case <-r.ended:
		case <-ctx.Done():
		}
	}
	r.messages = r.messages[:0]
	start := 0
	for _, d := range r.fetched.deliveries {
		r.messages, start = append(r.messages, r.fetched.data[start:d.end]), d.end
	}
	return r.messages, nil
}

// Accept acknowledges the next n messages of the last Fetch, in the current transaction if there is one. Any that are
// never accepted stay with the Receiver until it closes.
func (r *Receiver) Accept(n int) {
	r.conn.amqp.Do(func() {
		for _, d := range r.unaccepted[:n] {
			if !d.settled {
				r.link.Settle(d.id, wire.State{Outcome: wire.Accepted, TxnID: r.conn.transaction})
			}
		}
		r.unaccepted, r.accepted = r.unaccepted[n:], r.accepted+n
		r.grant()
	})
}

// Close gives back what was not accepted, and keeps a durable subscription. It returns nil only if the broker has seen
// every acknowledgement.
func (r *Receiver) Close() error { return r.leave(!r.options.Durable) }

// Unsubscribe is Close, but deletes a durable subscription.
func (r *Receiver) Unsubscribe() error { return r.leave(true) }

// Disconnect closes the Receiver's connection, in a few seconds at most. It returns why that ended, if it was not in
// good order.
func (r *Receiver) Disconnect() error { return r.conn.Close() }

func (r *Receiver) leave(closed bool) error {
	r.conn.amqp.Do(func() {
		r.closing = true
		r.conn.resume()
	})
	return r.close(closed)
}

// grant tops up the credit, in steps large enough to be worth a frame. A browser drains each step, and has reached the
// end when one leaves credit unused.
func (r *Receiver) grant() {
	prefetch := r.options.Prefetch
	if r.options.PrefetchBytes > 0 {
		prefetch = min(prefetch, r.options.PrefetchBytes/(r.recentSize+1)+1)
	}
	want := prefetch - (r.taken - r.accepted)
	if r.options.Limit > 0 {
		want = min(want, r.options.Limit-r.taken)
	}
	switch credit := int(r.link.Credit()); {
	case want <= credit:
	case !r.options.Browse:
		if want-credit >= prefetch/4 || credit == 0 {
			r.link.SetCredit(uint32(want))
		}
	case r.taken == r.drainTo && !r.link.Draining():
		r.drainTo += want
		r.link.SetCredit(uint32(want))
		r.link.Drain()
	}
}

func emptied(buffer []byte) []byte {
	if cap(buffer) > keptBytes {
		return nil
	}
	return buffer[:0]
}

// Flow implements amqp.LinkHandler.
func (r *Receiver) Flow(*amqp.Link) { r.touch() }

// Transfer implements amqp.LinkHandler.
func (r *Receiver) Transfer(_ *amqp.Link, f amqp.Fragment) {
	r.conn.lastRead += len(f.Payload)
	if f.First {
		r.taken++
		r.partial = emptied(r.partial)
	}
	switch {
	case r.closing:
	case f.Aborted:
		r.taken, r.drainTo = r.taken-1, r.drainTo-1
		r.grant()
	case f.More:
		r.partial = append(r.partial, f.Payload...)
	default:
		in := &r.inbox
		in.data = append(append(in.data, r.partial...), f.Payload...)
		in.deliveries = append(in.deliveries, delivery{f.ID, f.Settled, len(in.data)})
		r.recentSize = max(len(r.partial)+len(f.Payload), r.recentSize-r.recentSize/8)
		r.touch()
		if r.alone && len(in.data) >= max(inboxBytes, 2*r.options.PrefetchBytes) {
			r.conn.full.Store(true)
		}
	}
}
