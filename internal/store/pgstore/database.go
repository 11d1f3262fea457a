// Package pgstore is the store in PostgreSQL: a table for each engine, and a lease that says which of the engine's
// processes may use it. It knows that messages are soon deleted, and nothing else about them.
package pgstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// connectTimeout bounds connecting to each of a URL's hosts, unless the URL has a connect_timeout.
const connectTimeout = 3 * time.Second

// settings override whatever the server, the role or the URL has. Every statement here is best served by the primary
// key, but a queue's table is often empty when its plan is made.
const settings = `
SET synchronous_commit = on; SET default_transaction_isolation = 'read committed';
SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0;
SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
SET plan_cache_mode = force_generic_plan`

// A Database is one process's way to an engine's store. One goroutine at a time may use it.
type Database struct {
	config *pgx.ConnConfig
	owner  string
	log    *slog.Logger

	watch *pgx.Conn // between calls of Take that find the lease held
	id    int32     // of the owner, while there is a watch
}

// New prepares for the store of owner, which is engine@bus. It does not connect. No error here quotes the URL.
func New(url, owner string, log *slog.Logger) (*Database, error) {
	config, err := pgx.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("`store` names a file that cannot be read: %w", file)
	} else if err != nil {
		return nil, errors.New("`store` is not a valid PostgreSQL URL: check its port and options, and percent-encode its password")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "busway " + owner
	}
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	return &Database{config: config, owner: owner, log: log}, nil
}

// String names the database, without its credentials.
func (d *Database) String() string {
	return fmt.Sprintf("the database %q on %s", d.config.Database, d.config.Host)
}

// Close ends the watch on the lease. A Store that was taken is closed apart.
func (d *Database) Close() {
	if d.watch != nil {
		hangUp(d.watch)
		d.watch = nil
	}
}

// Misconfigured reports whether waiting would not mend an error: the database refuses the user, is not there, is too
// old, or has a later Busway's tables.
func Misconfigured(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	// The classes are those of authorisation, of an unknown database, and of privileges and unknown names.
	return errors.Is(err, errLayout) || ok && (strings.HasPrefix(e.Code, "28") || strings.HasPrefix(e.Code, "3D") || strings.HasPrefix(e.Code, "42"))
}

// connect opens a session, and runs setUp in it.
func connect(ctx context.Context, config *pgx.ConnConfig, setUp string) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	if _, err := conn.Exec(ctx, settings+";"+setUp); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// hangUp does not wait for a server that may be out of reach.
func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed in any case
}
