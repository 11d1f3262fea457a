package pgstore

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"busway/internal/store"
)

// layout is the version of the tables and functions, which is kept as the comment on busway.engines.
const layout = "Busway layout 1"

var errLayout = errors.New("the schema busway is not one that this Busway reads")

//go:embed schema.sql
var sharedSchema string

// engineSchema is an engine's table. The holder vacuums it, and so autovacuum would only be in the way. Values are not
// compressed, and stay in their rows while those fit a page. The spill is apart so that it can be dropped at once.
const engineSchema = `
CREATE TABLE %[1]s (key bytea PRIMARY KEY, value bytea NOT NULL) PARTITION BY RANGE (key);
ALTER TABLE %[1]s ALTER value SET STORAGE EXTERNAL;
CREATE TABLE %[1]s_kept PARTITION OF %[1]s FOR VALUES FROM (MINVALUE) TO ('%[2]c') WITH (%[3]s);
CREATE UNLOGGED TABLE %[1]s_spill PARTITION OF %[1]s FOR VALUES FROM ('%[2]c') TO (MAXVALUE) WITH (%[3]s)`

const storage = "autovacuum_enabled = off, toast.autovacuum_enabled = off, toast_tuple_target = 8160"

// lockClass is the first key of every advisory lock: "BusW". The second is an engine's id, or 0 for the schema.
const lockClass = 0x42757357

func tableOf(id int32) string { return fmt.Sprintf("busway.store_%d", id) }

// enrol returns an engine's id, and first creates whatever the database lacks for it.
func enrol(ctx context.Context, conn *pgx.Conn, owner string) (id int32, err error) {
	if id, err = findEngine(ctx, conn, owner); id != 0 || err != nil {
		return id, err
	}
	// The timeout frees the lock from a process that freezes here.
	_, err = conn.Exec(ctx, fmt.Sprintf(
		"BEGIN; SET LOCAL idle_in_transaction_session_timeout = %d; SELECT pg_advisory_xact_lock(%d, 0)", LeaseTime.Milliseconds(), lockClass))
	if err != nil {
		return 0, err
	}
	if id, err = findEngine(ctx, conn, owner); id == 0 && err == nil {
		id, err = createEngine(ctx, conn, owner)
	}
	if err == nil {
		_, err = conn.Exec(ctx, "COMMIT")
	}
	return id, err
}

// findLayout returns nil if there are no tables. It reads the catalogues as tables, since their caches can lag behind
// an advisory lock.
func findLayout(ctx context.Context, conn *pgx.Conn) (schema bool, found *string, err error) {
	err = conn.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'busway'),
			(SELECT coalesce(obj_description(c.oid, 'pg_class'), '') FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE nspname = 'busway' AND relname = 'engines')`).Scan(&schema, &found)
	return schema, found, err
}

// findEngine returns 0 for an engine that has no table yet.
func findEngine(ctx context.Context, conn *pgx.Conn, owner string) (id int32, err error) {
	if _, found, err := findLayout(ctx, conn); err != nil || found == nil {
		return 0, err
	} else if *found != layout {
		return 0, fmt.Errorf("%w: it has %q, not %q; run the version that made it, or a later one", errLayout, *found, layout)
	}
	err = conn.QueryRow(ctx, "SELECT coalesce(max(id), 0) FROM busway.engines WHERE name = $1", owner).Scan(&id)
	return id, err
}

func createEngine(ctx context.Context, conn *pgx.Conn, owner string) (id int32, err error) {
	schema, found, err := findLayout(ctx, conn)
	if err == nil && !schema { // IF NOT EXISTS would need the privilege even where an administrator has made it
		_, err = conn.Exec(ctx, "CREATE SCHEMA busway")
	}
	if err == nil && found == nil {
		_, err = conn.Exec(ctx, sharedSchema+"COMMENT ON TABLE busway.engines IS '"+layout+"'")
	}
	if err == nil {
		err = conn.QueryRow(ctx, "INSERT INTO busway.engines (name) VALUES ($1) RETURNING id", owner).Scan(&id)
	}
	if err == nil {
		_, err = conn.Exec(ctx, fmt.Sprintf(engineSchema, tableOf(id), store.Spill, storage))
	}
	return id, err
}
