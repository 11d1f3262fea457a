package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"busway/internal/store"
	"busway/internal/store/pebblestore"
	"busway/internal/store/pgstore"
	"busway/internal/store/storetest"
	"busway/test/rig"
)

var quiet = slog.New(slog.DiscardHandler)

// An opener opens the same store each time.
type opener func() store.Store

var suite = map[string]func(*testing.T, opener){
	"batches have the effect of their ops in order": testAgainstModel,
	"what was committed is there after reopening":   testReopening,
	"an empty value differs from none":              testEmptyValue,
	"large keys, values and batches come back":      testLarge,
	"a read beside commits sees each whole":         testAtomic,
	"a reader that gives up harms nobody":           testCancelledRead,
}

func TestEmbeddedStore(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			disk := vfs.NewMem()
			test(t, func() store.Store {
				s, err := pebblestore.Open(disk, "store", quiet)
				check(t, err)
				return s
			})
		})
	}
}

func TestPostgreSQLStore(t *testing.T) {
	server := rig.Postgres(t)
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			database, err := pgstore.New(server.URL(rig.Database), name, quiet)
			check(t, err)
			test(t, func() store.Store {
				for ctx := rig.Context(t); ; time.Sleep(10 * time.Millisecond) {
					if s, err := database.Take(ctx); !errors.Is(err, pgstore.ErrHeld) {
						check(t, err)
						return s
					}
				}
			})
		})
	}
}

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func use(t *testing.T, open opener) store.Store {
	s := open()
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func commit(t rapid.TB, s store.Store, fill func(*store.Batch)) {
	t.Helper()
	var b store.Batch
	fill(&b)
	check(t, s.Commit(context.Background(), &b))
}

var lowest, highest = []byte{0}, []byte{0xff}

func wantScan(t rapid.TB, s store.Store, from, to []byte, maxBytes int, want []store.Pair) {
	t.Helper()
	got, err := s.Scan(context.Background(), from, to, maxBytes)
	check(t, err)
	if !slices.EqualFunc(got, want, func(a, b store.Pair) bool { return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) }) {
		t.Fatalf("scanning %d bytes from %q to %q gave %d pairs, %.20q, want %d, %.20q", maxBytes, from, to, len(got), got, len(want), want)
	}
}

func testAgainstModel(t *testing.T, open opener) {
	s, ctx := use(t, open), t.Context()
	keys := rapid.Custom(func(t *rapid.T) []byte {
		table := rapid.SampledFrom([]store.Table{store.Lists, store.Messages, store.Spill}).Draw(t, "table")
		return table.Key(string(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0xff}), 0, 2).Draw(t, "rest")))
	})
	spans := rapid.Map(rapid.SliceOfNDistinct(keys, 2, 2, func(key []byte) string { return string(key) }),
		func(ends [][]byte) [][]byte { return slices.SortedFunc(slices.Values(ends), bytes.Compare) })
	values := rapid.SliceOfN(rapid.Byte(), 1, 8)
	rapid.Check(t, func(t *rapid.T) {
		var model storetest.Memory
		commit(t, s, func(b *store.Batch) { b.DeleteRange(lowest, highest) })
		for range 4 {
			var b store.Batch
			for range rapid.IntRange(1, 24).Draw(t, "ops") {
				switch key := keys.Draw(t, "key"); rapid.IntRange(0, 6).Draw(t, "kind") {
				case 4:
					b.Delete(key)
				case 5:
					span := spans.Draw(t, "span")
					b.DeleteRange(span[0], span[1])
				case 6:
					b.Delete(key)
					b.Set(key, []byte("once"), nil)
					b.DeleteOnce(key)
				default:
					b.Set(key, values.Draw(t, "value"), values.Draw(t, "rest"))
				}
			}
			check(t, errors.Join(model.Commit(ctx, &b), s.Commit(ctx, &b)))

			all, _ := model.Scan(ctx, lowest, highest, math.MaxInt)
			wantScan(t, s, lowest, highest, math.MaxInt, all)
			span, maxBytes := spans.Draw(t, "scanned"), rapid.IntRange(1, 60).Draw(t, "bytes")
			some, _ := model.Scan(ctx, span[0], span[1], maxBytes)
			wantScan(t, s, span[0], span[1], maxBytes, some)

			asked := rapid.SliceOfN(keys, 0, 5).Draw(t, "asked")
			want, _ := model.Get(ctx, asked)
			if got, err := s.Get(ctx, asked); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
				t.Fatalf("got %q and %v for %q, want %q", got, err, asked, want)
			}
		}
	})
}

func numbered(n int) []byte { return binary.BigEndian.AppendUint64(store.Messages.Key(""), uint64(n)) }

func testReopening(t *testing.T, open opener) {
	s := open()
	commit(t, s, func(b *store.Batch) {
		for n := range 5 {
			b.Set(numbered(n), fmt.Append(nil, n), nil)
		}
	})
	commit(t, s, func(b *store.Batch) {
		b.DeleteRange(numbered(0), numbered(2))
		b.DeleteOnce(numbered(3))
	})
	check(t, s.Close())
	wantScan(t, use(t, open), lowest, highest, math.MaxInt, []store.Pair{{Key: numbered(2), Value: []byte("2")}, {Key: numbered(4), Value: []byte("4")}})
}

func testEmptyValue(t *testing.T, open opener) {
	s := use(t, open)
	commit(t, s, func(b *store.Batch) { b.Set(numbered(1), nil, nil) })
	got, err := s.Get(t.Context(), [][]byte{numbered(1), numbered(2)})
	if check(t, err); got[0] == nil || len(got[0]) > 0 || got[1] != nil {
		t.Errorf("got %#v, want an empty value and nil", got)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return data
}

func testLarge(t *testing.T, open opener) {
	s, want := use(t, open), []store.Pair{{Key: store.Receivers.Key(string(noise(store.MaxKeyBytes - 1))), Value: noise(20_000)}}
	for n, size := range append([]int{3000, 8100, 64 << 10, 9 << 20}, slices.Repeat([]int{100}, 20_000)...) {
		want = append(want, store.Pair{Key: numbered(n), Value: noise(size)})
	}
	commit(t, s, func(b *store.Batch) {
		for _, p := range slices.Backward(want) {
			b.Set(p.Key, p.Value[:10], p.Value[10:])
		}
	})
	wantScan(t, s, lowest, highest, math.MaxInt, want)
	wantScan(t, s, numbered(0), highest, 64<<10, want[1:4])
}

func testAtomic(t *testing.T, open opener) {
	const commits = 100
	s := use(t, open)
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for n := range commits {
		commit(t, s, func(b *store.Batch) {
			b.Set(store.Counter.Key(""), numbered(n), nil)
			b.DeleteRange(store.Messages.Bounds())
			b.Set(numbered(n), nil, nil)
		})
		if n >= 4 {
			continue
		}
		reading.Go(func() {
			for ctx.Err() == nil {
				if got, err := s.Scan(t.Context(), lowest, highest, math.MaxInt); err != nil || len(got) != 2 || !bytes.Equal(got[0].Value, got[1].Key) {
					t.Errorf("read %x and %v, want a counter and the message that it names", got, err)
					return
				}
			}
		})
	}
}

func testCancelledRead(t *testing.T, open opener) {
	s := use(t, open)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		if _, err := s.Scan(ctx, lowest, highest, 1); !errors.Is(err, context.Canceled) {
			check(t, err)
		}
	}
	commit(t, s, func(b *store.Batch) { b.Set(numbered(1), []byte("1"), nil) })
	wantScan(t, s, lowest, highest, 1, []store.Pair{{Key: numbered(1), Value: []byte("1")}})
}
