package pebblestore

import (
	"errors"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Snapshot makes dir a store with all that has been committed, in place of whatever it held. On the store's own file
// system it shares the store's files. Commits may go on meanwhile.
func (s *Store) Snapshot(dir string) error {
	if err := s.fs.RemoveAll(dir); err != nil {
		return err
	}
	return s.db.Checkpoint(dir, pebble.WithFlushedWAL())
}

// Copy copies a store that is not open, or with from "" makes an empty one, and lets finish change the copy. The copy
// has its name only once it is whole.
func Copy(fs vfs.FS, from, to string, log *slog.Logger, finish func(*Store) error) (err error) {
	partial := to + "@partial"
	if err := errors.Join(fs.RemoveAll(partial), makeDurableDir(fs, partial)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fs.RemoveAll(partial)) }()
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
	if err := errors.Join(finish(copied), copied.Close(), syncDir(fs, partial)); err != nil {
		return err
	}
	return errors.Join(fs.Rename(partial, to), syncDir(fs, fs.PathDir(to)))
}
