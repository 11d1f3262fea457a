package sim

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync/atomic"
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
	beforeSync atomic.Pointer[func() error]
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
func (d *Disk) FailNextSync() { d.onNextSync(func() error { return errorfs.ErrInjected }) }

func (d *Disk) onNextSync(f func() error) { d.beforeSync.Store(&f) }

// afterCrash returns the synced content, with the given share of the blocks that are not synced.
func (d *Disk) afterCrash(percent int, seed uint64) *vfs.MemFS {
	return d.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(seed, 0))})
}

func (d *Disk) mount() vfs.FS {
	return sizedFS{errorfs.Wrap(d.files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && strings.HasSuffix(op.Path, ".log") {
			if f := d.beforeSync.Swap(nil); f != nil {
				return (*f)()
			}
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
	return s.Store.Commit(ctx, b)
}
