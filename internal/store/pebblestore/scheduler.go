package pebblestore

import (
	"sync"
	"sync/atomic"

	"busway/internal/wake"

	"github.com/cockroachdb/pebble/v2"
)

// A scheduler runs one compaction at a time, as Pebble's own does, but none before start. Opening waits for any that
// has begun, which after a crash under load would keep an engine from being ready for seconds.
type scheduler struct {
	db       pebble.DBForCompaction
	free     atomic.Bool
	wake     wake.Signal
	stop     chan struct{}
	granting sync.WaitGroup
}

func newScheduler() *scheduler {
	return &scheduler{wake: wake.New(), stop: make(chan struct{})}
}

func (s *scheduler) start() {
	s.granting.Go(s.grant)
	s.Done()
}

func (s *scheduler) grant() {
	for {
		select {
		case <-s.stop:
			return
		case <-s.wake:
		}
		if s.free.CompareAndSwap(true, false) {
			if waiting, _ := s.db.GetWaitingCompaction(); !waiting || !s.db.Schedule(s) {
				s.free.Store(true)
			}
		}
	}
}

// These implement pebble.CompactionScheduler.

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) { s.db = db }
func (s *scheduler) UpdateGetAllowedWithoutPermission()        {}

func (s *scheduler) Unregister() {
	close(s.stop)
	s.granting.Wait()
}

func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	if s.free.CompareAndSwap(true, false) {
		return true, s
	}
	s.wake.Raise() // grant may hold the place, and be about to give it up unused
	return false, nil
}

// These implement pebble.CompactionGrantHandle.

func (s *scheduler) Started()                                          {}
func (s *scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (s *scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}

func (s *scheduler) Done() {
	s.free.Store(true)
	s.wake.Raise()
}
