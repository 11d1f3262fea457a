package pebblestore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/codec"
	"busway/internal/store"
	"busway/internal/store/pebblestore"
)

const filled = 120

// The ways to make Pebble compact what fill has stored, in steps from 1.
var compactions = map[string]func(b *store.Batch, step int64){
	// The ranges overlap, and so are compacted. A blob file that is mostly dead is then rewritten.
	"deleting": func(b *store.Batch, step int64) { b.DeleteRange(numbered(1).Key, numbered(min(step*8, filled-1)).Key) },
	// Values are copied once a table refers to too many blob files.
	"adding": func(b *store.Batch, step int64) {
		b.Set(append(numbered(0).Key, byte(step)), nil, make([]byte, 600))
		b.Set(append(numbered(filled).Key, byte(step)), nil, make([]byte, 600))
	},
}

// compactAfter fills a store, lets harm at its files, and returns the error that comes of compacting. Nothing reads the
// store before that. Were Pebble to try again for ever, simulated time would stand still.
func compactAfter(t *testing.T, compact func(*store.Batch, int64), harm func(name string, content []byte)) (err error) {
	fs := vfs.NewMem()
	s, err := pebblestore.Open(fs, "store", quiet)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	commitAndFlush := func(b *store.Batch) error {
		b.DeleteRange(store.Spill.Bounds())
		if err := s.Commit(t.Context(), b); err != nil {
			return err
		}
		time.Sleep(10 * time.Second)
		_, _, err := s.Space()
		return err
	}
	var fill store.Batch
	for n := range int64(filled) {
		fill.Set(numbered(n).Key, nil, bytes.Repeat([]byte{1}, 1000))
	}
	must(t, commitAndFlush(&fill))
	names, err := fs.List("store")
	must(t, err)
	for _, name := range names {
		content, err := fs.UnsafeGetFileDataBuffer("store/" + name)
		must(t, err)
		harm(name, content)
	}
	for step := int64(1); step < filled && err == nil; step++ {
		var b store.Batch
		compact(&b, step)
		err = commitAndFlush(&b)
	}
	return err
}

func TestDamageThatACompactionMeetsStopsTheStore(t *testing.T) {
	for _, c := range []struct {
		how, extension string
		offset         int // from the end, if negative
	}{
		{"deleting", ".sst", 30},
		{"deleting", ".blob", 30},
		{"deleting", ".blob", -1000},
		{"deleting", ".blob", -1},
		{"adding", ".blob", -1000},
	} {
		inBubble(t, func(t *testing.T) {
			err := compactAfter(t, compactions[c.how], func(name string, content []byte) {
				if path.Ext(name) == c.extension {
					content[(c.offset+len(content))%len(content)] ^= 1
				}
			})
			if !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), c.extension) {
				t.Errorf("%v: the error is %v", c, err)
			}
		})
	}
}

func TestAWholeBlobFileIsRewrittenWithoutAlarm(t *testing.T) {
	inBubble(t, func(t *testing.T) { must(t, compactAfter(t, compactions["deleting"], func(string, []byte) {})) })
}

func TestAStoreWithALaterWitnessIsRefused(t *testing.T) {
	fs := vfs.NewMem()
	must(t, fs.MkdirAll("store", 0o700))
	f, err := fs.Create("store/WITNESS-0", vfs.WriteCategoryUnspecified)
	must(t, err)
	body := []byte{2, 1} // the version, and the copy's number
	sum := crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))
	_, err = f.Write(codec.AppendBytes(binary.BigEndian.AppendUint32(nil, sum), body))
	must(t, errors.Join(err, f.Close()))
	if _, err := pebblestore.Open(fs, "store", quiet); err == nil || !strings.Contains(err.Error(), "a later Busway") {
		t.Errorf("the error is %v", err)
	}
}
