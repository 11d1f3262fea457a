package pebblestore

import (
	"errors"
	"io/fs"
)

// AcceptLoss names a file that an operator makes in a store's folder, to start without a damaged log's later commits,
// or without the witness.
const AcceptLoss = "ACCEPT-LOSS"

// AfterLoss calls adapt if the store was opened with that file, and then removes it, so that it counts for one start.
func (s *Store) AfterLoss(adapt func() error) error {
	d := s.disk
	path := d.PathJoin(d.dir, AcceptLoss)
	if _, err := d.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := adapt(); err != nil {
		return err
	}
	return errors.Join(d.FS.Remove(path), syncDir(d.FS, d.dir))
}
