package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

// jobPause is how long a job that cannot go on waits before it asks again.
const jobPause = 500 * time.Millisecond

var pastTense = map[string]string{api.Move: "moved", api.Retry: "retried", api.Delete: "deleted", api.Release: "released"}

// runJob takes a job through its steps, and prints what it has done, however it ends.
func runJob(cmd *cobra.Command, admin *adminClient, action api.MessageAction) error {
	done, err := takeSteps(cmd, admin, action)
	switch {
	case err != nil && done.Next == "":
		return err
	case errors.Is(err, errInterrupted):
		err = fmt.Errorf("%w after %d of %s; the rest are untouched", err, done.Scanned, counted(done.Total, "message"))
	case err != nil:
		err = fmt.Errorf("stopped after %d of %s, or a few more: %w", done.Scanned, counted(done.Total, "message"), err)
	case done.Done == 0 && len(action.IDs)+len(action.Numbers) > 0:
		err = fmt.Errorf("none of the messages named could be %s", pastTense[action.Action])
	}
	if admin.asJSON {
		return errors.Join(err, printJSON(cmd, done))
	}
	return errors.Join(err, writeText(cmd.OutOrStdout(), formatJob(action, done)))
}

// takeSteps returns the last answer. An interrupt lets the step in progress end, so that the count is exact.
func takeSteps(cmd *cobra.Command, admin *adminClient, action api.MessageAction) (done api.Progress, err error) {
	ctx, progress := cmd.Context(), newProgress(cmd)
	defer progress.clear()
	for ctx.Err() == nil {
		var step api.Progress
		if _, err := admin.request(context.WithoutCancel(ctx), api.MessageActionPath, action, &step); err != nil {
			return done, err
		} else if step.Next == "" {
			return step, nil
		}
		if step.Waiting != "" && step.Waiting != done.Waiting {
			progress.say("waiting: %s", step.Waiting)
		}
		progress.update("searched %d of %d, %s %d", step.Scanned, step.Total, jobVerb(action), step.Done)
		if step.Waiting != "" && step.Scanned == done.Scanned {
			select {
			case <-ctx.Done():
			case <-time.After(jobPause):
			}
		}
		done, action.Point, action.After = step, step.Point, step.Next
	}
	return done, errInterrupted
}

func jobVerb(action api.MessageAction) string {
	if action.DryRun {
		return "would have " + pastTense[action.Action]
	}
	return pastTense[action.Action]
}

func formatJob(action api.MessageAction, done api.Progress) []byte {
	var out bytes.Buffer
	line := fmt.Sprintf("%s: %s %d of %s", done.Point, jobVerb(action), done.Done, counted(done.Total, "message"))
	if action.To != "" {
		line += " to " + action.To
	}
	fmt.Fprintln(&out, printable(line))
	for _, reason := range slices.Sorted(maps.Keys(done.Skipped)) {
		fmt.Fprintf(&out, "skipped %d: %s\n", done.Skipped[reason], printable(reason))
	}
	if action.DryRun {
		out.WriteString("This was a dry run, and nothing has changed.\n")
	}
	return out.Bytes()
}
