package simulator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"busway/internal/admin"
	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/test/workload"
)

// operate calls the admin API of a bus in the background, if the engine that it picks is running.
func (r *run) operate(b *workload.Bus, what string, call func(context.Context, *admin.Admin)) bool {
	m := r.machines[pick(r, b.Engines...).Name]
	if !m.Running() || m.doomed {
		return false
	}
	r.history.Note("%s: the operator %s", m.Name, what)
	m.Operate(call)
	return true
}

func (r *run) stopLink() bool {
	var gateway *workload.Engine
	var foreign string
	switch {
	case r.plan.Manager != nil && r.chance(50):
		gateway, foreign = r.plan.Manager.Gateway, workload.ManagerName
	case len(r.plan.Links) > 0:
		l, end := pick(r, r.plan.Links...), r.random.IntN(2)
		gateway, foreign = l.Gateways[end], l.Gateways[1-end].Bus.Name
	default:
		return false
	}
	act := func(action string) bool {
		return r.operate(gateway.Bus, action+"s the link to "+foreign, func(ctx context.Context, a *admin.Admin) {
			_, _ = a.ActOnLink(ctx, api.LinkAction{Bus: foreign, Action: action}) // startLinks makes up for one that fails
		})
	}
	r.later(4*time.Second, func() { act(api.LinkStart) })
	return act(api.LinkStop)
}

// reload changes a queue's limit, moves a queue or drains an engine. Engines that miss it keep their old file for a while.
func (r *run) reload() bool {
	q := pick(r, r.plan.Queues...)
	bus, what := q.Bus, ""
	switch restless := pick(r, r.plan.Buses...); {
	case restless.Restless && r.chance(50):
		e := pick(r, restless.Engines...)
		draining := !e.Draining
		for _, other := range restless.Engines {
			other.Draining = other == e && draining
		}
		bus, what = restless, fmt.Sprintf("%s draining: %v", e.Name, draining)
	case bus.Restless:
		q.Member, what = pick(r, append(slices.Clone(bus.Engines), nil)...), q.Name+" on the cluster"
		if q.Member != nil {
			what = q.Name + " on " + q.Member.Name
		}
	default:
		q.MaxDepth = r.plan.RandomDepth()
		what = fmt.Sprintf("%s max-depth: %d", q.Name, q.MaxDepth)
	}
	r.history.Note("the bus file has %s", what)
	r.Rewrite(r.plan.BusFile())
	r.reloaded = true
	r.operate(bus, "reloads", func(ctx context.Context, a *admin.Admin) { _, _ = a.Reload(ctx, api.Reload{}) })
	return true
}

// endReloads gives every engine the same file, in which none is draining.
func (r *run) endReloads() {
	for _, m := range r.machines {
		m.AwaitOperators(patience)
	}
	if !r.reloaded {
		return
	}
	for _, e := range r.plan.Engines {
		e.Draining = false
	}
	r.Rewrite(r.plan.BusFile())
	for _, b := range r.plan.Buses {
		r.await("a reload succeeds", func() string {
			if report, err := r.machines[b.Engines[0].Name].Admin().Reload(r.t.Context(), api.Reload{}); err != nil || !report.OK {
				return fmt.Sprint(report, err)
			}
			return ""
		})
	}
}

func (r *run) startJobs() bool {
	b := pick(r, r.plan.Buses...)
	return r.operate(b, "moves messages on", func(ctx context.Context, a *admin.Admin) {
		_, _ = a.Find(ctx, api.FindQuery{ID: "p1-1"})
		for _, p := range a.Status(ctx).Points {
			r.moveOn(ctx, a, engine.Kind(p.Kind), p.Destination, p.ID)
		}
	})
}

// moveOn empties a point that only an operator empties. A job that fails is left for the next.
func (r *run) moveOn(ctx context.Context, a *admin.Admin, kind engine.Kind, destination, id string) {
	action := api.MessageAction{Point: id, Action: api.Move}
	to, parked := strings.CutSuffix(destination, ".parked")
	switch {
	case kind != engine.QueuePoint:
		return
	case parked:
		action.To = to
	case strings.HasPrefix(destination, "_SYSTEM.Exception"):
		action.Action = api.Retry
	default:
		return
	}
	page, _ := a.Messages(ctx, api.MessageQuery{Point: id, Limit: 1000})
	for _, m := range page.Messages {
		if action.Numbers = append(action.Numbers, m.Number); !parked {
			r.history.Excepted(nameOf(m), id+": "+m.Exception)
		}
	}
	if len(action.Numbers) > 0 {
		_, _ = a.ActOnMessages(ctx, action)
	}
}

// decide releases or deletes what is in doubt on a point.
func (r *run) decide(ctx context.Context, a *admin.Admin, id string) {
	action := api.MessageAction{Point: id, Action: pick(r, api.Release, api.Delete), InDoubt: true}
	page, _ := a.Messages(ctx, api.MessageQuery{Point: id, InDoubt: true, Limit: 1000})
	for _, m := range page.Messages {
		if m.State == "in-doubt" {
			r.history.InDoubt(nameOf(m), id)
			action.Numbers = append(action.Numbers, m.Number)
		}
	}
	if len(action.Numbers) > 0 {
		progress, err := a.ActOnMessages(ctx, action)
		r.history.Note("the operator decides to %s what is in doubt on %s: %+v, %v", action.Action, id, progress, err)
		r.tally["in doubt"] += len(action.Numbers)
	}
}

// startLinks starts those that an operator has left stopped.
func (r *run) startLinks(status api.Status, a *admin.Admin) {
	for _, l := range status.Links {
		if l.State == api.StateStopped && strings.Contains(l.Reason, "operator") {
			_, _ = a.ActOnLink(r.t.Context(), api.LinkAction{Bus: l.Bus, Action: api.LinkStart}) // it is tried again
		}
	}
}
