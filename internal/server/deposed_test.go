package server_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"busway/internal/server"
	"busway/internal/store"
	"busway/internal/store/pgstore"
	"busway/internal/topology"
	"busway/test/rig"
)

// A deposedStore is one that another process has taken over, before its engine has had to commit or to renew.
type deposedStore struct {
	store.Store
	asked chan struct{}
}

func (s deposedStore) Get(context.Context, [][]byte) ([][]byte, error) {
	select {
	case s.asked <- struct{}{}:
	default:
	}
	return nil, pgstore.ErrDeposed
}

func TestADeposedProcessTellsANeighbourNothing(t *testing.T) {
	buses, err := topology.Parse("buses", fmt.Appendf(nil, `
{bus: Stale, engines: {A: {address: %[1]q}}, foreign-buses: {Sound: {link: {gateway: A}}}}
---
{bus: Sound, engines: {B: {address: %[2]q}}, foreign-buses: {Stale: {link: {gateway: B, remote: %[1]q}}}}
`, rig.FreeAddress(t), rig.FreeAddress(t)))
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	var logs [2]bytes.Buffer
	asked := make(chan struct{})
	for i, bus := range buses {
		world := server.RealWorld(slog.New(slog.NewTextHandler(&logs[i], nil)))
		s, err := server.Open(ctx, world, topology.Selection{Bus: bus, Engine: bus.Engines[0]}, t.TempDir())
		if check(t, err); i == 0 {
			s.Engine.Store = deposedStore{s.Engine.Store, asked}
		}
		serving.Go(func() {
			if err := s.Serve(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	for range 3 {
		rig.Receive(t, "the neighbour to dial again", asked)
	}
	stop()
	if serving.Wait(); strings.Contains(logs[0].String(), "msg=connected") {
		t.Errorf("it has served the connection:\n%s", &logs[0])
	}
}
