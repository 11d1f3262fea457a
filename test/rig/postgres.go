package rig

import (
	"errors"
	"strings"
	"testing"

	"busway/test/postgres"
)

// Database is the empty database that Postgres makes.
const Database = "bus"

// Postgres starts a server for one test. It skips the test if none is installed.
func Postgres(t testing.TB) *postgres.Server {
	t.Helper()
	server, err := postgres.New(t.Context(), "", FreeAddress(t))
	if errors.Is(err, postgres.ErrMissing) {
		Lacking(t, "%v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	if err := server.Create(t.Context(), Database); err != nil {
		t.Fatal(err)
	}
	return server
}

// StoreURL returns the `store` of an engine on that server, spelt so that a rig does not move it to a free port.
func StoreURL(server *postgres.Server) string {
	host, port, _ := strings.Cut(server.Address, ":")
	return strings.Replace(server.URL(Database), server.Address, host, 1) + "&port=" + port
}
