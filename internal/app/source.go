package app

import (
	"fmt"
	"strings"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/budget"
	"busway/internal/engine"
	"busway/internal/remote"
	"busway/internal/selector"
)

// maxSubscriptionName bounds a subscription's name and its client ID, in bytes.
const maxSubscriptionName = 1024

// requestOf reads what a consumer's attach asks for.
func (c *connection) requestOf(l *amqp.Link, n *node) (*engine.Request, error) {
	// A link's name is its subscription's, up to a bar that only keeps the names of shared links apart.
	name, _, _ := strings.Cut(l.Name(), "|")
	subscription := remote.SubscriptionName{Client: c.client.ID, Name: name, Durable: true}
	spec, capabilities := remote.Spec{Resume: true, Subscription: subscription}, l.Peer().DesiredCapabilities

	if source := l.Peer().Source; source != nil {
		capabilities = source.Capabilities
		spec = remote.Spec{Address: n.address, MarkedTopic: n.markedTopic, Shared: capabilities.Has("shared"),
			Browse: source.DistributionMode == wire.DistributeCopy}
		if subscription.Durable = source.Durable != wire.DurableNone; subscription.Durable || spec.Shared {
			spec.Subscription = subscription
		}
		if err := readFilters(source.Filters, &spec); err != nil {
			return nil, err
		}
	}
	if spec.User = c.user; capabilities.Has("global") {
		spec.Subscription.Client = ""
	}
	request, err := c.newRequest(l, spec)
	switch named := err == nil && request.Subscription != (remote.SubscriptionName{}); {
	case err != nil:
		return nil, err
	case named && (name == "" || len(name) > maxSubscriptionName || len(c.client.ID) > maxSubscriptionName):
		return nil, wire.Errorf(wire.CondInvalidField, "a subscription needs a name, and that and the client ID may each take %d bytes", maxSubscriptionName)
	case request.Route.Temporary && c.temporaries[request.Route.Destination] == nil:
		return nil, fmt.Errorf("%w: only the connection that made the temporary destination %q may consume from it",
			engine.ErrNotAllowed, request.Route.Destination)
	}
	request.Client, request.Account, request.Consumer = c.client, c.charge.Account, fmt.Sprintf("%.100s at %s", c.client.ID, c.conn.RemoteAddr())
	return request, nil
}

// newRequest charges for the most that a selector could take while it is parsed, and then the link for what it does.
func (c *connection) newRequest(l *amqp.Link, spec remote.Spec) (*engine.Request, error) {
	parsing := budget.Charge{Account: c.charge.Account}
	if err := parsing.Take(selector.MaxSize(len(spec.Selector))); err != nil {
		return nil, err
	}
	request, err := c.engine.NewRequest(spec)
	if parsing.Set(0); err != nil {
		return nil, err
	}
	return request, l.Charge(request.Size())
}

// readFilters goes by each filter's descriptor, since clients disagree on the keys. One that it does not know is
// refused: a client that is not told would get everything.
func readFilters(filters []wire.Filter, spec *remote.Spec) error {
	for _, f := range filters {
		descriptor, value := f.Decode()
		text, isText := value.(string)
		switch {
		case descriptor == wire.DescNoLocalFilter:
			spec.NoLocal = true
		case descriptor != wire.DescSelectorFilter:
			return wire.Errorf(wire.CondNotImplemented, "the filter %q is neither a selector nor no-local, which are the only kinds", f.Key)
		case !isText || spec.Selector != "":
			return wire.Errorf(wire.CondInvalidField, "a consumer may have one selector, and it must be a string")
		default:
			spec.Selector = strings.TrimRight(text, " ")
		}
	}
	return nil
}

// sourceOf returns the source that answers a consumer: its own, or else that of the subscription which it resumed.
func sourceOf(asked *wire.Source, address string, got remote.Spec) *wire.Source {
	if asked != nil {
		answer := *asked
		answer.Address = address
		return &answer
	}
	source := &wire.Source{Address: got.Address, Durable: wire.DurableUnsettledState, ExpiryPolicy: wire.ExpireNever,
		DistributionMode: wire.DistributeCopy, Capabilities: wire.Symbols{"topic"}}
	if got.Shared {
		source.Capabilities = append(source.Capabilities, "shared")
	}
	if got.Selector != "" {
		source.Filters = append(source.Filters, wire.NewFilter("jms-selector", wire.DescSelectorFilter, got.Selector))
	}
	if got.NoLocal {
		source.Filters = append(source.Filters, wire.NewFilter("no-local", wire.DescNoLocalFilter, []any{}))
	}
	return source
}
