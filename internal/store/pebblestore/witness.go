package pebblestore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/codec"
	"busway/internal/wake"
)

const (
	// witnessLag is how long after a commit the witness starts to save it.
	witnessLag     = 250 * time.Millisecond
	witnessVersion = 1
)

// witnessNames are written in turn, so that a power cut tears at most one.
var witnessNames = [2]string{"WITNESS-0", "WITNESS-1"}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// lengths has a number of bytes for each of some files' names.
type lengths map[string]int64

// A witness records how much of each log and MANIFEST has been synced. By themselves these cannot tell damage from
// the torn end that a power cut leaves, and Pebble would go on without whatever came after it.
type witness struct {
	fs    vfs.FS
	dir   string
	fault *fault

	mu      sync.Mutex // never held during I/O, since commits take it
	synced  lengths
	unsaved wake.Signal

	saving sync.Mutex
	saves  uint64 // numbers the copies
}

func newWitness(disk vfs.FS, dir string, fault *fault) *witness {
	return &witness{fs: disk, dir: dir, fault: fault, synced: lengths{}, unsaved: wake.New()}
}

func (w *witness) note(name string, length int64) {
	w.mu.Lock()
	w.synced[name] = length
	w.mu.Unlock()
	w.unsaved.Raise()
}

// forget need not be saved before the file goes: the MANIFEST says by then that it is not needed.
func (w *witness) forget(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.synced, name)
}

func (w *witness) length(name string) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.synced[name]
}

func (w *witness) lengths() lengths {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.synced)
}

// follow saves what commits have synced, out of their way.
func (w *witness) follow(ctx context.Context) {
	for wake.Wait(ctx, w.unsaved) == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(witnessLag):
			w.save()
		}
	}
}

// save writes over the older copy. An error becomes the fault.
func (w *witness) save() {
	w.saving.Lock()
	defer w.saving.Unlock()
	if w.fault.isSet() {
		return
	}
	w.unsaved.Lower()
	w.saves++
	path := w.fs.PathJoin(w.dir, witnessNames[w.saves%2])
	f, err := w.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err == nil {
		if _, err = f.Write(encodeWitness(w.saves, w.lengths())); err == nil {
			err = f.SyncData()
		}
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		w.fault.set(fmt.Errorf("cannot write %s: %w", path, err))
	}
}

// seal saves both copies, once nothing more will change.
func (w *witness) seal() {
	w.save()
	w.save()
	if !w.fault.isSet() {
		w.fault.set(syncDir(w.fs, w.dir))
	}
}

// load takes the newest copy that is whole, and reports whether there is one.
func (w *witness) load() (found bool, err error) {
	for _, name := range witnessNames {
		content, err := readSynced(w.fs, w.fs.PathJoin(w.dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		saves, synced, err := decodeWitness(content)
		if err != nil {
			return false, err
		}
		if saves > w.saves {
			w.saves, w.synced = saves, synced
		}
	}
	return w.saves > 0, nil
}

// readSynced syncs what it reads: a killed process may not have, and the other copy is about to be written over.
func readSynced(disk vfs.FS, path string) ([]byte, error) {
	f, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(f)
	return content, errors.Join(err, f.SyncData(), f.Close())
}

// encodeWitness gives a checksum and then, counted, the version, the copy's number and the files. What follows is left
// from a longer copy.
func encodeWitness(saves uint64, synced lengths) []byte {
	body := codec.AppendUint(nil, witnessVersion, saves)
	for name, length := range synced {
		body = codec.AppendUint(codec.AppendBytes(body, name), uint64(length))
	}
	return codec.AppendBytes(binary.BigEndian.AppendUint32(nil, crc32.Checksum(body, castagnoli)), body)
}

// decodeWitness gives the number 0 to a copy that is not whole.
func decodeWitness(content []byte) (saves uint64, synced lengths, err error) {
	if len(content) < crc32.Size {
		return 0, nil, nil
	}
	outer := codec.NewReader(content[crc32.Size:])
	body := outer.Bytes()
	if len(body) == 0 || crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(content) {
		return 0, nil, nil
	}
	r := codec.NewReader(body)
	if r.Uint() != witnessVersion {
		return 0, nil, errors.New("a later Busway has written it: run that version, or a later one")
	}
	saves, synced = r.Uint(), lengths{}
	for r.More() {
		name := r.Text()
		synced[name] = r.Int()
	}
	return saves, synced, r.Err()
}
