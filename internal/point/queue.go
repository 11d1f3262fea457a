// Package point holds the message points that consumers take from: who gets which message, and what becomes of one
// that comes back. It knows nothing of protocols, addresses or other engines. The engine's lock guards all of it.
package point

import (
	"slices"
	"time"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/message"
)

// A Host is the engine, as a queue needs it.
type Host interface {
	// Now returns the time in Unix milliseconds.
	Now() int64
	// After runs f later, under the engine's lock.
	After(d time.Duration, f func())
	// Except puts m on the given exception destination, or on the engine's own if that is "".
	Except(m *message.Message, x message.Exception, destination string)
}

// A Policy is how a queue treats its messages.
type Policy struct {
	MaxDeliveries    int             // 0: no limit
	RedeliveryDelays []time.Duration // after each failure; the last one repeats
	Exception        string
	Volatile         bool // nothing on it survives a restart
	LastResort       bool // it is where others' failures end, so it has nowhere to put its own
}

// A Queue is a queue point: one list for each priority and level that has been used, and the consumers that compete
// for them.
type Queue struct {
	Name  string
	Quota list.Quota

	policy Policy
	set    *list.Set
	host   Host

	shelves   []shelf // highest priority first
	shared    view    // of the consumers that take any message
	private   []*view
	consumers int
	condemned []condemned
	deleted   bool
	changed   list.Task
}

type shelf struct {
	priority uint8
	level    message.Level
	list     *list.List
}

// NewQueue returns an empty queue.
func NewQueue(name string, policy Policy, set *list.Set, host Host) *Queue {
	q := &Queue{Name: name, policy: policy, set: set, host: host}
	q.changed.Run = q.dispatch
	return q
}

// ListKind starts the name of every list that belongs to a queue.
const ListKind = 'q'

// Recover gives a list that was found at start to its queue.
func Recover(l *list.List, queue func(name string) *Queue) error {
	r := codec.NewReader([]byte(l.Name()[1:]))
	name, priority, level := r.Text(), r.AtMost(message.MaxPriority), r.AtMost(uint64(message.AssuredPersistent))
	if r.Err() == nil {
		queue(name).addShelf(shelf{uint8(priority), message.Level(level), l})
	}
	return r.Err()
}

// Append adds a message, whether or not there is room. durableWork is as for list.Append.
func (q *Queue) Append(m *message.Message, durableWork bool) {
	q.listFor(m).Append(m, durableWork)
}

func (q *Queue) listFor(m *message.Message) *list.List {
	for _, s := range q.shelves {
		if s.priority == m.Priority && s.level == m.Level {
			return s.list
		}
	}
	name := codec.AppendUint(codec.AppendBytes([]byte{ListKind}, q.Name), uint64(m.Priority), uint64(m.Level))
	l := q.set.New(string(name), m.Level.Persistent() && !q.policy.Volatile)
	q.addShelf(shelf{m.Priority, m.Level, l})
	return l
}

func (q *Queue) addShelf(s shelf) {
	at := 0
	for at < len(q.shelves) && q.shelves[at].priority >= s.priority {
		at++
	}
	s.list.Own(&q.Quota, &q.changed)
	q.shelves = slices.Insert(q.shelves, at, s)
	if q.flowing() {
		s.list.Flow()
		q.shared.insert(at, s.list)
		for _, v := range q.private {
			v.insert(at, s.list)
		}
	}
}

// flowing reports whether anything takes from the queue. Only then does it have cursors.
func (q *Queue) flowing() bool { return q.consumers > 0 || q.deleted }

func (q *Queue) startFlowing() {
	if !q.flowing() {
		q.shared.open(q)
		for _, s := range q.shelves {
			s.list.Flow()
		}
	}
}

// stopFlowing comes after the last consumer has given back what it held, with its attempts counted. So nothing that
// was delivered in this run need be taken for redelivered after a crash.
func (q *Queue) stopFlowing() {
	if !q.flowing() {
		q.shared.close()
		for _, s := range q.shelves {
			s.list.Pause(s.list.Recovered())
		}
	}
}

// Delete ends the queue: its consumers get nothing more, and its messages are dropped, now or when they come back.
func (q *Queue) Delete() {
	q.startFlowing()
	q.deleted = true
	q.set.Schedule(&q.changed)
}

// Consumers returns the number of consumers.
func (q *Queue) Consumers() int { return q.consumers }

// Oldest returns when the message that has waited longest arrived, or 0 if there is none.
func (q *Queue) Oldest() (oldest int64) {
	for _, s := range q.shelves {
		oldest = s.list.Older(oldest)
	}
	return oldest
}

// Unused reports whether the queue could be forgotten without anyone noticing.
func (q *Queue) Unused() bool { return q.Quota.Depth == 0 && q.consumers == 0 }
