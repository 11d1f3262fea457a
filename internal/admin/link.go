package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/mq"
	"busway/internal/peer"
)

var linkCall = newCall("link", (*Admin).actOnOwnLink)

// ActOnLink has a link's gateway carry out an action.
func (a *Admin) ActOnLink(ctx context.Context, action api.LinkAction) (api.Outcome, error) {
	link := a.Engine.Bus().Link(action.Bus)
	if link == nil {
		return api.Outcome{}, fmt.Errorf("%s has no link to %q; `busway status` lists its links", a.Engine.Bus().Name, action.Bus)
	}
	return linkCall.at(ctx, a, link.Gateway, action)
}

func (a *Admin) actOnOwnLink(ctx context.Context, action api.LinkAction) (api.Outcome, error) {
	summary, err := a.changeLink(ctx, action)
	if err == nil && action.Action != api.LinkPing {
		a.audit(ctx, "link "+action.Action, "link", action.Bus, "outcome", summary)
	}
	return api.Outcome{Summary: summary}, err
}

func (a *Admin) changeLink(ctx context.Context, action api.LinkAction) (summary string, err error) {
	e, bus := a.Engine, action.Bus
	if link := e.Bus().Link(bus); link == nil || link.Gateway != e.Self.Name {
		return "", fmt.Errorf("the bus file of %s does not make it the gateway for %q", e.Self.Name, bus)
	}
	switch channels := a.Bridges.MQ(bus); {
	case action.Action == api.LinkStop:
		return "The link to " + bus + " is stopped, until `busway link start`. Its messages wait.",
			e.Durably(ctx, func() { e.Gateway(bus).SetStopped(true) })
	case action.Action == api.LinkStart:
		if channels != nil {
			channels.Retry()
		}
		return "The link to " + bus + " is started.", e.Durably(ctx, func() { e.Gateway(bus).SetStopped(false) })
	case channels == nil:
		return "", fmt.Errorf("the link to %s is no MQ link, so it has no channels to ping, reset or resolve. "+
			"If it has messages in doubt, see `busway messages --help`", bus)
	case action.Action == api.LinkPing:
		return bus + " answers on the sender channel.", channels.Ping(ctx)
	case action.Action == api.LinkReset:
		next := cmp.Or(action.Sequence, 1)
		return fmt.Sprintf("The channel's next message has the number %d.", next), channels.Reset(ctx, action.Receiver, next)
	case action.Action == api.LinkCommit:
		n, err := channels.Resolve(ctx, true)
		return fmt.Sprintf("The batch is taken to have arrived: its %s removed.", english.Plural(n, "message is", "messages are")), err
	case action.Action == api.LinkBackout:
		n, err := channels.Resolve(ctx, false)
		return fmt.Sprintf("The batch is backed out: its %s will be sent again.", english.Plural(n, "message", "")), err
	}
	return "", fmt.Errorf("there is no action %q on a link", action.Action)
}

func (a *Admin) script(_ context.Context, query struct {
	Bus string `query:"bus" required:"true" doc:"The foreign bus"`
}) (api.Script, error) {
	text, err := mq.Script(a.Engine.Bus(), query.Bus)
	return api.Script{MQSC: text}, err
}

func (a *Admin) ownLinks(clocks map[engine.Peer]peer.Clock) (links []api.Link) {
	for _, l := range append(a.Peers.Links(), a.Bridges.States()...) {
		link := api.Link{Bus: l.Bus, Gateway: a.Engine.Self.Name, State: l.State, Reason: l.Reason}
		if clock, known := clocks[engine.Peer{Name: l.Bus, Foreign: true}]; known {
			link.ClockOffset, link.Warnings = new(clock.Offset.Seconds()), a.clockWarnings(clock)
		}
		if channels := a.Bridges.MQ(l.Bus); channels != nil {
			for _, c := range channels.Channels() {
				link.Channels = append(link.Channels, api.Channel(c))
			}
		}
		links = append(links, link)
	}
	return links
}
