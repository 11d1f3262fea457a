package pgstore

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// A table is vacuumed once it has vacuumRows dead rows, or has had any for vacuumWithin. Autovacuum comes once a
	// minute, by when a busy queue has left gigabytes behind.
	vacuumRows   = 20_000
	vacuumWithin = 10 * time.Second
	vacuumCheck  = 250 * time.Millisecond
	// vacuumRest is how many times as long as a vacuum took the next must wait: each reads the whole index, which a
	// backlog makes large.
	vacuumRest = 3
)

// vacuum makes the room of deleted rows fit for reuse, until the store ends.
func (s *Store) vacuum(conn *pgx.Conn) {
	last, owed := time.Now(), true // the last holder may have left some
	for rest := vacuumCheck; s.pause(rest); {
		rest = vacuumCheck
		removed := s.removed.Load()
		busy := removed >= vacuumRows
		if !busy && (time.Since(last) < vacuumWithin || removed == 0 && !owed) {
			continue
		}
		s.removed.Add(-removed)
		start := time.Now()
		// To shorten the file takes a lock that holds up commits, so it is left until the traffic has eased.
		_, err := conn.Exec(s.life, fmt.Sprintf("VACUUM (TRUNCATE %t) %s", !busy, s.table))
		if conn.IsClosed() {
			s.end(fmt.Errorf("cannot vacuum: %w", err))
		} else if err != nil && s.life.Err() == nil {
			s.log.Warn("cannot vacuum the store's table, which grows meanwhile", "table", s.table, "reason", err)
		}
		last, owed = time.Now(), busy || err != nil
		rest = max(rest, vacuumRest*last.Sub(start))
	}
}
