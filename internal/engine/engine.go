// Package engine is one messaging engine: its lock, its committer, and the way from a route to a point. It knows
// nothing of sockets or protocols. Those are the doors, which enter with Do.
//
// Whatever one Do changes goes into one batch, so a Do is a unit of work: it happens whole or not at all.
//
// The files are named by the part that they belong to:
//
//	send, transaction  from a route to a point
//	consume            from a point to a consumer, on this engine or another
//	topic              subscriptions, and who wants a publication
//	stream, bridge     to and from other engines; to and from IBM MQ and other brokers
//	operate            what an operator sees and does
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
	"busway/internal/store"
	"busway/internal/stream"
	"busway/internal/topology"
	"busway/internal/wake"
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

	// Each of these is declared in the file that looks after it.
	commitState
	diskState
	queueState
	topicState
	neighbourState
	clientState
	transactionState
	backupState

	// traffic counts the messages that applications and streams have brought, for a Pace.
	traffic atomic.Uint64
	arrived uint64 // in this Do

	asides []aside

	wakeCommitter, wakePager, wakeTimers, wakeAsides wake.Signal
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
		e.wakePager.Raise()
	}
	if e.journal.Batch().Size() >= maxBatchBytes && !e.crowded.Load() {
		e.uncrowded = make(chan struct{})
		e.crowded.Store(true)
		e.journal.Urge(store.Now)
	}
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
		e.wakeCommitter.Raise()
	}
}
