package pgstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"busway/internal/store"
)

const (
	// readers is how many reads may run at once.
	readers = 2
	// callTimeout bounds a commit or a read, in case its connection alone has been cut.
	callTimeout = time.Minute
	// deposedCode is the SQLSTATE of busway.fence.
	deposedCode = "BW001"
)

// ErrClosed is the cause of the end of a store that nothing went wrong with.
var ErrClosed = errors.New("the store is closed")

// Store implements store.Store for as long as its process holds the lease. It never reconnects: its first error ends it.
type Store struct {
	config *pgx.ConnConfig
	log    *slog.Logger
	id     int32
	table  string
	holder token

	life  context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup

	writer, reader chan *pgx.Conn // the sessions that are not in use
	changes        changes        // the committer's own
	removed        atomic.Int64   // rows, since the last vacuum
}

// open makes a store of a lease that has just been taken.
func (d *Database) open(ctx context.Context, lease *pgx.Conn, holder token) (*Store, error) {
	s := &Store{config: d.config, log: d.log, id: d.id, table: tableOf(d.id), holder: holder,
		writer: make(chan *pgx.Conn, 1), reader: make(chan *pgx.Conn, readers)}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.keep(lease, s.renew)
	defer context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)) })()

	var joining errgroup.Group
	join := func(use func(*pgx.Conn)) {
		joining.Go(func() error {
			conn, err := s.join("")
			if err == nil {
				use(conn)
			}
			return err
		})
	}
	join(func(conn *pgx.Conn) {
		s.dropSpill(conn)
		s.keep(conn, s.vacuum)
	})
	join(func(conn *pgx.Conn) { s.lend(s.writer, conn) })
	for range readers {
		join(func(conn *pgx.Conn) { s.lend(s.reader, conn) })
	}
	if err := joining.Wait(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// join opens another of the holder's sessions.
func (s *Store) join(setUp string) (*pgx.Conn, error) {
	return connect(s.life, s.config, fmt.Sprintf("SELECT pg_advisory_lock_shared(%d, %d);%s", lockClass, s.id, setUp))
}

// keep gives a session to a task, and closes it afterwards.
func (s *Store) keep(conn *pgx.Conn, task func(*pgx.Conn)) {
	s.tasks.Go(func() {
		defer hangUp(conn)
		task(conn)
	})
}

// lend adds a session to a pool, and takes one out to close it once the store has ended.
func (s *Store) lend(pool chan *pgx.Conn, conn *pgx.Conn) {
	pool <- conn
	s.tasks.Go(func() {
		<-s.life.Done()
		hangUp(<-pool)
	})
}

// dropSpill spares the engine's first commit from deleting a backlog row by row. That commit still does so if something
// such as a dump has the table locked.
func (s *Store) dropSpill(conn *pgx.Conn) {
	_, err := conn.Exec(s.life, fmt.Sprintf(
		"SET LOCAL lock_timeout = 200; SELECT busway.fence('%x', true); TRUNCATE %s_spill", s.holder, s.table))
	if err != nil {
		s.log.Debug("store", "detail", "cannot truncate the spill: "+err.Error())
	}
}

// pause waits, and reports whether the store is still in use.
func (s *Store) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-s.life.Done():
	}
	return s.life.Err() == nil
}

// Life returns a context that ends, with the cause, when the lease or the database is lost, or the store is closed.
func (s *Store) Life() context.Context { return s.life }

// call makes one round trip on a session from a pool. ctx ends only the wait for that, since to interrupt a session
// is to lose it.
func (s *Store) call(ctx context.Context, pool chan *pgx.Conn, do func(context.Context, *pgx.Conn) error) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.life.Done():
		return context.Cause(s.life)
	case conn := <-pool:
		defer func() { pool <- conn }()
		ctx, cancel := context.WithTimeout(s.life, callTimeout)
		defer cancel()
		if err := do(ctx, conn); err != nil {
			s.end(classify(err))
			return context.Cause(s.life)
		}
		return nil
	}
}

func classify(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch e.Code {
		case deposedCode:
			return ErrDeposed
		case "XX001", "XX002", "58P01": // data_corrupted, index_corrupted, undefined_file
			return fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
	}
	return err
}

// Space implements store.Store. PostgreSQL does not tell its disk's free space, so this one is endless.
func (s *Store) Space() (free, total uint64, err error) { return math.MaxUint64, math.MaxUint64, nil }

// Close implements store.Store. The lease is free as soon as the database has seen the sessions end.
func (s *Store) Close() error {
	s.end(ErrClosed)
	s.tasks.Wait()
	return nil
}
