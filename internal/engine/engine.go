// Package engine is one messaging engine: its lock, its committer, and the way from a route to a point. It knows
// nothing of sockets or protocols. Those are the doors, which enter with Do.
//
// Whatever one Do changes goes into one batch, so a Do is a unit of work: it happens whole or not at all.
package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"busway/internal/budget"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/store"
	"busway/internal/stream"
	"busway/internal/topology"
)

// Config is all that an engine takes from outside.
type Config struct {
	Bus    *topology.Bus
	Self   *topology.Engine
	Store  store.Store
	Clock  func() time.Time
	Random func() uint64
	Log    *slog.Logger
}

// An Engine is one messaging engine. Its methods may only be called inside Do, except where they say otherwise.
type Engine struct {
	Config
	// Budget is the memory for connections. It may be used anywhere.
	Budget budget.Pool

	bus      atomic.Pointer[topology.Bus] // it changes only inside Do
	name     string                       // engine@bus
	identity uint64                       // of the store
	runs     stream.Runs
	started  time.Time

	mu      sync.Mutex
	now     time.Time // when mu was last taken
	journal *store.Journal
	set     *list.Set
	timers  timers
	failure error // why the engine has stopped, or is about to

	queues          map[string]*point.Queue
	declared        int // how many queues do not come from a pattern
	temporaryQueues map[string]*point.Queue
	temporaryTopics map[string]bool
	mediators       atomic.Pointer[map[*topology.Mediation]*mediator] // the map itself never changes
	mediatorOf      map[*point.Queue]*mediator
	published       map[string]int64  // by topic space
	misplaced       map[string]bool   // queues that the bus file does not put here, and whether it puts them elsewhere
	handoverWaits   map[string]string // why those of a point cannot go there
	moving          map[*subscription]bool
	turns           map[*topology.Queue]int // which point of a partitioned queue is next
	duplicates      duplicates
	unlimited       list.Quota // stands in for what only the disk limits

	subscriptions  map[string]*subscription // by the names of their queues
	named          map[remote.SubscriptionName]*subscription
	interests      map[string]map[uint64]*interest // by engine
	namedElsewhere map[remote.SubscriptionName]*interest
	directory      directory
	durableSize    int64 // bytes that the durable subscriptions take
	origins        origins

	outbound       map[Peer]*Outbound
	inbound        map[Source]*stream.Receiver
	requesters     map[string]*Requester // one for every other engine of the bus
	linkRequesters map[string]*Requester
	gateways       map[string]*Gateway // by foreign bus
	onForeignPeer  func(bus string)
	providers      map[string]*Provider
	absences       map[string]int // counts each engine's connections, to tell one absence from the next
	clients        map[string]clientUse

	connected   map[*Client]bool
	feeds       map[*followingFeed]bool
	wasDraining bool
	leaving     bool
	feedsStale  bool // the place of one may have changed

	backups    int
	backupHold bool

	transactions uint64
	undecided    map[remote.Transaction]bool // those whose pins have been asked for
	pins         map[pinKey]*pin
	pinned       map[*list.Entry]pinnedClaim
	changedPins  map[pinKey]bool // by an operator, in this Do

	// lagSince is when the oldest work that is not durable began, and openSince when that in the open batch did.
	// They are 0 if there is none that matters.
	lagSince, openSince int64

	// crowded is set while the open batch is full. Doors then stop reading, until uncrowded is closed.
	crowded   atomic.Bool
	uncrowded chan struct{}
	bulk      chan struct{} // has a value for each door whose turn it is

	// traffic counts the messages that applications and streams have brought, for a Pace.
	traffic atomic.Uint64
	arrived uint64 // in this Do

	diskFree  uint64
	unchecked int // bytes committed since the free space was checked; the committer's own

	asides []aside

	wakeCommitter, wakePager, wakeTimers, wakeAsides signal
}

// A signal wakes one goroutine, without waiting for it.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Do runs f under the engine's lock. f must not wait or do I/O.
func (e *Engine) Do(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.now = e.Clock()
	e.set.SetTime(e.Now())
	f()
	e.set.Settle()
	if e.arrived > 0 {
		e.traffic.Add(e.arrived)
		e.arrived = 0
	}
	if e.set.HasPage() {
		e.wakePager.raise()
	}
	if e.journal.Batch().Size() >= maxBatchBytes && !e.crowded.Load() {
		e.uncrowded = make(chan struct{})
		e.crowded.Store(true)
		e.journal.Urge(store.Now)
	}
}

// Throttle waits, outside Do, while the disk is behind or until done is closed. A door calls it before each read.
func (e *Engine) Throttle(done <-chan struct{}) {
	for e.crowded.Load() {
		e.mu.Lock()
		uncrowded := e.uncrowded
		e.mu.Unlock()
		select {
		case <-uncrowded:
		case <-done:
			return
		}
	}
}

// InTurn runs handle, outside Do, for a door that has read a lot. A few run at once, in the order of their coming, so a
// batch does not outgrow its limit by a read from every connection. Once done is closed, handle runs without a turn.
func (e *Engine) InTurn(done <-chan struct{}, handle func()) {
	select {
	case e.bulk <- struct{}{}:
		defer func() { <-e.bulk }()
		e.Throttle(done)
	case <-done:
	}
	handle()
}

// Bus returns the bus file in force. It may be called anywhere, but only inside Do is it sure to stay the same.
func (e *Engine) Bus() *topology.Bus { return e.bus.Load() }

// Draining reports whether the bus file has the engine take no new work. It may be called anywhere.
func (e *Engine) Draining() bool {
	self := e.Bus().Engine(e.Self.Name)
	return self != nil && self.Draining
}

// Name returns engine@bus. It may be called anywhere.
func (e *Engine) Name() string { return e.name }

// Run returns the random number of this start of the engine. It may be called anywhere.
func (e *Engine) Run() uint64 { return e.runs.Current() }

// Now returns the time in Unix milliseconds.
func (e *Engine) Now() int64 { return e.now.UnixMilli() }

// Lists returns the engine's lists, for their tails and tasks.
func (e *Engine) Lists() *list.Set { return e.set }

// ReadChunk reads a chunk of a large message that the caller holds. It must be called outside Do.
func (e *Engine) ReadChunk(tail message.Tail, index int) ([]byte, error) {
	chunk, err := list.ReadChunk(context.Background(), e.Store, tail, index)
	if err != nil {
		e.Do(func() { e.fail(err) })
	}
	return chunk, err
}

// fail stops the engine: nothing more is committed, and so nothing more is confirmed.
func (e *Engine) fail(err error) {
	if e.failure == nil {
		e.failure = err
		e.wakeCommitter.raise()
	}
}
