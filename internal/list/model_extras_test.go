package list_test

import (
	"slices"

	"busway/internal/codec"
	"busway/internal/list"
)

// This file has the machine's actions for what queues need beyond taking in order.

// correlations is how many different correlation IDs the machine's messages have.
const correlations = 7

// publish stores messages once for any number of lists, even none.
func (m *machine) publish() {
	size, lifetime, to := []int{300, 9000, 30_000}[m.draw("size", 3)], m.drawLifetime(), m.draw("lists", 1<<len(m.lists))
	for range 1 + m.draw("count", 6) {
		made := m.newMessage(size, lifetime)
		m.set.Share(made, uint64(made.Priority%2))
		for i := range m.lists {
			if to>>i&1 == 1 {
				m.add(i, made, false)
			}
		}
	}
}

func (m *machine) index() {
	_, l := m.pick()
	l.real.Index(m.draw("in order", 2) == 1)
}

func (m *machine) maySearch(l *modelList, c *modelCursor) {
	if len(l.items) > 0 && m.draw("search", 2) == 1 {
		c.key = l.items[m.draw("key of", len(l.items))].key
		c.real.Search(c.key)
	}
}

func (m *machine) renewInspector() {
	_, l := m.pick()
	c := &l.cursors[len(l.cursors)-1]
	c.real.Close()
	*c = l.newCursor()
	c.real.Close()
	c.real, c.inspects = l.real.Inspect(), true
	m.maySearch(l, c)
}

// giveAgain returns the entry that a cursor last passed, as a selector does, whatever has become of it since.
func (m *machine) giveAgain() {
	_, l := m.pick()
	if c := &l.cursors[m.draw("cursor", len(l.cursors))]; c.last != nil {
		c.real.Return(c.last)
		delete(c.passed, c.last.Seq)
		c.rewound, c.asleep, c.last = min(c.rewound, c.last.Seq), false, nil
	}
}

func (m *machine) pin() {
	i, l := m.pick()
	for at := range l.items {
		if it := &l.items[at]; persistent[i] && it.held != nil && m.draw("pin", 3) == 0 {
			it.pin = it.held.AppendHeld(nil)
			m.journal.WhenDurable(func() {})
		}
	}
}

func (m *machine) recoverPins(l *modelList, found list.Found) {
	for at := range l.items {
		if it := &l.items[at]; it.pin != nil {
			r := codec.NewReader(it.pin)
			var err error
			it.held, err = found.RecoverHeld(&r)
			m.must(err)
		}
	}
}

func (m *machine) expire() {
	m.now += []int64{0, 1000, 4000}[m.draw("time", 3)]
	m.set.Expire(m.now)
}

// settle lets the lists react, and takes out of the model what they have found expired.
func (m *machine) settle() {
	var watches []func() map[uint64]bool
	for _, l := range m.lists {
		watches = append(watches, l.real.WatchSweep())
	}
	m.set.Settle()
	for i, l := range m.lists {
		swept := watches[i]()
		l.items = slices.DeleteFunc(l.items, func(it item) bool {
			if swept[it.seq] && (it.held != nil || it.expires == 0 || it.expires > m.now) {
				m.t.Fatalf("%d was swept, but is held or has not expired", it.seq)
			}
			return swept[it.seq]
		})
	}
}

// sweepOut checks that, given time, every expired message goes that nobody holds.
func (m *machine) sweepOut() {
	due := m.now
	for range 4 {
		m.now += 1000
		m.set.Expire(m.now)
		m.catchUp()
	}
	for i, l := range m.lists {
		for _, it := range l.items {
			if it.held == nil && it.expires != 0 && it.expires <= due {
				m.t.Fatalf("%d of list %d expired at %d, and is still there at %d", it.seq, i, it.expires, m.now)
			}
		}
	}
}
