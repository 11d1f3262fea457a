package sim

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"busway/internal/store"
)

// diskSize is the size that every disk reports, in bytes.
const diskSize = 100 << 30

// A Disk is an engine's disk. Change it only while the engine is stopped, except where a method says otherwise.
type Disk struct {
	files *vfs.MemFS

	free       atomic.Uint64
	commitTime atomic.Int64
	trap       atomic.Pointer[trap]
	stalled    atomic.Pointer[chan struct{}]
}

// A trap springs once, before one of the operations that it picks.
type trap struct {
	picks  func(errorfs.Op) bool
	spared atomic.Int64
	spring func() error
}

func isLogSync(op errorfs.Op) bool {
	return (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && strings.HasSuffix(op.Path, ".log")
}

func isChange(op errorfs.Op) bool { return op.Kind.ReadOrWrite() == errorfs.OpIsWrite }

func isLogChange(op errorfs.Op) bool {
	return isLogSync(op) || op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".log")
}

// An Image is a disk's content at one moment.
type Image struct{ files *vfs.MemFS }

func newDisk() *Disk {
	d := &Disk{files: vfs.NewCrashableMem()}
	d.SetFree(diskSize)
	d.SetCommitTime(time.Millisecond)
	return d
}

// Wipe empties the disk.
func (d *Disk) Wipe() { d.files = vfs.NewCrashableMem() }

// Snapshot returns what has been synced. The engine may be running.
func (d *Disk) Snapshot() Image { return Image{d.files.CrashClone(vfs.CrashCloneCfg{})} }

// Restore puts a snapshot back.
func (d *Disk) Restore(i Image) { d.files = i.files.CrashClone(vfs.CrashCloneCfg{}) }

// SetFree sets the free space that the disk reports. The engine may be running.
func (d *Disk) SetFree(bytes uint64) { d.free.Store(bytes) }

// SetCommitTime sets how long each commit takes. The engine may be running.
func (d *Disk) SetCommitTime(t time.Duration) { d.commitTime.Store(int64(t)) }

// FailNextSync makes the next sync of the store's log fail. The engine may be running.
func (d *Disk) FailNextSync() { d.setTrap(isLogSync, 0, func() error { return errorfs.ErrInjected }) }

// FailWrite makes a write or a sync of the store's log fail for want of space, after sparing some. The engine may be running.
func (d *Disk) FailWrite(spared int) {
	d.setTrap(isLogChange, spared, func() error { return syscall.ENOSPC })
}

func (d *Disk) setTrap(picks func(errorfs.Op) bool, spared int, spring func() error) {
	t := &trap{picks: picks, spring: spring}
	t.spared.Store(int64(spared))
	d.trap.Store(t)
}

// Stall holds commits up until Unstall. The engine may be running.
func (d *Disk) Stall() { d.stalled.CompareAndSwap(nil, new(make(chan struct{}))) }

// Unstall lets them go on.
func (d *Disk) Unstall() {
	if stalled := d.stalled.Swap(nil); stalled != nil {
		close(*stalled)
	}
}

// afterCrash returns the synced content, with the given share of the blocks that are not synced.
func (d *Disk) afterCrash(percent int, seed uint64) *vfs.MemFS {
	return d.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(seed, 0))})
}

func (d *Disk) mount() vfs.FS {
	return sizedFS{errorfs.Wrap(d.files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if t := d.trap.Load(); t != nil && t.picks(op) && t.spared.Add(-1) < 0 && d.trap.CompareAndSwap(t, nil) {
			return t.spring()
		}
		return nil
	})), d}
}

type sizedFS struct {
	vfs.FS
	disk *Disk
}

func (fs sizedFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	free := fs.disk.free.Load()
	return vfs.DiskUsage{AvailBytes: free, TotalBytes: diskSize, UsedBytes: diskSize - free}, nil
}

// slowStore gives commits a duration, so that faults can fall inside them. It waits above Pebble, because a bubble's
// time stands still while a goroutine waits for a mutex.
type slowStore struct {
	store.Store
	disk *Disk
}

func (s slowStore) Commit(ctx context.Context, b *store.Batch) error {
	half := time.Duration(s.disk.commitTime.Load()) / 2
	time.Sleep(half)
	defer time.Sleep(half)
	if stalled := s.disk.stalled.Load(); stalled != nil {
		<-*stalled
	}
	return s.Store.Commit(ctx, b)
}
