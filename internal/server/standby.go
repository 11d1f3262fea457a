package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"busway/internal/admin"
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
	amqp     *port
	http     *port // nil if it has no admin address, or another process has that
	probes   *http.Server
	reloaded func(bus, old *topology.Bus)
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
	s := &standby{world: w, which: which, log: w.Log.With("engine", name)}
	if s.database, err = pgstore.New(which.Engine.Store, name, s.log); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err := s.bindAMQP(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if dir := storeDir(w, which, dataDir); exists(w.Disk.Stat(dir)) {
		s.log.Warn("the engine has `store`, so its embedded store is not used, nor any messages in that", "folder", dir)
	}
	if err = s.bindAdmin(ctx); err == nil {
		var passing bool
		if passing, err = s.takeOver(ctx); passing && !pgstore.Misconfigured(err) {
			s.standBy(err)
			err = nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, errors.Join(err, s.Close()))
	}
	return s, nil
}

func exists[T any](_ T, err error) bool { return err == nil }

// bindAMQP takes the first of the engine's addresses that is this machine's, and free.
func (s *standby) bindAMQP(ctx context.Context) error {
	var failures []string
	for _, address := range s.which.Listens() {
		l, err := s.world.Listen(ctx, address)
		if err == nil {
			s.amqp = newPort(l, s.log)
			s.which, _ = s.which.ListenOn(address) // the file's own addresses have been checked
			return nil
		}
		failures = append(failures, err.Error())
	}
	return fmt.Errorf("%s: each process of an engine needs an address of its own; add one to `address`, or give --listen",
		strings.Join(failures, "; "))
}

// bindAdmin does without an admin address that is in use, most likely by another process of this engine.
func (s *standby) bindAdmin(ctx context.Context) error {
	address := s.which.Engine.Admin
	if s.http != nil || address == "" {
		return nil
	}
	l, err := s.world.Listen(ctx, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		s.log.Warn("the admin address is in use, so this process has none; give it its own with --admin-listen", "address", address)
		return nil
	} else if err != nil {
		return fmt.Errorf("%w: check this engine's `admin`, or give --admin-listen", err)
	}
	s.http = newPort(l, s.log)
	return nil
}

// takeOver opens a server if the lease is free. passing says that its error is the database's or the lease's.
func (s *standby) takeOver(ctx context.Context) (passing bool, err error) {
	held, err := s.database.Take(ctx)
	if err != nil {
		return true, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting.Load() != nil {
		// `busway reload` reaches only the processes that serve.
		if err := s.reread(false); errors.Is(err, errNoLongerInFile) {
			return false, errors.Join(err, held.Close())
		} else if err != nil {
			s.log.Error(refusedFile, "reason", err)
		}
		if err := s.bindAdmin(ctx); err != nil {
			s.log.Warn("this process has no admin address", "reason", err)
		}
	}
	s.stopProbes()
	s.serving, err = open(ctx, s.lendingWorld(), s.served(), s.database.String(), func(log *slog.Logger) (ownStore, error) {
		return &sharedStore{Store: held, disk: s.world.Disk, log: log}, nil
	})
	if err != nil {
		_ = held.Close() // it may be closed already
		return !errors.Is(context.Cause(held.Life()), pgstore.ErrClosed), err
	}
	s.held = held
	s.waiting.Store(nil)
	s.log.Info("this process has the lease, and serves", "address", s.amqp.Addr())
	return false, nil
}

// served is the selection without an admin address that this process lacks.
func (s *standby) served() topology.Selection {
	which, self := s.which, *s.which.Engine
	if which.Engine = &self; s.http == nil {
		self.Admin = ""
	}
	return which
}

// lendingWorld gives a server the addresses that are bound already.
func (s *standby) lendingWorld() World {
	w, self, amqp, http := s.world, s.which.Engine, s.amqp, s.http
	w.Listen = func(ctx context.Context, address string) (net.Listener, error) {
		if address == self.Listen {
			return amqp.lend(), nil
		} else if address == self.Admin && http != nil {
			return http.lend(), nil
		}
		return s.world.Listen(ctx, address)
	}
	return w
}

// reread reads the file that the next takeover will use. It needs the mutex.
func (s *standby) reread(dryRun bool) error {
	bus, err := s.which.Reread()
	if err != nil || dryRun {
		return err
	}
	return s.adopt(bus)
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
	if s.probes != nil || s.http == nil {
		return
	}
	probes, listener := &http.Server{Handler: admin.StandbyHandler(s.publicReason), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}, s.http.lend()
	s.probes = probes
	go func() { _ = probes.Serve(listener) }() // a loan fails only by ending
}

// publicReason is for anyone who can reach the admin address, so it names nothing of the database.
func (s *standby) publicReason() string {
	if why := s.waiting.Load(); why != nil && !errors.Is(*why, pgstore.ErrHeld) {
		return "it cannot use its store at present; its log says why"
	}
	return pgstore.ErrHeld.Error()
}

func (s *standby) stopProbes() {
	if s.probes != nil {
		_ = s.probes.Close() // a loan's Close cannot fail
		s.probes = nil
	}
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
			return err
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

func (s *standby) hasLeft() bool                           { return s.left }
func (s *standby) onReload(f func(bus, old *topology.Bus)) { s.reloaded = f }
func (s *standby) standsBy() bool                          { return s.waiting.Load() != nil }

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
