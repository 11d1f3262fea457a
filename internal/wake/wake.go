// Package wake lets one goroutine tell another that there is something to look at.
package wake

import "context"

// A Signal wakes whoever receives from it, once however often it was raised meanwhile.
type Signal chan struct{}

// New returns a signal that has not been raised.
func New() Signal { return make(Signal, 1) }

// Raise never waits, so it may be called under any lock.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Lower forgets that the signal was raised, for one who is about to look anyway.
func (s Signal) Lower() {
	select {
	case <-s:
	default:
	}
}

// Wait waits for a signal or any other such channel, or for ctx to end.
func Wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
