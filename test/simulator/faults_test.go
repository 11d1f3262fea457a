package simulator

import (
	"context"
	"net"
	"slices"
	"time"

	"busway/test/sim"
	"busway/test/workload"
)

// A fault does its harm, and reports whether it could.
type fault struct {
	name   string
	inject func(*run) bool
}

var faults = []fault{
	{"torn write", (*run).tornWrite}, // first, as half of the runs have it
	{"power cut", (*run).powerCut},
	{"kill", (*run).kill},
	{"restart", (*run).restart},
	{"failed write", (*run).failedWrite},
	{"blackout", (*run).blackout},
	{"full disk", (*run).fullDisk},
	{"stalled disk", (*run).stalledDisk},
	{"pause", (*run).pause},
	{"clock step", (*run).clockStep},
	{"wipe", (*run).wipe},
	{"restore", (*run).restore},
	{"cut", (*run).cut},
	{"break", (*run).breakPath},
	{"silence", (*run).silence},
	{"one way", (*run).oneWay},
	{"half open", (*run).halfOpen},
	{"delay", (*run).delay},
	{"manager crash", (*run).managerCrash},
	{"link stop", (*run).stopLink},
	{"reload", (*run).reload},
	{"jobs", (*run).startJobs},
}

// A repair ends a fault when its time has come.
type repair struct {
	due time.Time
	do  func()
}

func (r *run) later(most time.Duration, do func()) {
	r.repairs = append(r.repairs, repair{time.Now().Add(r.upTo(most)), do})
	slices.SortStableFunc(r.repairs, func(a, b repair) int { return a.due.Compare(b.due) })
}

// pass lets time pass, and makes the repairs that fall due.
func (r *run) pass(d time.Duration) {
	end := time.Now().Add(d)
	for len(r.repairs) > 0 && !r.repairs[0].due.After(end) {
		r.repairNext()
	}
	time.Sleep(time.Until(end))
}

func (r *run) repairNext() {
	next := r.repairs[0]
	r.repairs = r.repairs[1:]
	time.Sleep(time.Until(next.due))
	next.do()
}

// injectFaults uses only some kinds in each run, since a fault that takes promises away hides what the others do.
func (r *run) injectFaults() {
	var kinds []fault
	for range 2 + r.random.IntN(5) {
		kinds = append(kinds, pick(r, faults...))
	}
	if r.chance(50) {
		kinds = append(kinds, faults[0], faults[0])
	}
	for range 3 + r.random.IntN(pick(r, 6, 6, 6, 6, 20)) {
		r.pass(r.upTo(3 * time.Second))
		before := r.chance(70)
		if before {
			r.nudge()
			r.pass(r.upTo(200 * time.Millisecond))
		}
		for range 5 {
			if f := pick(r, kinds...); f.inject(r) {
				r.tally[f.name]++
				break
			}
		}
		if !before {
			r.nudge()
		}
	}
}

// nudge puts messages on their way, for a fault to meet.
func (r *run) nudge() {
	if r.apps.Nudge(); r.manager != nil {
		r.manager.put()
	}
}

func (r *run) heal() {
	for len(r.repairs) > 0 {
		r.repairNext()
	}
	time.Sleep(time.Until(time.Unix(0, r.strandedUntil)))
	r.endReloads()
	r.await("the engines meet again", r.connected)
	if r.apps.Calm(); r.lostHistory && r.plan.HasTopics() {
		time.Sleep(r.plan.IdleTimeout + 20*time.Second) // for subscribers to give up on their connections, and subscribe again
	}
	if r.reloaded && r.plan.HasTopics() {
		time.Sleep(5 * time.Second) // for subscriptions to finish moving: go-amqp does not report a refusal to unsubscribe
	}
	r.history.Healed()
}

func (r *run) dial(ctx context.Context, to *workload.Engine) (net.Conn, error) {
	return r.machines[to.Name].Socket(ctx)
}

// path picks two machines that talk to each other, in either order.
func (r *run) path() (a, b string) {
	end := r.victim().Name
	p := [2]string{sim.Apps, end}
	if paths := slices.DeleteFunc(r.plan.Paths(), func(p [2]string) bool { return !slices.Contains(p[:], end) }); len(paths) > 0 && r.chance(85) {
		p = pick(r, paths...)
	}
	if r.chance(50) {
		return p[0], p[1]
	}
	return p[1], p[0]
}

// harmPath does something to a path, and heals that later.
func (r *run) harmPath(what string, harm func(a, b string)) bool {
	a, b := r.path()
	r.history.Note("%s to %s: %s", a, b, what)
	harm(a, b)
	r.later(8*time.Second, func() {
		r.history.Note("%s to %s: healed", a, b)
		r.Net.Heal(a, b)
	})
	return true
}

func (r *run) cut() bool {
	return r.harmPath("to be cut within a write", func(a, b string) { r.Net.CutAfter(a, b, r.random.IntN(pick(r, 50, 500, 5000))) })
}

func (r *run) breakPath() bool { return r.harmPath("reset, and refused", r.Net.Break) }
func (r *run) silence() bool   { return r.harmPath("silent", r.Net.Silence) }
func (r *run) oneWay() bool    { return r.harmPath("silent in that direction", r.Net.Mute) }

func (r *run) halfOpen() bool {
	a, b := r.path()
	moment, while := r.upTo(200*time.Millisecond), r.upTo(8*time.Second)
	r.history.Note("%s to %s: reset at the first end in %v; what was written arrives %v after that", a, b, moment, while)
	r.Net.Strand(a, b, moment, while)
	r.strandedUntil = max(r.strandedUntil, time.Now().Add(moment+while).UnixNano())
	return true
}

func (r *run) delay() bool {
	a, b := r.path()
	latency, rate := r.upTo(time.Second), pick[int64](r, 0, 20_000)
	r.history.Note("%s to %s: %v each way, at %d bytes a second", a, b, latency, rate)
	r.Net.SetLatency(a, b, latency)
	if r.Net.SetBandwidth(a, b, rate); rate > 0 && (a == sim.Apps || b == sim.Apps) {
		r.strandedUntil = max(r.strandedUntil, time.Now().Add(time.Minute).UnixNano())
	}
	r.later(8*time.Second, func() {
		r.Net.SetLatency(a, b, r.upTo(usualLatency))
		r.Net.SetBandwidth(a, b, 0)
	})
	return true
}
