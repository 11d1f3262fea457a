package pgstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// Two things say who holds a store. The holder's token in busway.engines is what every commit and read is checked
// against, so safety rests on that alone. And each of the holder's sessions shares an advisory lock, which shows at
// once when all of them have ended, and says which to end when the lease has run out.
const (
	// LeaseTime is how long a holder may be silent, by the database's clock, before a standby ends its sessions.
	LeaseTime  = 2500 * time.Millisecond
	renewEvery = 250 * time.Millisecond
	// enrolTimeout leaves time to wait for others that are starting on an empty database.
	enrolTimeout = 30 * time.Second
)

var (
	// ErrHeld means that another process has the lease.
	ErrHeld = errors.New("another process is serving")
	// ErrDeposed means that the lease has gone to another process.
	ErrDeposed = errors.New("another process has taken over")
)

const (
	evictSQL = `
		SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE (SELECT expires < clock_timestamp() FROM busway.engines WHERE id = $2)
			AND locktype = 'advisory' AND classid = $1::int::oid AND objid = $2::int::oid AND objsubid = 2 AND granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	takeSQL = `
		UPDATE busway.engines SET holder = gen_random_uuid(), expires = clock_timestamp() + $3
		WHERE id = $2 AND (SELECT pg_try_advisory_xact_lock($1, $2))
		RETURNING holder, pg_advisory_lock_shared($1, $2)`
	renewSQL = "UPDATE busway.engines SET expires = clock_timestamp() + $2 WHERE holder = $1"
)

// Take takes the lease and opens the store, or returns ErrHeld. If the holder's lease has run out it ends the holder's
// sessions, whatever locks they have, so that the next call succeeds. The spill tables may be emptied.
func (d *Database) Take(ctx context.Context) (_ *Store, err error) {
	defer func() {
		if err != nil && !errors.Is(err, ErrHeld) {
			d.Close()
			err = fmt.Errorf("cannot use %s: %w", d, classify(err))
		}
	}()
	if d.watch == nil {
		if err := d.startWatch(ctx); err != nil {
			return nil, err
		}
	}
	holder, err := d.claim(ctx)
	if err != nil {
		return nil, err
	}
	lease := d.watch
	d.watch = nil
	return d.open(ctx, lease, holder)
}

func (d *Database) startWatch(ctx context.Context) (err error) {
	if d.watch, err = connect(ctx, d.config, ""); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	if d.id, err = enrol(ctx, d.watch, d.owner); err != nil {
		return err
	}
	// A slow disk must not cost the lease. One that a crash loses has had no commit, which would have synced it too.
	var syncs, checks bool
	err = d.watch.QueryRow(ctx, `SELECT current_setting('fsync')::boolean, current_setting('data_checksums')::boolean,
		set_config('synchronous_commit', 'off', false)`).Scan(&syncs, &checks, nil)
	if err == nil && !syncs {
		d.log.Warn("the database runs with fsync off, so a power cut there can lose confirmed messages")
	}
	if err == nil && !checks {
		d.log.Warn("the database has no data checksums, so damage to its disk can change messages unnoticed; turn them on with pg_checksums")
	}
	return err
}

func (d *Database) claim(ctx context.Context) (holder token, err error) {
	ctx, cancel := context.WithTimeout(ctx, LeaseTime)
	defer cancel()
	if _, err := d.watch.Exec(ctx, evictSQL, lockClass, d.id); err != nil {
		return holder, err
	}
	if err = d.watch.QueryRow(ctx, takeSQL, lockClass, d.id, LeaseTime).Scan(&holder, nil); errors.Is(err, pgx.ErrNoRows) {
		err = ErrHeld
	}
	return holder, err
}

// A token stands for one holding of a lease.
type token = [16]byte

// renew keeps the lease until the store ends, and ends the store if it cannot.
func (s *Store) renew(conn *pgx.Conn) {
	for s.pause(renewEvery) {
		ctx, cancel := context.WithTimeout(s.life, LeaseTime)
		renewed, err := conn.Exec(ctx, renewSQL, s.holder, LeaseTime)
		if cancel(); err != nil {
			s.end(fmt.Errorf("cannot renew the lease: %w", err))
		} else if renewed.RowsAffected() == 0 {
			s.end(ErrDeposed)
		}
	}
}
