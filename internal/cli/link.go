package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newLinkCommand() *cobra.Command {
	var admin adminClient
	start := linkCommand(&admin, &api.LinkAction{Action: api.LinkStart}, &cobra.Command{
		Use:     "start BUS",
		Short:   "Start a link",
		Long:    "An MQ sender channel that has stopped by itself tries again.",
		Example: `  busway link start Bus2`,
	})
	stop := linkCommand(&admin, &api.LinkAction{Action: api.LinkStop}, &cobra.Command{
		Use:     "stop BUS",
		Short:   "Stop a link, in both directions",
		Long:    "Sends still succeed, and their messages wait. It stays stopped through restarts.",
		Example: `  busway link stop Bus2`,
	})
	ping := linkCommand(&admin, &api.LinkAction{Action: api.LinkPing}, &cobra.Command{
		Use:     "ping BUS",
		Short:   "Check that an MQ sender channel can connect and agree on its terms",
		Long:    "No message is sent.",
		Example: `  busway link ping QM1`,
	})
	cmd := group("link", "Start, stop or mend the link to a foreign bus", `  busway link stop Bus2
  busway link resolve QM1 --backout`, start, stop, ping, newResetCommand(&admin), newResolveCommand(&admin))
	admin.addFlags(cmd)
	return cmd
}

func newResetCommand(admin *adminClient) *cobra.Command {
	action := api.LinkAction{Action: api.LinkReset}
	cmd := linkCommand(admin, &action, &cobra.Command{
		Use:   "reset BUS",
		Short: "Set the next sequence number of an MQ channel",
		Long:  "A sender's reset takes effect at both ends. It neither loses nor repeats a message, and settles no batch in doubt.",
		Example: `  busway link reset QM1
  busway link reset QM1 --receiver --sequence 5230`,
		PreRunE: func(*cobra.Command, []string) error {
			if action.Sequence < 1 {
				return errors.New("--sequence must be at least 1")
			}
			return nil
		},
	})
	cmd.Flags().IntVar(&action.Sequence, "sequence", 1, "the next message's `NUMBER`")
	cmd.Flags().BoolVar(&action.Receiver, "receiver", false, "reset the receiver channel, at this end only")
	return cmd
}

func newResolveCommand(admin *adminClient) *cobra.Command {
	action := api.LinkAction{Action: api.LinkBackout}
	var commit, backout bool
	cmd := linkCommand(admin, &action, &cobra.Command{
		Use:   "resolve BUS (--commit | --backout)",
		Short: "Settle an MQ sender channel's batch in doubt",
		Long:  "The wrong choice loses or repeats the batch. `busway status` says what to compare on the queue manager.",
		Example: `  busway link resolve QM1 --commit
  busway link resolve QM1 --backout`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if commit == backout {
				return usageError(cmd, errors.New("give either --commit or --backout"))
			} else if commit {
				action.Action = api.LinkCommit
			}
			return nil
		},
	})
	cmd.Flags().BoolVar(&commit, "commit", false, "the queue manager has the batch: remove it here")
	cmd.Flags().BoolVar(&backout, "backout", false, "the queue manager does not have it: send it again")
	typedOnly(cmd, "commit", "backout")
	return cmd
}

// linkCommand completes a command that acts on the link to one bus.
func linkCommand(admin *adminClient, action *api.LinkAction, cmd *cobra.Command) *cobra.Command {
	cmd.Long = cmd.Short + ".\n\n" + cmd.Long
	cmd.Args = argsBetween(1, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		action.Bus = args[0]
		return admin.act(cmd, api.LinkPath, action)
	}
	return cmd
}
