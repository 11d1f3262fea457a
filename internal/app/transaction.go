package app

import (
	"fmt"
	"slices"
	"strconv"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/budget"
	"busway/internal/engine"
	"busway/internal/point"
)

const (
	// MaxTransactions is how many transactions a connection may have open: two for each session.
	MaxTransactions = 2 * amqp.MaxSessions
	// MaxTransacted is how many bytes a connection's open transactions may have sent between them. Only the first
	// 96 KiB of each message count, since the rest is on disk.
	MaxTransacted = 128 << 20
	// sendOverhead is what a message in a transaction counts for beyond its bytes.
	sendOverhead = 256
	// commitCopies is how often a transaction's messages are in memory while the store commits them, all at once.
	commitCopies = 3
)

// A transaction is one that an application has declared, until its discharge is answered.
type transaction struct {
	engine.Transaction
	id          string
	coordinator *coordinator
	discharged  bool
	bytes       int
	accepted    int
	charge      budget.Charge
	tooLarge    error // why it takes no more messages
	// sources is what it has consumed from.
	sources map[*engine.Request]bool
	// unsettled is deliveries that were accepted and left unsettled. A rollback leaves them with their consumer.
	unsettled []unsettledDelivery
}

type unsettledDelivery struct {
	settlement
	id      uint32
	claimed bool
}

// declare costs nothing: an idle JMS session always has an empty transaction.
func (c *connection) declare(k *coordinator) wire.State {
	if len(c.transactions) >= MaxTransactions {
		return rejected(fmt.Errorf("%w: a connection may have %d open transactions", engine.ErrLimit, MaxTransactions))
	}
	if err := c.charge.Account.Afford(transactionCost); err != nil {
		return rejected(err)
	}
	if c.transactions == nil {
		c.transactions = map[string]*transaction{}
	}
	c.declared++
	t := &transaction{id: strconv.FormatUint(c.declared, 36), coordinator: k, charge: budget.Charge{Account: c.charge.Account}}
	c.transactions[t.id] = t
	return wire.State{Outcome: wire.Declared, TxnID: []byte(t.id)}
}

func (c *connection) transaction(id []byte) (*transaction, error) {
	if t := c.transactions[string(id)]; t != nil && !t.discharged {
		return t, nil
	}
	return nil, wire.Errorf(wire.CondTransactionUnknownID, "this connection has no such open transaction")
}

// sendInTransaction adds a message to a transaction. One that is refused, as it is if refusal is set, dooms it: a
// JMS commit does not look at what became of its sends.
func (c *connection) sendInTransaction(id []byte, o *engine.Outgoing, refusal error) error {
	t, err := c.transaction(id)
	if err != nil {
		return err
	}
	size := len(o.Message.Data) + sendOverhead
	if refusal == nil {
		refusal = c.enlarge(t, size)
	}
	if t.Doom(refusal); refusal == nil {
		t.Sends, t.bytes, c.transacted = append(t.Sends, *o), t.bytes+size, c.transacted+size
	}
	return refusal
}

// enlarge makes room in a transaction for a message. One that is too large can only roll back, and lets go of its sends.
func (c *connection) enlarge(t *transaction, size int) error {
	switch {
	case t.tooLarge != nil:
		return t.tooLarge
	case c.transacted+size > MaxTransacted:
		t.tooLarge = fmt.Errorf("%w: a connection's open transactions may have sent %d MiB", engine.ErrLimit, MaxTransacted>>20)
	default:
		if t.tooLarge = t.charge.Take(commitCopies * size); t.tooLarge == nil {
			return nil
		}
	}
	for i := range t.Sends {
		c.tails = append(c.tails, t.Sends[i].Message.Tail)
	}
	t.charge.Add(-commitCopies * t.bytes)
	t.Sends, t.bytes, c.transacted = nil, 0, c.transacted-t.bytes
	return t.tooLarge
}

func (c *connection) acceptInTransaction(o *amqp.Outcome, s settlement) error {
	t, err := c.transaction(o.State.TxnID)
	if err != nil {
		return err
	}
	if t.accepted++; t.accepted > engine.MaxTransactionMessages {
		t.Doom(fmt.Errorf("%w: a transaction may consume %d messages", engine.ErrLimit, engine.MaxTransactionMessages))
		return fmt.Errorf("%w: its transaction has consumed too many messages", engine.ErrLimit)
	}
	if err := t.charge.Take(point.HeldCost); err != nil {
		t.Doom(err)
		return err
	}
	if t.sources == nil {
		t.sources = map[*engine.Request]bool{}
	}
	t.sources[s.consumer.request] = true
	if s.transaction = t; o.Settled {
		c.settlements = append(c.settlements, s)
	} else {
		t.unsettled = append(t.unsettled, unsettledDelivery{settlement: s, id: o.ID})
	}
	return nil
}

// claimUnsettled has the next visit claim the unsettled deliveries of one consumer, or of all if that is nil.
func (t *transaction) claimUnsettled(c *connection, of *consumer) {
	for i := range t.unsettled {
		if d := &t.unsettled[i]; !d.claimed && (of == nil || d.consumer == of) {
			d.claimed = true
			c.settlements = append(c.settlements, d.settlement)
		}
	}
}

func (c *connection) discharge(id []byte, fail bool, answer func(wire.State)) {
	t, err := c.transaction(id)
	switch {
	case err != nil:
		answer(rejected(err))
		return
	case t.Empty() && t.accepted == 0:
		c.forget(t)
	case fail:
		c.rollBack(t, true)
	default:
		c.commit(t, answer)
		return
	}
	answer(accepted)
}

func (c *connection) commit(t *transaction, answer func(wire.State)) {
	t.discharged = true
	t.claimUnsettled(c, nil)
	var mediated []string // what it sends to the destinations whose mediation points it has consumed from has passed them
	for source := range t.sources {
		t.Doom(c.refused(c.engine.MayConsume(source))) // a reload may have taken the role since
		if md := source.Mediates; md != nil && !slices.Contains(mediated, md.Destination) {
			mediated = append(mediated, md.Destination)
		}
	}
	for i := range t.Sends {
		o := &t.Sends[i]
		o.Mediated = o.Mediated || o.Route.Mediation != nil && slices.Contains(mediated, o.Route.Destination)
		if copies := c.engine.Match(o, c.client); copies > 1 {
			t.Doom(t.charge.Take(copies * point.HeldCost))
		}
	}
	done := c.later(func(err error) {
		c.forget(t)
		// The condition is the real cause: JMS takes amqp:transaction:rollback to mean that the outcome is unknown.
		outcome, deliveries := accepted, accepted
		if err != nil {
			outcome, deliveries = rejected(fmt.Errorf("the transaction was rolled back: %w", err)), wire.State{Outcome: wire.Released}
		}
		for _, d := range t.unsettled {
			d.consumer.Settle(d.id, deliveries)
		}
		answer(outcome)
	})
	c.engine.Do(func() {
		c.visit(false)
		c.engine.Commit(&t.Transaction, done)
	})
}

func (c *connection) rollBack(t *transaction, failed bool) {
	c.forget(t)
	c.engine.Do(func() {
		c.visit(false)
		c.engine.Rollback(&t.Transaction, failed)
	})
}

func (c *connection) forget(t *transaction) {
	delete(c.transactions, t.id)
	t.charge.Set(0)
	c.transacted, t.bytes = c.transacted-t.bytes, 0
}
