package cli

import "github.com/spf13/cobra"

func newMessagesCommand() *cobra.Command {
	var admin adminClient
	cmd := group("messages", "List, show, move, delete or release the messages on a point", `  busway messages list orders
  busway messages list link-transmitter:Bus2:ME1 --in-doubt
  busway messages move _SYSTEM.Exception.Destination.ME1 --retry --all
  busway messages delete orders --selector "test = TRUE" --dry-run`,
		newListCommand(&admin), newShowCommand(&admin), newMoveCommand(&admin), newDeleteCommand(&admin), newReleaseCommand(&admin))
	cmd.Long = cmd.Short + `.

POINT is an ID from ` + "`busway status`" + `, or a destination's name if only one point has it. Any engine of the bus answers.`
	admin.addFlags(cmd)
	return cmd
}
