package engine

import (
	"context"
	"time"
)

const (
	// paceSlice is how long an operator's work runs before it looks for traffic to make way for.
	paceSlice = 10 * time.Millisecond
	// paceRest is how many times as long it then rests.
	paceRest = 4
	// paceTraffic is how many messages in a slice count as traffic.
	paceTraffic = 10
)

// A Pace keeps one step of an operator's work short, and to a fifth of one core while applications are busy.
type Pace struct {
	engine      *Engine
	step, slice time.Time // when they began
	traffic     uint64
}

// NewPace starts a step. It may be called anywhere.
func (e *Engine) NewPace() *Pace {
	now := time.Now()
	return &Pace{e, now, now, e.traffic.Load()}
}

// GoesOn rests if need be, and reports whether the step has time left. It must be called outside Do.
func (p *Pace) GoesOn(ctx context.Context) bool {
	worked := time.Since(p.slice)
	if worked < paceSlice {
		return ctx.Err() == nil
	}
	if p.engine.traffic.Load()-p.traffic >= paceTraffic {
		select {
		case <-time.After(min(worked*paceRest, StepTime)):
		case <-ctx.Done():
		}
	}
	p.slice, p.traffic = time.Now(), p.engine.traffic.Load()
	return p.slice.Sub(p.step) < StepTime && ctx.Err() == nil
}
