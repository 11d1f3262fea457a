package topology

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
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

	Queue  *Queue   // on the local bus: the definition, whose Name may be a pattern
	Owners []string // on the local bus: the engines with a queue point or the temporary topic; none for a topic space
	Owner  string   // the engine in Owners, if there is exactly one

	Mediation   *Mediation // on the local bus: what messages pass through first, or nil
	AtMediation bool       // the address has point=mediation, and Mediation is external

	Link    *Link  // for a foreign bus: the link to the next hop
	NextHop string // for a foreign bus: the bus at the other end of Link, whose own Bus may be a pattern

	Publish bool   // Destination is a topic space or a temporary topic
	Topic   string // "" is the root. Its syntax is not checked, since publishers and subscribers have different rules

	Temporary bool
	Attributes

	// Final says that no alias applied, because an engine of this bus had resolved the name already.
	Final bool

	of         *Bus // and named: what it was resolved from
	named      Address
	option     message.Level // what the address's reliability option stands for here, or 0
	sendSource string        // the entry that decides SendAllowed
}

// Resolve finds the route for an address. Whether a foreign bus has the destination is for that bus to say.
func (b *Bus) Resolve(a Address) (Route, error) { return b.resolveAliased(a, nil) }

// ResolveArrival finds the route for a message that has come over a link. bus may be "" for this one.
func (b *Bus) ResolveArrival(bus, destination, topic string) (Route, error) {
	return b.Resolve(Address{Destination: destination, Bus: bus, Topic: topic, TopicScheme: topic != ""})
}

// TopicBelow returns the topic that a message's own comes to below the one that its destination's aliases give.
func TopicBelow(aliased, own string) (string, error) {
	topic := joinTopic(aliased, own)
	if len(topic) > maxTopicBytes {
		return "", fmt.Errorf("%w: below %s, the topic is longer than %d bytes", ErrBadAddress, quote(aliased), maxTopicBytes)
	}
	return topic, nil
}

// ResolveFinal finds the route for a name that an engine of this bus has resolved already, so no alias applies.
// The name of a mediation point gives that point. bus may be "" for this one.
func (b *Bus) ResolveFinal(bus, destination string) (r Route, err error) {
	named := Address{Destination: destination, Bus: bus}
	if q := b.mediatedBy(named); q != nil {
		r = *q.mediation.Point
	} else if r, err = b.resolve(named, &sources{}); err != nil {
		return Route{}, err
	}
	r.of, r.named, r.Final = b, named, true
	return r, nil
}

// mediatedBy returns the destination whose mediation point an address names, or nil.
func (b *Bus) mediatedBy(a Address) *Queue {
	if mediated, ok := MediationOf(a.Destination); ok && (a.Bus == "" || a.Bus == b.Name) {
		if q := cmp.Or(b.named[mediated], b.spaceNamed[mediated]); q != nil && q.mediation != nil {
			return q
		}
	}
	return nil
}

// IsOf reports whether a route was resolved by the given bus file, and not by an earlier one.
func (r *Route) IsOf(b *Bus) bool { return r.of == b }

// ResolveAgain finds the route for what an earlier bus file has resolved.
func (b *Bus) ResolveAgain(old *Route) (Route, error) {
	if !old.Final {
		return b.Resolve(old.named)
	}
	r, err := b.ResolveFinal(old.named.Bus, old.named.Destination)
	r.Topic = old.Topic
	return r, err
}

// resolveAliased leaves its steps in e, unless that is nil.
func (b *Bus) resolveAliased(named Address, e *Explanation) (Route, error) {
	var s sources
	var steps []AliasStep
	a := named
	for next := b.aliasOf(a); next != nil; next = b.aliasOf(a) {
		s.add(next.stated)
		if a = next.apply(a); e != nil {
			steps = append(steps, AliasStep{next.name, a.String()})
		}
	}
	// Like a queue, an alias of one does not stand in the way of a topic that starts with its name.
	if named.MarkedTopic && !named.TopicScheme && (a.Bus == "" || a.Bus == b.Name) && b.spaceNamed[a.Destination] == nil {
		a, s, steps = named, sources{}, nil
	}
	r, err := b.resolve(a, &s)
	if e != nil {
		e.Aliases, e.sources = steps, s
	}
	if err == nil {
		r.of, r.named = b, named
	}
	return r, err
}

// resolve takes an address to which no alias applies. It adds the destination's layers to s.
func (b *Bus) resolve(a Address, s *sources) (Route, error) {
	if a.Destination == "" {
		return Route{}, fmt.Errorf("%w %s: it names no destination", ErrBadAddress, quote(a.String()))
	}
	r := Route{Bus: cmp.Or(a.Bus, b.Name), Destination: a.Destination, AtMediation: a.AtMediation, option: a.Reliability}
	if r.Bus != b.Name {
		if err := b.resolveBus(&r, s); err != nil {
			return Route{}, err
		}
	}
	var err error
	switch stem, temporary := temporaryStem(a.Destination); {
	case temporary:
		err = b.resolveTemporary(&r, a, stem)
	case strings.HasPrefix(a.Destination, mediationPointPrefix):
		err = fmt.Errorf("%w %s on bus %s: names that start with %s are reserved for mediation points",
			ErrUnknownDestination, quote(a.Destination), r.Bus, mediationPointPrefix)
	case r.Link == nil:
		err = b.resolveLocal(&r, a)
	default:
		r.Publish, r.Topic = a.Topic != "" || a.TopicScheme || a.MarkedTopic, a.Topic
	}
	if err != nil {
		return Route{}, err
	}
	if r.Link != nil && r.Link.MQ != nil {
		if err := checkMQRoute(&r); err != nil {
			return Route{}, fmt.Errorf("%w %s: %w", ErrBadAddress, quote(a.String()), err)
		}
	}
	if r.Queue != nil {
		r.placeOn(r.Queue)
		s.add(r.Queue.stated)
	}
	switch {
	case len(r.Topic) > maxTopicBytes:
		return Route{}, fmt.Errorf("%w %s: the topic is longer than %d bytes", ErrBadAddress, quote(a.String()), maxTopicBytes)
	case r.AtMediation && (r.Mediation == nil || !r.Mediation.External):
		return Route{}, fmt.Errorf(`%w %s: point=%s needs a destination of this bus whose mediation has "external: true"`,
			ErrBadAddress, quote(a.String()), atMediation)
	}
	r.Attributes, r.sendSource = s.attributes(), s.of(attrSendAllowed).entry
	if a.AsDestination {
		r.option = r.DefaultReliability
	}
	return r, nil
}

// resolveBus finds the way to a foreign bus, and what this bus's file says of the destination there.
func (b *Bus) resolveBus(r *Route, s *sources) error {
	f := b.foreignBus(r.Bus)
	if f == nil || f.link == nil {
		return fmt.Errorf("%w %s: it is not among the foreign-buses of %s%s", ErrUnknownBus,
			quote(r.Bus), b.Name, b.busNames.didYouMean(r.Bus))
	}
	r.Link, r.NextHop = f.link, cmp.Or(f.hop, r.Bus)
	s.add(b.foreignDestinations[fullName{r.Destination, r.Bus}])
	s.add(f.defaults)
	if f.refusal != nil { // not even an alias overrides this
		s[attrSendAllowed] = f.refusal
	}
	return nil
}

func (r *Route) placeOn(q *Queue) {
	r.Queue, r.Owners, r.Mediation = q, q.Owners, q.mediation
	if len(q.Owners) == 1 {
		r.Owner = q.Owners[0]
	}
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
		r.Destination, r.Queue = DefaultTopicSpace, b.spaceNamed[DefaultTopicSpace]
		r.Publish, r.Topic = true, a.wholeTopic()
	case a.Topic != "" || a.TopicScheme:
		return b.unknownDestination(a.Destination, ": it is not a topic space"+b.topicHint(a))
	default:
		if r.Queue = b.queue(a.Destination); r.Queue == nil {
			return b.unknownDestination(a.Destination,
				cmp.Or(b.queueNames.didYouMean(a.Destination), b.spaceNames.didYouMean(a.Destination),
					b.aliasNames.didYouMean(a.Destination)))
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
		topic := Address{Destination: DefaultTopicSpace, Topic: whole, TopicScheme: true}
		hint = "; for a topic in " + DefaultTopicSpace + ", write " + quote(topic.String())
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
	return b.patterns.match(name)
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
	return temporaryQueuePrefix + engineTag(engine) + "_" + unique
}

// TemporaryTopic returns the name of a temporary topic on an engine. unique must be hexadecimal digits.
func TemporaryTopic(engine, unique string) string {
	return temporaryTopicPrefix + engineTag(engine) + "_" + unique
}

// engineTag stands for an engine in a temporary name, which must be fit to be an MQ program's reply-to queue.
func engineTag(engine string) string {
	const room = MaxMQName - len(temporaryQueuePrefix+"_") - 16
	if validMQName(engine, room) {
		return engine
	}
	start := strings.ReplaceAll(engine[:min(len(engine), room-9)], "-", ".")
	return fmt.Sprintf("%s.%08x", start, crc32.ChecksumIEEE([]byte(engine)))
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
	if q.Name, q.Member = name, engine; engine != "" {
		q.Owners = []string{engine}
	}
	return &q
}
