package simulator

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"busway/test/audit"
	"busway/test/sim"
	"busway/test/workload"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 40, "how many seeds to run")
)

// patience is how much simulated time each step after the faults may take.
const patience = 5 * time.Minute

// A run is one seed's.
type run struct {
	*sim.World
	t       *testing.T
	random  *rand.Rand
	plan    *workload.Plan
	apps    *workload.Apps
	history *audit.History
	tally   tally

	machines   map[string]*machine
	manager    *manager // nil if the plan has none
	repairs    []repair
	lastVictim *machine
	// lostHistory says that a store has been wiped or restored.
	lostHistory bool
	reloaded    bool
	// strandedUntil is when the last bytes of a connection that has ended arrive, in Unix nanoseconds.
	strandedUntil int64
}

// A tally counts what the runs have done, by kind.
type tally map[string]int

// String is for scripts/simulate to add up.
func (t tally) String() string {
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(t)) {
		counts = append(counts, fmt.Sprint(kind, "=", t[kind]))
	}
	return strings.Join(counts, ",")
}

func TestRandomBusesKeepTheirPromises(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // each run starts with a collection anyway
	total := tally{}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { simulate(t, seed, total) })
	}
	t.Log("tally:", total)
}

func simulate(t *testing.T, seed uint64, total tally) {
	random := rand.New(rand.NewPCG(seed, 1))
	plan := workload.NewPlan(random, workload.Options{Operated: true, MQ: true,
		Address: func(machine, port int) string { return fmt.Sprintf("127.0.0.%d:%d", machine, port) }})
	busFile := plan.BusFile()
	sim.RunSeed(t, seed, busFile, func(t *testing.T, w *sim.World) {
		r := &run{World: w, t: t, random: random, plan: plan, history: audit.New(), tally: total, machines: map[string]*machine{}}
		var violations []audit.Violation
		defer func() {
			if t.Failed() {
				t.Logf("repeat with: go test ./test/simulator -run Random -seed %d -seeds 1 -count 20\n%s\n%s", seed, busFile, r.history.Story(violations))
			}
		}()
		r.play()
		if violations = r.history.Check(); len(violations) > 0 {
			t.Errorf("broken promise: %v", violations[0])
		}
		if !r.lostHistory && strings.Contains(w.Log(), "lost history") {
			t.Error("broken promise: a store that has lost nothing is taken for one that has")
		}
		counts := r.history.Counts()
		total["runs"]++
		total["confirmed"] += counts.Confirmed
		total["delivered"] += counts.Delivered
		total["committed"] += counts.Committed
	})
}

func (r *run) play() {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	r.setUpMachines()
	if r.plan.Manager != nil {
		r.manager = newManager(r)
		defer r.manager.end()
	}
	r.apps = &workload.Apps{Plan: r.plan, History: r.history, Pace: 4 * time.Second, Burst: 4, Dial: r.dial}
	r.await("the engines meet", r.connected)
	r.patiently(r.apps.Subscribe)
	r.letInterestsSpread()

	r.apps.Start(ctx)
	defer r.apps.Stop()
	r.injectFaults()
	r.heal()
	r.apps.Finish()
	r.await("every backlog drains", r.drained)
	r.apps.Stop()
	r.await("every consumer goes", r.unused)
	r.patiently(r.apps.Unsubscribe)
	r.await("every resource returns to its baseline", r.atBaseline)
}

// letInterestsSpread waits for new subscriptions to be known on every bus.
func (r *run) letInterestsSpread() { time.Sleep(time.Second) }

func (r *run) patiently(step func(context.Context) error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	if err := step(ctx); err != nil {
		r.t.Fatalf("broken promise: %v", err)
	}
}

// await lets time pass until nothing stands in the way.
func (r *run) await(what string, obstacle func() string) {
	for start, step := time.Now(), 50*time.Millisecond; ; step = min(2*step, 2*time.Second) {
		time.Sleep(step)
		if left := obstacle(); left == "" {
			return
		} else if time.Since(start) > patience {
			r.t.Fatalf("broken promise: it never happens that %s: %s", what, left)
		}
	}
}

func (r *run) chance(percent int) bool { return r.random.IntN(100) < percent }

// upTo returns a time that is as likely to be of one magnitude as of the two below.
func (r *run) upTo(most time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(most) / pick[int64](r, 1, 8, 64)))
}

func pick[T any](r *run, from ...T) T { return from[r.random.IntN(len(from))] }
