package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"busway/internal/load"
	"busway/test/postgres"
)

const (
	database     = "bench"
	postgresFile = `
bus: Shared
engines: {A: {address: ["$A", "$standby"], store: "STORE"}}
queues: {` + localQueue + `: {}}
`
	// steadyParts is how many lines the steady row has.
	steadyParts = 10
)

var buswayOnPostgres = &system{title: "Busway on PostgreSQL", syncs: true, warmUp: 100_000}

// onPostgres starts a server with default settings, and an engine on it with a standby. They run until the lab stops them.
func onPostgres(ctx context.Context, l *lab) (*postgres.Server, load.Driver, error) {
	ports, err := l.FreePorts(1)
	if err != nil {
		return nil, nil, err
	}
	server, err := postgres.New(ctx, l.Path(".."), hostPort(ports[0])) // beside the lab's folder, which only its owner may enter
	if err != nil {
		return nil, nil, err
	}
	l.stops = append(l.stops, func() {
		if err := server.Close(); err != nil {
			log.Print(err)
		}
	})
	if err := server.Create(ctx, database); err != nil {
		return nil, nil, err
	}
	s, err := siteOf(ctx, l, "postgres", strings.Replace(postgresFile, "STORE", server.URL(database), 1))
	if err != nil {
		return nil, nil, err
	}
	if err := s.start(ctx, "A"); err != nil {
		return nil, nil, err
	}
	err = l.serve(ctx, "postgres-standby", "(standby)", nil, s.program(), "run", l.Path(s.name, "buses.yaml"))
	return server, s.between("A", localQueue, "A", localQueue), err
}

// studyPostgres has an engine on PostgreSQL and a quorum queue of one node take turns.
func studyPostgres(ctx context.Context, l *lab, p plan) (string, error) {
	_, ours, err := onPostgres(ctx, l)
	if err != nil {
		return "", err
	}
	theirs, err := rabbitQuorum.start(ctx, l, nil)
	if err != nil {
		return "", err
	}
	var tables []string
	for _, v := range []variant{{"pipelined", pipelined(oneEngine)}, {"1 producer, waiting", waiting(oneEngine, 1)}, {"64 producers, waiting", waiting(oneEngine, 64)}} {
		pair := results{{system: buswayOnPostgres, workload: v.workload, way: through(ours)}, {system: rabbitQuorum, workload: v.workload, way: theirs.ways[oneEngine]}}
		for _, r := range pair {
			if p.warmUp && tables == nil {
				_, r.err = r.way(ctx, v.workload.options(r.system.warmUp))
			}
			r.calibrate(ctx, p.duration)
		}
		for round := range 2 * p.rounds {
			r := pair[(round+1)/2%2]
			r.runs = append(r.runs, r.run(ctx, p.duration))
		}
		if err := pair.failures(); err != nil {
			return "", err
		}
		tables = append(tables, table([][]string{rateColumns(v.title), pair[0].cells(buswayOnPostgres.title), pair[1].cells(rabbitQuorum.title)})+
			fmt.Sprintf("\nBusway on PostgreSQL: %.2f× the quorum queue.\n", pair[0].rate()/pair[1].rate()))
	}
	return strings.Join(tables, "\n"), nil
}

// studySteady sends as fast as an engine on PostgreSQL takes it, and follows the rate and the size of its tables.
func studySteady(ctx context.Context, l *lab, p plan) (string, error) {
	server, driver, err := onPostgres(ctx, l)
	if err != nil {
		return "", err
	}
	r := &series{system: buswayOnPostgres, workload: pipelined(oneEngine), way: through(driver)}
	part := p.steady / steadyParts
	r.calibrate(ctx, p.duration)
	r.run(ctx, part)
	lines := [][]string{{"after", "messages", "msg/s", "largest size of the tables"}}
	var rates []float64
	messages, start := 0, time.Now()
	for range steadyParts {
		var result outcome
		largest, err := largestDuring(ctx, server, func() { result = r.run(ctx, part) })
		if err := errors.Join(r.err, err); err != nil {
			return "", err
		}
		messages, rates = messages+result.Received, append(rates, result.Rate)
		line := []string{time.Since(start).Round(time.Second).String(), grouped(float64(messages)), grouped(result.Rate), humanize.IBytes(largest)}
		log.Printf("steady  %s", strings.Join(line, "  "))
		lines = append(lines, line)
	}
	slices.Sort(rates)
	return table(lines) + fmt.Sprintf("\nThe slowest part had %.0f%% of the median rate.\n", 100*rates[0]/median(rates)), nil
}

// largestDuring looks at the size of the tables every second while work runs.
func largestDuring(ctx context.Context, server *postgres.Server, work func()) (largest uint64, err error) {
	working, done := context.WithCancel(ctx)
	var watching errgroup.Group
	watching.Go(func() error {
		for pause(working, time.Second) == nil {
			size, err := server.StoreBytes(ctx, database)
			if largest = max(largest, size); err != nil {
				return err
			}
		}
		return nil
	})
	work()
	done()
	err = watching.Wait()
	return largest, err
}
