// Package pebblestore is the embedded store: one Pebble database in a folder. It knows that messages are written once
// and soon deleted, and nothing else about them.
package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/store"
)

// retainedBatchBytes is the largest commit buffer that is kept for the next commit.
const retainedBatchBytes = 8 << 20

// Store implements store.Store.
type Store struct {
	db    *pebble.DB
	fs    vfs.FS
	dir   string
	lock  *pebble.Lock
	batch *pebble.Batch
	fault *fault

	reclaimer      reclaimer
	stopReclaiming func()
}

// Open opens the store in dir, and creates it if there is none.
func Open(fs vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	if err := makeDurableDir(fs, dir); err != nil {
		return nil, fmt.Errorf("cannot create the store's folder: %w; choose another with --data", err)
	}
	lock, err := pebble.LockDirectory(dir, fs)
	if err != nil {
		return nil, fmt.Errorf("cannot lock the store %s (%w): if this engine is already running, stop it first; "+
			"otherwise choose another folder with --data", dir, err)
	}
	s := &Store{fs: fs, dir: dir, lock: lock, fault: &fault{log: log}}
	settings, compactions := options(fs, lock, s.fault), newScheduler()
	settings.Experimental.CompactionScheduler = compactions
	s.db, err = pebble.Open(dir, settings)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the store %s: %w", dir, classify(err)), lock.Close())
	}
	compactions.start()
	s.batch = s.db.NewBatch(pebble.WithMaxRetainedSizeBytes(retainedBatchBytes))
	s.reclaimer.spans = map[string]span{}
	ctx, cancel := context.WithCancel(context.Background())
	var reclaiming sync.WaitGroup
	reclaiming.Go(func() { s.reclaimer.run(ctx, s.db, s.fault) })
	s.stopReclaiming = func() {
		cancel()
		reclaiming.Wait()
	}
	return s, nil
}

// makeDurableDir creates dir and syncs each folder that gained an entry: a power cut could otherwise take the
// whole store with it.
func makeDurableDir(fs vfs.FS, dir string) error {
	parent := fs.PathDir(dir)
	if _, err := fs.Stat(dir); err == nil || parent == dir {
		return nil
	}
	if err := makeDurableDir(fs, parent); err != nil {
		return err
	}
	if err := fs.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(fs, parent)
}

func syncDir(fs vfs.FS, dir string) error {
	folder, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Commit implements store.Store.
func (s *Store) Commit(_ context.Context, batch *store.Batch) error {
	if err := s.fault.err(); err != nil {
		return err
	}
	s.batch.Reset()
	for i := range batch.Ops {
		if err := s.add(&batch.Ops[i]); err != nil {
			return err
		}
	}
	// Waiting apart from applying gives a failed write or sync as an error, where Apply would end the process.
	if err := s.db.ApplyNoSyncWait(s.batch, pebble.Sync); err != nil {
		return err
	}
	for i := range batch.Ops {
		if op := &batch.Ops[i]; op.Kind == store.OpDeleteRange {
			s.reclaimer.note(op.Key, op.Value)
		}
	}
	return errors.Join(s.batch.SyncWait(), s.fault.err())
}

func (s *Store) add(op *store.Op) error {
	switch op.Kind {
	case store.OpSet:
		slot := s.batch.SetDeferred(len(op.Key), len(op.Value)+len(op.Rest))
		copy(slot.Key, op.Key)
		copy(slot.Value[copy(slot.Value, op.Value):], op.Rest)
		return slot.Finish()
	case store.OpDelete:
		return s.batch.Delete(op.Key, nil)
	case store.OpDeleteOnce:
		return s.batch.SingleDelete(op.Key, nil)
	default:
		return s.batch.DeleteRange(op.Key, op.Value, nil)
	}
}

// Get implements store.Store.
func (s *Store) Get(_ context.Context, keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		value, closer, err := s.db.Get(key)
		if errors.Is(err, pebble.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, classify(err)
		}
		values[i] = append([]byte{}, value...)
		if err := closer.Close(); err != nil {
			return nil, classify(err)
		}
	}
	return values, nil
}

// Scan implements store.Store.
func (s *Store) Scan(ctx context.Context, from, to []byte, maxBytes int) ([]store.Pair, error) {
	iter, err := s.db.NewIterWithContext(ctx, &pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return nil, classify(err)
	}
	var pairs []store.Pair
	for valid := iter.First(); valid && maxBytes > 0; valid = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return nil, classify(errors.Join(err, iter.Close()))
		}
		// Each pair has its own allocation, so that one which is kept does not pin the others.
		key := iter.Key()
		both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
		pairs = append(pairs, store.Pair{Key: both[:len(key):len(key)], Value: both[len(key):]})
		maxBytes -= len(both)
	}
	return pairs, classify(iter.Close())
}

// Space implements store.Store. A file system that has no size is endless.
func (s *Store) Space() (free, total uint64, err error) {
	usage, err := s.fs.GetDiskUsage(s.dir)
	if errors.Is(err, vfs.ErrUnsupported) {
		return math.MaxUint64, math.MaxUint64, nil
	}
	return usage.AvailBytes, usage.TotalBytes, err
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.stopReclaiming()
	return errors.Join(s.db.Close(), s.lock.Close())
}

func classify(err error) error {
	if err != nil && pebble.IsCorruptionError(err) {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return err
}
