package pgstore_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"

	"busway/internal/store"
	"busway/internal/store/pgstore"
	"busway/test/postgres"
	"busway/test/rig"
)

// These share a server, which is slow to make.
func TestADatabaseThatIsFound(t *testing.T) {
	server, url := start(t)
	t.Run("the first layout is used as it is", func(t *testing.T) { testFirstLayout(t, server, url) })
	t.Run("a flipped bit is damage with checksums, whose lack is warned of", func(t *testing.T) { testChecksums(t, server, url) })
}

func testFirstLayout(t *testing.T, server *postgres.Server, url string) {
	script, err := os.ReadFile("testdata/layout-1.sql")
	check(t, err)
	check(t, server.Exec(t.Context(), rig.Database, "SET ROLE busway; CREATE SCHEMA busway;"+string(script)))
	s := take(t, url)
	want(t, s, key, "as it was written")
	want(t, s, store.Spill.Key("k"), "")
	check(t, set(t, s, key, "changed"))
	want(t, s, key, "changed")
	pairs, err := s.Scan(t.Context(), []byte{0}, []byte{0xff}, 1)
	if check(t, err); len(pairs) != 1 || string(pairs[0].Value) != strings.Repeat("large", 20000) {
		t.Errorf("the scan gives %.20q", pairs)
	}
}

func testChecksums(t *testing.T, server *postgres.Server, url string) {
	warns := func() bool {
		var log bytes.Buffer
		d, err := pgstore.New(url, "another@Bus1", slog.New(slog.NewTextHandler(&log, nil)))
		check(t, err)
		defer d.Close()
		if s, err := d.Take(t.Context()); !errors.Is(err, pgstore.ErrHeld) {
			check(t, err)
			check(t, s.Close())
		}
		return strings.Contains(log.String(), "data checksums")
	}
	s := take(t, url)
	check(t, errors.Join(set(t, s, key, "as it was written"), s.Close()))
	var file string
	var hasChecksums bool
	check(t, server.Exec(t.Context(), rig.Database, `SELECT current_setting('data_checksums')::boolean,
		current_setting('data_directory') || '/' || pg_relation_filepath('busway.store_1_kept')`, &hasChecksums, &file))
	if warns() == hasChecksums {
		t.Errorf("the warning is wrong where data_checksums is %t", hasChecksums)
	}

	if server.Stop(); !hasChecksums {
		check(t, server.EnableChecksums())
	}
	content, err := os.ReadFile(file)
	check(t, err)
	content[bytes.Index(content, []byte("as it was written"))] ^= 1
	check(t, os.WriteFile(file, content, 0o600))
	check(t, server.Start(t.Context()))
	if warns() {
		t.Error("there is a warning in spite of the checksums")
	}
	if values, err := take(t, url).Get(t.Context(), [][]byte{key}); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("got %q and %v", values, err)
	}
}
