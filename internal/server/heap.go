package server

import (
	"log/slog"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// How far the heap may outgrow what is live: by a fixed amount, or a share of it if that is more.
const (
	heapHeadroom    = 48 << 20
	minHeapPercent  = 30
	smallestLiveSet = 4 << 20 // the runtime treats a smaller one as this
)

// PaceCollector sets the garbage collector's pace for the life of the process. Go's own, which doubles the heap, would
// collect hundreds of times a second for an engine that only passes messages on, and take a full one far past its budget.
func PaceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(minHeapPercent, int(100*heapHeadroom/max(live[0].Value.Uint64(), smallestLiveSet))))
	runtime.AddCleanup(new([32]byte), func(struct{}) { PaceCollector() }, struct{}{}) // after the next collection
}

// OutsideHeap is about how many bytes a process takes that the collector does not count: its code, and the stores'
// memtables and caches. It includes a margin, since the collector falls behind a burst.
const OutsideHeap = 176 << 20

// HeedMemoryCap has the collector work harder as the process nears the memory limit of its cgroup, if it has one and
// GOMEMLIMIT is not set.
func HeedMemoryCap(log *slog.Logger) {
	_, err := memlimit.Set(memlimit.WithRatio(1), memlimit.WithProvider(func() (uint64, error) {
		limit, err := memlimit.FromCgroup()
		return limit - min(OutsideHeap, limit/2), err
	}))
	if err != nil {
		log.Debug("the process has no memory limit that it can read", "reason", err)
	}
}
