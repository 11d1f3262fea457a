// Package topology owns the bus file and the meaning of an address: which engines, destinations and foreign
// buses there are, and where a message goes next. It knows nothing of connections, stores or the state of any
// engine, and does no I/O beyond reading bus files and the environment.
package topology

import (
	"maps"
	"slices"
	"time"

	"busway/internal/auth"
	"busway/internal/history"
)

// A Bus is one valid document of a bus file. Neither it nor anything that it returns may be modified, which is
// what makes it safe for concurrent use.
type Bus struct {
	Name        string
	Engines     []*Engine // in file order
	IdleTimeout time.Duration
	History     history.Settings
	// SubscriptionHome is the engine that keeps new durable and shared subscriptions.
	SubscriptionHome string
	// Digest is equal for two documents that route every address alike, however they are written.
	Digest string

	spec       *busSpec
	exposable  bool // its engines may listen beyond loopback
	identities auth.Settings
	roles      *roles   // nil if everything is allowed
	queues     []*Queue // declared by name, in file order
	patterns   patterns[Queue]
	spaces     []*Queue          // in file order, then the default one if it is not declared
	named      map[string]*Queue // declared queues and the engines' exception destinations
	spaceNamed map[string]*Queue
	temporary  map[string]*Queue // by stem: the definition that an engine's temporary queues, or topics, share
	mediations []*Mediation
	aliases    map[fullName]*alias

	links               []*Link                // in file order
	foreign             map[string]*foreignBus // declared by name, direct or not
	foreignPatterns     patterns[foreignBus]
	foreignDestinations map[fullName]*layer

	queueNames, spaceNames, aliasNames, busNames vocabulary
}

// An Engine is one messaging engine of a bus.
type Engine struct {
	Name      string
	Address   string   // where clients and other engines reach it
	Addresses []string // Address, and then those of its standbys
	Store     string   // a PostgreSQL URL, which may hold a password; "" for the embedded store. Only the engine itself can rely on it
	Listen    string   // where it binds; never empty for an engine that is being run
	User      string   // the name in its certificate, if that is not the bus's
	Admin     string   // "" if it has no admin listener
	MaxMemory int64    // bytes of messages that it may hold in memory
	Draining  bool     // it takes no new work, and hands on what it has

	MaxClientMemory int64 // bytes that its connections, and what they have made, may take
}

// A Queue is the definition of one queue, or of all those that match a pattern. That of a topic space is a
// Queue too, with no Member: it is what each subscription gets.
type Queue struct {
	Name, Member       string          // Member is an engine or a cluster
	Owners             []string        // the member's engines, in the cluster's order
	MaxDepth, MaxBytes int64           // 0: no limit
	MaxDeliveries      int             // 0: no limit
	RedeliveryDelays   []time.Duration // never empty; the last one repeats
	Exception          string          // an address; "" means the engine's own exception destination

	Block       bool // a failed message stays in place and is retried without end
	StrictOrder bool
	SetAside    bool // topic spaces only: a full subscription's copies go to Exception, and publishers carry on

	DeduplicateWindow time.Duration // 0: off
	DeduplicateKey    string        // an application property; "" means the message ID

	Attributes

	stated    *layer // nil if the destination is in no bus file
	mediation *Mediation
}

// A Link is this bus's end of a direct link to a foreign bus, or to each that matches a pattern.
type Link struct {
	Bus, Gateway string
	Remote       []string // empty: wait to be dialled. Only the gateway can rely on it
	Exception    string   // an address; "" means the gateway's own exception destination
	MaxBytes     int64    // for each transmitter queue; 0: no limit
	Block        bool     // an arrival that cannot be delivered stays at its transmitter

	Pattern     bool              // Bus is a pattern, and Remote is empty
	SendAllowed bool              // the foreign bus's own key
	SubscribeTo map[string]string // from a topic space of this bus to the one there that feeds it

	User        string // "" means the name of the bus at the other end
	CA          string // a file of authorities for the other end, in place of the bus's
	Insecure    bool   // this end dials without TLS; an MQ link also listens without it, and asks for no proof
	Credentials Credentials

	// At most one of these is set, and then Remote is empty.
	MQ   *MQLink
	AMQP *AMQPLink
}

// Kind returns the key that declares the link, which may be nil.
func (l *Link) Kind() string {
	switch {
	case l != nil && l.MQ != nil:
		return "mq-link"
	case l != nil && l.AMQP != nil:
		return "amqp-link"
	}
	return "link"
}

// Bridged reports whether the other end is not Busway. The gateway then gathers the messages of all engines in its own
// transmitter queue, and sends them on from there.
func (l *Link) Bridged() bool { return l.MQ != nil || l.AMQP != nil }

// Receives reports whether a link is bridged, and messages come over it.
func (l *Link) Receives() bool {
	return l.MQ != nil && l.MQ.ReceiverChannel != "" || l.AMQP != nil && len(l.AMQP.Pulls) > 0
}

// Engine returns the engine with that name, or nil.
func (b *Bus) Engine(name string) *Engine {
	for _, e := range b.Engines {
		if e.Name == name {
			return e
		}
	}
	return nil
}

// Queues returns the queues declared by name, in file order.
func (b *Bus) Queues() []*Queue { return b.queues }

// SuggestQueue returns a clause that names the queue which a name may be a slip for, or "".
func (b *Bus) SuggestQueue(wrong string) string { return b.queueNames.didYouMean(wrong) }

// TopicSpaces returns the topic spaces in file order. Default.Topic.Space is always among them.
func (b *Bus) TopicSpaces() []*Queue { return b.spaces }

// PatternCount returns the number of queue patterns.
func (b *Bus) PatternCount() int { return len(b.patterns) }

// Links returns the direct links, in file order. Those of patterns are among them.
func (b *Bus) Links() []*Link { return b.links }

// AliasCount returns the number of aliases.
func (b *Bus) AliasCount() int { return len(b.aliases) }

// indexDestinations derives the look-up tables, once the engines, queues and topic spaces are in place.
func (b *Bus) indexDestinations() {
	b.named = make(map[string]*Queue, len(b.queues)+len(b.Engines))
	b.temporary = make(map[string]*Queue, 2*len(b.Engines))
	b.spaceNamed = make(map[string]*Queue, len(b.spaces))
	for _, q := range b.queues {
		b.named[q.Name] = q
	}
	for _, s := range b.spaces {
		b.spaceNamed[s.Name] = s
	}
	for _, e := range b.Engines {
		exception := systemQueue(ExceptionDestination(e.Name), e.Name)
		exception.MaxDeliveries = 0
		b.named[exception.Name] = exception
		for _, stem := range []string{temporaryQueuePrefix + engineTag(e.Name), temporaryTopicPrefix + engineTag(e.Name)} {
			b.temporary[stem] = systemQueue(stem, e.Name)
		}
	}
	b.spaceNames = newVocabulary(slices.Collect(maps.Keys(b.spaceNamed)))
	b.queueNames = newVocabulary(slices.Collect(maps.Keys(b.named)))
}
