package cli

import (
	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newReloadCommand() *cobra.Command {
	var admin adminClient
	var reload api.Reload
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have every engine of a bus apply its bus file again",
		Long: `Have every engine of a bus read its own bus files again, and apply the changes while it runs. If one finds a mistake,
none changes. The exit code is 1 if any engine has an error.`,
		Example: `  busway reload --dry-run
  busway reload --admin 127.0.0.1:8682`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return admin.report(cmd, api.ReloadPath, reload) },
	}
	admin.addFlags(cmd)
	cmd.Flags().BoolVar(&reload.DryRun, "dry-run", false, "list the changes, and make none")
	return cmd
}
