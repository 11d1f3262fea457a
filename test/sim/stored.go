package sim

import (
	"context"
	"sync/atomic"

	"busway/internal/store"
)

// Keys counts the keys that the engine has stored in some tables.
func (e *Engine) Keys(tables ...store.Table) (keys int) {
	e.world.t.Helper()
	for _, table := range tables {
		e.world.must(store.Each(context.Background(), e.server.Engine.Store, table, func(store.Pair) error {
			keys++
			return nil
		}))
	}
	return keys
}

// BytesRead returns how much the engine has scanned from its store, in all its runs.
func (e *Engine) BytesRead() int64 { return e.scanned.Load() }

type countingStore struct {
	store.Store
	scanned *atomic.Int64
}

func (s countingStore) Scan(ctx context.Context, from, to []byte, maxBytes int) ([]store.Pair, error) {
	pairs, err := s.Store.Scan(ctx, from, to, maxBytes)
	for _, p := range pairs {
		s.scanned.Add(int64(p.Size()))
	}
	return pairs, err
}
