package server

import (
	"context"
	"errors"
	"sync"

	"busway/internal/topology"
)

// Run runs several engines in one process, until ctx ends or one of them fails. All of them listen before ready is
// called, and before any dials.
func Run(ctx context.Context, w World, engines []topology.Selection, dataDir string, ready func([]*Server)) error {
	var servers []*Server
	for _, which := range engines {
		s, err := Open(ctx, w, which, dataDir)
		if err != nil {
			for _, opened := range servers {
				err = errors.Join(err, opened.Close())
			}
			return err
		}
		servers = append(servers, s)
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	errs := make([]error, len(servers))
	var serving sync.WaitGroup
	for i, s := range servers {
		serving.Go(func() {
			errs[i] = s.Serve(ctx)
			stop()
		})
	}
	ready(servers)
	serving.Wait()
	return errors.Join(errs...)
}
