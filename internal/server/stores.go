package server

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/engine"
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

var errRemedy = errors.New("check the disk and keep a copy of the store; then restore a backup, or start with an empty store (docs/damage.md)")

// withRemedy adds what to do to an error that reports damage.
func withRemedy(err error) error {
	if !errors.Is(err, store.ErrDamaged) || errors.Is(err, errRemedy) {
		return err
	}
	return errors.Join(err, errRemedy)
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
	err = opened.AfterLoss(func() error {
		log.Warn("the loss is accepted: the store goes on from before its damage, as a backup would")
		return engine.MarkAsBackup(context.Background(), opened)
	})
	// A backup that was cut short leaves its snapshot.
	if err := errors.Join(err, s.discardAside()); err != nil {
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
