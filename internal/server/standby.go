package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"busway/internal/auth"
	"busway/internal/store"
	"busway/internal/store/pgstore"
	"busway/internal/topology"
)

const (
	// askEvery is how often a standby asks for the lease.
	askEvery = 100 * time.Millisecond
	// yieldFor is how long a process that has had to give the lease up leaves it to the others.
	yieldFor = 500 * time.Millisecond
)

// A standby is one of the processes of an engine whose store is in PostgreSQL. It runs a new Server each time that it
// gets the lease, and keeps its addresses in between.
type standby struct {
	world    World
	log      *slog.Logger
	database *pgstore.Database
	dir      string // where its embedded store would be
	amqp     *port
	http     *port       // nil if it has no admin address, or another process has that
	probes   task        // answers at http between servers
	guard    *auth.Guard // outlives the servers, so that a bad certificate on disk stops no takeover
	reloaded func(bus, old *topology.Bus) error
	waiting  atomic.Pointer[error] // why it is not serving
	left     bool

	mu      sync.Mutex // held while it takes over, so that no reload falls between
	which   topology.Selection
	serving *Server // nil while it stands by
	held    *pgstore.Store
}

var errNoLongerInFile = errors.New("it is no longer in its bus file")

// openStandby binds an engine's addresses, and takes its lease if that is free. Serve or Close must follow.
func openStandby(ctx context.Context, w World, which topology.Selection, dataDir string) (_ *standby, err error) {
	name := nameOf(which)
	s := &standby{world: w, which: which, dir: storeDir(w, which, dataDir), log: w.Log.With("engine", name)}
	if s.database, err = pgstore.New(which.Engine.Store, name, s.log); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if s.guard, err = auth.NewGuard(which.Bus.Identities(which.Engine.Name), s.log); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err := s.start(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", name, withRemedy(errors.Join(err, s.Close())))
	}
	return s, nil
}

// start fails for what waiting would not mend. Later on, the same errors are only logged.
func (s *standby) start(ctx context.Context) error {
	if err := s.bindAMQP(ctx); err != nil {
		return err
	}
	if err := s.bindAdmin(ctx); err != nil {
		return err
	}
	passing, err := s.takeOver(ctx)
	if !passing || pgstore.Misconfigured(err) {
		return err
	}
	s.standBy(err)
	return nil
}

// takeOver opens a server if the lease is free. passing says that its error is the database's or the lease's.
func (s *standby) takeOver(ctx context.Context) (passing bool, err error) {
	held, err := s.database.Take(ctx)
	if err != nil {
		return true, err
	}
	defer func() {
		if err != nil {
			_ = held.Close() // it may be closed already
			passing = !errors.Is(context.Cause(held.Life()), pgstore.ErrClosed)
		}
	}()
	if err := s.importEmbedded(ctx, held); err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting.Load() != nil {
		// `busway reload` reaches only the processes that serve.
		if err := s.reread(false); errors.Is(err, errNoLongerInFile) {
			return false, err
		} else if err != nil {
			s.log.Error(refusedFile, "reason", err)
		}
		if err := s.bindAdmin(ctx); err != nil {
			s.log.Warn("this process has no admin address", "reason", err)
		}
	}
	s.stopProbes()
	s.serving, err = open(ctx, s.lendingWorld(), s.served(), s.guard, &sharedStore{Store: held, disk: s.world.Disk, log: s.log}, s.database.String())
	if err != nil {
		return false, err
	}
	s.held = held
	s.waiting.Store(nil)
	s.log.Info("this process has the lease, and serves", "address", s.amqp.Addr())
	return false, nil
}

// reread reads the file that the next takeover will use. It needs the mutex.
func (s *standby) reread(dryRun bool) error {
	bus, err := s.which.Reread()
	if err != nil {
		return err
	}
	enforce, err := s.guard.Prepare(bus.Identities(s.which.Engine.Name))
	if err != nil || dryRun {
		return err
	}
	if err = s.adopt(bus); err == nil {
		enforce()
	}
	return err
}

// adopt keeps what only a restart changes. It needs the mutex.
func (s *standby) adopt(bus *topology.Bus) error {
	was := s.which.Engine
	if bus.Engine(was.Name) == nil {
		return errNoLongerInFile
	}
	self := *bus.Engine(was.Name)
	self.Listen, self.Admin, self.Store = was.Listen, was.Admin, was.Store
	s.which.Bus, s.which.Engine = bus, &self
	return nil
}

// standBy answers probes with why it does, and logs each new reason.
func (s *standby) standBy(why error) {
	if was := s.waiting.Swap(&why); was == nil || (*was).Error() != why.Error() {
		level := slog.LevelWarn
		if errors.Is(why, pgstore.ErrHeld) {
			level = slog.LevelInfo
		}
		s.log.Log(context.Background(), level, "standing by", "reason", why)
	}
	s.startProbes()
}

// Serve serves and stands by in turn, until ctx ends, the engine leaves its file, or its store is found damaged.
func (s *standby) Serve(ctx context.Context) error {
	defer func() { _ = s.Close() }()
	for {
		var err error
		if s.serving == nil {
			_, err = s.takeOver(ctx)
		}
		if err == nil {
			err = s.serveTerm(ctx)
		}
		s.left = s.left || errors.Is(err, errNoLongerInFile)
		switch {
		case errors.Is(err, store.ErrDamaged):
			return withRemedy(err)
		case s.left:
			s.log.Info("the engine is no longer in its bus file, and stops")
			return nil
		case ctx.Err() != nil:
			return nil
		}
		s.standBy(err)
		pause := yieldFor
		if errors.Is(err, pgstore.ErrHeld) {
			pause = askEvery
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

// serveTerm serves for as long as the lease is held, and returns why it has stopped.
func (s *standby) serveTerm(ctx context.Context) error {
	server, life := s.serving, s.held.Life()
	term, end := context.WithCancel(ctx)
	defer end()
	defer context.AfterFunc(life, end)()
	server.reloaded = s.reloaded
	err := server.Serve(term)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.serving, s.left = nil, server.hasLeft()
	if lost := context.Cause(life); !errors.Is(lost, pgstore.ErrClosed) {
		err = fmt.Errorf("it has lost its hold on %s: %w", s.database, lost)
	}
	if err != nil && ctx.Err() != nil {
		s.log.Warn("the last changes were not stored", "reason", err)
	}
	return errors.Join(err, s.adopt(server.Engine.Bus()))
}

// Close gives up the addresses, and any lease.
func (s *standby) Close() (err error) {
	if s.serving != nil {
		err = s.serving.Close()
	}
	s.stopProbes()
	s.database.Close()
	for _, p := range []*port{s.amqp, s.http} {
		if p != nil {
			err = errors.Join(err, p.Close())
		}
	}
	return err
}

// Address returns where the engine listens for AMQP while this process serves.
func (s *standby) Address() net.Addr { return s.amqp.Addr() }

func (s *standby) hasLeft() bool                                 { return s.left }
func (s *standby) onReload(f func(bus, old *topology.Bus) error) { s.reloaded = f }
func (s *standby) standsBy() bool                                { return s.waiting.Load() != nil }

func (s *standby) reloadOwn(ctx context.Context, dryRun bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving != nil {
		return s.serving.reloadOwn(ctx, dryRun)
	}
	err := s.reread(dryRun)
	if err == nil && !dryRun {
		s.log.Info("the bus file has been read, for the next takeover")
	}
	return err
}
