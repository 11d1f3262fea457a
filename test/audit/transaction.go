package audit

import "slices"

// A Transaction is sends and receipts that happen together or not at all. If its answer may be lost, one of its sends
// must be assured-persistent and owed to a sink: whether that arrives then tells what became of it.
type Transaction struct {
	// Engine is the one that decides it.
	Engine string

	history  *History
	name     string
	sends    []*sent
	receipts []*Delivery
	asked    bool // to commit
	answer   answer
}

type answer int

const (
	unanswered answer = iota
	committed
	rolledBack
)

// Begin starts a transaction.
func (h *History) Begin(name string) *Transaction { return &Transaction{history: h, name: name} }

// Send records a message before it is sent in the transaction.
func (t *Transaction) Send(m Message) { t.history.send(m, t) }

// Consume records that a delivery has been accepted in the transaction.
func (t *Transaction) Consume(d *Delivery) {
	t.history.record(d.Name, "is consumed in "+t.name, func(moment) { d.transaction, t.receipts = t, append(t.receipts, d) })
}

// Commit records that the application is about to ask for the commit.
func (t *Transaction) Commit() { t.record("is to commit", func(moment) { t.asked = true }) }

// Committed records the bus's answer that it has committed.
func (t *Transaction) Committed() {
	t.record("has committed", func(now moment) {
		t.answer = committed
		for _, m := range t.sends {
			m.confirmed = now
		}
		for _, d := range t.receipts {
			d.certain = now
		}
	})
}

// RolledBack records the bus's answer that it has not.
func (t *Transaction) RolledBack() {
	t.record("has rolled back", func(moment) { t.answer = rolledBack })
}

func (t *Transaction) record(text string, change func(moment)) {
	t.history.record(t.name, t.name+" "+text, change)
}

// mayHaveCommitted goes by the application's side alone.
func (t *Transaction) mayHaveCommitted() bool { return t.asked && t.answer != rolledBack }

// hasCommitted also goes by what arrived.
func (t *Transaction) hasCommitted() bool {
	return t.answer == committed || t.mayHaveCommitted() && slices.ContainsFunc(t.sends, func(m *sent) bool { return len(m.deliveries) > 0 })
}
