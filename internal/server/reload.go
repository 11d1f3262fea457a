package server

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"busway/internal/engine"
	"busway/internal/topology"
)

// farewell is how long an engine that has left its bus file stays, to answer the call that told it so.
const farewell = 500 * time.Millisecond

// Reload implements admin.Host.
func (s *Server) Reload(ctx context.Context, dryRun bool) (changes []string, err error) {
	select {
	case s.changing <- struct{}{}:
		defer func() { <-s.changing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s.which.Reread == nil {
		return nil, errors.New("it runs with no bus file")
	} else if s.doorsOpen.Err() != nil {
		return nil, errors.New("it is stopping")
	}
	bus, err := s.which.Reread()
	if err != nil {
		return nil, err
	}
	e, old := s.Engine, s.Engine.Bus()
	self, was := bus.Engine(e.Self.Name), old.Engine(e.Self.Name)
	if changes = bus.Changes(old); self == nil {
		return append(changes, "it is no longer in the file, and stops"), s.leave(dryRun)
	} else if self.Store != was.Store {
		changes = append(changes, "it uses its new store only once it is restarted, and its messages stay in the old one")
	} else if self.Listen != was.Listen || self.Admin != was.Admin {
		changes = append(changes, "it listens on its new addresses only once it is restarted")
	}
	enforce, err := s.guard.Prepare(bus.Identities(e.Self.Name))
	if err != nil {
		return changes, err
	}
	// The new addresses are bound first, so that nothing changes if one is taken.
	if err = s.bridges.bind(ctx, bus); err != nil || dryRun {
		s.bridges.keepOnly(s.bridges.ownLinks(old))
		return changes, err
	} else if len(changes) == 0 {
		enforce() // the certificates may be new
		return nil, nil
	}
	s.bridges.keepOnly(s.bridges.ownLinks(bus))
	e.Do(func() { e.Reload(bus) })
	enforce()
	s.peers.Reload()
	err = s.bridges.open()
	s.bridges.start(s.doorsOpen)
	if s.reloaded != nil {
		err = errors.Join(err, s.reloaded(bus, old))
	}
	return changes, err
}

func (s *Server) reloadOwn(ctx context.Context, dryRun bool) error {
	_, err := s.Admin.ReloadOwn(ctx, dryRun)
	return err
}

func (s *Server) onReload(f func(bus, old *topology.Bus) error) { s.reloaded = f }
func (s *Server) hasLeft() bool                                 { return s.left.Load() }

// leave stops an engine that is no longer in its bus file, unless that would put its messages out of sight.
func (s *Server) leave(dryRun bool) error {
	var holding []string
	s.Engine.Do(func() {
		for _, p := range s.Engine.Points() {
			if p.Depth+p.InDoubt > 0 || p.Kind == engine.Subscription && p.Durable {
				holding = append(holding, p.ID)
			}
		}
		if len(holding) == 0 && !dryRun {
			s.Engine.Leave()
		}
	})
	if len(holding) > 0 {
		return fmt.Errorf("the file no longer has it, but it has messages or subscriptions, as on %s. Put it back with "+
			"`draining: true`, and remove it when it is drained; or stop it first, to give them up", strings.Join(holding[:min(len(holding), 3)], ", "))
	}
	if !dryRun {
		s.left.Store(true)
		time.AfterFunc(farewell, s.closeDoors)
	}
	return nil
}

// addedEngines returns those of a bus that its earlier file did not have.
func addedEngines(bus, old *topology.Bus) (added []*topology.Engine) {
	for _, e := range bus.Engines {
		if old.Engine(e.Name) == nil {
			added = append(added, e)
		}
	}
	return added
}
