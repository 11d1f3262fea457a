package pebblestore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"busway/internal/store"
	"busway/internal/store/pebblestore"
)

var thorough = flag.Bool("thorough", false, "try every moment for a fault, not a sample")

var quiet = slog.New(slog.DiscardHandler)

func numbered(n int64) store.Pair {
	size := []int{10, 700, 40_000, 5000}[n%4]
	return store.Pair{Key: binary.BigEndian.AppendUint64(store.Messages.Key(""), uint64(n)), Value: bytes.Repeat([]byte{byte(n)}, size)}
}

// live takes a store through its making, flushes, reused logs, compactions, a snapshot and restarts, until an error.
func live(t *testing.T, disk vfs.FS, confirmed *atomic.Int64) error {
	for run := range 2 {
		s, err := pebblestore.Open(disk, "store", quiet)
		if err != nil {
			return err
		}
		for i := 0; i < 12 && err == nil; i++ {
			var batch store.Batch
			p := numbered(confirmed.Load())
			batch.Set(p.Key, nil, p.Value)
			batch.Set(store.Counter.Key(""), p.Key, nil)
			if i%3 == 0 { // Pebble flushes a few seconds after a range is deleted
				batch.DeleteRange(store.Spill.Bounds())
			}
			if err = s.Commit(t.Context(), &batch); err == nil {
				confirmed.Add(1)
			}
			time.Sleep(time.Duration(i%3) * 3 * time.Second)
		}
		if run == 1 && err == nil {
			_ = s.Snapshot("snapshot") // its own failure must do the store no harm
			_, _, err = s.Space()
		}
		if err := errors.Join(err, s.Close()); err != nil {
			return err
		}
	}
	return nil
}

func wantConfirmed(t *testing.T, disk vfs.FS, confirmed int64, after string) {
	t.Helper()
	s, err := pebblestore.Open(disk, "store", quiet)
	if err != nil {
		t.Fatalf("after %s: %v\n%s", after, err, disk)
	}
	from, to := store.Messages.Bounds()
	pairs, err := s.Scan(t.Context(), from, to, math.MaxInt)
	must(t, errors.Join(err, s.Close()))
	if int64(len(pairs)) < confirmed {
		t.Errorf("after %s, %d of %d confirmed commits are left", after, len(pairs), confirmed)
	}
	for n, got := range pairs {
		if want := numbered(int64(n)); !bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) {
			t.Errorf("after %s, commit %d is wrong", after, n)
		}
	}
}

func changes(op errorfs.Op) bool {
	return op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose
}

// inBubble runs the test on simulated time. Pebble pools channels, which may not pass between bubbles.
func inBubble(t *testing.T, test func(*testing.T)) {
	emptyPools := func() {
		runtime.GC()
		runtime.GC()
	}
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}

func TestAPowerCutIsNeverTakenForDamage(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		type cut struct {
			disk      *vfs.MemFS
			confirmed int64
			when      string
		}
		var mu sync.Mutex
		var cuts []cut
		var confirmed atomic.Int64
		random, files := rand.New(rand.NewPCG(1, 0)), vfs.NewCrashableMem()
		must(t, live(t, errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			for _, percent := range []int{0, 30, 50, 70, 100} {
				if changes(op) && op.Kind != errorfs.OpLink && (*thorough || random.IntN(40) == 0) {
					before := confirmed.Load()
					cuts = append(cuts, cut{files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: random}), before,
						fmt.Sprintf("a cut that keeps %d%%, before operation %d on %s", percent, op.Kind, op.Path)})
				}
			}
			return nil
		})), &confirmed))
		for _, c := range cuts {
			wantConfirmed(t, c.disk, c.confirmed, c.when)
		}
		t.Log(len(cuts), "cuts")
	})
}

func TestAFailedWriteStopsTheStoreAndLosesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		stride, stops := int64(23), 0
		if *thorough {
			stride = 1
		}
		for failing := int64(1); ; failing += stride {
			var confirmed, count atomic.Int64
			var failed atomic.Pointer[errorfs.Op]
			files, lasting := vfs.NewCrashableMem(), failing%2 == 0
			err := live(t, errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if changes(op) && count.Add(1) >= failing && (failed.CompareAndSwap(nil, &op) || lasting) {
					return errorfs.ErrInjected
				}
				return nil
			})), &confirmed)
			op := failed.Load()
			if op == nil {
				must(t, err)
				break
			}
			after := fmt.Sprintf("operation %d on %s failed", op.Kind, op.Path)
			harmless := op.Kind == errorfs.OpRemove || op.Kind == errorfs.OpRemoveAll || op.Kind == errorfs.OpFilePreallocate
			if err != nil {
				stops++
			}
			if err != nil && (!errors.Is(err, errorfs.ErrInjected) || errors.Is(err, store.ErrDamaged)) ||
				err == nil && !harmless && strings.HasPrefix(op.Path, "store/") && op.Kind != errorfs.OpLink {
				t.Errorf("after %s, the error is %v", after, err)
			}
			wantConfirmed(t, files.CrashClone(vfs.CrashCloneCfg{}), confirmed.Load(), after+", and a power cut")
			wantConfirmed(t, files, confirmed.Load(), after)
		}
		if t.Log(stops, "stops"); stops == 0 {
			t.Error("no failure stopped the store")
		}
	})
}
