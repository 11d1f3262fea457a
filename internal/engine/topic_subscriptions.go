package engine

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/selector"
	"busway/internal/store"
	"busway/internal/stream"
	"busway/internal/topic"
	"busway/internal/topology"
)

// MaxSubscriptions is how many subscriptions an engine keeps, and how many it knows of on each other engine.
const MaxSubscriptions = 250_000

type topicState struct {
	subscriptions map[string]*subscription // by the names of their queues
	named         map[remote.SubscriptionName]*subscription
	moving        map[*subscription]bool
	durableSize   int64 // bytes that the durable subscriptions take

	interests      map[string]map[uint64]*interest // by engine
	namedElsewhere map[remote.SubscriptionName]*interest

	directory directory
	origins   origins
	published map[string]int64 // by topic space
}

func newTopicState() topicState {
	return topicState{
		subscriptions:  map[string]*subscription{},
		named:          map[remote.SubscriptionName]*subscription{},
		moving:         map[*subscription]bool{},
		interests:      map[string]map[uint64]*interest{},
		namedElsewhere: map[remote.SubscriptionName]*interest{},
		directory:      directory{spaces: map[string]*spaceDirectory{}, here: map[uint64]*subscription{}, elsewhere: map[uint64]*interest{}},
		origins:        origins{taken: map[originKey]*taken{}, issued: map[originKey]uint64{}},
		published:      map[string]int64{},
	}
}

// A subscription is a queue that publications are copied to.
type subscription struct {
	storedSubscription
	pattern  topic.Pattern
	selector *selector.Selector
	client   *Client // a plain one's consumer
	own      uint64  // a durable one with no-local leaves out this publisher
	queue    *point.Queue
	setAside bool

	// fences has, for each other engine, the last message that it had before it knew of the subscription.
	fences  map[string]stream.Label
	unknown int // how many engines, and commits, have yet to take it in
	known   []func()
	deleted bool
	// unannounced says that it is from an earlier run, and has had no consumer in this one.
	unannounced bool

	// For one that is moving.
	busy     bool // a step is under way
	caughtUp bool // its backlog has been handed on
	left     bool // every engine knows that it is withdrawn
}

// storedSubscription is a durable subscription's record.
type storedSubscription struct {
	remote.Spec
	ID    uint64 `json:"id"`
	Space string `json:"space"`
	Topic string `json:"topic"`

	// Ancestors are the IDs that it had on the engines that it has moved from. topic_moving.go explains the rest.
	Ancestors []uint64   `json:"ancestors,omitempty"`
	MovedTo   *addressee `json:"moved_to,omitempty"`
	Adopted   bool       `json:"adopted,omitempty"`
	Withdrawn bool       `json:"withdrawn,omitempty"` // the directory's lock guards it too
}

// subscriptionPrefix starts the name of a subscription's queue. No bus file may use it.
const subscriptionPrefix = "_PS"

func subscriptionQueue(id uint64) string { return subscriptionPrefix + strconv.FormatUint(id, 16) }

func (s *subscription) queueName() string { return subscriptionQueue(s.ID) }

func (s *subscription) key() []byte {
	return binary.BigEndian.AppendUint64(store.Subscriptions.Key(""), s.ID)
}

func (s *subscription) label() string {
	if s.Subscription.Name == "" {
		return s.queueName()
	}
	return s.Subscription.String()
}

func (s *subscription) interest() remote.Interest {
	return remote.Interest{ID: s.ID, Space: s.Space, Topic: s.Topic, Name: s.Subscription, Ancestors: s.Ancestors}
}

// wants reports whether a publication on the subscription's topic is for it. from is as for directory.match.
func (s *subscription) wants(m *message.Message, from *Client) bool {
	own := from != nil && s.client == from || s.own != 0 && s.own == m.Publisher
	return (!s.NoLocal || !own) && s.selector.Matches(m, 0)
}

func (s *subscription) inUse() error {
	return fmt.Errorf("the subscription %q is %w by another consumer", s.label(), ErrInUse)
}

// homeOf returns the engine that has a named subscription, or else the one that is to keep it.
func (e *Engine) homeOf(name remote.SubscriptionName) string {
	if e.named[name] != nil {
		return e.Self.Name
	}
	if i := e.namedElsewhere[name]; i != nil && e.requesters[i.from.Name] != nil {
		return i.from.Name
	}
	return e.Bus().SubscriptionHome
}

// subscribe finds or makes the subscription that a consumer asks for, by the rules of JMS.
func (e *Engine) subscribe(r *Request) (*subscription, error) {
	s := e.named[r.Subscription]
	if err := e.mayTakeUp(s, r); err != nil {
		return nil, err
	}
	same := s != nil && (r.Resume ||
		s.Space == r.Route.Destination && s.Topic == r.Route.Topic && s.Selector == r.Selector && s.NoLocal == r.NoLocal)
	switch moved := e.namedElsewhere[r.Subscription]; {
	case s == nil && moved != nil && len(moved.Ancestors) > 0, s != nil && s.MovedTo != nil && !same:
		return nil, fmt.Errorf("the subscription %q %w just now, as it is moving; try again", r.Subscription.String(), ErrUnreachable)
	case s == nil && r.Resume:
		return nil, fmt.Errorf("%w: there is no durable subscription %q", topology.ErrUnknownDestination, r.Subscription.String())
	case r.Route.Temporary && !e.temporaryTopics[r.Route.Destination]:
		return nil, temporaryEnded(&r.Route)
	case s == nil:
	case !r.Resume && s.Shared != r.Shared:
		return nil, fmt.Errorf("%w: the subscription %q exists, and is shared where this is not, or the reverse; unsubscribe first",
			ErrNotAllowed, s.label())
	case s.queue.Consumers() > 0 && (!same || !s.Shared):
		return nil, s.inUse()
	case same:
		if s.unannounced {
			// The run that made it may have ended before the other engines knew, and its consumer be trying again.
			s.unannounced = false
			e.announce(s, func(string, remote.Reply) {})
		}
		return s, nil
	default:
		e.unsubscribe(s)
	}
	if len(e.subscriptions) >= MaxSubscriptions {
		return nil, e.tooManySubscriptions()
	}
	if r.Subscription.Durable {
		if err := e.mayKeep(r.Size()); err != nil {
			return nil, err
		}
	}
	s = &subscription{
		storedSubscription: storedSubscription{Spec: r.Spec, ID: e.Random(), Space: r.Route.Destination, Topic: r.Route.Topic},
		pattern:            r.pattern, selector: r.selector,
	}
	if s.Consumer = ""; r.Subscription.Name == "" {
		// After a mediation a publication has only its client ID, which names one connection if that insists on it.
		if s.client = r.Client; r.Client != nil && r.Client.Sole {
			s.own = r.Client.publisher
		}
	}
	e.addSubscription(s, r.Route.Queue)
	if s.Subscription.Durable {
		e.saveSubscription(s)
		s.unknown++
		e.journal.WhenDurable(s.takenIn)
	}
	if !r.Route.Temporary {
		s.unknown++
		defer e.demand(s.interest(), s.takenIn)
		s.fences = make(map[string]stream.Label, len(e.requesters))
		for name := range e.requesters {
			s.fences[name] = stream.Label{N: math.MaxUint64}
		}
		e.announce(s, func(engine string, reply remote.Reply) { s.fences[engine] = stream.Label{Run: reply.Run, N: reply.N} })
	}
	return s, nil
}

func (e *Engine) tooManySubscriptions() error {
	return fmt.Errorf("%w: %s already has %d subscriptions", ErrLimit, e.Self.Name, MaxSubscriptions)
}

// saveSubscription stores a subscription, if it is durable.
func (e *Engine) saveSubscription(s *subscription) {
	if s.Subscription.Durable {
		record, _ := json.Marshal(s.storedSubscription) // plain structs always encode
		e.journal.Batch().Set(s.key(), record, nil)
		e.journal.Urge(store.Lazy)
	}
}

func (s *subscription) policy(space *topology.Queue) point.Policy {
	policy := policyOf(space, s.Space)
	policy.Subscription, policy.Volatile = s.label(), !s.Subscription.Durable
	return policy
}

func (e *Engine) addSubscription(s *subscription, space *topology.Queue) {
	e.durableSize += s.keptSize()
	s.queue, s.setAside = e.newQueue(s.queueName(), space, s.policy(space)), space.SetAside
	if e.subscriptions[s.queueName()] = s; s.Subscription.Name != "" {
		s.own = publisherOf(s.Subscription.Client)
	}
	if s.Subscription.Name != "" && !s.Adopted {
		e.named[s.Subscription] = s
	}
	if s.MovedTo != nil {
		e.moving[s] = true
	}
	s.queue.Quota.Point = e.subscriptionPoint(s).ID
	e.directory.addSubscription(s)
}

// announce tells the other engines of a subscription. It is known once all that can be reached have answered.
func (e *Engine) announce(s *subscription, answered func(engine string, reply remote.Reply)) {
	s.unknown += len(e.requesters)
	for name, r := range e.requesters {
		r.insist(interested(s.interest()), func() bool { return !s.deleted }, func(reply remote.Reply, _ error) {
			answered(name, reply)
			s.takenIn()
		})
	}
}

// predates reports whether a publication from another engine was made before the subscription.
func (s *subscription) predates(from string, label stream.Label) bool {
	fence := s.fences[from]
	return label.N <= fence.N && (fence.Run == label.Run || fence.N == math.MaxUint64)
}

func (s *subscription) takenIn() {
	if s.unknown--; s.unknown == 0 {
		for _, f := range s.known {
			f()
		}
		s.known = nil
	}
}

// whenKnown calls f once nothing that is published on a reachable engine can miss the subscription.
func (s *subscription) whenKnown(f func()) {
	if s.unknown == 0 {
		f()
	} else {
		s.known = append(s.known, f)
	}
}

func (e *Engine) unsubscribe(s *subscription) {
	if !s.deleted {
		e.durableSize -= s.keptSize()
	}
	s.deleted = true
	s.queue.Delete()
	delete(e.subscriptions, s.queueName())
	if delete(e.moving, s); !s.Adopted {
		delete(e.named, s.Subscription)
	}
	e.directory.removeSubscription(s)
	if s.Subscription.Durable {
		e.journal.Batch().Delete(s.key())
		e.journal.Urge(store.Lazy)
	}
	if !topology.IsTemporary(s.Space) {
		if !s.Withdrawn {
			e.withdrawDemand(s.interest())
		}
		for _, r := range e.requesters {
			r.tell(remote.Note{Kind: remote.Uninterested, Count: s.ID})
		}
	}
}

// recoverSubscription keeps a subscription whether or not the bus file still has its topic space.
func (e *Engine) recoverSubscription(p store.Pair) error {
	s, err := parseSubscription(p.Value)
	if err == nil {
		s.unannounced = true
		e.addSubscription(s, e.spaceOf(s))
	}
	return store.Damaged(p.Key, err)
}

func parseSubscription(record []byte) (s *subscription, err error) {
	s = new(subscription)
	if err = json.Unmarshal(record, &s.storedSubscription); err == nil {
		s.pattern, err = topic.ParsePattern(s.Topic)
	}
	if err == nil {
		s.selector, err = selector.Parse(s.Selector)
	}
	return s, err
}

func (e *Engine) spaceOf(s *subscription) *topology.Queue {
	if route, err := e.Bus().ResolveFinal("", s.Space); err == nil && route.Publish {
		return route.Queue
	}
	return new(topology.Queue)
}
