package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"busway/internal/admin/api"
	"busway/internal/engine"
)

// answerTimeout is how long another engine has to give its part of the status.
const answerTimeout = 3 * time.Second

var statusCall = newCall("status", func(a *Admin, _ context.Context, _ struct{}) (api.Status, error) { return a.ownStatus(), nil })

// Status asks every engine of the bus for its part. One that does not answer is shown as unreachable.
func (a *Admin) Status(ctx context.Context) api.Status {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	bus := a.Engine.Bus()
	parts := make([]api.Status, len(bus.Engines))
	var asking sync.WaitGroup
	for i, e := range bus.Engines {
		asking.Go(func() { parts[i] = a.statusOf(ctx, e.Name) })
	}
	asking.Wait()

	status := api.Status{Bus: bus.Name, Links: []api.Link{}, Points: []api.Point{}}
	links := map[string]api.Link{}
	for _, part := range parts {
		status.Engines = append(status.Engines, part.Engines...)
		status.Points = append(status.Points, part.Points...)
		for _, link := range part.Links {
			links[link.Bus] = link
		}
	}
	for _, link := range bus.Links() {
		if link.Pattern {
			continue
		}
		known, ok := links[link.Bus]
		if !ok {
			known = api.Link{Bus: link.Bus, Gateway: link.Gateway, State: api.StateUnknown, Reason: "its gateway " + link.Gateway + " cannot be reached"}
		}
		status.Links = append(status.Links, known)
		delete(links, link.Bus)
	}
	for _, matched := range slices.Sorted(maps.Keys(links)) {
		status.Links = append(status.Links, links[matched])
	}
	for i, link := range status.Links {
		status.Links[i].Kind = bus.Link(link.Bus).Kind()
	}
	slices.SortFunc(status.Points, func(a, b api.Point) int { return strings.Compare(a.ID, b.ID) })
	return status
}

func (a *Admin) statusOf(ctx context.Context, name string) api.Status {
	part, err := statusCall.at(ctx, a, name, struct{}{})
	if u, ok := errors.AsType[unreachable](err); ok {
		err = u.cause
	}
	if err != nil {
		return api.Status{Engines: []api.Engine{{Name: name, State: api.StateUnreachable, Reason: err.Error()}}}
	}
	return part
}

func (a *Admin) ownStatus() api.Status {
	e := a.Engine
	status := api.Status{Bus: e.Bus().Name, Engines: []api.Engine{{Name: e.Self.Name, State: api.StateRunning}}}
	status.Links = a.ownLinks()
	var points []engine.PointStatus
	var now int64
	e.Do(func() { points, now = e.Points(), e.Now() })
	for i := range points {
		status.Points = append(status.Points, describe(&points[i], e.Self.Name, now))
	}
	return status
}

func describe(p *engine.PointStatus, engineName string, now int64) api.Point {
	point := api.Point{
		ID: string(p.Kind) + ":" + p.Destination + ":" + engineName, Kind: string(p.Kind), Destination: p.Destination, Engine: engineName,
		Depth: p.Depth, Bytes: p.Bytes, InDoubt: p.InDoubt, WaitingFor: p.WaitingFor, Owner: p.Owner, SourceEngine: p.SourceEngine,
		Subscription: p.Subscription, Topic: p.Topic, Selector: p.Selector, TopicSpace: p.TopicSpace,
	}
	age := func(since int64) float64 { return float64(max(now-since, 0)) / 1000 }
	if p.Oldest != 0 {
		point.OldestSeconds = age(p.Oldest)
	}
	if p.Owner != "" {
		point.Requests = []api.Request{}
	}
	for _, r := range p.Requests {
		point.Requests = append(point.Requests, api.Request{Consumer: r.Consumer, Selector: r.Selector, Credit: r.Credit, AgeSeconds: age(r.Since)})
	}
	// Where an engine can have several points of a kind for one destination, the ID ends with what tells them apart.
	switch p.Kind {
	case engine.QueuePoint, engine.MediationPoint:
		point.Consumers = &p.Consumers
	case engine.Subscription:
		point.ID, point.Consumers = point.ID+":"+p.Subscription, &p.Consumers
	case engine.RemoteSubscription:
		point.ID += ":" + p.Subscription
	case engine.RemotePublicationPoint:
		point.ID += ":" + p.Owner
	case engine.RemoteQueuePoint, engine.RemoteMediationPoint:
		if p.Partitioned {
			point.ID += ":" + p.Owner
		}
	case engine.LinkReceiver:
		point.ID, point.Received = point.ID+":"+p.SourceEngine, &p.Received
	default:
	}
	if p.TopicSpace != "" {
		point.ID += ":" + p.TopicSpace
	}
	return point
}
