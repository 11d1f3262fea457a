// Package audit judges a bus by what its applications saw. They record a History, and Check finds what in it the
// guarantees forbid. It shares no code with the product, and knows nothing of its protocols or stores.
package audit

import (
	"fmt"
	"sync"
	"time"
)

// A Level is how much a message is promised to outlast.
type Level int

// The levels that differ in their promises.
const (
	BestEffort Level = iota
	NonPersistent
	ReliablePersistent
	AssuredPersistent
)

// A Message is one that an application sends, with what the bus owes for it. A sink is a place where each message is
// consumed once: a queue, the part of one that a selector picks, or a subscription.
type Message struct {
	Name  string
	To    string
	Level Level
	Owed  []string // the sinks that must get it
	Maybe []string // those that may, once for each attachment

	// Series names the messages that keep their order with it, if there are any. One that is not confirmed keeps it
	// only with those of its own Connection.
	Series, Connection string

	Keepers      []string // the engines that may store it, beginning with the one that it is sent to
	Replayers    []string // those of them that bring it back if their store is restored
	Published    bool     // it needs subscriptions, which are lost with a store
	Large        bool
	SeveralPaths bool // lead a publication to one bus
	Expires      bool
}

// A Delivery is a message as a consumer sees it.
type Delivery struct {
	Name, Sink string
	Attachment *Attachment
	Intact     bool
	Marked     bool // as redelivered

	at          moment
	outcome     Outcome
	certain     moment // when the bus confirmed the outcome
	transaction *Transaction
}

// An Attachment is a consumer's link, from one attach to its end.
type Attachment struct {
	Name   string
	strict bool
	at     moment
}

// An Outcome is what a consumer does with a delivery.
type Outcome string

// The outcomes.
const (
	Accepted Outcome = "accepts"
	Released Outcome = "releases"
	Rejected Outcome = "rejects"
)

// A moment is a place in the history. The first is 1, so 0 is never.
type moment int

type event struct {
	time    time.Time
	message string // "" for one that concerns them all
	text    string
}

type sent struct {
	Message
	at, confirmed     moment
	repeated          moment // when it was last sent again
	refused           bool
	inDoubt, excepted bool
	transaction       *Transaction
	deliveries        []*Delivery
}

// A History is all that applications and operators have seen. It is safe for concurrent use.
type History struct {
	mu         sync.Mutex
	start      time.Time
	events     []event
	messages   map[string]*sent
	sent       []*sent
	deliveries []*Delivery
	faults     []fault
	healed     moment
}

// New returns a history that starts now.
func New() *History { return &History{start: time.Now(), messages: map[string]*sent{}} }

// record adds an event, and lets change store its moment.
func (h *History) record(message, text string, change func(now moment)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, event{time.Now(), message, text})
	change(moment(len(h.events)))
}

func (h *History) timeOf(m moment) time.Time { return h.events[m-1].time }

// Note records something that only helps a reader.
func (h *History) Note(format string, args ...any) {
	h.record("", fmt.Sprintf(format, args...), func(moment) {})
}

// Send records a message before it is sent.
func (h *History) Send(m Message) { h.send(m, nil) }

func (h *History) send(m Message, t *Transaction) {
	h.record(m.Name, "is sent to "+m.To+" by "+m.Connection, func(now moment) {
		if s := h.messages[m.Name]; s != nil {
			s.repeated = now // to a queue that drops repeats
			return
		}
		s := &sent{Message: m, at: now, transaction: t}
		if h.messages[m.Name], h.sent = s, append(h.sent, s); t != nil {
			t.sends = append(t.sends, s)
		}
	})
}

// Confirm records that the bus has accepted a message.
func (h *History) Confirm(name string) {
	h.record(name, "is confirmed", func(now moment) { h.messages[name].confirmed = now })
}

// Refuse records that the bus has rejected a message.
func (h *History) Refuse(name, why string) {
	h.record(name, "is refused: "+why, func(moment) { h.messages[name].refused = true })
}

// Attach records a consumer's link before it is attached. A strict one is the only consumer of a strictly ordered sink.
func (h *History) Attach(name string, strict bool) *Attachment {
	h.mu.Lock()
	defer h.mu.Unlock()
	return &Attachment{Name: name, strict: strict, at: moment(len(h.events))}
}

// Deliver records a delivery.
func (h *History) Deliver(d Delivery) *Delivery {
	text := "comes from " + d.Sink + " to " + d.Attachment.Name
	if d.Marked {
		text += ", marked as redelivered"
	}
	h.record(d.Name, text, func(now moment) {
		d.at, h.deliveries = now, append(h.deliveries, &d)
		if m := h.messages[d.Name]; m != nil {
			m.deliveries = append(m.deliveries, &d)
		}
	})
	return &d
}

// Settle records an outcome before it is sent.
func (h *History) Settle(d *Delivery, o Outcome) {
	h.record(d.Name, d.Attachment.Name+" "+string(o)+" it", func(moment) { d.outcome = o })
}

// Settled records that the bus has confirmed a delivery's outcome.
func (h *History) Settled(d *Delivery) {
	h.record(d.Name, "the bus confirms that to "+d.Attachment.Name, func(now moment) { d.certain = now })
}

// InDoubt records that an operator has found a message in doubt, and so must decide on it.
func (h *History) InDoubt(name, where string) {
	h.found(name, "is in doubt on "+where, func(m *sent) { m.inDoubt = true })
}

// Excepted records that an operator has found a message on an exception destination.
func (h *History) Excepted(name, where string) {
	h.found(name, "is on "+where, func(m *sent) { m.excepted = true })
}

func (h *History) found(name, text string, note func(*sent)) {
	h.record(name, text, func(moment) {
		if m := h.messages[name]; m != nil {
			note(m)
		}
	})
}

// Counts says how much a history holds.
type Counts struct{ Sent, Confirmed, Delivered, Committed int }

// Counts returns them.
func (h *History) Counts() Counts {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := Counts{Sent: len(h.sent), Delivered: len(h.deliveries)}
	for _, m := range h.sent {
		if m.confirmed != 0 {
			c.Confirmed++
		}
		if t := m.transaction; t != nil && t.sends[0] == m && m.confirmed != 0 {
			c.Committed++
		}
	}
	return c
}
