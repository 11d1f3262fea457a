package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/selector"
)

const defaultPageSize = 100

var (
	messagesCall = newCall("messages", (*Admin).ownMessages)
	actionCall   = newCall("act", (*Admin).actOnOwnMessages)
)

// Messages gives the next page of a point's messages.
func (a *Admin) Messages(ctx context.Context, q api.MessageQuery) (api.MessagePage, error) {
	return atPoint(ctx, a, messagesCall, &q, &q.Point)
}

// ActOnMessages does the next step of a job on a point's messages.
func (a *Admin) ActOnMessages(ctx context.Context, action api.MessageAction) (api.Progress, error) {
	return atPoint(ctx, a, actionCall, &action, &action.Point)
}

// atPoint makes a call on the engine that has a point. The point's name, which is a field of in, becomes its ID.
func atPoint[In, Out any](ctx context.Context, a *Admin, c call[In, Out], in *In, point *string) (out Out, err error) {
	var owner string
	if *point, owner, err = a.locate(ctx, *point); err != nil {
		return out, err
	}
	return c.at(ctx, a, owner, *in)
}

// locate finds a point by its ID, or by the name of its queue or subscription.
func (a *Admin) locate(ctx context.Context, name string) (id, owner string, err error) {
	if parts := strings.Split(name, ":"); len(parts) == 3 && a.Engine.Bus().Engine(parts[2]) != nil {
		return name, parts[2], nil
	}
	status := a.Status(ctx)
	var candidates []string
	for _, p := range status.Points {
		if p.ID == name {
			return p.ID, p.Engine, nil
		}
		holds := p.Kind == string(engine.QueuePoint) || p.Kind == string(engine.LinkTransmitter)
		if holds && p.Destination == name || p.Kind == string(engine.Subscription) && p.Subscription == name {
			id, owner, candidates = p.ID, p.Engine, append(candidates, p.ID)
		}
	}
	switch {
	case len(candidates) > 1:
		return "", "", fmt.Errorf("%q has several points; name one of %s", name, strings.Join(candidates[:min(len(candidates), 20)], ", "))
	case status.Partial:
		return "", "", fmt.Errorf("an engine that cannot be reached may have a point %q; give the ID of one that `busway status` lists", name)
	case len(candidates) == 0:
		return "", "", fmt.Errorf("%s has no point %q; `busway status` lists them", status.Bus, name)
	}
	return id, owner, nil
}

// encodePlace spells where a search or a job goes on from. The client keeps that, so the engine keeps nothing.
func encodePlace(place any) string {
	b, _ := json.Marshal(place) // plain structs always encode
	return base64.RawURLEncoding.EncodeToString(b)
}

func decodePlace(text string, place any) error {
	if b, err := base64.RawURLEncoding.DecodeString(text); text != "" && (err != nil || json.Unmarshal(b, place) != nil) {
		return errors.New("`after` is not the `next` of an earlier answer")
	}
	return nil
}

func newFilter(selectorText string, ids ...string) (f engine.Filter, err error) {
	for _, id := range ids {
		if id = strings.TrimSpace(id); id != "" {
			f.IDs = append(f.IDs, string(message.BareID([]byte(id))))
		}
	}
	f.Selector, err = selector.Parse(selectorText)
	return f, err
}

func (a *Admin) ownMessages(ctx context.Context, q api.MessageQuery) (api.MessagePage, error) {
	page := api.MessagePage{Point: q.Point, Messages: []api.Message{}}
	var place engine.Bookmark
	filter, err := newFilter(q.Selector, q.ID)
	if err = cmp.Or(err, decodePlace(q.After, &place)); err != nil {
		return page, err
	}
	if filter.Doubtful = q.InDoubt; q.Limit < 0 { // another engine's call has not passed the API's checks
		return page, errors.New("`limit` is negative")
	}
	place, err = a.Engine.Survey(ctx, q.Point, filter, place, func(found []engine.Found) int {
		used := min(len(found), cmp.Or(q.Limit, defaultPageSize)-len(page.Messages))
		for i := range used {
			page.Messages = append(page.Messages, summarise(&found[i]))
		}
		return used
	})
	if page.Scanned, page.Total = place.Scanned, place.Total; !place.End {
		page.Next = encodePlace(place)
	}
	return page, err
}

// maxShownText is how much of an ID or a reason a list shows.
const maxShownText = 1024

func shown[T string | []byte](text T) string { return string(text[:min(len(text), maxShownText)]) }

func summarise(f *engine.Found) api.Message {
	m, fields := &f.Message, f.Message.Fields(f.Deliveries)
	id, correlation := fields.BareIDs()
	exception, retry := m.Exception()
	return api.Message{
		Number: f.Number, ID: shown(id), CorrelationID: shown(correlation), State: string(f.State), To: f.To(),
		Priority: m.Priority, Reliability: m.Level.String(), Bytes: m.Size(), Deliveries: f.Deliveries,
		Arrived: timeOf(m.Arrived), Due: timeOf(m.NotBefore), Expires: timeOf(m.Expires),
		Exception: shown(exception), RetryTo: engine.DescribeRetry(retry),
	}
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
