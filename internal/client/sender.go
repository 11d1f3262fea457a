package client

import (
	"cmp"
	"context"
	"fmt"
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

// SenderOptions say how a Sender waits.
type SenderOptions struct {
	Window  int           // sends that may be unconfirmed at once; at least 1
	Timeout time.Duration // for any one wait for the broker; 0 is no limit
	Held    func()        // if set, is called during each wait that lasts HeldAfter
}

// A Sender sends messages in order, without waiting for each. One goroutine may use it.
type Sender struct {
	endpoint
	options SenderOptions

	batch []byte // messages that the link has not been given yet
	ends  []int  // where each ends in batch
	sent  int

	// confirmed counts the messages before the first that is not accepted. Invariant: sent-confirmed <= Window.
	confirmed atomic.Int64
	refusal   atomic.Pointer[error] // the first outcome other than accepted
	blocked   atomic.Bool           // Flush waits for credit or room

	// These need the connection's mutex.
	accepted []bool // a ring, of the messages from next on
	next     int    // confirmed, before BatchEnd publishes it
	total    int    // accepted, in order or not
}

// NewSender connects to the broker at url, and attaches to address.
func NewSender(ctx context.Context, url, address string, o SenderOptions) (*Sender, error) {
	s := &Sender{options: o, accepted: make([]bool, o.Window)}
	attach := wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Target: &wire.Target{Address: address}}
	if err := s.open(ctx, url, attach, s); err != nil {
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
	ends, start := s.ends, 0
	defer func() { s.batch, s.ends = s.batch[:0], s.ends[:0] }()
	for len(ends) > 0 {
		s.conn.Do(func() {
			for ; len(ends) > 0 && s.canSend(); ends, start = ends[1:], ends[0] {
				s.link.Send(amqp.SendOptions{}, s.batch[start:ends[0]])
			}
			s.blocked.Store(len(ends) > 0)
		})
		if err := s.wait(ctx, func() bool { return !s.blocked.Load() }); err != nil {
			s.refusal.CompareAndSwap(nil, &err) // the rest of the batch is dropped, so nothing may follow it
			return err
		}
	}
	return nil
}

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

// Close drops the current batch and disconnects. It returns how many messages the broker accepted in all. After a
// refusal, that may include later ones.
func (s *Sender) Close() (accepted int) {
	_ = s.close() // a confirmation stands, however the connection ends
	s.conn.Do(func() { accepted = s.total })
	return accepted
}

// Outcome implements amqp.LinkHandler.
func (s *Sender) Outcome(l *amqp.Link, o amqp.Outcome) {
	if !o.Settled {
		l.Settle(o.ID, o.State)
	}
	// The session has one link, so delivery IDs count its messages, modulo 2³².
	n := s.next + int(o.ID-uint32(s.next))
	if o.State.Outcome != wire.Accepted {
		err := fmt.Errorf("message %d was %s", n+1, o.State.Outcome)
		if o.State.Error != nil {
			err = fmt.Errorf("%w: %w", err, o.State.Error)
		}
		s.refusal.CompareAndSwap(nil, &err)
		return
	}
	s.total++
	for s.accepted[n%len(s.accepted)] = true; s.accepted[s.next%len(s.accepted)]; s.next++ {
		s.accepted[s.next%len(s.accepted)] = false
	}
}

// BatchEnd implements amqp.Handler.
func (s *Sender) BatchEnd() {
	s.confirmed.Store(int64(s.next))
	signal(s.changed)
}

// Ended implements amqp.LinkHandler.
func (s *Sender) Ended(l *amqp.Link, e amqp.Ending) {
	s.BatchEnd() // a waiter must see the last confirmations before it sees the end
	s.endpoint.Ended(l, e)
}

// Pump implements amqp.Handler.
func (s *Sender) Pump() {
	if s.blocked.Load() && s.canSend() {
		s.blocked.Store(false)
		signal(s.changed)
	}
}
