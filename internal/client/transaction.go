package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

// ErrRolledBack is wrapped by the error of a commit that certainly did not happen. After any other error from Commit,
// the outcome is unknown.
var ErrRolledBack = errors.New("not committed")

// Transactions makes a connection transacted, as a JMS session is: there is always a current transaction, and every
// send and Accept is part of it. The goroutine that uses it must be the only one to use the connection's links.
type Transactions struct {
	endpoint
	scratch []byte
	failure error // why there is no current transaction

	discharge, declare command
}

// A command is a declare or a discharge, sent to the coordinator.
type command struct {
	answered atomic.Bool
	refusal  error // set before answered is
}

// Transact declares the connection's first transaction. Call it once.
func (c *Conn) Transact(ctx context.Context) (*Transactions, error) {
	t := new(Transactions)
	err := t.open(ctx, c, wire.Attach{
		Role: wire.Sender, Source: &wire.Source{Outcomes: wire.Symbols{"amqp:accepted:list", "amqp:rejected:list"}},
		Coordinator: &wire.Coordinator{Capabilities: wire.Symbols{"amqp:local-transactions"}},
	}, t)
	if err != nil {
		return nil, err
	}
	err = t.until(ctx, func() (sent bool) {
		c.amqp.Do(func() {
			if sent = t.link.Credit() > 0; sent {
				t.send(&t.declare, wire.DescDeclare)
			}
		})
		return sent
	})
	if err == nil {
		err = t.awaitDeclare(ctx)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Commit commits the current transaction, and starts the next.
func (t *Transactions) Commit(ctx context.Context) error { return t.end(ctx, false) }

// Rollback undoes the current transaction, and starts the next. Messages that were fetched and not accepted stay with
// their Receiver.
func (t *Transactions) Rollback(ctx context.Context) error { return t.end(ctx, true) }

func (t *Transactions) end(ctx context.Context, fail bool) error {
	if t.failure != nil {
		return fmt.Errorf("%w: %w", ErrRolledBack, t.failure)
	}
	var doom error
	t.failure = t.until(ctx, func() (sent bool) {
		for {
			var behind *Sender
			t.conn.amqp.Do(func() {
				// In the usual case, the last messages, the discharge and the next declare leave in one write.
				if behind, doom = t.giveSends(); behind == nil && t.link.Credit() >= 2 {
					t.send(&t.discharge, wire.DescDischarge, t.conn.transaction, fail || doom != nil)
					t.send(&t.declare, wire.DescDeclare)
					sent = true
				}
			})
			if behind == nil {
				return sent
			}
			_ = behind.flush(ctx) // a failure becomes its refusal
		}
	})
	if t.failure != nil {
		return fmt.Errorf("%w: %w", ErrRolledBack, t.failure)
	}
	if t.failure = t.until(ctx, t.discharge.answered.Load); t.failure != nil {
		return t.failure
	}
	// The discharge stands, whatever becomes of the declare.
	t.failure = t.awaitDeclare(ctx)
	if fail {
		return t.discharge.refusal
	}
	if err := cmp.Or(doom, t.discharge.refusal); err != nil {
		return fmt.Errorf("%w: %w", ErrRolledBack, err)
	}
	return nil
}

// giveSends returns a Sender that has to wait before its link takes its batch, and any Sender's refusal.
func (t *Transactions) giveSends() (behind *Sender, refusal error) {
	for _, s := range t.conn.senders {
		if s.give(); len(s.ends) > 0 {
			behind = s
		}
		refusal = cmp.Or(refusal, s.refused())
	}
	return behind, refusal
}

func (t *Transactions) send(c *command, descriptor uint64, fields ...any) {
	c.answered.Store(false)
	t.scratch = wire.AppendDescriptor(wire.AppendDescriptor(t.scratch[:0], wire.DescValue), descriptor)
	t.scratch = wire.AppendAny(t.scratch, fields)
	t.link.Send(amqp.SendOptions{Token: c}, t.scratch)
}

func (t *Transactions) awaitDeclare(ctx context.Context) error {
	if err := t.until(ctx, t.declare.answered.Load); err != nil {
		return err
	}
	return t.declare.refusal
}

func (t *Transactions) until(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-t.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-t.ended:
			if !done() {
				return t.Err()
			}
			return nil
		}
	}
	return nil
}

// Flow implements amqp.LinkHandler.
func (t *Transactions) Flow(*amqp.Link) { t.touch() }

// Outcome implements amqp.LinkHandler.
func (t *Transactions) Outcome(l *amqp.Link, o amqp.Outcome) {
	if !o.Settled {
		l.Settle(o.ID, o.State)
	}
	c := o.Token.(*command)
	switch c.refusal = nil; {
	case c == &t.declare && o.State.Outcome == wire.Declared:
		t.conn.transaction = bytes.Clone(o.State.TxnID)
	case c == &t.discharge && o.State.Outcome == wire.Accepted:
	case o.State.Error != nil:
		c.refusal = o.State.Error
	default:
		c.refusal = fmt.Errorf("the coordinator's answer was %s", o.State.Outcome)
	}
	c.answered.Store(true)
	t.touch()
}
