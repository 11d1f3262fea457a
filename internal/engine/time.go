package engine

import (
	"container/heap"
	"context"
	"time"
)

// tickEvery is how often an engine looks at its disk and tidies its points.
const tickEvery = time.Second

// timers is a heap of what the engine has to do later. Those that fall due together run in the order they were set.
type timers struct {
	due []timer
	set uint64
}

type timer struct {
	at    time.Time
	order uint64
	run   func()
}

func (t *timers) Len() int      { return len(t.due) }
func (t *timers) Swap(i, j int) { t.due[i], t.due[j] = t.due[j], t.due[i] }
func (t *timers) Push(x any)    { t.due = append(t.due, x.(timer)) }

func (t *timers) Less(i, j int) bool {
	a, b := &t.due[i], &t.due[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.order < b.order
}

func (t *timers) Pop() any {
	last := t.due[len(t.due)-1]
	t.due[len(t.due)-1] = timer{}
	t.due = t.due[:len(t.due)-1]
	return last
}

// After runs f inside Do, once d has passed.
func (e *Engine) After(d time.Duration, f func()) {
	e.timers.set++
	heap.Push(&e.timers, timer{e.now.Add(d), e.timers.set, f})
	if e.timers.due[0].order == e.timers.set {
		e.wakeTimers.Raise()
	}
}

// RunTimers is the timekeeper's step: it runs what is due, and says how long it is until more is. It must be called
// outside Do.
func (e *Engine) RunTimers() (next time.Duration) {
	e.Do(func() {
		for !e.timers.due[0].at.After(e.now) {
			heap.Pop(&e.timers).(timer).run()
		}
		next = e.timers.due[0].at.Sub(e.now)
	})
	return next
}

func (e *Engine) keepTimeUntil(ctx context.Context) {
	timer, disk := time.NewTimer(0), time.NewTicker(tickEvery)
	defer timer.Stop()
	defer disk.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-disk.C:
			if err := e.checkDisk(); err != nil {
				e.Do(func() { e.fail(err) })
			}
		case <-timer.C:
		case <-e.wakeTimers:
		}
		timer.Reset(e.RunTimers())
	}
}

// tick always has a timer set, so the heap is never empty.
func (e *Engine) tick() {
	e.After(tickEvery, e.tick)
	for _, o := range e.outbound {
		o.tick()
	}
	e.forgetUnusedQueues()
	e.Budget.SetKept(e.kept())
	e.set.Expire(e.Now())
	e.set.History.Tick(e.Now())
	e.askAboutPins("")
	e.forgetOldOrigins()
	if e.moveSubscriptions(); e.feedsStale {
		e.follow()
	}
	if e.Draining() || e.wasDraining {
		for c := range e.connected {
			c.Wake()
		}
	}
	e.wasDraining = e.Draining()
}
