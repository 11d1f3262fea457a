// Package store defines an engine's disk, as ordered keys and atomic batches, and the journal that gathers changes
// into those batches. It does not know what the values mean.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrDamaged marks stored data that is not what was written. It always stops the engine.
var ErrDamaged = errors.New("the store is damaged")

// Damaged marks the error from reading a key's value as damage. It returns nil for nil.
func Damaged(key []byte, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: key %x: %w", ErrDamaged, key, err)
}

// MaxKeyBytes is the longest key that every store takes: PostgreSQL's index holds little more.
const MaxKeyBytes = 2600

// A Store keeps ordered keys. Reads may run beside a commit, and may see it before it is durable. Once another process
// has taken the store over, every commit and read fails, even a Get of no keys.
type Store interface {
	// Commit applies a batch atomically and returns once it is durable. Commits run one at a time.
	// After an error the store's state is unknown, and it must only be closed.
	Commit(ctx context.Context, batch *Batch) error
	// Get returns a value for each key, or nil where there is none.
	Get(ctx context.Context, keys [][]byte) ([][]byte, error)
	Scanner
	// Space reports the bytes that are free for the store to grow into, and the size of its disk. It also fails once
	// the store has met an error in its own work, which is how an idle engine learns of that.
	Space() (free, total uint64, err error)
	Close() error
}

// A Scanner is a store, or a snapshot of one.
type Scanner interface {
	// Scan returns the pairs in [from, to) in order. It stops after the pair that brings their Size to maxBytes.
	Scan(ctx context.Context, from, to []byte, maxBytes int) ([]Pair, error)
}

// A Pair is a key and its value. Both belong to the caller.
type Pair struct {
	Key, Value []byte
}

// Size is what a pair counts for in a scan.
func (p Pair) Size() int { return len(p.Key) + len(p.Value) }

// Each calls visit for every pair in a table, in order.
func Each(ctx context.Context, s Store, table Table, visit func(Pair) error) error {
	from, to := table.Bounds()
	return eachPage(ctx, s, from, to, func(pairs []Pair) error {
		for _, pair := range pairs {
			if err := visit(pair); err != nil {
				return err
			}
		}
		return nil
	})
}

func eachPage(ctx context.Context, s Scanner, from, to []byte, visit func([]Pair) error) error {
	const pageBytes = 1 << 20
	for {
		pairs, err := s.Scan(ctx, from, to, pageBytes)
		if err != nil || len(pairs) == 0 {
			return err
		}
		if err := visit(pairs); err != nil {
			return err
		}
		from = slices.Concat(pairs[len(pairs)-1].Key, []byte{0})
	}
}
