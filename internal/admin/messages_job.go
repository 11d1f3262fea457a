package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"busway/internal/admin/api"
	"busway/internal/engine"
)

var actionCall = newCall("act", (*Admin).actOnOwnMessages)

// ActOnMessages does the next step of a job on a point's messages.
func (a *Admin) ActOnMessages(ctx context.Context, action api.MessageAction) (api.Progress, error) {
	return atPoint(ctx, a, actionCall, &action, &action.Point)
}

var actions = map[string]engine.Action{api.Move: engine.Move, api.Retry: engine.Retry, api.Delete: engine.Delete, api.Release: engine.Release}

func newJob(ctx context.Context, action *api.MessageAction) (engine.Job, error) {
	filter, err := newFilter(action.Selector, action.IDs...)
	if filter.Doubtful = action.InDoubt; len(action.Numbers) > 0 {
		filter.Numbers = slices.Sorted(slices.Values(action.Numbers))
	}
	kind, known := actions[action.Action]
	switch picks := filter.IDs != nil || filter.Numbers != nil || filter.Selector != nil; {
	case err != nil:
	case !known:
		err = fmt.Errorf("there is no action %q on messages", action.Action)
	case picks == action.All:
		err = errors.New("pick the messages by their IDs, their numbers or a selector, or else all of them")
	case (kind == engine.Move) != (action.To != ""):
		err = errors.New("a move needs an address to move to, and no other action takes one")
	}
	return engine.Job{Point: action.Point, Action: kind, To: action.To, Filter: filter, DryRun: action.DryRun, By: operatorOf(ctx)}, err
}

func (a *Admin) actOnOwnMessages(ctx context.Context, action api.MessageAction) (api.Progress, error) {
	var p engine.Progress
	job, err := newJob(ctx, &action)
	if err = cmp.Or(err, decodePlace(action.After, &p)); err != nil {
		return api.Progress{}, err
	}
	before := p.Done
	if err = a.Engine.Work(ctx, job, &p); p.Done > before && !job.DryRun {
		a.audit(ctx, "messages "+action.Action, "point", job.Point, "to", job.To, "messages", p.Done-before,
			"ids", action.IDs, "numbers", action.Numbers, "selector", action.Selector, "in_doubt", action.InDoubt)
	}
	progress := api.Progress{Point: job.Point, Scanned: p.Scanned, Total: p.Total, Done: p.Done, Skipped: p.Skipped, Waiting: p.Waiting}
	if !p.End {
		progress.Next = encodePlace(p)
	}
	return progress, err
}
