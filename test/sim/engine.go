package sim

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"busway/internal/admin"
	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/server"
	"busway/internal/store"
	"busway/internal/topology"
)

// An Engine is one engine and its machine, through all their starts. Only Dial may be called beside the test's own
// goroutine.
type Engine struct {
	Name string
	Disk *Disk
	Data string // the folder that it starts from

	world        *World
	bus, address string
	which        topology.Selection
	host         *host
	skew         atomic.Int64
	scanned      atomic.Int64

	server  *server.Server // nil while it is stopped
	stop    context.CancelFunc
	stopped chan error

	operating     context.Context
	stopOperators func()
	operators     sync.WaitGroup
}

func newEngine(w *World, which topology.Selection) *Engine {
	name := which.Engine.Name
	return &Engine{Name: name, Disk: newDisk(), Data: "/data", world: w, bus: which.Bus.Name, address: which.Engine.Address, which: which, host: &host{network: w.Net, name: name}}
}

// Running reports whether the engine has been started, and not stopped since.
func (e *Engine) Running() bool { return e.server != nil }

// Start starts the engine on what its disk holds.
func (e *Engine) Start() {
	e.world.t.Helper()
	e.world.must(e.TryStart())
}

// TryStart is Start for an engine that may refuse.
func (e *Engine) TryStart() error {
	e.host = e.host.restart()
	e.which.Reread = e.reread
	s, err := server.Open(context.Background(), server.World{
		Listen: e.host.listen,
		Dial:   e.host.dial,
		Disk:   e.Disk.mount(),
		Clock:  func() time.Time { return time.Now().Add(time.Duration(e.skew.Load())) },
		Random: e.world.Random,
		Log:    slog.New(slog.NewTextHandler((*logWriter)(e.world), nil)),
	}, e.which, e.Data)
	if err != nil {
		return err
	}
	s.Engine.Store = slowStore{countingStore{s.Engine.Store, &e.scanned}, e.Disk}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	e.operating, e.stopOperators = context.WithCancel(ctx)
	go func() { stopped <- s.Serve(ctx) }()
	e.server, e.stop, e.stopped = s, stop, stopped
	return nil
}

// Stop stops the engine cleanly.
func (e *Engine) Stop() {
	e.world.t.Helper()
	if err := e.TryStop(); err != nil {
		e.world.t.Error(err)
	}
}

// TryStop is Stop for an engine whose store may have failed.
func (e *Engine) TryStop() error {
	e.world.t.Helper()
	e.Resume()
	e.AwaitOperators(0)
	e.stop()
	err := e.AwaitExit()
	e.Disk.trap.Store(nil)
	return err
}

// AwaitExit waits for the engine to end, and returns why it did.
func (e *Engine) AwaitExit() error {
	e.world.t.Helper()
	defer e.stop()
	e.server = nil
	select {
	case err := <-e.stopped:
		return err
	case <-time.After(patience):
		e.world.t.Fatalf("%s does not end", e.Name)
		return nil
	}
}

// Restart stops the engine cleanly, and starts it.
func (e *Engine) Restart() {
	e.world.t.Helper()
	e.Stop()
	e.Start()
}

// Reconfigure restarts the engine with another bus file, in which it keeps its address.
func (e *Engine) Reconfigure(busFile string) {
	e.world.t.Helper()
	all := e.world.parse(busFile)
	e.which = all[slices.IndexFunc(all, func(s topology.Selection) bool { return s.Engine.Name == e.Name })]
	e.Restart()
}

// reread reads what World.Rewrite last wrote.
func (e *Engine) reread() (*topology.Bus, error) {
	e.world.mu.Lock()
	defer e.world.mu.Unlock()
	buses, err := topology.Parse("bus.yaml", []byte(e.world.busFile))
	if err != nil {
		return nil, err
	}
	return buses[slices.IndexFunc(buses, func(b *topology.Bus) bool { return b.Name == e.bus })], nil
}

// SetClockSkew puts the engine's clock ahead of the others.
func (e *Engine) SetClockSkew(d time.Duration) { e.skew.Store(int64(d)) }

// Status returns what the engine says of its whole bus.
func (e *Engine) Status() api.Status { return e.server.Admin.Status(context.Background()) }

// Admin returns the engine's admin API.
func (e *Engine) Admin() *admin.Admin { return e.server.Admin }

// Operate calls the admin API in the background. The engine does not stop before that returns, but ends its context.
func (e *Engine) Operate(call func(context.Context, *admin.Admin)) {
	ctx, api := e.operating, e.Admin()
	e.operators.Go(func() { call(ctx, api) })
}

// AwaitOperators waits for the calls that Operate began, and interrupts them after a while. No more may follow then.
func (e *Engine) AwaitOperators(while time.Duration) {
	defer time.AfterFunc(while, e.stopOperators).Stop()
	e.operators.Wait()
}

// Link acts on a link of the engine's bus, as an operator does.
func (e *Engine) Link(action api.LinkAction) error {
	ctx, cancel := patiently()
	defer cancel()
	_, err := e.server.Admin.ActOnLink(ctx, action)
	return err
}

// Points returns the engine's own message points.
func (e *Engine) Points() (points []engine.PointStatus) {
	e.server.Engine.Do(func() { points = e.server.Engine.Points() })
	return points
}

// Point returns one of those, or the zero value.
func (e *Engine) Point(kind engine.Kind, destination string) engine.PointStatus {
	for _, p := range e.Points() {
		if p.Kind == kind && p.Destination == destination {
			return p
		}
	}
	return engine.PointStatus{}
}

// Depth counts the messages on all the engine's points.
func (e *Engine) Depth() (depth int64) {
	for _, p := range e.Points() {
		depth += p.Depth + p.InDoubt
	}
	return depth
}

// AwaitDepth waits until a point has that many messages.
func (e *Engine) AwaitDepth(kind engine.Kind, destination string, depth int64) {
	e.world.t.Helper()
	e.world.Eventually(string(kind)+" "+destination+" on "+e.Name+" reaches its depth", func() bool {
		return e.Point(kind, destination).Depth == depth
	})
}

// MemoryUsed returns the bytes that the engine's messages take in memory.
func (e *Engine) MemoryUsed() (bytes int64) {
	e.server.Engine.Do(func() { bytes = e.server.Engine.Lists().MemoryUsed() })
	return bytes
}

// Leftovers counts the stored keys that exist only for messages.
func (e *Engine) Leftovers() int {
	e.world.t.Helper()
	return e.Keys(MessageTables...)
}

// MessageTables are the tables that have keys only while there are messages.
var MessageTables = []store.Table{store.Lists, store.Holders, store.Bodies, store.Messages, store.Spill, store.Pins, store.Index, store.SpillIndex}
