package pebblestore_test

import (
	"encoding/binary"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/store"
	"busway/internal/store/pebblestore"
)

// BenchmarkCommit is the floor under a lone message's confirmation: one record in, the one before it out.
func BenchmarkCommit(b *testing.B) {
	s, err := pebblestore.Open(vfs.Default, b.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		b.Fatal(err)
	}
	key := func(n uint64) []byte { return binary.BigEndian.AppendUint64(store.Messages.Key(""), n) }
	var batch store.Batch
	body := make([]byte, 1024)
	for n := uint64(1); b.Loop(); n++ {
		batch.Reset()
		if batch.Set(key(n), nil, body); n > 1 {
			batch.DeleteOnce(key(n - 1))
		}
		if err := s.Commit(b.Context(), &batch); err != nil {
			b.Fatal(err)
		}
	}
	if err := s.Close(); err != nil {
		b.Fatal(err)
	}
}
