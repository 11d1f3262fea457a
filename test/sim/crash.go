package sim

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// PowerCut stops the engine now. Its peers are told nothing, and its disk keeps only what was synced.
func (e *Engine) PowerCut() {
	e.world.t.Helper()
	e.bury(e.cutPower(0)())
}

// PowerCutInSync is PowerCut between the next write and its sync, if one comes soon. Each block that is not synced
// survives with the given chance.
func (e *Engine) PowerCutInSync(percent int) {
	e.world.t.Helper()
	e.PowerCutInLaterSync(0, percent, 50*time.Millisecond)
}

// PowerCutInLaterSync is PowerCutInSync after sparing some syncs, for which it waits a while.
func (e *Engine) PowerCutInLaterSync(spared, percent int, while time.Duration) {
	e.world.t.Helper()
	cut, done := e.cutPowerAt(isLogSync, spared, percent)
	select {
	case <-done:
	case <-time.After(while):
	}
	e.bury(cut())
}

// PowerCutInStart starts a stopped engine, and cuts the power after it has made some changes to its disk.
func (e *Engine) PowerCutInStart(changes, percent int) {
	e.world.t.Helper()
	cut, _ := e.cutPowerAt(isChange, changes, percent)
	e.Start()
	e.host.kill()
	e.bury(cut())
}

// Kill is kill -9: its connections are reset, and its disk keeps all that was written.
func (e *Engine) Kill() {
	e.world.t.Helper()
	e.host.killProcess()
	e.bury(e.cutPower(100)())
}

// Pause is SIGSTOP as others see it: the engine's connections and commits stand still until Resume. Its timers run on.
func (e *Engine) Pause() {
	e.host.change(func() { e.host.paused = true })
	e.Disk.Stall()
}

// Resume ends a pause.
func (e *Engine) Resume() {
	e.host.change(func() { e.host.paused = false })
	e.Disk.Unstall()
}

// cutPower returns a function that cuts the power when it is first called, and returns what the disk had then.
func (e *Engine) cutPower(percent int) func() *vfs.MemFS {
	seed := e.world.Random()
	return sync.OnceValue(func() *vfs.MemFS {
		e.host.kill()
		return e.Disk.afterCrash(percent, seed)
	})
}

func (e *Engine) cutPowerAt(picks func(errorfs.Op) bool, spared, percent int) (cut func() *vfs.MemFS, done chan struct{}) {
	cut, done = e.cutPower(percent), make(chan struct{})
	e.Disk.setTrap(picks, spared, func() error {
		cut()
		close(done)
		return nil
	})
	return cut, done
}

// bury ends what is left of an engine that nobody can hear any more, and discards what it has written since.
func (e *Engine) bury(survived *vfs.MemFS) {
	e.world.t.Helper()
	_ = e.TryStop() // a write may have failed before the end
	e.Disk.files = survived
}
