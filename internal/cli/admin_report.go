package cli

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

// report posts a request that every engine carries out, prints what each has done, and fails unless all succeeded.
func (c *adminClient) report(cmd *cobra.Command, path string, request any) error {
	report, err := show(cmd, c, path, request, formatReport)
	if errors.Is(err, errInterrupted) {
		return fmt.Errorf("%w; the engines may carry on, and their logs will tell", err)
	} else if err == nil && !report.OK {
		return errors.New(report.Summary)
	}
	return err
}

func formatReport(r api.Report) []byte {
	var out bytes.Buffer
	for _, e := range r.Engines {
		lines := e.Lines
		if e.Error != "" {
			// A bus file's mistakes have a line each.
			lines = append(lines, strings.Split("ERROR: "+e.Error, "\n")...)
		}
		for _, line := range lines {
			fmt.Fprintln(&out, printable(e.Name+": "+line))
		}
	}
	if r.OK {
		fmt.Fprintln(&out, printable(r.Summary))
	}
	return out.Bytes()
}
