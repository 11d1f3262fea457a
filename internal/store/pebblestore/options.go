package pebblestore

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/store"
)

// options tunes Pebble for a queue: values are written once, read at most once or twice, and mostly deleted before
// their memtable is flushed.
func options(fs vfs.FS, lock *pebble.Lock, fault *fault) *pebble.Options {
	o := &pebble.Options{
		FS:                 fs,
		Lock:               lock,
		Logger:             fault,
		EventListener:      &pebble.EventListener{BackgroundError: fault.set, DataCorruption: fault.corrupted},
		FormatMajorVersion: pebble.FormatValueSeparation,

		CacheSize:                   8 << 20,
		MemTableSize:                16 << 20,
		MemTableStopWritesThreshold: 3,
		L0CompactionThreshold:       4,
		L0StopWritesThreshold:       64,
		// Without this, a backlog that has drained would keep its disk until more was written.
		FlushDelayDeleteRange: 5 * time.Second,
	}
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	// Few and large files, because a start looks at each of them.
	for i := range o.Levels {
		o.Levels[i].BlockSize, o.TargetFileSizes[i] = 64<<10, 64<<20
	}
	o.Experimental.SpanPolicyFunc = splitTables
	// A backlog's bodies go to blob files, which compactions refer to and do not copy.
	o.Experimental.EnableColumnarBlocks = func() bool { return true }
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:               true,
			MinimumSize:           512,
			MaxBlobReferenceDepth: 100,
			RewriteMinimumAge:     time.Minute,
			TargetGarbageRatio:    0.5,
		}
	}
	return o
}

// splitTables gives the small tables, which every commit rewrites, files of their own, and each large table its own.
// A growing backlog's files then overlap nothing, and move down the tree without being rewritten.
func splitTables(start []byte) (pebble.SpanPolicy, []byte, error) {
	if len(start) == 0 || store.Table(start[0]) < store.Bodies {
		return pebble.SpanPolicy{ValueStoragePolicy: pebble.ValueStorageLowReadLatency}, store.Bodies.Key(""), nil
	}
	_, end := store.Table(start[0]).Bounds()
	return pebble.SpanPolicy{}, end, nil
}

// fault is Pebble's logger. It keeps the first error that Pebble meets in the background, and would retry for ever,
// so that the next commit fails with it.
type fault struct {
	log   *slog.Logger
	first atomic.Pointer[error]
}

func (f *fault) set(err error) {
	err = classify(err)
	f.first.CompareAndSwap(nil, &err)
}

func (f *fault) corrupted(info pebble.DataCorruptionInfo) {
	f.set(fmt.Errorf("%w: %s: %w", store.ErrDamaged, info.Path, info.Details))
}

func (f *fault) err() error {
	if err := f.first.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *fault) Infof(format string, args ...any) {
	f.log.Debug("store", "detail", fmt.Sprintf(format, args...))
}

func (f *fault) Errorf(format string, args ...any) {
	f.log.Error("store", "detail", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would go on from a state that it cannot trust.
func (f *fault) Fatalf(format string, args ...any) {
	panic("the store cannot go on: " + fmt.Sprintf(format, args...))
}
