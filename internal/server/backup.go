package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"busway/internal/engine"
	"busway/internal/store/pebblestore"
)

// Snapshot implements admin.Host.
func (s *Server) Snapshot(ctx context.Context) error {
	if err := s.Engine.Durably(ctx, func() {}); err != nil {
		return err
	}
	return s.store.setAside()
}

// KeepSnapshot implements admin.Host.
func (s *Server) KeepSnapshot(ctx context.Context, under string) (dir string, err error) {
	disk := s.world.Disk
	defer func() { err = errors.Join(err, s.store.discardAside()) }()
	if under == "" {
		return "", nil
	}
	dir = disk.PathJoin(under, s.Engine.Bus().Name, s.Engine.Self.Name)
	if _, err := disk.Stat(dir); err == nil {
		return dir, fmt.Errorf("%s is there already; choose a new folder", dir)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return dir, fmt.Errorf("%w; choose another folder", err)
	}
	return dir, s.store.copyAside(ctx, dir, func(copied *pebblestore.Store) error {
		return engine.MarkAsBackup(ctx, copied)
	})
}
