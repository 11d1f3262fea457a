package cli

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newBackupCommand() *cobra.Command {
	admin := adminClient{patient: true}
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the store of every engine of a bus, while it runs",
		Long: `Have every engine of a bus copy its store to DIR/BUS/ENGINE on its own machine. A relative DIR starts from this
command's working directory. The exit code is 1 if any engine has an error.`,
		Example: `  busway backup /var/backups/busway/monday
  cp -r /var/backups/busway/monday restored && busway run bus.yaml --data restored   # an engine changes what it starts from`,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: folders,
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return usageError(cmd, errors.New("DIR is empty"))
			}
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			return admin.report(cmd, api.BackupPath, api.Backup{Dir: dir})
		},
	}
	admin.addFlags(cmd)
	return cmd
}
