// Package sim runs whole topologies in a synctest bubble: real engines and a stock AMQP client, over a simulated
// network, disks and clocks. It knows engines only as a server and an operator do.
//
// A seed fixes the faults and the load, but not the order in which goroutines run. Pebble pools channels, which may
// not pass between bubbles, so tests that use this package must not run in parallel.
package sim

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"busway/internal/admin/api"
	"busway/internal/topology"
)

// patience is how much simulated time anything that should happen may take.
const patience = 2 * time.Minute

// A World is the engines of some bus files, and all around them.
type World struct {
	Net     *Network
	Engines []*Engine

	t    *testing.T
	apps *host

	mu      sync.Mutex
	random  *rand.Rand
	log     bytes.Buffer
	clients []*Client
	busFile string
}

// Run starts every engine in the text of a bus file, runs the test, and stops them. No two may have the same name.
func Run(t *testing.T, busFile string, test func(t *testing.T, w *World)) {
	t.Helper()
	RunSeed(t, 1, busFile, test)
}

// RunSeed is Run with a seed for all that is random.
func RunSeed(t *testing.T, seed uint64, busFile string, test func(t *testing.T, w *World)) {
	t.Helper()
	// It takes two collections to empty a sync.Pool.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		w := &World{Net: newNetwork(), t: t, busFile: busFile, random: rand.New(rand.NewPCG(seed, 0))}
		w.apps = &host{network: w.Net, name: Apps}
		defer w.end()
		for _, which := range w.parse(busFile) {
			w.Engines = append(w.Engines, newEngine(w, which))
		}
		for _, e := range w.Engines {
			e.Start()
		}
		test(t, w)
	})
}

func (w *World) parse(busFile string) (engines []topology.Selection) {
	w.t.Helper()
	buses, err := topology.Parse("bus.yaml", []byte(busFile))
	w.must(err)
	for _, bus := range buses {
		for _, e := range bus.Engines {
			engines = append(engines, topology.Selection{Bus: bus, Engine: e})
		}
	}
	return engines
}

// Rewrite replaces the bus file, for engines to reload and to start with. New ones are not started.
func (w *World) Rewrite(busFile string) {
	w.mu.Lock()
	w.busFile = busFile
	w.mu.Unlock()
	buses, _ := topology.Parse("bus.yaml", []byte(busFile)) // a file with mistakes is only there to be refused
	for _, bus := range buses {
		for _, defined := range bus.Engines {
			which := topology.Selection{Bus: bus, Engine: defined}
			if i := slices.IndexFunc(w.Engines, func(e *Engine) bool { return e.Name == defined.Name }); i >= 0 {
				w.Engines[i].which = which
			} else {
				w.Engines = append(w.Engines, newEngine(w, which))
			}
		}
	}
}

// Reload rewrites the bus file, and has the bus of an engine reload it. It fails the test unless every engine does.
func (w *World) Reload(at, busFile string) {
	w.t.Helper()
	w.Rewrite(busFile)
	ctx, cancel := patiently()
	defer cancel()
	if report, err := w.Engine(at).Admin().Reload(ctx, api.Reload{}); err != nil || !report.OK {
		w.t.Fatalf("the reload fails: %+v (%v)", report, err)
	}
}

func (w *World) end() {
	if w.t.Failed() {
		w.t.Log(w.report())
	}
	for _, e := range w.Engines {
		if e.Running() {
			e.Stop()
		}
	}
	w.apps.kill()
	for _, c := range w.clients {
		_ = c.conn.Close() // the engine has gone
	}
}

func (w *World) report() string {
	var b strings.Builder
	for _, e := range w.Engines {
		if e.Running() {
			for _, p := range e.Points() {
				if p.Depth+p.InDoubt > 0 || p.WaitingFor != "" {
					fmt.Fprintf(&b, "%s: %+v\n", e.Name, p)
				}
			}
		}
	}
	const logTail = 1 << 10
	log := w.Log()
	return b.String() + log[max(len(log)-logTail, 0):]
}

// Engine returns the engine with that name.
func (w *World) Engine(name string) *Engine {
	w.t.Helper()
	for _, e := range w.Engines {
		if e.Name == name {
			return e
		}
	}
	w.t.Fatalf("there is no engine named %s", name)
	return nil
}

// Random returns a number from the seed. It may be called from any goroutine.
func (w *World) Random() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.random.Uint64()
}

// Log returns all that the engines have logged.
func (w *World) Log() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

type logWriter World

func (w *logWriter) Write(b []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(b)
}

// Eventually lets time pass until a condition holds, and fails the test if it never does.
func (w *World) Eventually(what string, holds func() bool) {
	w.t.Helper()
	for start, step := time.Now(), time.Millisecond; !holds(); step = min(2*step, time.Second/4) {
		if time.Since(start) > patience {
			w.t.Fatalf("never happened: %s", what)
		}
		time.Sleep(step)
	}
}

// Settle lets enough time pass for whatever can move to have moved, redialling included.
func (w *World) Settle() { time.Sleep(10 * time.Second) }

// AwaitEmpty waits until no point has a message, and no store has anything left of one.
func (w *World) AwaitEmpty() {
	w.t.Helper()
	for _, e := range w.Engines {
		w.Eventually(e.Name+" has no messages", func() bool { return e.Depth() == 0 })
		w.Eventually(e.Name+" has nothing left of its messages", func() bool { return e.Leftovers() == 0 })
	}
}

func (w *World) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func patiently() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), patience)
}
