package engine

import "context"

func (e *Engine) pageUntil(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.wakePager:
			// What is paged in may be written again, as delayed messages are.
			e.Throttle(ctx.Done())
			e.PageOnce(context.WithoutCancel(ctx))
		}
	}
}

// PageOnce is the pager's step: it reads one page that a list has asked for, if there is one. It must be called
// outside Do.
func (e *Engine) PageOnce(ctx context.Context) {
	e.mu.Lock()
	page := e.set.NextPage()
	e.mu.Unlock()
	if page == nil {
		return
	}
	err := page.Read(ctx, e.Store)
	e.Do(func() {
		if err == nil {
			err = e.set.Fill(page)
		}
		if err != nil {
			e.fail(err)
		}
	})
}

// An aside is work that must not be done under the lock, such as a selector's.
type aside struct{ work, then func() }

// Aside runs work outside Do, and then then inside.
func (e *Engine) Aside(work, then func()) {
	e.asides = append(e.asides, aside{work, then})
	e.wakeAsides.Raise()
}

func (e *Engine) workAsideUntil(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.wakeAsides:
			e.WorkAside()
		}
	}
}

// WorkAside is the step that does what has been set aside so far. It must be called outside Do.
func (e *Engine) WorkAside() {
	e.mu.Lock()
	asides := e.asides
	e.asides = nil
	e.mu.Unlock()
	for _, a := range asides {
		a.work()
	}
	e.Do(func() {
		for _, a := range asides {
			a.then()
		}
	})
}
