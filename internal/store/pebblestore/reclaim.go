package pebblestore

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"busway/internal/store"
)

const (
	reclaimEvery = 5 * time.Second
	// reclaimBytes is how much disk deleted keys must take to be worth a compaction.
	reclaimBytes = 8 << 20
	// maxSpans is how many lists' deletions are followed. Pebble reclaims the others' when it next compacts there.
	maxSpans = 4096
)

// A reclaimer compacts the ranges that have been deleted. Pebble only compacts as more is written, so by itself it
// would keep the disk of a drained backlog, and an engine that holds producers back for want of disk would never resume.
type reclaimer struct {
	mu    sync.Mutex
	spans map[string]span // by list; one for all bodies, which are deleted one by one
}

type span struct{ from, to []byte }

func (r *reclaimer) note(from, to []byte) {
	const listPrefix = 1 + 8
	name := from[:min(len(from), listPrefix)]
	if store.Table(from[0]) == store.Bodies {
		name = from[:1]
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s, known := r.spans[string(name)]
	if !known && len(r.spans) >= maxSpans {
		clear(r.spans)
	}
	if !known || bytes.Compare(from, s.from) < 0 {
		s.from = bytes.Clone(from)
	}
	if bytes.Compare(to, s.to) > 0 {
		s.to = bytes.Clone(to)
	}
	r.spans[string(name)] = s
}

func (r *reclaimer) run(ctx context.Context, db *pebble.DB, fault *fault) {
	ticker := time.NewTicker(reclaimEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := r.reclaim(ctx, db); err != nil && ctx.Err() == nil {
				fault.set(err)
			}
		}
	}
}

func (r *reclaimer) reclaim(ctx context.Context, db *pebble.DB) error {
	r.mu.Lock()
	spans := r.spans
	r.spans = map[string]span{}
	r.mu.Unlock()

	// A span that is still too small is kept, to grow.
	for _, s := range spans {
		size, err := db.EstimateDiskUsage(s.from, s.to)
		switch {
		case err != nil:
		case size >= reclaimBytes:
			err = db.Compact(ctx, s.from, s.to, false)
		case size > 0:
			r.note(s.from, s.to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
