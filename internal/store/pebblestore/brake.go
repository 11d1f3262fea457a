package pebblestore

import (
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// maxLayers is how many flushes may lie on top of each other, waiting to be compacted, before commits wait.
	maxLayers  = 64
	brakeCheck = 10 * time.Millisecond
)

// A brake holds commits back while compaction is far behind. Pebble's own never lets go if compaction keeps failing,
// as it does on a damaged table.
type brake struct {
	// room is how many more flushes are sure to fit. It is counted down because to ask Pebble is slow.
	room atomic.Int32
}

func (b *brake) flushed(pebble.FlushInfo) { b.room.Add(-1) }

func (b *brake) wait(db *pebble.DB, fault *fault) {
	for b.room.Load() <= 0 {
		if b.room.Store(maxLayers - db.Metrics().Levels[0].Sublevels); b.room.Load() > 0 {
			return
		}
		select {
		case <-fault.happened:
			return
		case <-time.After(brakeCheck):
		}
	}
}
