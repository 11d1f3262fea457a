package main

import (
	"errors"
	"strings"
	"testing"

	"busway/internal/load"
)

func outcomes(rates ...float64) (all []outcome) {
	for _, rate := range rates {
		all = append(all, outcome{Result: load.Result{Rate: rate}})
	}
	return all
}

func TestReportComparesMediansOfSoundSeries(t *testing.T) {
	measured := func(s *system, err error, rates ...float64) *series {
		return &series{system: s, workload: pipelined(oneEngine), runs: outcomes(rates...), err: err}
	}
	got := plan{rows: rows[1:2], systems: systems}.report(results{
		measured(busway, nil, 9000, 1000, 6000),
		measured(natsJetStream, nil, 1000, 3000),
		measured(rabbitMQ, errors.New("lost one"), 50_000),
		measured(artemis, nil, 1500),
	})
	for _, want := range []string{
		" 6,000 |", " 1,000-9,000 |", " failed |",
		"Busway: 3.00× the fastest peer (nats), 4.00× the fastest that syncs (artemis).",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}

func TestReportGivesVariantsAsShares(t *testing.T) {
	remote, _ := choose(rows, func(r row) string { return r.name }, []string{"remote"})
	got := plan{rows: remote, systems: systems}.report(results{
		{system: busway, workload: pipelined(oneEngine), runs: outcomes(2000)},
		{system: busway, workload: pipelined(otherEngine), runs: outcomes(1300)},
	})
	if want := "on another engine: 65% of the rate on the queue's engine."; !strings.Contains(got, want) {
		t.Errorf("%q is not in\n%s", want, got)
	}
}

func TestChainReportGivesWhatEachBusAdds(t *testing.T) {
	var stretches []*stretch
	for _, costs := range [][]float64{{9, 4, 3}, {12}, {14}} {
		stretches = append(stretches, &stretch{series: series{runs: outcomes(1)}, costs: costs})
	}
	got := strings.Join(strings.Fields(chainReport(stretches)), " ")
	for _, want := range []string{"| 4.00 | 3.00-9.00 |", "| 8.00 | 200% | 100% |", "| 2.00 | 50% | 25% |"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}
