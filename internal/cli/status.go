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
	"strconv"
	"strings"
	"text/tabwriter"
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
		Long: `Show the engines, links and message points of a whole bus, and why messages wait.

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

func formatStatus(s api.Status) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "Bus %s\n", printable(s.Bus))

	var engines, links, points [][]string
	for _, e := range s.Engines {
		engines = append(engines, []string{e.Name, withReason(e.State, e.Reason)})
	}
	for _, l := range s.Links {
		links = append(links, []string{l.Bus, l.Gateway, withReason(l.State, l.Reason)})
	}
	var inDoubt int64
	for _, p := range s.Points {
		inDoubt += p.InDoubt
		points = append(points, []string{p.ID, strconv.FormatInt(p.Depth, 10), oldest(p), pointNotes(p)})
	}
	writeTable(&out, "ENGINE\tSTATE", engines)
	writeTable(&out, "LINK TO\tGATEWAY\tSTATE", links)
	writeTable(&out, "POINT\tDEPTH\tOLDEST\tNOTES", points)
	if inDoubt > 0 {
		fmt.Fprintf(&out, "\nIN DOUBT: %s, sent but perhaps not received, and kept for an operator to decide.\n",
			counted(inDoubt, "message"))
	}
	return out.Bytes()
}

func writeTable(out *bytes.Buffer, heading string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	lines := []string{"", heading}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(printable(cell), "-")
		}
		lines = append(lines, strings.Join(row, "\t"))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, strings.Join(lines, "\n")) // writes to a bytes.Buffer cannot fail
	_ = table.Flush()
}

func withReason(state, reason string) string {
	if reason == "" {
		return state
	}
	return state + ": " + reason
}

func oldest(p api.Point) string {
	if p.Depth == 0 {
		return ""
	}
	return time.Duration(p.OldestSeconds * float64(time.Second)).Round(time.Second).String()
}

// pointNotes says what is particular to a point, the most urgent first.
func pointNotes(p api.Point) string {
	var notes []string
	if p.InDoubt > 0 {
		notes = append(notes, fmt.Sprintf("%d IN DOUBT", p.InDoubt))
	}
	if p.WaitingFor != "" {
		notes = append(notes, "waiting: "+p.WaitingFor)
	}
	if p.Consumers != nil {
		notes = append(notes, counted(*p.Consumers, "consumer"))
	}
	if p.Owner != "" {
		notes = append(notes, "for "+p.Owner)
	}
	if p.Received != nil {
		notes = append(notes, fmt.Sprintf("%d received from %s", *p.Received, p.SourceEngine))
	}
	return strings.Join(notes, "; ")
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
