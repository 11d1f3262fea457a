package engine

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"busway/internal/store"
	"busway/internal/wake"
)

const (
	// lazyCommit is how long changes that nobody waits for, such as acknowledgements, may wait for a sync to ride.
	lazyCommit = 10 * time.Millisecond
	// maxBatchBytes is the size of the open batch at which doors stop reading.
	maxBatchBytes = 2 << 20
	// checkDiskEvery is how many bytes may be written between two looks at the free space.
	checkDiskEvery = 16 << 20
)

type commitState struct {
	// lagSince is when the oldest work that is not durable began, and openSince when that in the open batch did.
	// They are 0 if there is none that matters.
	lagSince, openSince int64

	// crowded is set while the open batch is full. Doors then stop reading, until uncrowded is closed.
	crowded   atomic.Bool
	uncrowded chan struct{}
	bulk      chan struct{} // has a value for each door whose turn it is

	unchecked int // bytes committed since the free space was checked; the committer's own
}

// Serve commits, pages and keeps time until ctx ends or the store fails. Then it commits what is left. The doors
// should be closed first. It must be called outside Do.
func (e *Engine) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	helpers.Go(func() { e.pageUntil(ctx) })
	helpers.Go(func() { e.keepTimeUntil(ctx) })
	helpers.Go(func() { e.workAsideUntil(ctx) })
	helpers.Go(func() { e.handOverUntil(ctx) })
	err := e.commitUntil(ctx)
	stop()
	helpers.Wait()
	if err != nil {
		return err
	}
	return e.CommitOnce(context.WithoutCancel(ctx))
}

// commitUntil commits whatever gathered during the last sync.
func (e *Engine) commitUntil(ctx context.Context) error {
	uninterrupted := context.WithoutCancel(ctx)
	lazy := time.NewTimer(lazyCommit)
	defer lazy.Stop()
	for waiting := false; ; {
		due := false
		select {
		case <-ctx.Done():
			return nil
		case <-lazy.C:
			due, waiting = true, false
		case <-e.wakeCommitter:
		}
		e.mu.Lock()
		urgency, failed := e.journal.Urgency(), e.failure != nil
		e.mu.Unlock()
		switch {
		case failed || urgency == store.Now || urgency == store.Lazy && due:
			if err := e.CommitOnce(uninterrupted); err != nil {
				return err
			}
		case urgency == store.Lazy && !waiting:
			waiting = true
			lazy.Reset(lazyCommit)
		}
	}
}

// CommitOnce is the committer's step: it swaps the open batch, commits it without the lock, and then lets go whatever
// waited for it. A failed commit is never retried. It must be called outside Do, and not beside Serve.
func (e *Engine) CommitOnce(ctx context.Context) error {
	var batch *store.Batch
	var err error
	e.Do(func() {
		if err = e.failure; err != nil {
			return
		}
		batch = e.journal.Seal()
		if e.openSince = 0; e.lagSince == 0 {
			e.lagSince = e.Now()
		}
		if e.crowded.Swap(false) {
			close(e.uncrowded)
		}
	})
	if err != nil {
		return err
	}
	if e.unchecked += batch.Size(); len(batch.Ops) > 0 {
		err = e.Store.Commit(ctx, batch)
	}
	e.Do(func() {
		if err != nil {
			e.fail(fmt.Errorf("a write to the store failed, and nothing in it was confirmed: %w", err))
			err = e.failure
			return
		}
		e.journal.Synced()
		e.lagSince = e.openSince
	})
	if err == nil && e.unchecked >= checkDiskEvery {
		e.unchecked = 0
		return e.checkDisk()
	}
	return err
}

// A Watch wakes a door when a commit that it waits for is durable.
type Watch struct {
	Wake   func()
	joined store.Commit
}

type watching Watch

func (w *watching) Seal(*store.Batch) {}
func (w *watching) Synced()           { w.Wake() }

// Pending returns the commit that has the changes made so far.
func (e *Engine) Pending() store.Commit { return e.journal.Open() }

// Durable returns the last commit that is on disk.
func (e *Engine) Durable() store.Commit { return e.journal.Durable() }

// Await hurries the pending commit, and wakes w when it is durable.
func (e *Engine) Await(w *Watch) { e.journal.Join((*watching)(w), &w.joined, store.Now) }

// afterCommit calls f once the given commit is durable: at once, if it is.
func (e *Engine) afterCommit(c store.Commit, f func()) {
	if c <= e.journal.Durable() {
		f()
	} else {
		e.journal.WhenDurable(f)
	}
}

// Throttle waits, outside Do, while the disk is behind or until done is closed. A door calls it before each read.
func (e *Engine) Throttle(done <-chan struct{}) {
	for e.crowded.Load() {
		e.mu.Lock()
		uncrowded := e.uncrowded
		e.mu.Unlock()
		select {
		case <-uncrowded:
		case <-done:
			return
		}
	}
}

// InTurn runs handle, outside Do, for a door that has read a lot. A few run at once, in the order of their coming, so a
// batch does not outgrow its limit by a read from every connection. Once done is closed, handle runs without a turn.
func (e *Engine) InTurn(done <-chan struct{}, handle func()) {
	select {
	case e.bulk <- struct{}{}:
		defer func() { <-e.bulk }()
		e.Throttle(done)
	case <-done:
	}
	handle()
}

// Durably runs f inside Do, and waits until all that has changed so far is on disk. If ctx ends first, that may still
// come about. It must be called outside Do.
func (e *Engine) Durably(ctx context.Context, f func()) error {
	var synced <-chan struct{}
	e.Do(func() {
		f()
		synced = e.Synced()
	})
	return wake.Wait(ctx, synced)
}

// Synced hurries the pending commit, and returns a channel that is closed once it is durable.
func (e *Engine) Synced() <-chan struct{} {
	synced := make(chan struct{})
	e.journal.WhenDurable(func() { close(synced) })
	return synced
}
