// Package server starts and stops engines: it gives each its store, listeners and doors. It knows nothing of
// commands or flags.
package server

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A World is all that an engine touches outside itself. Tests give it simulated parts.
type World struct {
	Listen func(ctx context.Context, address string) (net.Listener, error)
	Dial   func(ctx context.Context, address string) (net.Conn, error)
	Disk   vfs.FS
	Clock  func() time.Time
	Random func() uint64 // safe for concurrent use
	Log    *slog.Logger
}

// RealWorld returns this machine's network, disk and clock.
func RealWorld(log *slog.Logger) World {
	return World{
		Listen: func(ctx context.Context, address string) (net.Listener, error) {
			return (&net.ListenConfig{Control: tuneSocket}).Listen(ctx, "tcp", address)
		},
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{Control: tuneSocket}).DialContext(ctx, "tcp", address)
		},
		Disk:   vfs.Default,
		Clock:  time.Now,
		Random: rand.Uint64, // seeded by the operating system at each start
		Log:    log,
	}
}
