package engine

import "context"

// Durably runs f inside Do, and waits until all that has changed so far is on disk. If ctx ends first, that may still
// come about. It must be called outside Do.
func (e *Engine) Durably(ctx context.Context, f func()) error {
	var synced <-chan struct{}
	e.Do(func() {
		f()
		synced = e.Synced()
	})
	return Wait(ctx, synced)
}

// Synced hurries the pending commit, and returns a channel that is closed once it is durable.
func (e *Engine) Synced() <-chan struct{} {
	synced := make(chan struct{})
	e.journal.WhenDurable(func() { close(synced) })
	return synced
}

// Wait waits for a channel, or for ctx to end.
func Wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
