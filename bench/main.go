// Command bench runs one checked load through Busway and through other brokers, side by side on loopback, and prints
// their rates. It owns installing, starting and stopping them, and must not know how Busway works inside.
//
// Run it from the repository: go run ./bench --help
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

// A plan is what to measure.
type plan struct {
	rows     []row
	systems  []*system
	rounds   int
	duration time.Duration
	warmUp   bool

	depth   int           // messages in the correlation row's large queue
	backlog uint64        // bytes
	sites   int           // that dial the hub
	idle    time.Duration // for which the hub is watched
	data    string        // the folder for the systems' stores
	steady  time.Duration // for which the steady row sends
}

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	rowName, systemName := func(r row) string { return r.name }, func(s *system) string { return s.name }
	var p plan
	usual := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.optional })
	optional := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.optional })
	rowNames := pflag.StringSlice("rows", names(usual, rowName), "the rows to measure; further ones are "+strings.Join(names(optional, rowName), ", "))
	systemNames := pflag.StringSlice("systems", names(systems, systemName), "the systems to measure")
	pflag.IntVar(&p.rounds, "rounds", 5, "runs of each system in each row")
	pflag.DurationVar(&p.duration, "duration", 1500*time.Millisecond, "how long each run should last")
	pflag.BoolVar(&p.warmUp, "warm-up", true, "bring each system to full speed first; without it, figures are unfair")
	pflag.IntVar(&p.depth, "depth", 1_000_000, "messages in the large queue of the correlation row, and in the larger size of the corners")
	backlog := pflag.String("backlog", "5GB", "`size` of each backlog in the backlog, outage and search rows")
	pflag.IntVar(&p.sites, "sites", 400, "buses that dial the hub in the hub row")
	pflag.DurationVar(&p.idle, "idle", 20*time.Second, "how long the hub row watches the idle hub")
	pflag.DurationVar(&p.steady, "steady", 10*time.Minute, "how long the steady row should last")
	chart := pflag.String("chart", "", "write an SVG chart of the ratios to this `file`")
	pflag.StringVar(&p.data, "data", os.TempDir(), "where the systems keep their messages; it must be a real disk")
	pflag.Parse()
	if p.rows, err = choose(rows, rowName, *rowNames); err != nil {
		return fmt.Errorf("--rows: %w", err)
	}
	if p.systems, err = choose(systems, systemName, *systemNames); err != nil {
		return fmt.Errorf("--systems: %w", err)
	}
	if p.backlog, err = humanize.ParseBytes(*backlog); err != nil {
		return fmt.Errorf("--backlog: %w", err)
	}
	if p.rounds < 1 || p.duration <= 0 || p.depth < 1 || p.sites < 1 || p.idle <= 0 || p.steady <= 0 || pflag.NArg() > 0 {
		return errors.New("--rounds, --duration, --depth, --sites, --idle and --steady must be above 0, and there are no arguments; see --help")
	}

	// The servers are in process groups of their own, so no signal may end this process before it has stopped them.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a write to a server that has been killed raises it too
	fmt.Printf("Medians of %d rounds of about %s, on %d cores (%s/%s) shared with the load generator.\n",
		p.rounds, p.duration, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	bars, err := p.compare(ctx)
	if *chart != "" {
		err = errors.Join(err, os.WriteFile(*chart, drawChart(bars), 0o644))
	}
	return errors.Join(err, p.study(ctx))
}

// inLab runs work with servers and data of its own.
func (p plan) inLab(work func(*lab) error) error {
	l, err := newLab(p.data)
	if err != nil {
		return err
	}
	return errors.Join(work(l), l.close())
}

// compare measures and prints the rows of rates, a group at a time.
func (p plan) compare(ctx context.Context) (bars []bar, err error) {
	groups := names(p.rows, func(r row) string { return r.group })
	slices.Sort(groups)
	for _, group := range slices.Compact(groups) {
		part := p
		part.rows = slices.DeleteFunc(slices.Clone(p.rows), func(r row) bool { return r.group != group })
		err = errors.Join(err, p.inLab(func(l *lab) error {
			all, err := part.measure(ctx, l)
			if err != nil {
				return err
			}
			fmt.Print(part.report(all))
			bars = append(bars, part.bars(all)...)
			return all.failures()
		}))
	}
	return bars, err
}

// study measures and prints the rows that have engines of their own, each with nothing else running.
func (p plan) study(ctx context.Context) error {
	var errs []error
	for _, row := range p.rows {
		if row.study == nil || !slices.Contains(p.systems, busway) || ctx.Err() != nil {
			continue
		}
		var text string
		if err := p.inLab(func(l *lab) (err error) { text, err = row.study(ctx, l, p); return err }); err != nil {
			text, errs = "failed\n", append(errs, fmt.Errorf("%s: %w", row.name, err))
		}
		fmt.Printf(heading+"%s", row.title, text)
	}
	return errors.Join(errs...)
}

func names[T any](all []T, name func(T) string) []string {
	var list []string
	for _, item := range all {
		list = append(list, name(item))
	}
	return list
}

// choose returns the items with the wanted names, in their usual order.
func choose[T any](all []T, name func(T) string, wanted []string) ([]T, error) {
	known := names(all, name)
	for _, w := range wanted {
		if !slices.Contains(known, w) {
			return nil, fmt.Errorf("%q is not one of %s", w, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(wanted, name(item)) }), nil
}
