package audit

import (
	"fmt"
	"slices"
)

// A Rule is a kind of broken promise.
type Rule string

// The rules.
const (
	Lost       Rule = "lost"
	Duplicated Rule = "duplicated"
	Disordered Rule = "out of order"
	Torn       Rule = "torn transaction"
	Damaged    Rule = "damaged"
	Stray      Rule = "stray"
)

// A Violation is one broken promise.
type Violation struct {
	Rule     Rule
	Text     string
	Messages []string
}

func (v Violation) String() string { return string(v.Rule) + ": " + v.Text }

type checker struct {
	*History
	found []Violation
}

// Check returns the promises that were broken. Every backlog must have drained by then.
func (h *History) Check() []Violation {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := &checker{History: h}
	for _, d := range h.deliveries {
		c.checkGenuine(d)
	}
	for _, m := range h.sent {
		c.checkSetAside(m)
		for _, sink := range m.Owed {
			deliveries := slices.DeleteFunc(slices.Clone(m.deliveries), func(d *Delivery) bool { return d.Sink != sink })
			c.checkArrived(m, sink, deliveries)
			c.checkOnce(m, sink, deliveries)
		}
		for _, d := range m.deliveries {
			if slices.Contains(m.Maybe, d.Sink) {
				c.checkOnce(m, d.Sink, slices.DeleteFunc(slices.Clone(m.deliveries), func(o *Delivery) bool { return o.Attachment != d.Attachment }))
			}
		}
	}
	c.checkOrder()
	return c.found
}

func (c *checker) report(rule Rule, name, format string, args ...any) {
	c.found = append(c.found, Violation{rule, name + " " + fmt.Sprintf(format, args...), []string{name}})
}

func (c *checker) checkGenuine(d *Delivery) {
	switch m := c.messages[d.Name]; {
	case m == nil || !d.Intact:
		c.report(Damaged, d.Name, "comes from %s, and is not as any message was sent", d.Sink)
	case m.refused:
		c.report(Stray, d.Name, "was refused, and yet comes from %s", d.Sink)
	case !slices.Contains(m.Owed, d.Sink) && !slices.Contains(m.Maybe, d.Sink):
		c.report(Stray, d.Name, "comes from %s, where it does not belong", d.Sink)
	case m.transaction != nil && !m.transaction.mayHaveCommitted():
		c.report(Torn, d.Name, "comes from %s, though %s did not commit", d.Sink, m.transaction.name)
	}
}

func (c *checker) checkSetAside(m *sent) {
	if m.inDoubt && !slices.ContainsFunc(c.faults, func(f fault) bool { return f.lostHistory() }) {
		c.report(Stray, m.Name, "is in doubt, though no store has lost history")
	}
	if m.excepted && !slices.ContainsFunc(m.deliveries, func(d *Delivery) bool { return d.outcome == Rejected }) {
		c.report(Stray, m.Name, "is on an exception destination, though nobody rejected it")
	}
}

// checkArrived needs a message to have been consumed. A delivery that was given back, or never settled, is not enough.
func (c *checker) checkArrived(m *sent, sink string, deliveries []*Delivery) {
	inCommitted := m.transaction != nil && m.transaction.hasCommitted()
	if m.confirmed == 0 && !inCommitted || slices.ContainsFunc(deliveries, c.mayHaveConsumed) || c.mayBeLost(m) {
		return
	}
	switch {
	case inCommitted:
		c.report(Torn, m.Name, "is not consumed from %s, though %s sent it and committed", sink, m.transaction.name)
	case slices.ContainsFunc(deliveries, func(d *Delivery) bool { return d.transaction != nil }):
		c.report(Torn, m.Name, "has left %s, though no transaction that consumed it committed", sink)
	default:
		c.report(Lost, m.Name, "was confirmed, and is never consumed from %s", sink)
	}
}

func (c *checker) mayHaveConsumed(d *Delivery) bool {
	t := d.transaction
	if t == nil {
		return d.outcome == Accepted
	}
	// Had it committed, a send that cannot be lost would have arrived.
	return t.hasCommitted() || t.mayHaveCommitted() && !slices.ContainsFunc(t.sends, func(m *sent) bool { return len(m.Owed) > 0 && !c.mayBeLost(m) })
}

func (d *Delivery) hasConsumed() bool {
	if d.transaction != nil {
		return d.transaction.hasCommitted()
	}
	return d.outcome == Accepted && d.certain != 0
}

// checkOnce cannot go by the order in which different consumers saw a message: one may be reading what it had fetched
// before its connection broke.
func (c *checker) checkOnce(m *sent, sink string, deliveries []*Delivery) {
	if len(deliveries) < 2 || c.mayBeReplayed(m) {
		return
	}
	var consumed *Delivery
	unexplained := -1 // deliveries that are not marked, beyond the first and those that were given back
	for _, d := range deliveries {
		if !d.Marked {
			unexplained++
		}
		if d.outcome == Released || d.outcome == Rejected {
			unexplained--
		}
		if consumed != nil && (d.hasConsumed() && !c.mayBeUndone(d) || d.Attachment == consumed.Attachment || consumed.certain != 0 && d.Attachment.at >= consumed.certain) {
			rule := Duplicated
			if consumed.transaction != nil && consumed.certain == 0 {
				rule = Torn
			}
			c.report(rule, m.Name, "comes from %s to %s, though %s has consumed it", sink, d.Attachment.Name, consumed.Attachment.Name)
			return
		}
		if d.hasConsumed() && !c.mayBeUndone(d) {
			consumed = d
		}
	}
	if unexplained > 0 {
		c.report(Duplicated, m.Name, "comes from %s again, and is not marked as redelivered", sink)
	}
}

// checkOrder holds a strict sink to the order of all first deliveries. On any other, a message that has been out
// with a consumer may be passed, and each attachment is judged alone.
func (c *checker) checkOrder() {
	type scope struct {
		sink, series, connection string
		attachment               *Attachment
	}
	latest := map[scope]*sent{}
	for _, d := range c.deliveries {
		m := c.messages[d.Name]
		if m == nil || m.Series == "" || c.mayBeReplayed(m) || c.mayComeLate(m, d.Sink) || d.Marked && !d.Attachment.strict ||
			slices.ContainsFunc(m.deliveries, func(o *Delivery) bool { return o.Sink == d.Sink && o.at < d.at }) {
			continue
		}
		ofAll := scope{sink: d.Sink, series: m.Series}
		if !d.Attachment.strict {
			ofAll.attachment = d.Attachment
		}
		ofConnection := ofAll
		ofConnection.connection = m.Connection
		for _, s := range []scope{ofConnection, ofAll} {
			if ahead := latest[s]; ahead == nil || ahead.at < m.at {
				latest[s] = m
			} else if !d.Attachment.strict && c.mayWaitUnseen(m, d) {
				break
			} else if s == ofConnection && m.repeated == 0 || m.confirmed != 0 && m.confirmed < ahead.at {
				c.found = append(c.found, Violation{Disordered, m.Name + " comes from " + d.Sink + " after " + ahead.Name, []string{m.Name, ahead.Name}})
				break
			}
		}
	}
}
