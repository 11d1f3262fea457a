package netns

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"busway/internal/admin/api"
)

// A fault does its harm, and reports whether it could.
type fault struct {
	name   string
	inject func(*round) bool
}

var faults = []fault{
	{"partition", (*round).partition},
	{"one-way partition", (*round).oneWay},
	{"packet loss", (*round).packetLoss},
	{"reset", (*round).reset},
	{"kill -9", (*round).kill},
	{"SIGSTOP", (*round).freeze},
	{"SIGTERM", (*round).terminate},
	{"SIGHUP", (*round).hangUp},
	{"link stop", (*round).stopLink},
}

// An engine is a machine, with what has been done to its process.
type engine struct {
	*machine
	down, frozen bool
	started      time.Time
	goroutines   int // before there was any work
}

func (e *engine) answers() bool { return !e.down && !e.frozen }

// injectFaults deals the kinds from a shuffled pack, so that even a short round meets them all.
func (r *round) injectFaults() {
	for end := time.Now().Add(r.length); ; {
		for _, i := range r.random.Perm(len(faults)) {
			if r.pass(r.upTo(min(r.length/8, 4*time.Second))); time.Now().After(end) {
				return
			}
			r.apps.Nudge()
			r.pass(r.upTo(20 * time.Millisecond))
			if faults[i].inject(r) {
				r.tally[faults[i].name]++
			}
		}
	}
}

// upTo returns a time that is as likely to be of one magnitude as of the two below.
func (r *round) upTo(most time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(most) / pick[int64](r, 1, 4, 16)))
}

// A repair ends a fault when its time has come.
type repair struct {
	due time.Time
	do  func()
}

func (r *round) longestFault() time.Duration { return min(r.length/2, 12*time.Second) }

func (r *round) later(do func()) { r.after(r.upTo(r.longestFault()), do) }

func (r *round) after(d time.Duration, do func()) {
	r.repairs = append(r.repairs, repair{time.Now().Add(d), do})
	slices.SortStableFunc(r.repairs, func(a, b repair) int { return a.due.Compare(b.due) })
}

// pass lets time pass, and makes the repairs that fall due.
func (r *round) pass(d time.Duration) {
	end := time.Now().Add(d)
	for len(r.repairs) > 0 && !r.repairs[0].due.After(end) {
		time.Sleep(time.Until(r.repairs[0].due))
		r.repairNext()
	}
	time.Sleep(time.Until(end))
	r.CheckAlive()
}

func (r *round) repairNext() {
	next := r.repairs[0]
	r.repairs = r.repairs[1:]
	next.do()
}

func (r *round) heal() {
	for len(r.repairs) > 0 {
		r.repairNext()
	}
	r.await("the engines meet again", r.connected)
	r.apps.Calm()
	r.history.Healed()
}

func (r *round) anyEngine() *engine { return r.engines[pick(r, r.plan.Engines...).Name] }

// harmPath picks two machines that talk to each other, in either order, and harms what the first sends or what both do.
func (r *round) harmPath(what string, percent int, verdict string, bothWays bool) bool {
	a, b := r.appsMachine, r.anyEngine().machine
	if r.random.IntN(3) > 0 {
		path := pick(r, r.plan.Paths()...)
		a, b = r.engines[path[0]].machine, r.engines[path[1]].machine
	}
	if pick(r, true, false) {
		a, b = b, a
	}
	r.history.Note("%s to %s: %s", a.name, b.name, what)
	undos := []func(){b.harm(a, percent, verdict)}
	if bothWays {
		undos = append(undos, a.harm(b, percent, verdict))
	}
	lasts := r.upTo(r.longestFault())
	if percent < 100 { // a short spell might lose nothing
		lasts = r.longestFault()
	}
	r.after(lasts, func() {
		for _, undo := range undos {
			undo()
		}
		r.history.Note("%s to %s: no longer %s", a.name, b.name, what)
	})
	return true
}

func (r *round) partition() bool { return r.harmPath("silent both ways", 100, drop, true) }
func (r *round) oneWay() bool    { return r.harmPath("silent in that direction", 100, drop, false) }

// reset tells only the sender, so it leaves connections half open.
func (r *round) reset() bool { return r.harmPath("answered with resets", 100, reset, false) }

func (r *round) packetLoss() bool {
	percent := 1 + r.random.IntN(30)
	return r.harmPath(fmt.Sprintf("losing %d%% of packets both ways", percent), percent, drop, true)
}

// onEngine does something to an engine that answers, if there is one.
func (r *round) onEngine(what string, harm func(*engine)) bool {
	for _, i := range r.random.Perm(len(r.plan.Engines)) {
		if e := r.engines[r.plan.Engines[i].Name]; e.answers() {
			r.history.Note("%s: %s", e.name, what)
			harm(e)
			return true
		}
	}
	return false
}

// startLater starts a stopped engine again. record tells the history what it has lost.
func (r *round) startLater(e *engine, record func()) {
	e.down = true
	r.later(func() {
		record()
		e.down, e.started = false, time.Now()
		r.Start(e.name)
	})
}

// kill excuses any reliable-persistent message that the process confirmed: nothing outside it can tell how long a busy
// machine held up its last sync.
func (r *round) kill() bool {
	return r.onEngine("kill -9", func(e *engine) {
		r.Kill(e.name)
		r.startLater(e, func() { r.history.Crashed(e.name, e.started) })
	})
}

func (r *round) terminate() bool {
	return r.onEngine("SIGTERM", func(e *engine) {
		if state := r.Signal(e.name, syscall.SIGTERM); !state.Success() {
			r.t.Fatalf("%s does not stop cleanly: %v", e.name, state)
		}
		r.startLater(e, func() { r.history.Restarted(e.name) })
	})
}

func (r *round) freeze() bool {
	return r.onEngine("SIGSTOP", func(e *engine) {
		r.Notify(e.name, syscall.SIGSTOP)
		e.frozen = true
		r.later(func() {
			r.history.Note("%s: SIGCONT", e.name)
			r.Notify(e.name, syscall.SIGCONT)
			e.frozen = false
		})
	})
}

func (r *round) hangUp() bool {
	return r.onEngine("SIGHUP", func(e *engine) { r.Notify(e.name, syscall.SIGHUP) })
}

func (r *round) stopLink() bool {
	if len(r.plan.Links) == 0 {
		return false
	}
	l, end := pick(r, r.plan.Links...), r.random.IntN(2)
	gateway, foreign := l.Gateways[end].Name, l.Gateways[1-end].Bus.Name
	if !r.actOnLink(gateway, foreign, api.LinkStop) {
		return false
	}
	r.later(func() { r.actOnLink(gateway, foreign, api.LinkStart) }) // connected makes up for one that fails
	return true
}
