package client

import (
	"context"
	"sync/atomic"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

const (
	// prefetch is how many messages may be on their way or not yet accepted.
	prefetch = 4096
	// inboxBytes is how much may wait for Fetch before the Receiver stops reading. Credit alone does not bound bytes.
	inboxBytes = 1 << 20
	// trickleBytes is the size below which a read is too small to be worth its system calls.
	trickleBytes = 32 << 10
)

// ReceiverOptions say how much a Receiver takes, and how eagerly.
type ReceiverOptions struct {
	Limit  int           // messages to ask for in all; 0 is any number
	Gather time.Duration // pause after a small read, which trades latency for larger batches and less CPU
}

// A Receiver takes messages in batches. One goroutine may use it.
type Receiver struct {
	endpoint
	options  ReceiverOptions
	fetched  inbox
	messages [][]byte // slices of fetched.data

	full    atomic.Bool   // the inbox is over inboxBytes
	emptied chan struct{} // full may have turned false

	lastRead int // bytes of messages; only the reading goroutine uses it

	// These need the connection's mutex.
	inbox           inbox
	partial         []byte // the fragments so far of a message in several frames
	taken, accepted int    // taken includes that message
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

// NewReceiver connects to the broker at url, and attaches to address.
func NewReceiver(ctx context.Context, url, address string, o ReceiverOptions) (*Receiver, error) {
	r := &Receiver{options: o, emptied: make(chan struct{}, 1)}
	attach := wire.Attach{Role: wire.Receiver, Source: &wire.Source{Address: address}, Target: &wire.Target{}}
	if err := r.open(ctx, url, attach, r); err != nil {
		return nil, err
	}
	r.conn.Do(r.grant)
	return r, nil
}

// Fetch waits for at least one message, and returns all that have arrived, encoded. They are valid until the next call.
func (r *Receiver) Fetch(ctx context.Context) ([][]byte, error) {
	for {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		select {
		case <-r.ended:
			return nil, r.Err() // what is in the inbox can no longer be accepted, and will be delivered again
		default:
		}
		r.conn.Do(func() {
			r.fetched, r.inbox = r.inbox, inbox{r.fetched.data[:0], r.fetched.deliveries[:0]}
			r.resume()
		})
		if len(r.fetched.deliveries) > 0 {
			break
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

// Accept acknowledges the first n messages of the last Fetch. The others stay with the Receiver until it closes.
func (r *Receiver) Accept(n int) {
	r.conn.Do(func() {
		for _, d := range r.fetched.deliveries[:n] {
			if !d.settled {
				r.link.Settle(d.id, wire.State{Outcome: wire.Accepted})
			}
		}
		r.accepted += n
		r.grant()
	})
}

// Close gives back what was not accepted. It returns nil only if the broker has seen every acknowledgement.
func (r *Receiver) Close() error {
	r.conn.Do(func() {
		r.closing = true
		r.resume()
	})
	return r.close()
}

// grant tops up the credit, in steps large enough to be worth a frame.
func (r *Receiver) grant() {
	want := prefetch - (r.taken - r.accepted)
	if r.options.Limit > 0 {
		want = min(want, r.options.Limit-r.taken)
	}
	if credit := int(r.link.Credit()); want-credit >= prefetch/4 || credit == 0 && want > 0 {
		r.link.SetCredit(uint32(want))
	}
}

func (r *Receiver) resume() {
	if r.full.Swap(false) {
		signal(r.emptied)
	}
}

// Throttle implements amqp.Throttler.
func (r *Receiver) Throttle(done <-chan struct{}) {
	if r.lastRead > 0 && r.lastRead < trickleBytes {
		time.Sleep(r.options.Gather)
	}
	r.lastRead = 0
	for r.full.Load() {
		select {
		case <-r.emptied:
		case <-done:
			return
		}
	}
}

// Transfer implements amqp.LinkHandler.
func (r *Receiver) Transfer(_ *amqp.Link, f amqp.Fragment) {
	r.lastRead += len(f.Payload)
	if f.First {
		r.taken++
		r.partial = r.partial[:0]
	}
	switch {
	case r.closing:
	case f.Aborted:
		r.taken--
		r.grant()
	case f.More:
		r.partial = append(r.partial, f.Payload...)
	default:
		in := &r.inbox
		in.data = append(append(in.data, r.partial...), f.Payload...)
		in.deliveries = append(in.deliveries, delivery{f.ID, f.Settled, len(in.data)})
		if len(in.data) >= inboxBytes {
			r.full.Store(true)
		}
	}
}
