package server

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"
)

// listenFlags has the flag that overrides each key of an engine.
var listenFlags = map[string]string{"address": "--listen", "admin": "--admin-listen"}

// listen binds the address that a key of the bus file gives.
func listen(ctx context.Context, w World, address, key string) (net.Listener, error) {
	l, err := w.Listen(ctx, address)
	if err == nil {
		return l, nil
	}
	fix := fmt.Sprintf("give this engine another `%s` in a bus file", key)
	if flag := listenFlags[key]; flag != "" {
		fix += " or with " + flag
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use, perhaps by another Busway or another broker: stop that program, or %s", address, fix)
	}
	return nil, fmt.Errorf("%w: %s", err, fix)
}

// sockets yields a listener's connections until it is closed or ctx ends.
func sockets(ctx context.Context, l net.Listener, log *slog.Logger) iter.Seq[net.Conn] {
	return func(yield func(net.Conn) bool) {
		for ctx.Err() == nil {
			switch socket, err := l.Accept(); {
			case err == nil:
				if !yield(socket) {
					return
				}
			case ctx.Err() != nil || errors.Is(err, net.ErrClosed):
				return
			default:
				// Most likely there is no file descriptor to spare, until some connection ends.
				log.Warn("cannot accept a connection", "reason", err)
				time.Sleep(time.Second)
			}
		}
	}
}

// accept serves a gate's connections. It returns once ctx has ended or the gate is closed, and all of them have ended.
func accept(ctx context.Context, g *gate, log *slog.Logger, serve func(*visitor) error) {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer context.AfterFunc(ctx, func() { _ = g.Close() })()
	for socket := range sockets(ctx, g, log) {
		serving.Go(func() {
			if err := serve(socket.(*visitor)); err != nil {
				log.Debug("a connection has ended", "from", socket.RemoteAddr(), "reason", err)
			}
			_ = socket.Close() // most doors have done that
		})
	}
}
