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

// accept serves up to limit connections at once, and closes further ones. It returns once ctx and all of them have ended.
func accept(ctx context.Context, l net.Listener, limit int, log *slog.Logger, serve func(net.Conn) error) {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for places := make(chan struct{}, limit); ctx.Err() == nil; {
		socket, err := l.Accept()
		if err != nil {
			if ctx.Err() == nil {
				// Most likely there is no file descriptor to spare, until some connection ends.
				log.Warn("cannot accept a connection", "reason", err)
				time.Sleep(time.Second)
			}
			continue
		}
		select {
		case places <- struct{}{}:
			serving.Go(func() {
				if err := serve(socket); err != nil {
					log.Debug("a connection has ended", "from", socket.RemoteAddr(), "reason", err)
				}
				<-places
			})
		default:
			_ = socket.Close()
		}
	}
}
