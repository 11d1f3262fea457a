// Package point holds the message points that consumers take from: who gets which message, and what becomes of one
// that comes back. It knows nothing of protocols, addresses or other engines. The engine's lock guards all of it.
package point

import (
	"slices"
	"time"

	"busway/internal/codec"
	"busway/internal/history"
	"busway/internal/list"
	"busway/internal/message"
)

// A Host is the engine, as a queue needs it.
type Host interface {
	// Now returns the time in Unix milliseconds.
	Now() int64
	// After runs f later, under the engine's lock.
	After(d time.Duration, f func())
	// Aside runs work without the engine's lock, and then then with it.
	Aside(work, then func())
	// Except puts m on the given exception destination, or on the engine's own if that is "".
	Except(m *message.Message, x message.Exception, destination string)
	// RetryTo returns the Retry for an exception of a message on q.
	RetryTo(q *Queue, m *message.Message) string
}

// A Policy is how a queue treats its messages.
type Policy struct {
	MaxDeliveries    int             // 0: no limit
	RedeliveryDelays []time.Duration // after each failure; the last one repeats
	Exception        string
	Block            bool // a message that fails stays, and nothing passes it
	StrictOrder      bool // one consumer, and nothing passes a message that waits for redelivery
	Volatile         bool // nothing on it survives a restart
	LastResort       bool // it is where others' failures end, so it has nowhere to put its own

	// Destination and Subscription name it to the exception destination. A subscription's consumers have no selectors
	// of their own, so only a queue keeps an index.
	Destination, Subscription string
}

// A Queue is a queue point: one list for each priority and level that has been used, and the consumers that compete
// for them.
type Queue struct {
	Name  string
	Quota list.Quota

	policy Policy
	set    *list.Set
	host   Host

	shelves []shelf          // highest priority first
	views   []*view          // those with a selector first, or they would get only what others have no credit for
	shared  map[string]*view // those that competing consumers share, by selector

	consumers int         // not counting browsers
	reserving []*Consumer // those that have messages of their groups reserved
	claims    int
	orphaned  bool                // in strict order: the claims are from before the present consumer
	blocked   int                 // messages that nothing may pass while they wait for redelivery
	resting   map[*list.Entry]int // those that wait for redelivery, with 1 for each that blocks
	condemned []condemned
	delayed   wheel
	flowing   bool
	deleted   bool
	purge     *view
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

// The first bytes of the names of a queue's lists.
const (
	ShelfKind   = 'q'
	DelayedKind = 'w'
)

// Recover gives a list that was found at start to its queue, and returns that.
func Recover(l *list.List, queue func(name string) *Queue) (*Queue, error) {
	r := codec.NewReader([]byte(l.Name()[1:]))
	q := queue(r.Text())
	if l.Name()[0] == DelayedKind {
		q.addBucket(bucketKey{opens: r.Int(), stage: int(r.AtMost(stages - 1)), persistent: true}, l)
	} else {
		q.addShelf(shelf{uint8(r.AtMost(message.MaxPriority)), message.Level(r.AtMost(uint64(message.AssuredPersistent))), l})
	}
	return q, r.Err()
}

// Keeps reports whether a message on this queue would survive a restart.
func (q *Queue) Keeps(m *message.Message) bool { return m.Level.Persistent() && !q.policy.Volatile }

// Append adds a message, whether or not there is room. durableWork is as for list.Append.
func (q *Queue) Append(m *message.Message, durableWork bool) {
	if m.NotBefore != 0 && m.NotBefore > q.host.Now() {
		q.delay(m, q.firstStage(m), durableWork)
	} else {
		q.listFor(m).Append(m, durableWork)
	}
}

func (q *Queue) listFor(m *message.Message) *list.List {
	for _, s := range q.shelves {
		if s.priority == m.Priority && s.level == m.Level {
			return s.list
		}
	}
	name := codec.AppendUint(codec.AppendBytes([]byte{ShelfKind}, q.Name), uint64(m.Priority), uint64(m.Level))
	l := q.set.New(string(name), q.Keeps(m))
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
	for _, v := range q.views {
		v.insert(at, s.list)
	}
	if q.purge != nil {
		q.purge.insert(at, s.list)
	}
	q.adjust(s.list)
}

// usersChanged follows any change in the queue's consumers or claims. Lists pause only when every delivery has come
// back with its attempts counted, so nothing from this run need be taken for redelivered after a crash.
func (q *Queue) usersChanged() {
	q.flowing = q.consumers > 0 || q.claims > 0 || q.deleted
	q.orphaned = q.orphaned && q.claims > 0
	for _, s := range q.shelves {
		q.adjust(s.list)
	}
	q.set.Schedule(&q.changed)
}

func (q *Queue) adjust(l *list.List) {
	if q.flowing {
		l.Flow()
	} else {
		l.Pause(l.Recovered())
	}
	if q.policy.Subscription == "" {
		l.Index(q.shared[""] != nil)
	}
}

// Delete ends the queue: its consumers get nothing more, and its messages are dropped, now or when they come back.
func (q *Queue) Delete() {
	q.deleted = true
	q.purge = &view{}
	q.purge.open(q)
	q.delayed.openAll()
	q.usersChanged()
}

func (q *Queue) drop(e *list.Entry) {
	e.List().Retire(e, history.Dropped, "its subscription or temporary queue had ended")
}

// SetPolicy changes how the queue treats its messages from now on.
func (q *Queue) SetPolicy(p Policy) {
	q.policy = p
	q.set.Schedule(&q.changed)
}

// Consumers returns the number of consumers, not counting browsers.
func (q *Queue) Consumers() int { return q.consumers }

// Oldest returns when the message that has waited longest arrived, or 0 if there is none.
func (q *Queue) Oldest() (oldest int64) {
	for _, s := range q.shelves {
		oldest = s.list.Older(oldest)
	}
	for _, b := range q.delayed.buckets {
		oldest = b.list.Older(oldest)
	}
	return oldest
}

// Unused reports whether the queue could be forgotten without anyone noticing.
func (q *Queue) Unused() bool { return q.Quota.Depth == 0 && len(q.views) == 0 }
