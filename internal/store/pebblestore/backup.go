package pebblestore

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/store"
)

// Snapshot makes dir a store with all that has been committed, in place of whatever it held. On the store's own file
// system it shares the store's files. Commits may go on meanwhile.
func (s *Store) Snapshot(dir string) error {
	if err := s.disk.RemoveAll(dir); err != nil {
		return err
	}
	// The snapshot's failure is not the store's.
	w := newWitness(s.disk.FS, dir, newFault(s.fault.log))
	w.synced = s.disk.witness.lengths()
	if err := s.use(func() error {
		w.fault.set(checkpoint(s.db, dir))
		return nil
	}); err != nil {
		return err
	}
	w.seal()
	return w.fault.report(nil)
}

func checkpoint(db *pebble.DB, dir string) (err error) {
	defer func() {
		// Pebble panics with the error if it cannot sync the new folder.
		switch r := recover().(type) {
		case nil:
		case runtime.Error:
			panic(r)
		default:
			err = fmt.Errorf("cannot write %s: %v", dir, r)
		}
	}()
	if err = db.Checkpoint(dir); record.IsInvalidRecord(err) {
		return fmt.Errorf("%w: its MANIFEST is not as it was written (docs/damage.md)", store.ErrDamaged)
	}
	return err
}

// Copy copies a store that is not open, or with from "" makes an empty one, and lets finish change the copy. The copy
// has its name only once it is whole, and has all been read back.
func Copy(fs vfs.FS, from, to string, log *slog.Logger, finish func(*Store) error) (err error) {
	partial := to + "@partial"
	if err := errors.Join(fs.RemoveAll(partial), makeDurableDir(fs, partial)); err != nil {
		return err
	}
	defer func() {
		if errors.Is(err, store.ErrDamaged) { // its advice would be about the copy, which is not kept
			err = fmt.Errorf("either the store or the disk of its copy is at fault (docs/damage.md): %s", firstLine(err))
		}
		err = errors.Join(err, fs.RemoveAll(partial))
	}()
	var names []string
	if from != "" {
		names, err = fs.List(from)
	}
	for i := 0; err == nil && i < len(names); i++ {
		err = vfs.Copy(fs, fs.PathJoin(from, names[i]), fs.PathJoin(partial, names[i]))
	}
	if err != nil {
		return err
	}
	copied, err := Open(fs, partial, log)
	if err != nil {
		return err
	}
	if err := errors.Join(cmp.Or(copied.use(copied.readAll), finish(copied)), copied.Close(), syncDir(fs, partial)); err != nil {
		return err
	}
	return errors.Join(fs.Rename(partial, to), syncDir(fs, fs.PathDir(to)))
}

// readAll has Pebble check the checksum of everything that is still in use.
func (s *Store) readAll() error {
	iter, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	for valid := iter.First(); valid && err == nil; valid = iter.Next() {
		_, err = iter.ValueAndErr()
	}
	return errors.Join(err, iter.Close())
}
