package engine

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

// Redialling starts at once, and backs off from minBackoff to maxBackoff.
const (
	minBackoff = 20 * time.Millisecond
	maxBackoff = 5 * time.Second
	// DialTimeout bounds one attempt to connect, with its handshake.
	DialTimeout = 10 * time.Second
)

// Pause waits for about the given time between two attempts to connect, unless interrupted, and returns the next and
// longer one. The first may be 0. It must be called outside Do.
func (e *Engine) Pause(ctx context.Context, backoff time.Duration, interrupt <-chan struct{}) time.Duration {
	backoff = max(backoff, minBackoff)
	select {
	case <-time.After(backoff - time.Duration(e.Random()%uint64(backoff/4))):
	case <-interrupt:
	case <-ctx.Done():
	}
	return min(2*backoff, maxBackoff)
}

// Plainly leaves out what a network error says of the call and the ports, which changes with every attempt.
func Plainly(err error) error {
	if e, ok := errors.AsType[*os.SyscallError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Err
	}
	return err
}
