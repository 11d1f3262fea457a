package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

const pickingHelp = `

Pick messages with one of --id, --number, --selector and --all. Those that arrive after the start are left, and so is
any that a consumer holds. An interrupt stops the job between two steps, and says how far it got.`

func newMoveCommand(admin *adminClient) *cobra.Command {
	action := api.MessageAction{Action: api.Move}
	var retry bool
	cmd := jobCommand(admin, &action, &cobra.Command{
		Use:   "move POINT (--to ADDRESS | --retry)",
		Short: "Move messages to another destination, or back from an exception destination",
		Long:  "Move messages to any address that an application could send to. A crash neither loses nor doubles one.",
		Example: `  busway messages move orders --to orders.parked --id ID:7f3a9c-1
  busway messages move link-transmitter:Bus2:ME1 --to Q1@Bus3 --all
  busway messages move _SYSTEM.Exception.Destination.ME1 --retry --all --dry-run`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if retry == (action.To != "") {
				return usageError(cmd, errors.New("give either --to ADDRESS or --retry"))
			} else if retry {
				action.Action = api.Retry
			}
			return nil
		},
	})
	cmd.Flags().StringVar(&action.To, "to", "", "move them to this `ADDRESS`")
	cmd.Flags().BoolVar(&retry, "retry", false, "send each exception message where it was first going")
	typedOnly(cmd, "to", "retry")
	return cmd
}

func newDeleteCommand(admin *adminClient) *cobra.Command {
	return jobCommand(admin, &api.MessageAction{Action: api.Delete}, &cobra.Command{
		Use:   "delete POINT",
		Short: "Delete messages",
		Long:  "Delete messages for good. --dry-run counts them first.",
		Example: `  busway messages delete orders --selector "test = TRUE" --dry-run
  busway messages delete link-transmitter:Bus2:ME1 --in-doubt --id ID:7f3a9c-1 --id ID:7f3a9c-2`,
	})
}

func newReleaseCommand(admin *adminClient) *cobra.Command {
	return jobCommand(admin, &api.MessageAction{Action: api.Release}, &cobra.Command{
		Use:   "release POINT",
		Short: "Send messages in doubt again, or give pinned ones back to their queue",
		Long: `Send messages in doubt again, or give those that another engine's transaction has pinned back to their queue.
One that had arrived, or whose transaction had committed, is then delivered twice: delete that one with --in-doubt.`,
		Example: `  busway messages release link-transmitter:Bus2:ME1 --all
  busway messages release queue:orders:ME1 --number 1042`,
	})
}

// jobCommand completes a command that picks some of a point's messages and acts on them.
func jobCommand(admin *adminClient, action *api.MessageAction, cmd *cobra.Command) *cobra.Command {
	var numbers []uint
	cmd.Long += pickingHelp
	cmd.Args = argsBetween(1, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		action.Point = args[0]
		for _, n := range numbers {
			action.Numbers = append(action.Numbers, uint64(n))
		}
		if err := checkPicking(*action); err != nil {
			return usageError(cmd, err)
		}
		return runJob(cmd, admin, *action)
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&action.IDs, "id", nil, "the messages with this message `ID`; may be repeated")
	flags.UintSliceVar(&numbers, "number", nil, "the message that has the number `N` in the point's list; may be repeated")
	flags.StringVar(&action.Selector, "selector", "", "those that match this JMS selector `EXPRESSION`")
	flags.BoolVar(&action.All, "all", false, "every message")
	flags.BoolVar(&action.InDoubt, "in-doubt", false, "pick from those that are in doubt, pinned or already sent, and from no others")
	flags.BoolVar(&action.DryRun, "dry-run", false, "count, and change nothing")
	typedOnly(cmd, "id", "number", "selector", "all", "in-doubt")
	return cmd
}

// checkPicking refuses what an unset shell variable leaves: a blank selector would match everything.
func checkPicking(a api.MessageAction) error {
	ways := 0
	for _, used := range []bool{len(a.IDs) > 0, len(a.Numbers) > 0, a.Selector != "", a.All} {
		if used {
			ways++
		}
	}
	switch {
	case slices.Contains(a.IDs, ""):
		return errors.New("an --id is empty")
	case a.Selector != "" && strings.TrimSpace(a.Selector) == "":
		return errors.New("--selector is blank")
	case ways != 1:
		return errors.New("pick the messages with one of --id, --number, --selector and --all")
	}
	return nil
}
