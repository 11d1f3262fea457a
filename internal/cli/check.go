package cli

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"busway/internal/topology"
)

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate bus files",
		Long: `Validate bus files without starting anything, and list every mistake with its line.

Given several buses, also check that their links, routes and topic space mappings agree. Every ${NAME} in the files must be set.

Certificate and key files are checked if they can be opened here. One that cannot gets a note, and fails nothing, since
it may be on its engine's machine.`,
		Example: `  busway check examples/two-buses.yaml
  busway check bus1.yaml bus2.yaml`,
		Args:              argsBetween(1, math.MaxInt),
		SuggestFor:        []string{"validate", "lint"},
		ValidArgsFunction: busFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			buses, err := topology.Check(paths)
			if err == nil {
				err = checkCertificates(cmd, buses)
			}
			if err != nil {
				return err
			}
			for _, bus := range buses {
				if _, err := fmt.Fprintln(cmd.OutOrStdout(), busSummary(bus)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// checkCertificates says each thing once, though a bus's engines share most of their files.
func checkCertificates(cmd *cobra.Command, buses []*topology.Bus) error {
	var notes, faults []string
	for _, bus := range buses {
		for _, e := range bus.Engines {
			unopened, err := bus.Identities(e.Name).CheckFiles()
			for _, why := range unopened {
				notes = appendNew(notes, fmt.Sprintf("%s: not checked: %v; an engine needs it on its own machine", bus.Name, why))
			}
			if err != nil {
				faults = appendNew(faults, fmt.Sprintf("%s: %v", bus.Name, err))
			}
		}
	}
	for _, note := range notes {
		cmd.PrintErrln(printable(note))
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, "\n"))
	}
	return nil
}

func busSummary(bus *topology.Bus) string {
	summary := fmt.Sprintf("%s: ok, %s, %s", bus.Name,
		english.Plural(len(bus.Engines), "engine", ""), english.Plural(len(bus.Queues()), "queue", ""))
	if n := bus.PatternCount(); n > 0 {
		summary += ", " + english.Plural(n, "queue pattern", "")
	}
	if n := len(bus.TopicSpaces()) - 1; n > 0 { // every bus has the default one
		summary += ", " + english.Plural(n, "topic space", "")
	}
	if n := bus.AliasCount(); n > 0 {
		summary += ", " + english.Plural(n, "alias", "aliases")
	}
	if n := len(bus.Mediations()); n > 0 {
		summary += ", " + english.Plural(n, "mediation", "")
	}
	var linked []string
	for _, link := range bus.Links() {
		linked = append(linked, link.Bus)
	}
	if len(linked) > 0 {
		summary += ", linked to " + english.WordSeries(linked, "and")
	}
	return summary
}
