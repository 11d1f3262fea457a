package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

const adminTimeout = 30 * time.Second

func newStatusCommand() *cobra.Command {
	var admin string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the engines, links and message points of a bus",
		Long: `Show the engines, links, message points and subscriptions of a whole bus, why messages wait, and the open
requests of consumers whose messages are on another engine.

Any engine's admin address answers for its bus. The exit code is 0 whenever it answers, however unhealthy the bus.`,
		Example: `  busway status
  busway status --admin 127.0.0.1:8682 --json | jq '.points[] | select(.depth > 0)'`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var status api.Status
			answer, err := getFromAdmin(cmd.Context(), admin, api.StatusPath, &status)
			if err != nil {
				return err
			}
			if !asJSON {
				answer = formatStatus(status)
			}
			return writeText(cmd.OutOrStdout(), answer)
		},
	}
	cmd.Flags().StringVar(&admin, "admin", "http://127.0.0.1:8672", "`URL` of an engine's admin address")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the engine's answer as JSON")
	return cmd
}

// getFromAdmin decodes the admin API's answer into v. It also returns the answer whole and indented, with any fields
// that this version does not know.
func getFromAdmin(ctx context.Context, admin, path string, v any) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	if !strings.Contains(admin, "://") {
		admin = "http://" + admin
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(admin, "/")+path, nil)
	if err != nil || req.URL.Host == "" || !strings.HasPrefix(req.URL.Scheme, "http") {
		return nil, errors.New("--admin must look like http://127.0.0.1:8672")
	}
	const hint = "set --admin to an engine's `admin` address"
	resp, err := http.DefaultClient.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from %s (%w): is an engine running there? If not, %s", req.URL.Host, failure.Err, hint)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s: %s", req.URL.Redacted(), resp.Status, hint)
	}
	body, err := io.ReadAll(resp.Body)
	var indented bytes.Buffer
	if err := cmp.Or(err, json.Unmarshal(body, v), json.Indent(&indented, bytes.TrimSpace(body), "", "  ")); err != nil {
		return nil, fmt.Errorf("cannot read the answer from %s (%w): %s", req.URL.Host, err, hint)
	}
	return append(indented.Bytes(), '\n'), nil
}
