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

const (
	temporaryQueuePrefix = "_Q"
	temporaryTopicPrefix = "_T"
)

// reservedPrefixes start the names that no bus file may declare and no pattern matches.
var reservedPrefixes = []string{temporaryQueuePrefix, temporaryTopicPrefix, "_P", "_SYSTEM"}

// A Route says where the messages for an address go. Exactly one of Queue and Link is set.
type Route struct {
	Bus, Destination string // the final ones; Bus is never empty

	Queue *Queue // on the local bus: the definition, whose Name may be a pattern
	Owner string // on the local bus: the engine that has the queue point or temporary topic; "" for a topic space
	Link  *Link  // for a foreign bus: the link to the next hop

	Publish bool   // Destination is a topic space or a temporary topic
	Topic   string // "" is the root. Its syntax is not checked, since publishers and subscribers have different rules

	Temporary bool
	Attributes

	option message.Level // what the address's reliability option stands for here, or 0
}

// Resolve finds the route for an address. Whether a foreign bus has the destination is for that bus to say.
func (b *Bus) Resolve(a Address) (Route, error) {
	if a.Destination == "" {
		return Route{}, fmt.Errorf("%w %s: it names no destination", ErrBadAddress, quote(a.String()))
	}
	r := Route{Bus: cmp.Or(a.Bus, b.Name), Destination: a.Destination, option: a.Reliability}
	if r.Bus != b.Name {
		if r.Link = b.nextHop[r.Bus]; r.Link == nil {
			return Route{}, fmt.Errorf("%w %s: it is not among the foreign-buses of %s%s", ErrUnknownBus,
				quote(r.Bus), b.Name, b.busNames.didYouMean(r.Bus))
		}
	}
	var err error
	switch stem, temporary := temporaryStem(a.Destination); {
	case temporary:
		err = b.resolveTemporary(&r, a, stem)
	case r.Link == nil:
		err = b.resolveLocal(&r, a)
	case a.Topic != "" || a.TopicScheme || a.MarkedTopic:
		err = fmt.Errorf("%w %s: topics on a foreign bus are not supported yet", ErrBadAddress, quote(a.String()))
	}
	if err != nil {
		return Route{}, err
	}
	r.Attributes = defaultQueue.Attributes
	if r.Queue != nil {
		r.Owner, r.Attributes = r.Queue.Member, r.Queue.Attributes
	}
	if a.AsDestination {
		r.option = r.DefaultReliability
	}
	return r, nil
}

// resolveTemporary goes by the name alone: a JMS responder may mark a temporary queue as a topic.
func (b *Bus) resolveTemporary(r *Route, a Address, stem string) error {
	r.Temporary, r.Publish = true, strings.HasPrefix(stem, temporaryTopicPrefix)
	if a.Topic != "" || a.TopicScheme && !r.Publish {
		return fmt.Errorf("%w %s: a temporary destination has no topics within it", ErrBadAddress, quote(a.String()))
	}
	if r.Link == nil {
		if r.Queue = b.temporary[stem]; r.Queue == nil {
			return b.unknownDestination(a.Destination, "")
		}
	}
	return nil
}

func (b *Bus) resolveLocal(r *Route, a Address) error {
	switch space := b.spaceNamed[a.Destination]; {
	case space != nil:
		r.Queue, r.Publish, r.Topic = space, true, a.Topic
	case a.MarkedTopic && !a.TopicScheme:
		r.Destination, r.Queue = defaultTopicSpace, b.spaceNamed[defaultTopicSpace]
		if r.Publish, r.Topic = true, a.wholeTopic(); len(r.Topic) > maxTopicBytes {
			return fmt.Errorf("%w %s: the topic is longer than %d bytes", ErrBadAddress, quote(a.String()), maxTopicBytes)
		}
	case a.Topic != "" || a.TopicScheme:
		return b.unknownDestination(a.Destination, ": it is not a topic space"+b.topicHint(a))
	default:
		if r.Queue = b.queue(a.Destination); r.Queue == nil {
			return b.unknownDestination(a.Destination,
				cmp.Or(b.queueNames.didYouMean(a.Destination), b.spaceNames.didYouMean(a.Destination)))
		}
	}
	return nil
}

func (b *Bus) unknownDestination(name, hint string) error {
	return fmt.Errorf("%w %s on bus %s%s", ErrUnknownDestination, quote(name), b.Name, hint)
}

// topicHint allows for the slash having been meant as part of a topic, or of a queue's name.
func (b *Bus) topicHint(a Address) string {
	var hint string
	if !a.TopicScheme {
		whole := a.wholeTopic()
		topic := Address{Destination: defaultTopicSpace, Topic: whole, TopicScheme: true}
		hint = "; for a topic in " + defaultTopicSpace + ", write " + quote(topic.String())
		if b.queue(whole) != nil {
			hint += "; for a queue, write " + quote(Address{Destination: whole, Bus: a.Bus}.String())
		}
	}
	return hint + b.spaceNames.didYouMean(a.Destination)
}

// queue returns the definition of a local queue that is not temporary, or nil.
func (b *Bus) queue(name string) *Queue {
	if q := b.named[name]; q != nil {
		return q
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
// theirs, as do its temporary topics, so that the number of lanes does not grow with the number of connections ever
// made. The name resolves as any of them does.
func (r Route) Lane() string {
	if r.Temporary {
		return r.Destination[:strings.LastIndexByte(r.Destination, '_')] + "_0"
	}
	return r.Destination
}

// ExceptionDestination returns the name of an engine's own exception destination.
func ExceptionDestination(engine string) string { return "_SYSTEM.Exception.Destination." + engine }

// TemporaryQueue returns the name of a temporary queue on an engine. unique must be hexadecimal digits.
func TemporaryQueue(engine, unique string) string {
	return temporaryQueuePrefix + engine + "_" + unique
}

// TemporaryTopic returns the name of a temporary topic on an engine. unique must be hexadecimal digits.
func TemporaryTopic(engine, unique string) string {
	return temporaryTopicPrefix + engine + "_" + unique
}

// IsTemporary reports whether a destination's name is that of a temporary queue or topic.
func IsTemporary(name string) bool {
	_, temporary := temporaryStem(name)
	return temporary
}

// temporaryStem returns the prefix and the engine, if name has the form of a temporary queue's or topic's.
func temporaryStem(name string) (string, bool) {
	if !strings.HasPrefix(name, temporaryQueuePrefix) && !strings.HasPrefix(name, temporaryTopicPrefix) {
		return "", false
	}
	rest := strings.TrimRight(name, "0123456789abcdefABCDEF")
	stem, ok := strings.CutSuffix(rest, "_")
	return stem, ok && len(stem) > len(temporaryQueuePrefix) && len(rest) < len(name)
}

func reservedPrefix(name string) string {
	for _, prefix := range reservedPrefixes {
		if strings.HasPrefix(name, prefix) {
			return prefix
		}
	}
	return ""
}

// systemQueue defines a destination that is in no bus file, with every key at its default.
func systemQueue(name, engine string) *Queue {
	q := *defaultQueue
	q.Name, q.Member = name, engine
	return &q
}
