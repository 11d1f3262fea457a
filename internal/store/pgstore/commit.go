package pgstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"busway/internal/store"
)

// Commit implements store.Store. Its statements go in one write, and are one transaction.
func (s *Store) Commit(ctx context.Context, batch *store.Batch) error {
	return s.call(ctx, s.writer, func(ctx context.Context, conn *pgx.Conn) error {
		c := &s.changes
		c.reduce(batch.Ops)
		p := pipeline{conn: conn}
		p.add(ctx, "SELECT busway.fence($1, true)", s.holder[:])
		for _, i := range c.ranges {
			p.add(ctx, "DELETE FROM "+s.table+" WHERE key >= $1 AND key < $2", batch.Ops[i].Key, batch.Ops[i].Value)
		}
		if c.deleted.count > 0 {
			p.add(ctx, "DELETE FROM "+s.table+" WHERE key = ANY ($1)", c.deleted.encoded())
		}
		insert := "INSERT INTO " + s.table + " SELECT unnest($1::bytea[]), unnest($2::bytea[])"
		if r := &c.inserted; r.keys.count > 0 {
			p.add(ctx, insert, r.keys.encoded(), r.values.encoded())
		}
		if r := &c.rewritten; r.keys.count > 0 {
			p.add(ctx, insert+" ON CONFLICT (key) DO UPDATE SET value = excluded.value", r.keys.encoded(), r.values.encoded())
		}
		removed, err := p.run(ctx)
		s.removed.Add(removed + int64(c.rewritten.keys.count))
		return err
	})
}

// A pipeline gathers prepared statements whose parameters are in binary form.
type pipeline struct {
	conn  *pgx.Conn
	batch pgconn.Batch
	err   error
}

func (p *pipeline) add(ctx context.Context, sql string, params ...[]byte) {
	statement, err := p.conn.Prepare(ctx, sql, sql) // which asks the server only the first time
	if p.err = cmp.Or(p.err, err); p.err == nil {
		p.batch.ExecPrepared(statement.Name, params, []int16{pgtype.BinaryFormatCode}, nil)
	}
}

// run returns how many rows were deleted.
func (p *pipeline) run(ctx context.Context) (deleted int64, err error) {
	if p.err != nil {
		return 0, p.err
	}
	results, err := p.conn.PgConn().ExecBatch(ctx, &p.batch).ReadAll()
	for _, r := range results {
		if r.CommandTag.Delete() {
			deleted += r.CommandTag.RowsAffected()
		}
	}
	return deleted, err
}

// changes is a batch in a form that has the same effect when all its deletions come first.
type changes struct {
	ranges  []int // places in the batch
	deleted array
	// The large tables' keys are nearly always new, and to delete and insert them costs less than to insert them with
	// ON CONFLICT. The small tables' are updated, which leaves their index entries alone.
	inserted, rewritten rows

	points []point
}

type rows struct{ keys, values array }

// A point is an op on one key.
type point struct {
	*store.Op
	place   int
	covered bool // by a later range
}

func (c *changes) reduce(ops []store.Op) {
	for _, a := range []*array{&c.deleted, &c.inserted.keys, &c.inserted.values, &c.rewritten.keys, &c.rewritten.values} {
		a.reset()
	}
	c.ranges, c.points = c.ranges[:0], c.points[:0]
	for i := range ops {
		if ops[i].Kind == store.OpDeleteRange {
			c.ranges = append(c.ranges, i)
		} else {
			c.points = append(c.points, point{Op: &ops[i], place: i})
		}
	}
	slices.SortFunc(c.points, func(a, b point) int { return cmp.Or(bytes.Compare(a.Key, b.Key), a.place-b.place) })
	for _, place := range c.ranges {
		i, _ := slices.BinarySearchFunc(c.points, ops[place].Key, func(p point, key []byte) int { return bytes.Compare(p.Key, key) })
		for ; i < len(c.points) && bytes.Compare(c.points[i].Key, ops[place].Value) < 0; i++ {
			c.points[i].covered = c.points[i].covered || c.points[i].place < place
		}
	}
	for i, p := range c.points {
		if last := i+1 == len(c.points) || !bytes.Equal(p.Key, c.points[i+1].Key); last && !p.covered {
			c.add(p.Op)
		}
	}
	clear(c.points)
}

func (c *changes) add(op *store.Op) {
	into := &c.rewritten
	if op.Kind != store.OpSet || store.Table(op.Key[0]) >= store.Bodies {
		c.deleted.add(op.Key, nil)
		into = &c.inserted
	}
	if op.Kind == store.OpSet {
		into.keys.add(op.Key, nil)
		into.values.add(op.Value, op.Rest)
	}
}

// An array is a bytea[] in PostgreSQL's binary form. Building it here saves joining each value's two parts first.
type array struct {
	data  []byte
	count int
}

const (
	arrayHeaderBytes = 20
	// retainedBytes is the largest array that is kept for the next commit.
	retainedBytes = 8 << 20
)

func (a *array) reset() {
	if cap(a.data) > retainedBytes {
		a.data = nil
	}
	a.data, a.count = append(a.data[:0], make([]byte, arrayHeaderBytes)...), 0
}

func (a *array) add(start, rest []byte) {
	a.data = append(append(binary.BigEndian.AppendUint32(a.data, uint32(len(start)+len(rest))), start...), rest...)
	a.count++
}

func (a *array) encoded() []byte {
	// Dimensions, whether there are nulls, the elements' type, their count, and the first one's index.
	for i, field := range []uint32{1, 0, pgtype.ByteaOID, uint32(a.count), 1} {
		binary.BigEndian.PutUint32(a.data[4*i:], field)
	}
	return a.data
}
