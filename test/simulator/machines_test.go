package simulator

import (
	"fmt"
	"slices"
	"time"

	"busway/internal/admin/api"
	"busway/test/sim"
	"busway/test/workload"
)

const (
	usualLatency    = 40 * time.Millisecond
	usualCommitTime = 30 * time.Millisecond
	// earlyConfirmation is how far syncs may be behind for a reliable-persistent message to be confirmed.
	earlyConfirmation = 100 * time.Millisecond
)

// A machine is an engine's, with what has been done to it.
type machine struct {
	*sim.Engine
	skew time.Duration
	// doomed says that it is already set to stop, or to have its disk replaced.
	doomed bool
	// stalledSince is when its disk first stalled in this start.
	stalledSince time.Time
}

func (r *run) setUpMachines() {
	skewed := r.chance(30)
	for _, e := range r.plan.Engines {
		m := &machine{Engine: r.Engine(e.Name)}
		r.machines[e.Name] = m
		m.Disk.SetCommitTime(time.Microsecond + r.upTo(usualCommitTime))
		r.Net.SetLatency(sim.Apps, e.Name, r.upTo(usualLatency))
		if skewed {
			m.setClock(r, r.upTo(time.Hour))
		}
	}
	for _, p := range r.plan.Paths() {
		r.Net.SetLatency(p[0], p[1], r.upTo(usualLatency))
	}
}

func (m *machine) setClock(r *run, skew time.Duration) {
	r.history.Note("%s: its clock is %v ahead", m.Name, skew)
	m.skew = skew
	m.SetClockSkew(skew)
}

// victim mostly picks the same machine, since faults find most when they meet.
func (r *run) victim() *machine {
	if r.lastVictim == nil || r.chance(40) {
		r.lastVictim = r.machines[pick(r, r.plan.Engines...).Name]
	}
	return r.lastVictim
}

// onMachine does something to a running engine, if the one that it picks is.
func (r *run) onMachine(what string, harm func(*machine)) bool {
	m := r.victim()
	if !m.Running() || m.doomed {
		return false
	}
	r.history.Note("%s: %s", m.Name, what)
	harm(m)
	return true
}

// startLater starts a stopped engine again. record tells the history what it has lost.
func (r *run) startLater(m *machine, record func()) {
	r.later(8*time.Second, func() {
		if r.chance(10) {
			m.setClock(r, m.skew-r.upTo(20*time.Second))
		}
		if r.chance(15) {
			r.history.Note("%s: a power cut while it starts", m.Name)
			r.tally["power cut in a start"]++
			m.PowerCutInStart(r.random.IntN(50), pick(r, 0, 50, 100))
		}
		record()
		m.doomed, m.stalledSince = false, time.Time{}
		m.Start()
	})
}

func (r *run) crash(m *machine, how func()) {
	since := time.Now()
	if !m.stalledSince.IsZero() {
		since = m.stalledSince
	}
	how()
	r.startLater(m, func() { r.history.Crashed(m.Name, since.Add(-earlyConfirmation)) })
}

func (r *run) powerCut() bool {
	return r.onMachine("a power cut", func(m *machine) { r.crash(m, m.PowerCut) })
}

// tornWrite aims at the moments that matter most: those of a commit that is on the disk, or partly so, and not yet answered.
func (r *run) tornWrite() bool {
	return r.onMachine("a power cut is to come within a sync", func(m *machine) {
		r.nudge()
		r.crash(m, func() {
			m.PowerCutInLaterSync(r.random.IntN(5), pick(r, 0, 50, 100, 100), 300*time.Millisecond)
			r.history.Note("%s: the power cut", m.Name)
		})
	})
}

func (r *run) kill() bool { return r.onMachine("kill -9", func(m *machine) { r.crash(m, m.Kill) }) }

func (r *run) blackout() (struck bool) {
	for _, e := range r.plan.Engines {
		if m := r.machines[e.Name]; m.Running() && !m.doomed {
			r.history.Note("%s: a power cut", m.Name)
			r.crash(m, m.PowerCut)
			struck = true
		}
	}
	return struck
}

func (r *run) restart() bool {
	return r.onMachine("a clean stop", func(m *machine) {
		m.Stop()
		r.startLater(m, func() { r.history.Restarted(m.Name) })
	})
}

// failedWrite leaves the engine to stop by itself. Whether it has or not, its machine is then restarted.
func (r *run) failedWrite() bool {
	return r.onMachine("a write or a sync is to fail", func(m *machine) {
		m.AwaitOperators(0)
		m.Disk.FailWrite(r.random.IntN(4))
		m.doomed = true
		r.stall(m)
		r.later(2*time.Second, func() { r.crash(m, pick(r, m.PowerCut, m.Kill)) })
	})
}

func (r *run) stall(m *machine) {
	if m.stalledSince.IsZero() {
		m.stalledSince = time.Now()
	}
}

func (r *run) fullDisk() bool {
	return r.onMachine("its disk is full", func(m *machine) {
		m.Disk.SetFree(pick[uint64](r, 200<<20, 1<<20))
		r.later(20*time.Second, func() { m.Disk.SetFree(50 << 30) })
	})
}

func (r *run) stalledDisk() bool {
	return r.onMachine("its disk stalls", func(m *machine) {
		r.stall(m)
		m.Disk.Stall()
		r.later(8*time.Second, m.Disk.Unstall)
	})
}

func (r *run) pause() bool {
	return r.onMachine("a pause", func(m *machine) {
		r.stall(m)
		m.Pause()
		r.later(8*time.Second, m.Resume)
	})
}

// clockStep only goes forwards. A bubble has no monotonic clock for timers to keep to, so a step back waits for a start.
func (r *run) clockStep() bool {
	return r.onMachine("its clock steps", func(m *machine) { m.setClock(r, m.skew+r.upTo(10*time.Minute)) })
}

// replaceDisk spares the gateway to MQ, whose channels would need an operator's reset, and a bus whose subscriptions may
// move, where an operator might have to delete a second one of the same name.
func (r *run) replaceDisk(what string, prepare func(*machine) (replace func())) (done bool) {
	m := r.victim()
	if !m.Running() || m.doomed || r.plan.Manager != nil && r.plan.Manager.Gateway.Name == m.Name {
		return false
	}
	if i := slices.IndexFunc(r.plan.Engines, func(e *workload.Engine) bool { return e.Name == m.Name }); r.plan.Engines[i].Bus.Restless && r.plan.HasTopics() {
		return false
	}
	r.history.Note("%s: %s", m.Name, what)
	replace := prepare(m)
	if replace == nil {
		return false
	}
	m.doomed, r.lostHistory = true, true
	r.later(4*time.Second, func() {
		r.nudge()
		time.Sleep(r.upTo(200 * time.Millisecond))
		r.history.Note("%s: a power cut", m.Name)
		m.PowerCut()
		replace()
	})
	return true
}

func (r *run) wipe() bool {
	return r.replaceDisk("its disk is to be lost", func(m *machine) func() {
		return func() {
			m.Disk.Wipe()
			r.startLater(m, func() { r.history.Wiped(m.Name) })
		}
	})
}

func (r *run) restore() bool {
	if r.chance(50) {
		return r.restoreBackup()
	}
	return r.replaceDisk("a snapshot of its disk", func(m *machine) func() {
		copied, image := time.Now(), m.Disk.Snapshot()
		return func() {
			m.Disk.Restore(image)
			r.startLater(m, func() { r.history.Restored(m.Name, "the snapshot", copied) })
		}
	})
}

func (r *run) restoreBackup() bool {
	return r.replaceDisk("a backup", func(m *machine) func() {
		if !m.stalledSince.IsZero() {
			return nil // nothing would repair it meanwhile
		}
		copied, dir := time.Now(), fmt.Sprint("/backup-", r.random.Uint32())
		report, _ := m.Admin().Backup(r.t.Context(), api.Backup{Dir: dir}) // other engines may be down
		for _, e := range report.Engines {
			if e.Name == m.Name && e.Error == "" && len(e.Lines) > 0 {
				return func() {
					m.Data = dir
					r.startLater(m, func() { r.history.Restored(m.Name, "the backup", copied) })
				}
			}
		}
		return nil
	})
}
