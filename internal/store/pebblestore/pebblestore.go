// Package pebblestore is the embedded store: one Pebble database in a folder. It knows that messages are written once
// and soon deleted, and nothing else about them.
package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"strings"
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
	disk  *disk
	lock  *pebble.Lock
	batch *pebble.Batch
	fault *fault

	reclaimer reclaimer
	brake     brake

	// using is held for reading by whoever calls db, and for writing to close it, which a fault does at once: Pebble
	// would try for ever to read a damaged file.
	using  sync.RWMutex
	stop   context.CancelFunc
	closed chan struct{}
}

// Open opens the store in dir, and creates it if there is none.
func Open(fs vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	dir = fs.PathJoin(dir)
	if err := makeDurableDir(fs, dir); err != nil {
		return nil, fmt.Errorf("cannot create the store's folder: %w; choose another with --data", err)
	}
	lock, err := pebble.LockDirectory(dir, fs)
	if err != nil {
		return nil, fmt.Errorf("cannot lock the store %s (%w): if this engine is already running, stop it first; "+
			"otherwise choose another folder with --data", dir, err)
	}
	s := &Store{lock: lock, fault: newFault(log), closed: make(chan struct{})}
	s.disk = &disk{FS: fs, dir: dir, fault: s.fault, witness: newWitness(fs, dir, s.fault)}
	compactions := newScheduler()
	if err := s.fault.report(s.openPebble(compactions)); err != nil {
		if s.db != nil {
			_ = s.db.Close() // the fault says more
		}
		return nil, errors.Join(fmt.Errorf("cannot open the store %s: %w", dir, err), lock.Close())
	}
	compactions.start()
	s.batch = s.db.NewBatch(pebble.WithMaxRetainedSizeBytes(retainedBatchBytes))
	s.reclaimer.spans = map[string]span{}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	go s.run(ctx)
	return s, nil
}

func (s *Store) openPebble(compactions *scheduler) error {
	d := s.disk
	found, err := inspect(d.witness)
	if err != nil {
		return err
	}
	d.whole, d.witness.synced = found.whole, found.needed
	// The witness is there before the store is. What a killed process did to the folder is made to last first.
	d.syncFolder()
	d.witness.save()
	d.syncFolder()
	if s.fault.isSet() {
		return nil
	}
	settings := options(d, s.lock, &s.brake)
	settings.Experimental.CompactionScheduler = compactions
	switch s.db, err = pebble.Open(d.dir, settings); {
	case errors.Is(err, fs.ErrNotExist), err != nil && strings.Contains(err.Error(), "object size mismatch"):
		return damaged(d.dir, "has a table that is missing or cut short (%s)", firstLine(err))
	case err != nil:
		return err
	}
	return d.checkBlobs(s.db)
}

// run does the store's own work until it is closed or has a fault, and then closes Pebble.
func (s *Store) run(ctx context.Context) {
	defer close(s.closed)
	var tasks sync.WaitGroup
	tasks.Go(func() { s.reclaimer.run(ctx, s.db, s.fault) })
	tasks.Go(func() { s.disk.witness.follow(ctx) })
	select {
	case <-ctx.Done():
	case <-s.fault.happened:
		s.stop()
	}
	tasks.Wait()
	s.using.Lock()
	defer s.using.Unlock()
	s.fault.set(s.db.Close())
}

// use runs do, which calls Pebble, unless there has been a fault. Its outcome counts only if there is still none.
func (s *Store) use(do func() error) error {
	s.using.RLock()
	defer s.using.RUnlock()
	if s.fault.isSet() {
		return s.fault.report(nil)
	}
	return s.fault.report(do())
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
	return s.use(func() error { return s.commit(batch) })
}

func (s *Store) commit(batch *store.Batch) error {
	s.brake.wait(s.db, s.fault)
	if s.batch.Reset(); batch.Size() > retainedBatchBytes { // growing by itself, it would take three times as much
		s.batch = s.db.NewBatchWithSize(batch.Size(), pebble.WithMaxRetainedSizeBytes(retainedBatchBytes))
	}
	for i := range batch.Ops {
		if err := s.add(&batch.Ops[i]); err != nil {
			return err
		}
	}
	if err := s.db.ApplyNoSyncWait(s.batch, pebble.Sync); err != nil {
		return err
	}
	for i := range batch.Ops {
		if op := &batch.Ops[i]; op.Kind == store.OpDeleteRange {
			s.reclaimer.note(op.Key, op.Value)
		}
	}
	return s.batch.SyncWait()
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
func (s *Store) Get(_ context.Context, keys [][]byte) (values [][]byte, err error) {
	err = s.use(func() (err error) {
		values, err = s.get(keys)
		return err
	})
	return values, err
}

func (s *Store) get(keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		value, closer, err := s.db.Get(key)
		if errors.Is(err, pebble.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		values[i] = append([]byte{}, value...)
		if err := closer.Close(); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Scan implements store.Store.
func (s *Store) Scan(ctx context.Context, from, to []byte, maxBytes int) (pairs []store.Pair, err error) {
	err = s.use(func() (err error) {
		pairs, err = s.scan(ctx, from, to, maxBytes)
		return err
	})
	return pairs, err
}

func (s *Store) scan(ctx context.Context, from, to []byte, maxBytes int) ([]store.Pair, error) {
	iter, err := s.db.NewIterWithContext(ctx, &pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return nil, err
	}
	var pairs []store.Pair
	for valid := iter.First(); valid && maxBytes > 0; valid = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return nil, errors.Join(err, iter.Close())
		}
		// Each pair has its own allocation, so that one which is kept does not pin the others.
		key := iter.Key()
		both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
		pairs = append(pairs, store.Pair{Key: both[:len(key):len(key)], Value: both[len(key):]})
		maxBytes -= len(both)
	}
	return pairs, iter.Close()
}

// Space implements store.Store. A file system that has no size is endless.
func (s *Store) Space() (free, total uint64, err error) {
	if err := s.fault.report(nil); err != nil {
		return 0, 0, err
	}
	usage, err := s.disk.GetDiskUsage(s.disk.dir)
	if errors.Is(err, vfs.ErrUnsupported) {
		return math.MaxUint64, math.MaxUint64, nil
	} else if err != nil {
		return 0, 0, fmt.Errorf("cannot tell the store's free space: %w", err)
	}
	return usage.AvailBytes, usage.TotalBytes, nil
}

// Close implements store.Store. It returns a fault only if no other call has.
func (s *Store) Close() (err error) {
	s.stop()
	<-s.closed
	if s.disk.witness.seal(); !s.fault.reported.Load() {
		err = s.fault.report(nil)
	}
	return errors.Join(err, s.lock.Close())
}
