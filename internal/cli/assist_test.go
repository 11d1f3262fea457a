package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEveryCommandsHelpHasAnExampleOfIt(t *testing.T) {
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		help, err := operate(t.Context(), append(strings.Fields(path)[1:], "--help")...)
		if _, examples, _ := strings.Cut(help, "\nExamples:\n"); err != nil || !strings.Contains(cmd.Example, path) || examples == "" {
			t.Errorf("%s --help has no example of it: %v\n%s", path, err, help)
		}
	})
}

func TestTheShellOffersFilesOnlyWhereTheyAreMeant(t *testing.T) {
	// The number is cobra's directive to the shell.
	const nothing, anyFile, busFile, folder = ":4", ":0", "yaml yml :8", ":16"
	for typed, want := range map[string]string{
		"run": busFile, "check a.yaml": busFile, "mq script QM1 --file": busFile,
		"run --data": folder, "backup": folder,
		"send q --file": anyFile, "send q --ca": anyFile, "messages list q --cert": anyFile,
		"send": nothing, "send q --url": nothing, "run --engine": nothing, "status": nothing, "password": nothing,
		"messages move q --to": nothing, "link stop": nothing, "mq script": nothing,
		"run --log-format": "text json :4",
	} {
		got, err := runRoot(t.Context(), nil, append(strings.Fields(cobra.ShellCompRequestCmd+" "+typed), "")...)
		if got = strings.Join(strings.Fields(got), " "); err != nil || got != want {
			t.Errorf("after %q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

func TestASlipLeadsToItsFix(t *testing.T) {
	for typed, want := range map[string]string{
		"receive q --cuont 1":   "did you mean --count?",
		"receive q -count 1":    "write --count with two dashes",
		"receive q --timeout 5": `--timeout is "5", and must be a number with a unit`,
		"receive q --count x":   "must be a whole number",
		"send q -5":             "put -- before",
		"send q hello world":    "in quotes",
		"send q --file .":       "--file: ",
		"send q --admin a":      "takes --url",
		"messages list --url a": "takes --admin",
		"link stoop Bus2":       `did you mean "stop"?`,
		"messages orders":       "which has delete, list, move, release, show",
		"start":                 "run",
	} {
		_, err := operate(t.Context(), strings.Fields(typed)...)
		wantError(t, err, want)
	}
}
