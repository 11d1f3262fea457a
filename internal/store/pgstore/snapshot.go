package pgstore

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"busway/internal/store"
)

// snapshotPatience is how long the database keeps a snapshot that is not being read, since it stops all vacuuming.
const snapshotPatience = 5 * time.Minute

// A Snapshot is a store as it was at one moment. It must be closed.
type Snapshot struct {
	conn  *pgx.Conn
	table string
}

// Snapshot sets aside all that has been committed. Commits may go on meanwhile.
func (s *Store) Snapshot() (*Snapshot, error) {
	conn, err := s.join(fmt.Sprintf("SET idle_in_transaction_session_timeout = %d; COMMIT;"+
		"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT busway.fence('%x', false)", snapshotPatience.Milliseconds(), s.holder))
	if err != nil {
		return nil, cmp.Or(context.Cause(s.life), classify(err))
	}
	return &Snapshot{conn, s.table}, nil
}

// Scan implements store.Scanner.
func (s *Snapshot) Scan(ctx context.Context, from, to []byte, maxBytes int) ([]store.Pair, error) {
	rows, _ := s.conn.Query(ctx, scanSQL, s.table, from, to, maxBytes) // the rows carry the error
	pairs, err := collectPairs(rows)
	return pairs, classify(err)
}

// Close gives the snapshot up.
func (s *Snapshot) Close() { hangUp(s.conn) }
