package sim

import (
	"context"
	"fmt"
	"sync/atomic"

	"busway/internal/store"
)

// Keys counts the keys that the engine has stored in some tables.
func (e *Engine) Keys(tables ...store.Table) int {
	e.world.t.Helper()
	return len(e.Stored(tables...))
}

// Stored returns what the engine has stored in some tables, cut short and quoted for a person to read.
func (e *Engine) Stored(tables ...store.Table) (pairs []string) {
	e.world.t.Helper()
	for _, table := range tables {
		e.world.must(store.Each(context.Background(), e.server.Engine.Store, table, func(p store.Pair) error {
			pairs = append(pairs, fmt.Sprintf("%q: %.200q", p.Key, p.Value))
			return nil
		}))
	}
	return pairs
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
