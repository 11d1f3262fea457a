package pgstore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"busway/internal/store"
	"busway/internal/store/pgstore"
	"busway/test/postgres"
	"busway/test/rig"
)

const owner = "ME1@Bus1"

var key = store.Messages.Key("k")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (server *postgres.Server, url string) {
	t.Parallel()
	server = rig.Postgres(t)
	return server, server.URL(rig.Database)
}

func database(t *testing.T, url, owner string) *pgstore.Database {
	d, err := pgstore.New(url, owner, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(d.Close)
	return d
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := rig.Context(t); !holds(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// take waits for the lease.
func take(t *testing.T, url string) (s *pgstore.Store) {
	t.Helper()
	d := database(t, url, owner)
	var err error
	await(t, "the lease", func() bool { s, err = d.Take(t.Context()); return !errors.Is(err, pgstore.ErrHeld) })
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func set(t *testing.T, s store.Store, key []byte, value string) error {
	var b store.Batch
	b.Set(key, []byte(value), nil)
	return s.Commit(t.Context(), &b)
}

func want(t *testing.T, s store.Store, key []byte, value string) {
	t.Helper()
	got, err := s.Get(t.Context(), [][]byte{key})
	if check(t, err); string(got[0]) != value {
		t.Errorf("%s is %q, want %q", key, got[0], value)
	}
}

func holds(t *testing.T, server *postgres.Server, condition string) (result bool) {
	t.Helper()
	check(t, server.Exec(t.Context(), rig.Database, "SELECT "+condition, &result))
	return result
}

func TestOfProcessesThatStartTogetherOnAnEmptyDatabaseOneServesEachEngine(t *testing.T) {
	_, url := start(t)
	const engines = 4
	var stores [engines]atomic.Pointer[pgstore.Store]
	var starting sync.WaitGroup
	for i := range 3 * engines {
		d := database(t, url, fmt.Sprintf("ME%d@Bus'%d", i%2, i%engines/2))
		starting.Go(func() {
			if s, err := d.Take(t.Context()); err == nil {
				t.Cleanup(func() { check(t, s.Close()) })
				if stores[i%engines].Swap(s) != nil {
					t.Error("two processes hold one lease")
				}
			} else if !errors.Is(err, pgstore.ErrHeld) {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	for i := range stores {
		if stores[i].Load() == nil {
			t.Fatal("nobody holds a lease")
		}
		check(t, set(t, stores[i].Load(), key, fmt.Sprint(i)))
	}
	for i := range stores {
		want(t, stores[i].Load(), key, fmt.Sprint(i))
	}
}

// Its sessions stay, so only the fence stops it before its next renewal.
func TestADeposedHolderCanNeitherCommitNorRead(t *testing.T) {
	server, url := start(t)
	for name, use := range map[string]func(store.Store) error{
		"commit": func(s store.Store) error { return set(t, s, key, "stale") },
		"get":    func(s store.Store) error { _, err := s.Get(t.Context(), nil); return err },
		"scan":   func(s store.Store) error { _, err := s.Scan(t.Context(), key, []byte{0xff}, 1); return err },
		"snapshot": func(s store.Store) error {
			snapshot, err := s.(*pgstore.Store).Snapshot()
			if err == nil {
				snapshot.Close()
			}
			return err
		},
	} {
		s := take(t, url)
		check(t, set(t, s, key, "sound"))
		check(t, server.Exec(t.Context(), rig.Database, "UPDATE busway.engines SET holder = gen_random_uuid()"))
		if err := use(s); !errors.Is(err, pgstore.ErrDeposed) {
			t.Errorf("%s gave %v", name, err)
		}
		rig.Receive(t, "the store to end", s.Life().Done())
		if !holds(t, server, "value = 'sound' FROM busway.store_1") {
			t.Errorf("%s has changed the store", name)
		}
	}
}

func TestAHolderThatFreezesInACommitIsReplacedAndThatCommitIsLost(t *testing.T) {
	server, url := start(t)
	relay := newRelay(t, server)
	frozen := take(t, relay.url)
	check(t, set(t, frozen, key, "confirmed"))
	outcome := make(chan error, 1)
	go func() { outcome <- set(t, frozen, key, freezeHere) }()
	await(t, "its transaction to hold the lease's row", func() bool {
		return relay.frozen.Load() && holds(t, server, "NOT EXISTS (SELECT FROM busway.engines FOR UPDATE SKIP LOCKED)")
	})

	successor := take(t, url)
	want(t, successor, key, "confirmed")
	check(t, set(t, successor, key, "next"))
	if rig.Receive(t, "the frozen commit to end", outcome) == nil {
		t.Error("the frozen commit has succeeded")
	}
	rig.Receive(t, "the holder to give up", frozen.Life().Done())
}

func TestAnIdleHolderKeepsItsLease(t *testing.T) {
	server, url := start(t)
	holder, standby := take(t, url), database(t, url, owner)
	var firstExpiry string
	check(t, server.Exec(t.Context(), rig.Database, "SELECT expires::text FROM busway.engines", &firstExpiry))
	await(t, "the first lease to pass", func() bool {
		passed := holds(t, server, "now() > '"+firstExpiry+"'")
		if _, err := standby.Take(t.Context()); !errors.Is(err, pgstore.ErrHeld) {
			t.Fatalf("the standby got %v", err)
		}
		return passed
	})
	check(t, set(t, holder, key, "still here"))
}

func TestACommitIsOneRoundTrip(t *testing.T) {
	server, _ := start(t)
	relay := newRelay(t, server)
	s := take(t, relay.url)
	var b store.Batch
	b.DeleteRange(store.History.Bounds())
	b.Delete(store.Lists.Key("gone"))
	b.Set(store.Counter.Key(""), nil, nil)
	b.Set(key, []byte("freeze not"), nil)
	for range 5 {
		check(t, s.Commit(t.Context(), &b))
	}
	if got := relay.roundTrips.Load(); got != 5 {
		t.Errorf("5 commits took %d round trips", got)
	}
}

func TestCommitsSurviveACrashOfADatabaseThatDoesNotWaitForThemByDefault(t *testing.T) {
	server, url := start(t)
	for _, sql := range []string{"ALTER SYSTEM SET synchronous_commit = off", "ALTER SYSTEM SET wal_writer_delay = '10s'", "SELECT pg_reload_conf()"} {
		check(t, server.Exec(t.Context(), rig.Database, sql))
	}
	await(t, "the settings", func() bool { return holds(t, server, "current_setting('synchronous_commit') = 'off'") })
	s := take(t, url)
	for n := range 10 {
		check(t, set(t, s, key, fmt.Sprint(n)))
	}
	server.Crash()
	rig.Receive(t, "the store to end", s.Life().Done())
	check(t, server.Start(t.Context()))
	want(t, take(t, url), key, "9")
}

func TestATakeoverDropsTheSpillAtOnce(t *testing.T) {
	_, url := start(t)
	s := take(t, url)
	for _, table := range []store.Table{store.Messages, store.Spill, store.SpillIndex} {
		check(t, set(t, s, table.Key("k"), "v"))
	}
	check(t, s.Close())
	pairs, err := take(t, url).Scan(t.Context(), []byte{0}, []byte{0xff}, math.MaxInt)
	if check(t, err); len(pairs) != 1 || !bytes.Equal(pairs[0].Key, key) {
		t.Errorf("the store has %q", pairs)
	}
}

func TestTheRoomOfDeletedRowsIsUsedAgain(t *testing.T) {
	server, url := start(t)
	s := take(t, url)
	var sizes []uint64
	for round := range 4 {
		var b store.Batch
		for n := range 25_000 {
			value := make([]byte, 100)
			if n%500 == 0 {
				value = make([]byte, 64<<10)
			}
			b.Set(binary.BigEndian.AppendUint32(store.Messages.Key(fmt.Sprint(round)), uint32(n)), nil, value)
		}
		check(t, s.Commit(t.Context(), &b))
		size, err := server.StoreBytes(t.Context(), rig.Database)
		check(t, err)
		sizes = append(sizes, size)

		b.Reset()
		b.DeleteRange(store.Messages.Bounds())
		check(t, s.Commit(t.Context(), &b))
		await(t, "a vacuum", func() bool {
			return holds(t, server, fmt.Sprint("vacuum_count > ", round, " FROM pg_stat_all_tables WHERE relname = 'store_1_kept'"))
		})
	}
	if sizes[3] > 2*sizes[0] {
		t.Errorf("the tables have grown: %d", sizes)
	}
}

func TestALaterLayoutIsRefused(t *testing.T) {
	server, url := start(t)
	check(t, take(t, url).Close())
	check(t, server.Exec(t.Context(), rig.Database, "COMMENT ON TABLE busway.engines IS 'Busway layout 2'"))
	if _, err := database(t, url, owner).Take(t.Context()); !pgstore.Misconfigured(err) || !strings.Contains(err.Error(), "layout 2") {
		t.Errorf("got %v", err)
	}
}
