package audit

import (
	"fmt"
	"strings"
)

// toldViolations is how many violations a story follows. One fault often breaks a promise for hundreds of messages.
const toldViolations = 3

// Story tells some violations, and then in order of time the faults and all that happened to their messages.
func (h *History) Story(violations []Violation) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var b strings.Builder
	about := map[string]bool{"": true}
	for _, v := range violations[:min(len(violations), toldViolations)] {
		fmt.Fprintln(&b, v)
		for _, name := range v.Messages {
			about[name] = true
			for _, t := range h.messages[name].transactions() {
				about[t.name] = true
			}
		}
	}
	if more := len(violations) - toldViolations; more > 0 {
		fmt.Fprintln(&b, "and", more, "more")
	}
	for _, e := range h.events {
		if about[e.message] {
			var name string
			if h.messages[e.message] != nil {
				name = e.message
			}
			fmt.Fprintf(&b, "%9.4fs  %-9s %s\n", e.time.Sub(h.start).Seconds(), name, e.text)
		}
	}
	return b.String()
}

func (m *sent) transactions() (all []*Transaction) {
	if m == nil {
		return nil
	}
	if m.transaction != nil {
		all = append(all, m.transaction)
	}
	for _, d := range m.deliveries {
		if d.transaction != nil {
			all = append(all, d.transaction)
		}
	}
	return all
}
