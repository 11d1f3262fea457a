// Package cli is the busway command, with a file per subcommand. It owns flags, help and what gets printed. It must not
// know how messages are stored or routed.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Main runs the command that the process's arguments name, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "busway:", printableLines(err.Error()))
		return 1
	}
	return 0
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "busway",
		Short: "A store-and-forward message bus that speaks AMQP 1.0",
		Long: `Busway is a store-and-forward message bus that speaks AMQP 1.0.

A flag can also be set in the environment: --url as BUSWAY_URL, --reply-to as BUSWAY_REPLY_TO. Those that say which
messages to move or delete must be typed.`,
		Example: `  busway run &
  busway send orders 'first order'
  busway status
  busway receive orders --count 1`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return setFromEnvironment(cmd.Flags()) },
	}
	assist(root)
	root.AddCommand(
		newRunCommand(),
		newCheckCommand(),
		newSendCommand(),
		newReceiveCommand(),
		newBrowseCommand(),
		newBenchCommand(),
		newStatusCommand(),
		newRouteCommand(),
		newFindCommand(),
		newMessagesCommand(),
		newSubscriptionCommand(),
		newLinkCommand(),
		newReloadCommand(),
		newBackupCommand(),
		newMQCommand(),
		newPasswordCommand(),
		newSchemaCommand(),
		newVersionCommand(),
	)
	return root
}

// group returns a command that only has subcommands. One that is misspelt is an error, not a request for help.
func group(name, short, example string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example, Args: noUnknownSubcommand,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(subcommands...)
	return cmd
}

// setFromEnvironment gives each flag that the command line left out the value of its BUSWAY_ variable.
func setFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(f *pflag.Flag) {
		name := "BUSWAY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := os.Getenv(name)
		if value == "" || f.Changed {
			return
		}
		if _, typedOnly := f.Annotations[typedOnlyKey]; typedOnly {
			errs = append(errs, fmt.Errorf("%s is set, but this command takes --%s only from its command line: unset it", name, f.Name))
		} else if err := flags.Set(f.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(errs...)
}

const typedOnlyKey = "typed-only"

// typedOnly marks flags that decide what becomes of messages. Their variables are refused, since a forgotten one that
// was obeyed, or an intended one that was ignored, could destroy the wrong messages.
func typedOnly(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Lookup(name).Annotations = map[string][]string{typedOnlyKey: nil}
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// argsBetween accepts from least to most arguments, and otherwise shows the command's usage line.
func argsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
