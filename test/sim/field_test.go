package sim_test

import (
	"flag"
	"slices"
	"strings"

	"busway/internal/admin/api"
	"busway/test/sim"
)

// The tests named Field each stage a kind of fault that other brokers are known for.
var fullCounts = flag.Bool("field.full", false, "run the Field tests at their full size")

// scaled chooses between a count that is quick and the full one.
func scaled(quick, full int) int {
	if *fullCounts {
		return full
	}
	return quick
}

// logged counts the lines of the log that have all the phrases.
func logged(w *sim.World, phrases ...string) (count int) {
	for line := range strings.Lines(w.Log()) {
		if !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(line, phrase) }) {
			count++
		}
	}
	return count
}

func awaitLink(w *sim.World, gateway *sim.Engine) {
	w.Eventually("the link of "+gateway.Name+" is running", func() bool { return gateway.Status().Links[0].State == api.StateRunning })
}
