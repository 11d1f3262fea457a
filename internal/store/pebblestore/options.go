package pebblestore

import (
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"busway/internal/store"
)

// options tunes Pebble for a queue: values are written once, read at most once or twice, and mostly deleted before
// their memtable is flushed.
func options(disk *disk, lock *pebble.Lock, brake *brake) *pebble.Options {
	o := &pebble.Options{
		FS:     disk,
		Lock:   lock,
		Logger: disk.fault,
		EventListener: &pebble.EventListener{
			BackgroundError:      disk.fault.set,
			DataCorruption:       disk.fault.corrupted,
			FlushEnd:             brake.flushed,
			BlobFileRewriteBegin: disk.rewriteBegins,
		},
		FormatMajorVersion: pebble.FormatValueSeparation,

		CacheSize:                   8 << 20,
		MemTableSize:                16 << 20,
		MemTableStopWritesThreshold: 3,
		L0CompactionThreshold:       4,
		L0StopWritesThreshold:       math.MaxInt32, // the brake does this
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
