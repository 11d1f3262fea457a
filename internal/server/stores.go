package server

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/store"
	"busway/internal/store/pebblestore"
	"busway/internal/store/pgstore"
)

// An ownStore is a store of either kind, with what a backup needs of it.
type ownStore interface {
	store.Store
	// setAside takes a snapshot, in place of any earlier one.
	setAside() error
	// copyAside makes an embedded store of the snapshot, and lets finish change that.
	copyAside(ctx context.Context, to string, finish func(*pebblestore.Store) error) error
	discardAside() error
}

type embeddedStore struct {
	*pebblestore.Store
	disk vfs.FS
	log  *slog.Logger
	// aside is beside the store, so that a snapshot is made of links and takes no time. No engine's name has an @.
	aside string
}

func openEmbedded(disk vfs.FS, dir string, log *slog.Logger) (ownStore, error) {
	opened, err := pebblestore.Open(disk, dir, log)
	if err != nil {
		return nil, err
	}
	s := &embeddedStore{opened, disk, log, dir + "@snapshot"}
	if err := s.discardAside(); err != nil { // of a backup that was cut short
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *embeddedStore) setAside() error     { return s.Snapshot(s.aside) }
func (s *embeddedStore) discardAside() error { return s.disk.RemoveAll(s.aside) }

func (s *embeddedStore) copyAside(_ context.Context, to string, finish func(*pebblestore.Store) error) error {
	return pebblestore.Copy(s.disk, s.aside, to, s.log, finish)
}

type sharedStore struct {
	*pgstore.Store
	disk  vfs.FS
	log   *slog.Logger
	aside atomic.Pointer[pgstore.Snapshot] // whoever swaps one out closes it
}

func (s *sharedStore) setAside() error {
	snapshot, err := s.Snapshot()
	s.replaceAside(snapshot)
	return err
}

func (s *sharedStore) discardAside() error {
	s.replaceAside(nil)
	return nil
}

func (s *sharedStore) replaceAside(next *pgstore.Snapshot) {
	if old := s.aside.Swap(next); old != nil {
		old.Close()
	}
}

func (s *sharedStore) copyAside(ctx context.Context, to string, finish func(*pebblestore.Store) error) error {
	snapshot := s.aside.Swap(nil)
	if snapshot == nil {
		return errors.New("its snapshot has gone, with a takeover or another backup; try again")
	}
	defer snapshot.Close()
	return pebblestore.Copy(s.disk, "", to, s.log, func(copied *pebblestore.Store) error {
		if err := store.Copy(ctx, snapshot, copied, []byte{}, store.Spill.Key("")); err != nil {
			return err
		}
		return finish(copied)
	})
}

func (s *sharedStore) Close() error { return errors.Join(s.discardAside(), s.Store.Close()) }
