package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"

	"busway/internal/admin"
	"busway/internal/store/pgstore"
	"busway/internal/topology"
)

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

// startProbes answers at the admin address until stopProbes, unless it does already.
func (s *standby) startProbes() {
	if s.http == nil {
		return
	}
	s.probes.start(context.Background(), func(ctx context.Context) {
		var serving sync.WaitGroup
		defer serving.Wait()
		serving.Go(func() { serveHTTP(ctx, s.http.lend(), s.guard, admin.StandbyHandler(s.publicReason), s.log) })
		s.guard.KeepRenewing(ctx)
	})
}

func (s *standby) stopProbes() {
	s.probes.stop()
	s.probes = task{}
}

// publicReason is for anyone who can reach the admin address, so it names nothing of the database.
func (s *standby) publicReason() string {
	if why := s.waiting.Load(); why != nil && !errors.Is(*why, pgstore.ErrHeld) {
		return "it cannot use its store at present; its log says why"
	}
	return pgstore.ErrHeld.Error()
}
