package topology

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"busway/internal/message"
)

// The errors of Resolve wrap one of these, or ErrBadAddress.
var (
	ErrUnknownDestination = errors.New("unknown destination")
	ErrUnknownBus         = errors.New("unknown bus")
)

const temporaryPrefix = "_Q"

// reservedPrefixes start the names that no bus file may declare and no pattern matches.
var reservedPrefixes = []string{temporaryPrefix, "_T", "_P", "_SYSTEM"}

// A Route says where the messages for an address go. Exactly one of Queue and Link is set.
type Route struct {
	Bus, Destination string // the final ones; Bus is never empty

	Queue *Queue // on the local bus: the definition, whose Name may be a pattern
	Owner string // on the local bus: the engine that has the queue point
	Link  *Link  // for a foreign bus: the link to the next hop

	Temporary bool
	Attributes

	option message.Level // what the address's reliability option stands for here, or 0
}

// Resolve finds the route for an address. Whether a foreign bus has the destination is for that bus to say.
func (b *Bus) Resolve(a Address) (Route, error) {
	if a.Destination == "" {
		return Route{}, fmt.Errorf("%w %s: it names no destination", ErrBadAddress, quote(a.String()))
	}
	if a.Topic != "" || a.TopicScheme {
		return Route{}, b.topicError(a)
	}
	r := Route{Bus: cmp.Or(a.Bus, b.Name), Destination: a.Destination, option: a.Reliability}
	_, r.Temporary = temporaryOwner(a.Destination)
	if r.Bus == b.Name {
		if r.Queue = b.queue(a.Destination); r.Queue == nil {
			return Route{}, fmt.Errorf("%w %s on bus %s%s", ErrUnknownDestination, quote(a.Destination), b.Name,
				b.queueNames.didYouMean(a.Destination))
		}
		r.Owner, r.Attributes = r.Queue.Member, r.Queue.Attributes
	} else {
		if r.Link = b.nextHop[r.Bus]; r.Link == nil {
			return Route{}, fmt.Errorf("%w %s: it is not among the foreign-buses of %s%s", ErrUnknownBus,
				quote(r.Bus), b.Name, b.busNames.didYouMean(r.Bus))
		}
		r.Attributes = defaultQueue.Attributes
	}
	if a.AsDestination {
		r.option = r.DefaultReliability
	}
	return r, nil
}

// topicError allows for the slash having been meant as part of a queue's name.
func (b *Bus) topicError(a Address) error {
	var hint string
	if name := a.Destination + "/" + a.Topic; b.queue(name) != nil && !a.TopicScheme {
		hint = "; for the queue of that name, write " + quote(Address{Destination: name, Bus: a.Bus}.String())
	}
	return fmt.Errorf("%w %s: topics are not supported yet%s", ErrBadAddress, quote(a.String()), hint)
}

// queue returns the definition of a local destination, or nil.
func (b *Bus) queue(name string) *Queue {
	if q := b.named[name]; q != nil {
		return q
	}
	if engine, ok := temporaryOwner(name); ok {
		return b.temporary[engine]
	}
	if reservedPrefix(name) != "" {
		return nil
	}
	for _, p := range b.patterns {
		if p.matches(name) {
			return p.queue
		}
	}
	return nil
}

// Level gives the reliability of a message on this route, or an error if the destination refuses it. asked is the
// level that the message's own header implies, or 0.
func (r Route) Level(asked message.Level) (message.Level, error) {
	level := r.DefaultReliability
	if r.ProducerOverride {
		level = cmp.Or(r.option, asked, level)
	}
	if level > r.MaxReliability {
		return 0, fmt.Errorf("the message is %s, but the max-reliability of %s is %s",
			level, quote(r.Destination), r.MaxReliability)
	}
	return level, nil
}

// Lane names the lanes that carry this route's messages between engines. The temporary queues of an engine share
// theirs, so that the number of lanes does not grow with the number of connections ever made. The name resolves as
// any of them does.
func (r Route) Lane() string {
	if r.Temporary {
		return r.Destination[:strings.LastIndexByte(r.Destination, '_')] + "_0"
	}
	return r.Destination
}

// ExceptionDestination returns the name of an engine's own exception destination.
func ExceptionDestination(engine string) string { return "_SYSTEM.Exception.Destination." + engine }

// TemporaryQueue returns the name of a temporary queue on an engine. unique must be hexadecimal digits.
func TemporaryQueue(engine, unique string) string { return temporaryPrefix + engine + "_" + unique }

// temporaryOwner returns the engine in a name that has the form of a temporary queue's.
func temporaryOwner(name string) (string, bool) {
	rest, ok := strings.CutPrefix(name, temporaryPrefix)
	if !ok {
		return "", false
	}
	stem := strings.TrimRight(rest, "0123456789abcdefABCDEF")
	engine, ok := strings.CutSuffix(stem, "_")
	return engine, ok && engine != "" && len(stem) < len(rest)
}

func reservedPrefix(name string) string {
	for _, prefix := range reservedPrefixes {
		if strings.HasPrefix(name, prefix) {
			return prefix
		}
	}
	return ""
}

// systemQueue defines a queue that is in no bus file, with every key at its default.
func systemQueue(name, engine string) *Queue {
	q := *defaultQueue
	q.Name, q.Member = name, engine
	return &q
}
