package pebblestore_test

import (
	"encoding/binary"
	"path"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/store"
	"busway/internal/store/pebblestore"
)

func TestDeletedBodiesGiveTheirDiskBackWithoutFurtherWrites(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const bodies, size = 100, 1 << 20
		fs := vfs.NewMem()
		s, err := pebblestore.Open(fs, "store", quiet)
		must(t, err)
		defer func() { must(t, s.Close()) }()
		key := func(n uint64) []byte { return binary.BigEndian.AppendUint64(store.Bodies.Key(""), n) }
		var batch store.Batch
		for n := range uint64(bodies) {
			batch.Reset()
			for chunk := range byte(16) {
				batch.Set(append(key(2*n), chunk), nil, make([]byte, size/16))
			}
			batch.Set(store.Counter.Key(""), key(n), nil)
			must(t, s.Commit(t.Context(), &batch))
		}
		time.Sleep(time.Minute)
		if filed := filedBytes(t, fs); filed < bodies*size/2 {
			t.Fatalf("only %d bytes reached tables and blobs, which shows nothing", filed)
		}

		batch.Reset()
		for n := range uint64(bodies) {
			batch.DeleteRange(key(2*n), key(2*n+1))
		}
		batch.Set(store.Counter.Key(""), key(bodies), nil)
		must(t, s.Commit(t.Context(), &batch))
		time.Sleep(time.Minute)
		if filed := filedBytes(t, fs); filed > size {
			t.Errorf("%d bytes of tables and blobs are left", filed)
		}
	})
}

// filedBytes leaves out the logs, which are kept for reuse.
func filedBytes(t *testing.T, fs vfs.FS) (total int64) {
	t.Helper()
	names, err := fs.List("store")
	must(t, err)
	for _, name := range names {
		if extension := path.Ext(name); extension == ".sst" || extension == ".blob" {
			info, err := fs.Stat(fs.PathJoin("store", name))
			must(t, err)
			total += info.Size()
		}
	}
	return total
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
