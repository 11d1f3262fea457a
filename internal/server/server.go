package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"busway/internal/admin"
	"busway/internal/auth"
	"busway/internal/engine"
	"busway/internal/peer"
	"busway/internal/topology"
)

// A Server is one engine with its store and listeners.
type Server struct {
	Engine *engine.Engine
	Admin  *admin.Admin

	world        World
	which        topology.Selection
	store        ownStore
	guard        *auth.Guard
	peers        *peer.Door
	amqpListener net.Listener
	httpListener net.Listener // nil if it has no admin address
	bridges      *bridges

	doorsOpen  context.Context
	closeDoors context.CancelFunc
	// changing is held by a reload, and by the server itself while it starts and stops.
	changing chan struct{}
	reloaded func(bus, old *topology.Bus) error // may be nil
	left     atomic.Bool                        // it has stopped because its bus file no longer has it
}

// Open opens an engine's embedded store, under dataDir, and binds its addresses. Serve or Close must follow.
func Open(ctx context.Context, w World, which topology.Selection, dataDir string) (_ *Server, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", nameOf(which), withRemedy(err))
		}
	}()
	dir, log := storeDir(w, which, dataDir), w.Log.With("engine", nameOf(which))
	guard, err := auth.NewGuard(which.Bus.Identities(which.Engine.Name), log)
	if err != nil {
		return nil, err
	}
	embedded, err := openEmbedded(w.Disk, dir, log)
	if err != nil {
		return nil, err
	}
	return open(ctx, w, which, guard, embedded, dir)
}

func nameOf(which topology.Selection) string { return which.Engine.Name + "@" + which.Bus.Name }

func storeDir(w World, which topology.Selection, dataDir string) string {
	return w.Disk.PathJoin(dataDir, which.Bus.Name, which.Engine.Name)
}

// open makes a server on a store of either kind, which it closes on an error. where names the store in errors.
func open(ctx context.Context, w World, which topology.Selection, guard *auth.Guard, own ownStore, where string) (_ *Server, err error) {
	bus, self := which.Bus, which.Engine
	s := &Server{world: w, which: which, store: own, guard: guard, changing: make(chan struct{}, 1)}
	s.bridges = &bridges{world: w, links: map[string]*bridgedLink{}, listeners: map[string]*receiverPort{}}
	s.changing <- struct{}{}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	log := w.Log.With("engine", nameOf(which))
	if s.amqpListener, err = listen(ctx, w, self.Listen, "address"); err != nil {
		return nil, err
	}
	if self.Admin != "" {
		if s.httpListener, err = listen(ctx, w, self.Admin, "admin"); err != nil {
			return nil, err
		}
	}
	s.Engine, err = engine.Open(ctx, engine.Config{Bus: bus, Self: self, Store: s.store, Clock: w.Clock, Random: w.Random, Log: log})
	if err != nil {
		return nil, fmt.Errorf("cannot start from %s: %w", where, err)
	}
	s.bridges.engine, s.bridges.guard = s.Engine, s.guard
	if err := errors.Join(s.bridges.bind(ctx, bus), s.bridges.open()); err != nil {
		return nil, err
	}
	s.Admin = &admin.Admin{Engine: s.Engine, Bridges: s.bridges, Host: s, Guard: s.guard}
	s.peers = peer.NewDoor(peer.Config{Engine: s.Engine, Guard: s.guard, Dial: w.Dial, Answer: s.Admin.Answer})
	s.Admin.Peers = s.peers
	return s, nil
}

// Address returns where the engine listens for AMQP.
func (s *Server) Address() net.Addr { return s.amqpListener.Addr() }

// Close gives up the listeners and the store of a server that is not being served.
func (s *Server) Close() error {
	for _, l := range []net.Listener{s.amqpListener, s.httpListener} {
		if l != nil {
			_ = l.Close() // it may be closed already
		}
	}
	s.bridges.keepOnly(nil)
	return s.store.Close()
}

// Serve runs the engine until ctx ends or its store fails. Then the doors close, the last changes are committed, and
// the store is closed, in that order.
func (s *Server) Serve(ctx context.Context) error {
	doorsOpen, closeDoors := context.WithCancel(ctx)
	defer closeDoors()
	s.doorsOpen, s.closeDoors = doorsOpen, closeDoors
	running, stopEngine := context.WithCancel(context.WithoutCancel(ctx))
	defer stopEngine()
	stopped := make(chan error, 1)
	go func() {
		stopped <- s.Engine.Serve(running)
		closeDoors()
	}()

	var doors sync.WaitGroup
	s.peers.Start(doorsOpen)
	doors.Go(func() { s.guard.KeepRenewing(doorsOpen) })
	if s.httpListener != nil {
		doors.Go(func() { serveHTTP(doorsOpen, s.httpListener, s.guard, s.Admin.Handler(), s.Engine.Log) })
	}
	s.bridges.start(doorsOpen)
	<-s.changing
	accept(doorsOpen, newAMQPGate(s.amqpListener, maxOpenFiles()), s.Engine.Log, func(socket *visitor) error {
		return s.serveConnection(doorsOpen, socket)
	})
	doors.Wait()
	s.changing <- struct{}{}
	s.bridges.keepOnly(nil)
	<-s.changing
	s.peers.Wait()

	stopEngine()
	if err := errors.Join(<-stopped, s.Close()); err != nil {
		return fmt.Errorf("%s has stopped: %w", s.Engine.Name(), withRemedy(err))
	}
	return nil
}
