package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"busway/internal/admin/api"
	"busway/internal/engine"
)

var deletionCall = newCall("delete-subscription", (*Admin).deleteOwnSubscription)

// Subscriptions lists those of the whole bus.
func (a *Admin) Subscriptions(ctx context.Context, _ struct{}) (api.Subscriptions, error) {
	status, all := a.Status(ctx), api.Subscriptions{Subscriptions: []api.Point{}}
	for _, p := range status.Points {
		if p.Kind == string(engine.Subscription) {
			all.Subscriptions = append(all.Subscriptions, p)
		}
	}
	for _, e := range status.Engines {
		if e.State == api.StateUnreachable {
			all.Unreachable = append(all.Unreachable, e.Name+" cannot be reached: "+e.Reason)
		}
	}
	return all, nil
}

// DeleteSubscription deletes a subscription that has no consumer, with its messages.
func (a *Admin) DeleteSubscription(ctx context.Context, d api.Deletion) (api.Outcome, error) {
	return atPoint(ctx, a, deletionCall, &d, &d.Subscription)
}

func (a *Admin) deleteOwnSubscription(ctx context.Context, d api.Deletion) (api.Outcome, error) {
	var depth int64
	var refusal error
	err := a.Engine.Durably(ctx, func() { depth, refusal = a.Engine.DeleteSubscription(d.Subscription, d.DryRun) })
	if err = cmp.Or(refusal, err); err != nil || d.DryRun {
		return api.Outcome{Summary: fmt.Sprintf("%s would be deleted, with its %s.", d.Subscription, english.Plural(int(depth), "message", ""))}, err
	}
	a.audit(ctx, "subscription delete", "point", d.Subscription, "messages", depth)
	return api.Outcome{Summary: fmt.Sprintf("%s is deleted, with its %s.", d.Subscription, english.Plural(int(depth), "message", ""))}, nil
}
