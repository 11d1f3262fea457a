package engine

import (
	"cmp"
	"errors"
	"slices"

	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/topology"
)

// MaxTransactionMessages is how many messages one transaction may send, and how many it may consume.
const MaxTransactionMessages = 1_000_000

var errNoLongerHeld = errors.New("a message that it consumed had gone back to its queue")

type transactionState struct {
	transactions uint64                      // how many have been numbered
	undecided    map[remote.Transaction]bool // those whose pins have been asked for

	// These are for other engines' transactions.
	pins        map[pinKey]*pin
	pinned      map[*list.Entry]pinnedClaim
	changedPins map[pinKey]bool // by an operator, in this Do
}

func newTransactionState() transactionState {
	return transactionState{undecided: map[remote.Transaction]bool{},
		pins: map[pinKey]*pin{}, pinned: map[*list.Entry]pinnedClaim{}, changedPins: map[pinKey]bool{}}
}

// A Transaction is sends and receipts that happen together or not at all, on whichever engines they touch. It costs
// nothing until it is used. Its door fills in Sends, which hold their tails, and then commits it or rolls it back.
type Transaction struct {
	Sends []Outgoing

	claims []point.Claim
	owners []*remoteClaims
	doomed error
	// gathering is its consumers that may hold messages which must not pass those that a rollback puts back.
	gathering []*gatheringFeed

	engine   *Engine
	done     func(error)
	id       remote.Transaction
	room     list.Task
	unpinned int // owners that have yet to answer
}

// remoteClaims is what a transaction has consumed from one other engine.
type remoteClaims struct {
	requester  *Requester
	connection uint64 // on which they were delivered
	deliveries []uint64
	queues     []string // that they are from
	asked      bool     // for pins
}

// Doom makes the transaction fail when it is committed.
func (t *Transaction) Doom(err error) { t.doomed = cmp.Or(t.doomed, err) }

// Empty reports whether ending the transaction would have nothing to do or to report.
func (t *Transaction) Empty() bool {
	return len(t.Sends)+len(t.claims)+len(t.owners) == 0 && t.doomed == nil
}

// Commit commits a transaction whose sends have been matched. done is called once that is durable, or with the error
// for which it was rolled back.
func (e *Engine) Commit(t *Transaction, done func(error)) {
	t.engine, t.done, t.room.Run = e, done, t.pin
	t.pin()
}

// Rollback ends a transaction with no effect. failed says that the application asked for that, which counts against
// the messages that it consumed. A commit that is past waiting for room is left to finish.
func (e *Engine) Rollback(t *Transaction, failed bool) {
	if t.id != (remote.Transaction{}) {
		return
	}
	t.engine, t.room.Run = e, func() {}
	t.room.Cancel()
	t.undo(failed)
}

// pin waits until every send has room, and then asks each owner to pin what was consumed from it.
func (t *Transaction) pin() {
	e := t.engine
	if full := t.check(); t.doomed == nil && full != nil {
		e.set.Room(full, 0, &t.room)
		return
	}
	e.transactions++
	t.id = remote.Transaction{Run: e.Run(), N: e.transactions}
	for _, o := range t.owners {
		if !o.requester.connected(o.connection) {
			t.Doom(o.requester.takenBack())
		}
	}
	if t.doomed != nil || len(t.owners) == 0 {
		t.decide()
		return
	}
	e.undecided[t.id], t.unpinned = true, len(t.owners)
	for _, o := range t.owners {
		o.asked = true
		request := remote.PinRequest{Transaction: t.id, Identity: e.identity, Deliveries: o.deliveries}
		o.requester.ask(remote.Note{Kind: remote.Pin, Detail: remote.Detail(request)}, func(_ remote.Reply, err error) {
			t.Doom(err)
			if t.unpinned--; t.unpinned == 0 {
				t.check()
				t.decide()
			}
		})
	}
}

// check dooms the transaction if a send has become impossible, and returns a quota that has no room for one, or nil.
// Once each has some room, a transaction goes in whole. It never waits for a queue that it consumes from itself.
func (t *Transaction) check() (full *list.Quota) {
	e := t.engine
	sends, turns := t.Sends[:0], map[*topology.Queue]int{}
	for i := range t.Sends {
		o := &t.Sends[i]
		queue := o.next().Queue
		o.ahead, o.replaces = turns[queue], len(t.claims) > 0
		quota, err := e.obstacle(o)
		if o.inTurn {
			turns[queue]++
		}
		if isTemporaryEnded(o.Route, err) {
			e.recordDropped(o, err.Error())
			e.set.ReleaseTail(o.Message.Tail)
			continue
		}
		if t.Doom(err); full == nil && quota != nil && (e.diskStops(o) || !t.frees(quota)) {
			full = quota
		}
		sends = append(sends, *o)
	}
	t.Sends = sends
	return full
}

// frees reports whether a quota is that of a queue which the transaction consumes from, or of the way to one.
func (t *Transaction) frees(quota *list.Quota) bool {
	for _, o := range t.owners {
		for _, queue := range o.queues {
			if b := t.engine.Outbound(Peer{Name: o.requester.owner}).backlogs[queue]; b != nil && &b.Waiting == quota {
				return true
			}
		}
	}
	return slices.ContainsFunc(t.claims, func(c point.Claim) bool { return &c.Queue.Quota == quota })
}

// decide is the transaction's one moment: its sends, its removals and a COMMIT for each owner go into one batch.
func (t *Transaction) decide() {
	e := t.engine
	delete(e.undecided, t.id)
	if t.doomed != nil {
		t.undo(false)
		t.done(t.doomed)
		return
	}
	durable := len(t.owners) > 0 ||
		slices.ContainsFunc(t.Sends, func(o Outgoing) bool { return o.Message.Level.Persistent() }) ||
		slices.ContainsFunc(t.claims, func(c point.Claim) bool { return c.Entry.List().Persistent() })
	e.arrived += uint64(len(t.Sends))
	for i := range t.Sends {
		e.place(&t.Sends[i], durable)
	}
	for _, c := range t.claims {
		c.Commit()
	}
	for _, o := range t.owners {
		e.sendDecision(o.requester.owner, t.id, true)
	}
	if t.clear(); durable {
		e.journal.WhenDurable(func() { t.done(nil) })
	} else {
		t.done(nil)
	}
}

func (t *Transaction) undo(failed bool) {
	for _, g := range t.gathering {
		g.returnSurplus(nil)
	}
	for _, c := range t.claims {
		if failed {
			c.Fail()
		} else {
			c.Interrupt()
		}
	}
	for _, o := range t.owners {
		if o.asked {
			t.engine.sendDecision(o.requester.owner, t.id, false)
		} else if o.requester.connected(o.connection) {
			for _, delivery := range o.deliveries {
				o.requester.tell(remote.Note{Kind: remote.Unclaim, Delivery: delivery, Flag: failed})
			}
		}
	}
	for _, g := range t.gathering {
		g.SetCredit(g.credit, g.draining)
	}
	t.clear()
}

func (t *Transaction) clear() {
	for i := range t.Sends {
		t.engine.set.ReleaseTail(t.Sends[i].Message.Tail)
	}
	t.Sends, t.claims, t.owners, t.gathering = nil, nil, nil, nil
}
