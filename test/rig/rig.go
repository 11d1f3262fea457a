package rig

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"busway/internal/topology"
)

// A Rig is the engines of one bus file, whose names must all differ. They are killed when the test ends, and their
// logs are shown if it failed. Only the test's own goroutine may use it.
type Rig struct {
	File string // the bus file, on free ports
	Data string // the folder of the stores
	// Place, if it is set, calls start on a thread whose namespaces the engine is to have.
	Place func(engine string, start func() error) error
	// Launcher, if set, is a command that is given each engine's command line, and must exec it.
	Launcher []string

	t       testing.TB
	logs    string
	engines map[string]topology.Selection
	running map[string]*process
}

// New moves a bus file to free ports. It starts no engine.
func New(t testing.TB, busFile string) *Rig {
	t.Helper()
	return load(t, onFreePorts(t, busFile))
}

// NewProxied is New, with every link between buses dialled through a proxy.
func NewProxied(t testing.TB, busFile string) (*Rig, *Proxy) {
	t.Helper()
	diverted, targets := divertLinks(t, onFreePorts(t, busFile))
	r, proxy := load(t, diverted), newProxy(t)
	for name, e := range r.engines {
		for _, link := range e.Bus.Links() {
			if link.Gateway != name {
				continue
			}
			for _, address := range link.Remote {
				proxy.listen(t, address, route{target: targets[address], fromBus: e.Bus.Name, toBus: link.Bus})
			}
		}
	}
	return r, proxy
}

func load(t testing.TB, busFile string) *Rig {
	t.Helper()
	dir := t.TempDir()
	r := &Rig{
		File: filepath.Join(dir, "buses.yaml"), Data: filepath.Join(dir, "data"), t: t, logs: dir,
		engines: map[string]topology.Selection{}, running: map[string]*process{},
	}
	if err := os.WriteFile(r.File, []byte(busFile), 0o600); err != nil {
		t.Fatal(err)
	}
	engines, err := topology.Load([]string{r.File}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range engines {
		if _, taken := r.engines[e.Engine.Name]; taken {
			t.Fatalf("two engines are named %s", e.Engine.Name)
		}
		r.engines[e.Engine.Name] = e
	}
	t.Cleanup(r.end)
	return r
}

// Engines returns the names of all engines, sorted.
func (r *Rig) Engines() []string { return slices.Sorted(maps.Keys(r.engines)) }

// Address returns the host and port at which an engine serves AMQP.
func (r *Rig) Address(engine string) string { return r.engine(engine).Address }

// URL returns what an AMQP client needs to reach an engine.
func (r *Rig) URL(engine string) string { return "amqp://" + r.Address(engine) }

// Admin returns an engine's admin address.
func (r *Rig) Admin(engine string) string { return r.engine(engine).Admin }

func (r *Rig) engine(name string) *topology.Engine {
	e, ok := r.engines[name]
	if !ok {
		r.t.Fatalf("the bus file has no engine %s", name)
	}
	return e.Engine
}
