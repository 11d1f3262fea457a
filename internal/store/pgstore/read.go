package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"busway/internal/store"
)

const scanSQL = "SELECT key, value FROM busway.scan($1::text::regclass, $2, $3, $4)"

// read checks the lease after the query: if it is still this store's then, no successor had written anything before.
func (s *Store) read(ctx context.Context, take func(pgx.Rows) error, sql string, args ...any) error {
	return s.call(ctx, s.reader, func(ctx context.Context, conn *pgx.Conn) error {
		var b pgx.Batch
		b.Queue(sql, args...).Query(take)
		b.Queue("SELECT busway.fence($1, false)", s.holder)
		return conn.SendBatch(ctx, &b).Close()
	})
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, keys [][]byte) (values [][]byte, err error) {
	err = s.read(ctx, func(rows pgx.Rows) (err error) {
		values, err = pgx.CollectRows(rows, pgx.RowTo[[]byte])
		return err
	}, "SELECT (SELECT value FROM "+s.table+" WHERE key = wanted) FROM unnest($1::bytea[]) AS wanted", keys)
	if err != nil {
		return nil, err
	}
	return values, nil
}

// Scan implements store.Store.
func (s *Store) Scan(ctx context.Context, from, to []byte, maxBytes int) (pairs []store.Pair, err error) {
	err = s.read(ctx, func(rows pgx.Rows) (err error) {
		pairs, err = collectPairs(rows)
		return err
	}, scanSQL, s.table, from, to, maxBytes)
	if err != nil {
		return nil, err
	}
	return pairs, nil
}

func collectPairs(rows pgx.Rows) ([]store.Pair, error) {
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (p store.Pair, err error) {
		err = row.Scan(&p.Key, &p.Value)
		return p, err
	})
}
