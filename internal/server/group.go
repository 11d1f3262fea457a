package server

import (
	"context"
	"errors"
	"slices"
	"sync"

	"busway/internal/admin"
	"busway/internal/topology"
)

// A Group is the engines of one process.
type Group struct {
	World   World
	DataDir string
	// Whole says that the process runs every engine of its files, and so also one that a reload adds.
	Whole bool

	ctx     context.Context
	stop    context.CancelFunc
	serving sync.WaitGroup

	mu      sync.Mutex
	servers []*Server
	errs    []error
}

// Run runs engines until ctx ends, one of them fails, or all have left their files. All of them listen before ready is
// called, and before any dials.
func (g *Group) Run(ctx context.Context, engines []topology.Selection, ready func([]*Server)) error {
	var servers []*Server
	for _, which := range engines {
		s, err := Open(ctx, g.World, which, g.DataDir)
		if err != nil {
			for _, opened := range servers {
				err = errors.Join(err, opened.Close())
			}
			return err
		}
		servers = append(servers, s)
	}
	g.ctx, g.stop = context.WithCancel(ctx)
	defer g.stop()
	g.mu.Lock()
	for _, s := range servers {
		g.serve(s)
	}
	g.mu.Unlock()
	ready(servers)
	g.serving.Wait()
	return errors.Join(g.errs...)
}

// serve needs the mutex.
func (g *Group) serve(s *Server) {
	if g.servers = append(g.servers, s); g.Whole {
		s.reloaded = func(bus, old *topology.Bus) { g.add(s.which, bus, addedEngines(bus, old)) }
	}
	g.serving.Go(func() {
		err := s.Serve(g.ctx)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.servers, g.errs = slices.DeleteFunc(g.servers, func(other *Server) bool { return other == s }), append(g.errs, err)
		if err != nil || !s.left.Load() {
			g.stop()
		}
	})
}

// add starts those of a bus's new engines that are not running yet. beside is one that is.
func (g *Group) add(beside topology.Selection, bus *topology.Bus, engines []*topology.Engine) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range engines {
		if slices.ContainsFunc(g.servers, func(s *Server) bool { return s.Engine.Name() == e.Name+"@"+bus.Name }) {
			continue
		}
		s, err := Open(g.ctx, g.World, topology.Selection{Bus: bus, Engine: e, Reread: beside.Reread}, g.DataDir)
		if err != nil {
			g.World.Log.Error("a new engine cannot start; run it with `busway run --engine`", "reason", err)
			continue
		}
		g.serve(s)
	}
}

// Reload has each of the process's engines read its files again, and logs what comes of that. If one finds a mistake, none
// changes.
func (g *Group) Reload(ctx context.Context, by string) {
	g.mu.Lock()
	servers := slices.Clone(g.servers)
	g.mu.Unlock()
	for _, dryRun := range []bool{true, false} {
		for _, s := range servers {
			if _, err := s.Admin.ReloadOwn(admin.WithOperator(ctx, by), dryRun); err != nil {
				s.Engine.Log.Error("the bus file is refused, and the old one stays in force", "reason", err)
				return
			}
		}
	}
}
