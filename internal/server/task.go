package server

import "context"

// A task is a goroutine that can be stopped by itself. The zero task has not been started.
type task struct {
	cancel context.CancelFunc
	ended  chan struct{}
}

func (t *task) start(ctx context.Context, run func(context.Context)) {
	if t.cancel == nil {
		ctx, t.cancel = context.WithCancel(ctx)
		t.ended = make(chan struct{})
		go func() {
			defer close(t.ended)
			run(ctx)
		}()
	}
}

func (t *task) stop() {
	if t.cancel != nil {
		t.cancel()
		<-t.ended
	}
}
