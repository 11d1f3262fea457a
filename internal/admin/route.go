package admin

import (
	"cmp"
	"context"
	"slices"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/topology"
)

// route gives no error if the address does not resolve: that is an explanation too.
func (a *Admin) route(_ context.Context, query struct {
	Address string `query:"address"`
	Topic   bool   `query:"topic" doc:"A client would mark the address as a topic"`
}) (api.Route, error) {
	return explainRoute(a.Engine.Bus(), a.Engine.Self.Name, query.Address, query.Topic), nil
}

func explainRoute(bus *topology.Bus, self, address string, markedTopic bool) api.Route {
	answer := api.Route{Address: address, Bus: bus.Name, Engine: self, Aliases: []api.Alias{}}
	var e topology.Explanation
	parsed, err := topology.ParseAddress(address)
	if err == nil {
		parsed.MarkedTopic = markedTopic
		e, err = bus.Explain(parsed)
	}
	for _, step := range e.Aliases {
		answer.Aliases = append(answer.Aliases, api.Alias(step))
	}
	if err != nil {
		answer.Error = err.Error()
		return answer
	}
	r := &e.Route
	answer.Destination = &api.Destination{
		Name: r.Destination, Bus: r.Bus, Kind: destinationKind(r), Topic: r.Topic, Definition: e.Definition, Owners: r.Owners,
	}
	for _, step := range e.Attributes {
		answer.Attributes = append(answer.Attributes, api.Attribute{Key: step.Key, Value: step.Value, From: cmp.Or(step.Entry, "default")})
	}
	if r.Link != nil {
		answer.Via, answer.NextHop, answer.Gateway = e.Via, r.NextHop, r.Link.Gateway
	} else {
		answer.Destination.Member = r.Queue.Member
	}
	if m := r.Mediation; m != nil {
		answer.Mediation = &api.Mediation{External: m.External, Member: m.Point.Queue.Member, Owners: m.Point.Owners}
	}
	if err := r.MaySend(); err != nil {
		answer.Refused = err.Error()
	} else {
		answer.Points = pointsOn(r, self)
	}
	return answer
}

func destinationKind(r *topology.Route) string {
	switch {
	case r.Link != nil:
		return api.KindForeign
	case r.Temporary && r.Publish:
		return api.KindTemporaryTopic
	case r.Temporary:
		return api.KindTemporaryQueue
	case r.Publish:
		return api.KindTopicSpace
	}
	return api.KindQueue
}

// A journey is the points that a message has passed, and the engines on which it may now be.
type journey struct {
	stages []api.Stage
	at     []string
}

// pointsOn lists the points of this bus that a message sent at an engine would pass, with every engine running.
func pointsOn(r *topology.Route, self string) []api.Stage {
	j := journey{at: []string{self}}
	if r.Mediation != nil && !r.AtMediation {
		j.reach(engine.RemoteMediationPoint, engine.MediationPoint, r.Destination, r.Mediation.Point.Owners)
	}
	switch {
	case r.Link != nil:
		j.pass(engine.LinkTransmitter, r.NextHop, j.at, "through the gateway "+r.Link.Gateway)
	case r.Publish && r.Temporary:
		j.reach(engine.RemotePublicationPoint, engine.PublicationPoint, r.Destination, r.Owners)
		j.pass(engine.Subscription, r.Destination, j.at, "each one")
	case r.Publish:
		j.pass(engine.PublicationPoint, r.Destination, j.at, "")
		j.pass(engine.RemotePublicationPoint, r.Destination, j.at, "for each other engine with a matching subscription")
		j.pass(engine.Subscription, r.Destination, nil, "each one that matches")
	default:
		j.reach(engine.RemoteQueuePoint, engine.QueuePoint, r.Destination, r.Owners)
	}
	return j.stages
}

func (j *journey) pass(kind engine.Kind, destination string, engines []string, note string) {
	j.stages = append(j.stages, api.Stage{Kind: string(kind), Destination: destination, Engines: engines, Note: note})
}

// reach moves to a point on one of owners. From an engine that has none, the way is through a remote point.
func (j *journey) reach(remote, kind engine.Kind, destination string, owners []string) {
	away := slices.DeleteFunc(slices.Clone(j.at), func(e string) bool { return slices.Contains(owners, e) })
	if len(away) > 0 {
		j.pass(remote, destination, away, "")
		j.at = owners
	}
	var note string
	if len(owners) > 1 {
		note = "a message in a group goes to its group's partition"
	}
	j.pass(kind, destination, j.at, note)
}
