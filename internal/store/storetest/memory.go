// Package storetest is a store in a map, for tests that run an engine's steps by hand.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"busway/internal/store"
)

// ErrNotSetOnce is the error for a misuse of DeleteOnce, which the real stores do not notice.
var ErrNotSetOnce = errors.New("was not set exactly once")

// Memory implements store.Store for one goroutine. The zero value is empty. It refuses a batch that misuses DeleteOnce.
type Memory struct{ cells map[string]cell }

type cell struct {
	value     []byte
	rewritten bool
}

// Clone returns a copy that changes apart from m.
func (m *Memory) Clone() *Memory { return &Memory{maps.Clone(m.cells)} }

// Count returns the number of keys in the tables.
func (m *Memory) Count(tables ...store.Table) (keys int) {
	for key := range m.cells {
		if slices.Contains(tables, store.Table(key[0])) {
			keys++
		}
	}
	return keys
}

// Commit implements store.Store.
func (m *Memory) Commit(_ context.Context, batch *store.Batch) error {
	if m.cells == nil {
		m.cells = map[string]cell{}
	}
	for _, op := range batch.Ops {
		key := string(op.Key)
		old, found := m.cells[key]
		switch op.Kind {
		case store.OpSet:
			m.cells[key] = cell{slices.Concat(op.Value, op.Rest), found}
		case store.OpDeleteOnce:
			if !found || old.rewritten {
				return fmt.Errorf("key %x %w", key, ErrNotSetOnce)
			}
			delete(m.cells, key)
		case store.OpDelete:
			delete(m.cells, key)
		case store.OpDeleteRange:
			for _, key := range m.keys(op.Key, op.Value) {
				delete(m.cells, key)
			}
		}
	}
	return nil
}

func (m *Memory) keys(from, to []byte) (keys []string) {
	for key := range m.cells {
		if key >= string(from) && key < string(to) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Get implements store.Store.
func (m *Memory) Get(_ context.Context, keys [][]byte) (values [][]byte, err error) {
	for _, key := range keys {
		values = append(values, bytes.Clone(m.cells[string(key)].value))
	}
	return values, nil
}

// Scan implements store.Store.
func (m *Memory) Scan(_ context.Context, from, to []byte, maxBytes int) (pairs []store.Pair, err error) {
	for _, key := range m.keys(from, to) {
		pair := store.Pair{Key: []byte(key), Value: bytes.Clone(m.cells[key].value)}
		if pairs, maxBytes = append(pairs, pair), maxBytes-pair.Size(); maxBytes <= 0 {
			break
		}
	}
	return pairs, nil
}

// Space implements store.Store.
func (m *Memory) Space() (free, total uint64, err error) { return math.MaxUint64, math.MaxUint64, nil }

// Close implements store.Store.
func (m *Memory) Close() error { return nil }
