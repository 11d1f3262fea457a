package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

const (
	// batchBytes is how much a Sender gathers before it takes the connection's lock and wakes its writer.
	batchBytes = 128 << 10
	// HeldAfter is how long a Sender waits for the broker before it calls Held.
	HeldAfter = 3 * time.Second
)

// SenderOptions say what a Sender sends to, and how it waits.
type SenderOptions struct {
	Topic   bool          // mark the address as a topic
	Window  int           // sends that may be unconfirmed at once; at least 1
	Timeout time.Duration // for any one wait for the broker; 0 is no limit
	Conn    ConnOptions   // for NewSender
	Held    func()        // if set, is called during each wait that lasts HeldAfter
}

// A Sender sends messages in order, without waiting for each. One goroutine may use it.
type Sender struct {
	endpoint
	options SenderOptions

	batch []byte // messages for the link
	ends  []int  // where each ends in batch
	given int    // how many of them the link has
	sent  int

	// confirmed counts the messages before the first that is not accepted. Invariant: sent-confirmed <= Window.
	confirmed atomic.Int64
	refusal   atomic.Pointer[error] // the first outcome other than accepted
	blocked   atomic.Bool           // Flush waits for credit or room

	// These need the connection's mutex.
	slots []slot // a ring, of the messages from next on
	next  int    // confirmed, before it is published
	total int    // accepted, in order or not
}

// A slot is a place in the window.
type slot struct {
	number   int
	accepted bool
}

// NewSender is Conn.Sender on a connection of its own.
func NewSender(ctx context.Context, url, address string, o SenderOptions) (*Sender, error) {
	return dialFor(ctx, url, o.Conn, func(c *Conn) (*Sender, error) { return c.Sender(ctx, address, o) })
}

// Sender attaches to address. In a transaction, a confirmation only says that the message is part of it.
func (c *Conn) Sender(ctx context.Context, address string, o SenderOptions) (*Sender, error) {
	s := &Sender{options: o, slots: make([]slot, o.Window)}
	target := &wire.Target{Address: address}
	if o.Topic {
		target.Capabilities = wire.Symbols{topicCapability}
	}
	if err := s.open(ctx, c, wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Target: target}, s); err != nil {
		return nil, err
	}
	return s, nil
}

// Send copies m into the current batch, after waiting for a place in the window.
func (s *Sender) Send(ctx context.Context, m *Outgoing) error {
	if _, err := s.Await(ctx, s.sent+1-s.options.Window); err != nil {
		return err
	}
	s.batch = m.append(s.batch)
	s.ends = append(s.ends, len(s.batch))
	s.sent++
	if len(s.batch) >= batchBytes {
		return s.flush(ctx)
	}
	return nil
}

// Sent returns how many messages Send has taken.
func (s *Sender) Sent() int { return s.sent }

// Await waits until the first n messages are confirmed, and returns how many are. It sends the current batch only if
// it has to wait.
func (s *Sender) Await(ctx context.Context, n int) (int, error) {
	if confirmed := int(s.confirmed.Load()); confirmed >= n {
		return confirmed, s.refused()
	}
	err := s.flush(ctx)
	if err == nil {
		err = s.wait(ctx, func() bool { return int(s.confirmed.Load()) >= n })
	}
	return int(s.confirmed.Load()), err
}

// flush gives the batch to the link, as fast as credit and the socket allow.
func (s *Sender) flush(ctx context.Context) error {
	for len(s.ends) > 0 {
		s.conn.amqp.Do(s.give)
		if err := s.wait(ctx, func() bool { return !s.blocked.Load() }); err != nil {
			s.drop()
			s.refusal.CompareAndSwap(nil, &err) // the rest of the batch is dropped, so nothing may follow it
			return err
		}
	}
	return nil
}

// give gives the link as much of the batch as it takes now. It needs the connection's mutex.
func (s *Sender) give() {
	for ; s.given < len(s.ends) && s.canSend(); s.given++ {
		number, start := s.sent-len(s.ends)+s.given, 0
		if s.given > 0 {
			start = s.ends[s.given-1]
		}
		place := &s.slots[number%len(s.slots)]
		place.number = number
		s.link.Send(amqp.SendOptions{Token: place, State: wire.State{TxnID: s.conn.transaction}}, s.batch[start:s.ends[s.given]])
	}
	if s.given == len(s.ends) {
		s.drop()
	}
	s.blocked.Store(len(s.ends) > 0)
}

func (s *Sender) drop() { s.batch, s.ends, s.given = s.batch[:0], s.ends[:0], 0 }

func (s *Sender) canSend() bool { return s.link.Credit() > 0 && s.link.Writable() }

func (s *Sender) refused() error {
	if err := s.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Sender) wait(ctx context.Context, done func() bool) error {
	if done() {
		return nil
	}
	var held, timeout <-chan time.Time
	if s.options.Held != nil {
		held = time.After(HeldAfter)
	}
	if s.options.Timeout > 0 {
		timeout = time.After(s.options.Timeout)
	}
	for !done() {
		if err := s.refused(); err != nil {
			return err
		}
		select {
		case <-s.changed:
		case <-held:
			s.options.Held()
		case <-timeout:
			return fmt.Errorf("the broker took nothing for %s", s.options.Timeout)
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.ended:
			if !done() {
				return cmp.Or(s.refused(), s.Err())
			}
		}
	}
	return nil
}

// Close drops the current batch and detaches. It returns how many messages the broker accepted in all. After a
// refusal, that may include later ones.
func (s *Sender) Close() (accepted int) {
	_ = s.close(true) // a confirmation stands, however the connection ends
	s.conn.amqp.Do(func() { accepted = s.total })
	return accepted
}

// Attached implements amqp.LinkHandler.
func (s *Sender) Attached(l *amqp.Link) {
	s.conn.senders = append(s.conn.senders, s)
	s.endpoint.Attached(l)
}

// Outcome implements amqp.LinkHandler.
func (s *Sender) Outcome(l *amqp.Link, o amqp.Outcome) {
	if !o.Settled {
		l.Settle(o.ID, o.State)
	}
	s.touch()
	place := o.Token.(*slot)
	if o.State.Outcome != wire.Accepted {
		err := fmt.Errorf("message %d was %s", place.number+1, o.State.Outcome)
		if o.State.Error != nil {
			err = fmt.Errorf("%w: %w", err, o.State.Error)
		}
		s.refusal.CompareAndSwap(nil, &err)
		return
	}
	s.total++
	for place.accepted = true; s.slots[s.next%len(s.slots)].accepted; s.next++ {
		s.slots[s.next%len(s.slots)].accepted = false
	}
}

func (s *Sender) publish() { s.confirmed.Store(int64(s.next)) }

// Ended implements amqp.LinkHandler.
func (s *Sender) Ended(l *amqp.Link, e amqp.Ending) {
	s.publish() // a waiter must see the last confirmations before it sees the end
	// A Sender that the broker ended stays listed, so that a commit finds what it could not send.
	if e.Local {
		s.conn.senders = slices.DeleteFunc(s.conn.senders, func(other *Sender) bool { return other == s })
	}
	s.endpoint.Ended(l, e)
}

func (s *Sender) pump() {
	if s.blocked.Load() && s.canSend() {
		s.blocked.Store(false)
		s.changed.Raise()
	}
}
