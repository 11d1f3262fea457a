package netns

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"testing"
	"time"

	"busway/test/audit"
	"busway/test/rig"
	"busway/test/workload"
)

var (
	firstSeed = flag.Uint64("seed", 6, "the first seed")
	duration  = flag.Duration("for", 0, "begin long rounds until this much time has passed, instead of playing a short one")
	withJMS   = flag.Bool("jms", false, "have Qpid JMS take part")
)

// How long the faults of a round go on for.
const shortRound, longRound = 8 * time.Second, 50 * time.Second

// patience bounds each step after the faults. TCP alone can take two minutes to try a silent path again.
const patience = 4 * time.Minute

var idleTimeout = regexp.MustCompile(`idle-timeout: \w+`)

func TestMain(m *testing.M) { rig.Main(m) }

// A round is one seed's. The seed fixes the plan, but not what the faults hit.
type round struct {
	*rig.Rig
	t       *testing.T
	random  *rand.Rand
	plan    *workload.Plan
	apps    *workload.Apps
	jms     *jms // nil if it takes no part
	history *audit.History
	tally   tally

	operator    *operator
	appsMachine *machine
	engines     map[string]*engine
	length      time.Duration
	repairs     []repair
}

// A tally counts what the rounds have done, by kind.
type tally map[string]int

func TestRealProcessesKeepTheirPromises(t *testing.T) {
	needNamespaces(t)
	if *withJMS {
		rig.NeedTools(t, "java")
		must(t, rig.CompileJava())
	}
	total, length, start := tally{}, shortRound, time.Now()
	if *duration > 0 {
		length = longRound
	}
	for seed := *firstSeed; seed == *firstSeed || time.Since(start) < *duration; seed++ {
		if total["rounds"]++; !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { play(t, seed, length, total) }) {
			total["failed rounds"]++
		}
	}
	t.Logf("tally after %v: %v", time.Since(start).Round(time.Second), total)
	if !t.Failed() && total["packets harmed"] == 0 {
		t.Error("the firewalls have harmed no packet")
	}
}

func play(t *testing.T, seed uint64, length time.Duration, total tally) {
	random := rand.New(rand.NewPCG(seed, 2))
	plan := workload.NewPlan(random, workload.Options{Address: address, Admin: true, Smallest: 3})
	r := &round{t: t, random: random, plan: plan, history: audit.New(), tally: total, length: length}
	busFile := plan.BusFile()
	if length == shortRound { // it has no time to wait for half-open connections
		busFile = idleTimeout.ReplaceAllString(busFile, "idle-timeout: 2s")
	}
	if *withJMS {
		r.jms = newJMS(r)
		busFile = r.jms.addQueues(busFile)
	}
	var violations []audit.Violation
	defer func() {
		if t.Failed() {
			t.Logf("repeat with: go test ./test/netns -seed %d -for %v -jms=%v\n%s\n%s", seed, min(*duration, time.Second), *withJMS,
				busFile, r.history.Story(violations))
		}
	}()
	r.setUp(busFile)
	r.work()
	if violations = r.history.Check(); len(violations) > 0 {
		t.Errorf("broken promise: %v", violations[0])
	}
	r.patiently(r.apps.Unsubscribe)
	r.await("every resource returns to its baseline", r.atBaseline)
	r.count()
}

func (r *round) setUp(busFile string) {
	network := newNetwork(r.t)
	r.operator, r.appsMachine = newOperator(network.operator), network.add("the applications", appsMachine)
	r.engines = map[string]*engine{}
	for _, e := range r.plan.Engines {
		r.engines[e.Name] = &engine{machine: network.add(e.Name, e.Machine), started: time.Now()}
	}
	r.Rig = rig.New(r.t, busFile)
	r.Place = func(name string, start func() error) error { return r.engines[name].within(start) }
	r.StartAll()
	r.await("the engines meet", r.connected)
	r.takeBaseline()
	r.apps = &workload.Apps{Plan: r.plan, History: r.history, Pace: 200 * time.Millisecond, Burst: 8,
		Dial: func(ctx context.Context, to *workload.Engine) (net.Conn, error) {
			return r.appsMachine.dial(ctx, "tcp", address(to.Machine, workload.AMQPPort))
		}}
	r.patiently(r.apps.Subscribe)
	// Subscribing waits only so long for an engine that is slow. One that answers this has caught up.
	r.await("every engine answers", r.connected)
}

// work runs the applications through the faults, and on until nothing is left for them.
func (r *round) work() {
	r.apps.Start(r.t.Context())
	defer r.apps.Stop()
	if r.jms != nil {
		r.jms.start()
		defer r.jms.stop()
	}
	r.injectFaults()
	r.heal()
	if r.apps.Finish(); r.jms != nil {
		r.jms.finish()
	}
	r.await("every backlog drains", r.drained)
}

func (r *round) count() {
	counts, harmed := r.history.Counts(), r.appsMachine.harmed()
	for _, e := range r.engines {
		harmed += e.harmed()
	}
	r.t.Logf("%d engines in %d buses: %+v", len(r.plan.Engines), len(r.plan.Buses), counts)
	r.tally["packets harmed"] += harmed
	r.tally["confirmed"] += counts.Confirmed
	r.tally["delivered"] += counts.Delivered
	r.tally["committed"] += counts.Committed
}

func (r *round) patiently(step func(context.Context) error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	must(r.t, step(ctx))
}

// await waits until nothing stands in the way.
func (r *round) await(what string, obstacle func() error) {
	for start, step := time.Now(), 50*time.Millisecond; ; step = min(2*step, 500*time.Millisecond) {
		r.CheckAlive()
		if err := obstacle(); err == nil {
			r.history.Note("%s", what)
			if took := time.Since(start); took > 10*time.Second {
				r.t.Logf("it is %v until %s", took.Round(time.Second), what)
			}
			return
		} else if time.Since(start) > patience {
			r.t.Fatalf("broken promise: it never happens that %s: %v", what, err)
		}
		time.Sleep(step)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pick[T any](r *round, from ...T) T { return from[r.random.IntN(len(from))] }
