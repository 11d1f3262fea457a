package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newLinkCommand() *cobra.Command {
	var admin adminClient
	var action api.LinkAction
	var commit, backout bool
	sub := func(name, short, long string) *cobra.Command {
		return &cobra.Command{
			Use: name + " BUS", Short: short, Long: short + ".\n\n" + long, Args: argsBetween(1, 1),
			RunE: func(cmd *cobra.Command, args []string) error {
				switch action.Bus, action.Action = args[0], name; {
				case name == api.LinkReset && action.Sequence < 1:
					return errors.New("--sequence must be at least 1")
				case name != "resolve":
				case commit == backout:
					return usageError(cmd, errors.New("give either --commit or --backout"))
				case commit:
					action.Action = api.LinkCommit
				default:
					action.Action = api.LinkBackout
				}
				return admin.act(cmd, api.LinkPath, action)
			},
		}
	}
	reset := sub(api.LinkReset, "Set the next sequence number of an MQ channel",
		"A sender's reset takes effect at both ends. It neither loses nor repeats a message, and settles no batch in doubt.")
	reset.Flags().IntVar(&action.Sequence, "sequence", 1, "the next message's `NUMBER`")
	reset.Flags().BoolVar(&action.Receiver, "receiver", false, "reset the receiver channel, at this end only")
	resolve := sub("resolve", "Settle an MQ sender channel's batch in doubt",
		"The wrong choice loses or repeats the batch. `busway status` says what to compare on the queue manager.")
	resolve.Flags().BoolVar(&commit, "commit", false, "the queue manager has the batch: remove it here")
	resolve.Flags().BoolVar(&backout, "backout", false, "the queue manager does not have it: send it again")
	typedOnly(resolve, "commit", "backout")

	cmd := group("link", "Start, stop or mend the link to a foreign bus", `  busway link stop Bus2
  busway link resolve QM1 --backout`,
		sub(api.LinkStart, "Start a link", "An MQ sender channel that has stopped by itself tries again."),
		sub(api.LinkStop, "Stop a link, in both directions", "Sends still succeed, and their messages wait. It stays stopped through restarts."),
		sub(api.LinkPing, "Check that an MQ sender channel can connect and agree on its terms", "No message is sent."),
		reset, resolve)
	admin.addFlags(cmd)
	return cmd
}
