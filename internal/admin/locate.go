package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"busway/internal/engine"
	"busway/internal/topology"
)

// maxCandidates is how many points an error lists.
const maxCandidates = 20

var locateCall = newCall("locate", (*Admin).ownPointsCalled)

// atPoint makes a call on the engine that has a point. The point's name, which is a field of in, becomes its ID.
func atPoint[In, Out any](ctx context.Context, a *Admin, c call[In, Out], in *In, point *string) (out Out, err error) {
	var owner string
	if *point, owner, err = a.locate(ctx, *point); err != nil {
		return out, err
	}
	return c.at(ctx, a, owner, *in)
}

// locate finds a point by its ID, or by the name of its queue, link or subscription.
func (a *Admin) locate(ctx context.Context, name string) (id, owner string, err error) {
	bus := a.Engine.Bus()
	if parts := strings.Split(name, ":"); len(parts) == 3 && bus.Engine(parts[2]) != nil {
		return name, parts[2], nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var candidates []string
	partial := false
	for _, part := range locateCall.everywhere(ctx, a, name) {
		if slices.Contains(part.out, name) {
			return name, part.engine, nil
		} else if len(part.out) > 0 {
			candidates, owner = append(candidates, part.out...), part.engine
		}
		partial = partial || part.err != nil
	}
	switch slices.Sort(candidates); {
	case len(candidates) > 1:
		return "", "", fmt.Errorf("%q has several points; name one of %s", name, strings.Join(candidates[:min(len(candidates), maxCandidates)], ", "))
	case partial:
		return "", "", fmt.Errorf("an engine that cannot be reached may have a point %q; give the ID of one that `busway status` lists", name)
	case len(candidates) == 0:
		return "", "", fmt.Errorf("%s has no point %q; %s", bus.Name, name, whereToLook(bus, name))
	}
	return candidates[0], owner, nil
}

// ownPointsCalled returns the IDs of this engine's points that a name may stand for.
func (a *Admin) ownPointsCalled(_ context.Context, name string) (ids []string, _ error) {
	var points []engine.PointStatus
	a.Engine.Do(func() { points = a.Engine.Points() })
	for i := range points {
		p := &points[i]
		holds := p.Kind == engine.QueuePoint || p.Kind == engine.LinkTransmitter
		if p.ID == name || holds && p.Destination == name || p.Kind == engine.Subscription && p.Subscription == name {
			ids = append(ids, p.ID)
		}
	}
	return ids, nil
}

// whereToLook advises on a name that is no point's.
func whereToLook(bus *topology.Bus, name string) string {
	if address, err := topology.ParseAddress(name); err == nil {
		if route, err := bus.Resolve(address); err == nil && route.Link != nil {
			return fmt.Sprintf("name %s for the messages that wait to cross the link, or ask an engine of %s with --admin", route.NextHop, route.Bus)
		}
	}
	return "`busway status` lists them" + bus.SuggestQueue(name)
}
