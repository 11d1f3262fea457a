package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"busway/internal/store"
)

// importEmbedded moves the engine's embedded store, if it has one, into a database that has none for it. That is how
// an engine comes to PostgreSQL with its messages, and how a backup returns there.
func (s *standby) importEmbedded(ctx context.Context, into store.Store) error {
	disk := s.world.Disk
	if _, err := disk.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	identity, rest := store.Identity.Bounds()
	if found, err := into.Scan(ctx, identity, rest, 1); err != nil {
		return err
	} else if len(found) > 0 {
		s.log.Warn("the database has the engine's store, so its embedded one is not used, nor any messages in that", "folder", s.dir)
		return nil
	}
	s.log.Info("copying the embedded store to the database", "folder", s.dir)
	embedded, err := openEmbedded(disk, s.dir, s.log)
	if err != nil {
		return err
	}
	// The identity goes last, so that a copy which is cut short is made again.
	var earlier store.Batch
	end := store.Spill.Key("")
	earlier.DeleteRange(rest, end)
	if err = into.Commit(ctx, &earlier); err == nil {
		err = store.Copy(ctx, embedded, into, rest, end)
	}
	if err == nil {
		err = store.Copy(ctx, embedded, into, identity, rest)
	}
	if err := errors.Join(err, embedded.Close()); err != nil {
		return fmt.Errorf("cannot copy %s to %s: %w", s.dir, s.database, err)
	}
	// From now on it is out of date, and must never be taken for the engine's store.
	return errors.Join(disk.RemoveAll(s.dir+"@imported"), disk.Rename(s.dir, s.dir+"@imported"))
}
