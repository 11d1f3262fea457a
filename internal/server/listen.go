package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"
)

func listen(ctx context.Context, w World, address, key string) (net.Listener, error) {
	l, err := w.Listen(ctx, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use, perhaps by another Busway or another broker: stop that program, "+
			"or give this engine another `%s` in a bus file", address, key)
	} else if err != nil {
		return nil, fmt.Errorf("%w: check this engine's `%s`", err, key)
	}
	return l, nil
}

// accept serves a gate's connections. It returns once ctx and all of them have ended.
func accept(ctx context.Context, g *gate, log *slog.Logger, serve func(*visitor) error) {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer context.AfterFunc(ctx, func() { _ = g.Close() })()
	for ctx.Err() == nil {
		socket, err := g.Accept()
		if err != nil {
			if ctx.Err() == nil {
				// Most likely there is no file descriptor to spare, until some connection ends.
				log.Warn("cannot accept a connection", "reason", err)
				time.Sleep(time.Second)
			}
			continue
		}
		serving.Go(func() {
			if err := serve(socket.(*visitor)); err != nil {
				log.Debug("a connection has ended", "from", socket.RemoteAddr(), "reason", err)
			}
			_ = socket.Close() // most doors have done that
		})
	}
}
