package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"busway/internal/admin"
	"busway/internal/topology"
)

const refusedFile = "the bus file is refused, and the old one stays in force"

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
	members []*member
	errs    []error
}

// A member is one engine of a group.
type member struct {
	runner
	which topology.Selection
}

// A runner is a Server, or a standby.
type runner interface {
	Address() net.Addr
	Serve(context.Context) error
	Close() error
	reloadOwn(ctx context.Context, dryRun bool) error
	// onReload must come before Serve, and hasLeft after it.
	onReload(func(bus, old *topology.Bus) error)
	hasLeft() bool
}

func (g *Group) open(ctx context.Context, which topology.Selection) (*member, error) {
	if which.Engine.Store != "" {
		s, err := openStandby(ctx, g.World, which, g.DataDir)
		return &member{s, which}, err
	}
	s, err := Open(ctx, g.World, which, g.DataDir)
	return &member{s, which}, err
}

func (m *member) String() string {
	text := fmt.Sprintf("%s on %s", nameOf(m.which), m.Address())
	if s, ok := m.runner.(*standby); ok && s.standsBy() {
		text += " (standby)"
	}
	return text
}

// Run runs engines until ctx ends, one of them fails, or all have left their files. All of them listen before ready is
// told where, and before any dials.
func (g *Group) Run(ctx context.Context, engines []topology.Selection, ready func(listening []string)) error {
	var members []*member
	var listening []string
	for _, which := range engines {
		m, err := g.open(ctx, which)
		if err != nil {
			for _, opened := range members {
				err = errors.Join(err, opened.Close())
			}
			return err
		}
		members, listening = append(members, m), append(listening, m.String())
	}
	g.ctx, g.stop = context.WithCancel(ctx)
	defer g.stop()
	g.mu.Lock()
	for _, m := range members {
		g.serve(m)
	}
	g.mu.Unlock()
	ready(listening)
	g.serving.Wait()
	return errors.Join(g.errs...)
}

// serve needs the mutex.
func (g *Group) serve(m *member) {
	if g.members = append(g.members, m); g.Whole {
		m.onReload(func(bus, old *topology.Bus) error { return g.add(m.which, bus, addedEngines(bus, old)) })
	}
	g.serving.Go(func() {
		err := m.Serve(g.ctx)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.members, g.errs = slices.DeleteFunc(g.members, func(other *member) bool { return other == m }), append(g.errs, err)
		if err != nil || !m.hasLeft() {
			g.stop()
		}
	})
}

// add starts those of a bus's new engines that are not running yet. beside is one that is.
func (g *Group) add(beside topology.Selection, bus *topology.Bus, engines []*topology.Engine) (failed error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range engines {
		which := topology.Selection{Bus: bus, Engine: e, Reread: beside.Reread}
		if slices.ContainsFunc(g.members, func(m *member) bool { return nameOf(m.which) == nameOf(which) }) {
			continue
		}
		m, err := g.open(g.ctx, which)
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("the file is in force, but a new engine cannot start; run it with `busway run --engine`: %w", err))
			continue
		}
		g.serve(m)
	}
	return failed
}

// Reload has each of the process's engines read its files again, and logs what comes of that. If one finds a mistake, none
// changes.
func (g *Group) Reload(ctx context.Context, by string) {
	g.mu.Lock()
	members := slices.Clone(g.members)
	g.mu.Unlock()
	for _, dryRun := range []bool{true, false} {
		for _, m := range members {
			if err := m.reloadOwn(admin.WithOperator(ctx, by), dryRun); err != nil && dryRun {
				g.World.Log.Error(refusedFile, "engine", nameOf(m.which), "reason", err)
				return
			} else if err != nil {
				g.World.Log.Error("the reload has partly failed", "engine", nameOf(m.which), "reason", err)
			}
		}
	}
}
