// Package redial has what the doors share about connecting again and again.
package redial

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
	// Timeout bounds one attempt to connect, with its handshake.
	Timeout = 10 * time.Second
)

// Pause waits for about the given time between two attempts to connect, unless interrupted, and returns the next and
// longer one. The first may be 0.
func Pause(ctx context.Context, backoff time.Duration, random uint64, interrupt <-chan struct{}) time.Duration {
	backoff = max(backoff, minBackoff)
	select {
	case <-time.After(backoff - time.Duration(random%uint64(backoff/4))):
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
