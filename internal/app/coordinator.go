package app

import (
	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/message"
)

const (
	coordinatorCredit = 256
	// maxControlSize bounds a declare or a discharge, in bytes.
	maxControlSize = 1 << 10
)

// A coordinator is a link on which an application declares and discharges transactions (AMQP 1.0, 4.2 and 4.3).
type coordinator struct {
	link
	partial []byte
}

func (c *connection) attachCoordinator(l *amqp.Link) error {
	offered := wire.Symbols{"amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"}
	l.Accept(wire.Attach{Coordinator: &wire.Coordinator{Capabilities: offered}, MaxMessageSize: maxControlSize}, &coordinator{link: link{Link: l, c: c}})
	l.SetCredit(coordinatorCredit)
	if c.coordinators == nil {
		c.coordinators = map[*amqp.Session]int{}
	}
	c.coordinators[l.Session()]++
	return nil
}

// Flow implements amqp.LinkHandler.
func (k *coordinator) Flow(*amqp.Link) {}

// Outcome implements amqp.LinkHandler. A coordinator's application is sent nothing.
func (k *coordinator) Outcome(*amqp.Link, amqp.Outcome) {}

// Transfer implements amqp.LinkHandler.
func (k *coordinator) Transfer(_ *amqp.Link, f amqp.Fragment) {
	if f.First {
		k.partial = k.partial[:0]
	}
	if k.partial = append(k.partial, f.Payload...); f.More || f.Aborted {
		return
	}
	if k.Credit() < coordinatorCredit/2 {
		k.SetCredit(coordinatorCredit)
	}
	answer := func(state wire.State) {
		if !f.Settled {
			k.Settle(f.ID, state)
		}
	}
	r := wire.NewReader(message.BodyOf(k.partial))
	section, command := r.Descriptor(), r.Descriptor()
	r.List()
	var id []byte
	var fail bool
	if command == wire.DescDischarge {
		id, fail = r.Binary(), r.Bool()
	}
	switch {
	case r.Err() != nil || section != wire.DescValue || command != wire.DescDeclare && command != wire.DescDischarge:
		answer(rejected(wire.Errorf(wire.CondDecodeError, "a coordinator takes only declare and discharge")))
	case command == wire.DescDischarge:
		k.c.discharge(id, fail, answer)
	case !r.Null():
		answer(rejected(wire.Errorf(wire.CondNotImplemented, "only local transactions are supported, not XA")))
	default:
		answer(k.c.declare(k))
	}
}

// Ended implements amqp.LinkHandler. Its open transactions are rolled back.
func (k *coordinator) Ended(_ *amqp.Link, e amqp.Ending) {
	if k.c.coordinators[k.Session()]--; k.c.coordinators[k.Session()] == 0 {
		delete(k.c.coordinators, k.Session())
	}
	for _, t := range k.c.transactions {
		if t.coordinator == k {
			// What the application had accepted, it had seen. That only counts against it if the application ended.
			k.c.rollBack(t, !e.Local)
		}
	}
}

func rejected(err error) wire.State { return wire.State{Outcome: wire.Rejected, Error: amqpError(err)} }
