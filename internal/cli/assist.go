package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// maxSlip is how many letters a misspelt flag or subcommand may be from the one that is suggested.
const maxSlip = 2

// assist helps with typing a command and those below it: a slip gets its likely fix, and the shell offers files only
// where one is asked for.
func assist(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageError(cmd, explainFlagError(cmd.Flags(), err)) })
	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
}

func noUnknownSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = maxSlip
	if near := cmd.SuggestionsFor(args[0]); len(near) == 1 {
		return fmt.Errorf("unknown command %q for %q; did you mean %q?", args[0], cmd.CommandPath(), near[0])
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("unknown command %q for %q, which has %s", args[0], cmd.CommandPath(), strings.Join(names, ", "))
}

// valueForms says what each type of flag takes, where its parser would talk of Go.
var valueForms = map[string]string{
	"duration": "a number with a unit, like 500ms, 30s or 2h",
	"int":      "a whole number", "uint8": "a small whole number", "uintSlice": "a whole number",
	"bool": "true or false",
}

// otherPort pairs the two flags that say which engine is meant.
var otherPort = map[string]string{"url": "admin", "admin": "url"}

func explainFlagError(flags *pflag.FlagSet, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if form := valueForms[bad.GetFlag().Value.Type()]; form != "" {
			return fmt.Errorf("--%s is %q, and must be %s", bad.GetFlag().Name, bad.GetValue(), form)
		}
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		if name, _, _ = strings.Cut(letters, "="); flags.Lookup(name) != nil {
			return fmt.Errorf("write --%s with two dashes", name)
		}
		return fmt.Errorf("%w (put -- before an argument that starts with a dash)", err)
	}
	if other := flags.Lookup(otherPort[name]); other != nil {
		return fmt.Errorf("%w (this command takes --%s, which is another port of the engine)", err, other.Name)
	}
	nearest, limit := "", min(maxSlip, len(name)/2)
	flags.VisitAll(func(f *pflag.Flag) {
		if distance := levenshtein.ComputeDistance(name, f.Name); distance <= limit {
			nearest, limit = f.Name, distance-1
		}
	})
	if nearest == "" {
		return err
	}
	return fmt.Errorf("%w (did you mean --%s?)", err, nearest)
}

// What the shell offers for an argument or a flag.
var (
	busFiles = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	anyFile  = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	folders  = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)

func choices(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// offer has the shell complete the values of some flags, which the command must have.
func offer(cmd *cobra.Command, complete cobra.CompletionFunc, flags ...string) {
	for _, name := range flags {
		if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
			panic(err)
		}
	}
}
