// Package topology owns the bus file and the meaning of an address: which engines, destinations and foreign
// buses there are, and where a message goes next. It knows nothing of connections, stores or the state of any
// engine, and does no I/O beyond reading bus files and the environment.
package topology

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"busway/internal/message"
)

// A Bus is one valid document of a bus file. Neither it nor anything that it returns may be modified, which is
// what makes it safe for concurrent use.
type Bus struct {
	Name        string
	Engines     []*Engine // in file order
	IdleTimeout time.Duration
	// SubscriptionHome is the engine that keeps new durable and shared subscriptions.
	SubscriptionHome string
	// Digest is equal for two documents that route every address alike, however they are written.
	Digest string

	insecure   bool
	queues     []*Queue          // declared by name, in file order
	patterns   []pattern         // most specific first
	spaces     []*Queue          // in file order, then the default one if it is not declared
	links      []*Link           // in file order
	named      map[string]*Queue // declared queues and the engines' exception destinations
	spaceNamed map[string]*Queue
	temporary  map[string]*Queue // by stem: the definition that an engine's temporary queues, or topics, share
	nextHop    map[string]*Link  // by foreign bus, direct or not

	queueNames, spaceNames, busNames vocabulary
}

// An Engine is one messaging engine of a bus.
type Engine struct {
	Name      string
	Address   string // where clients and other engines reach it
	Listen    string // where it binds; never empty for an engine that is being run
	Admin     string // "" if it has no admin listener
	MaxMemory int64  // bytes of messages that it may hold in memory
}

// A Queue is the definition of one queue, or of all those that match a pattern. That of a topic space is a
// Queue too, with no Member: it is what each subscription gets.
type Queue struct {
	Name, Member       string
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
}

// A Link is this bus's end of a direct link to a foreign bus.
type Link struct {
	Bus, Gateway string
	Remote       []string // empty: wait to be dialled. Only the gateway can rely on it
	Exception    string   // an address; "" means the gateway's own exception destination
	MaxBytes     int64    // for each transmitter queue; 0: no limit
	Block        bool     // an arrival that cannot be delivered stays at its transmitter
}

// Attributes decide the reliability of the messages sent to a destination.
type Attributes struct {
	DefaultReliability, MaxReliability message.Level
	ProducerOverride                   bool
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

// TopicSpaces returns the topic spaces in file order. Default.Topic.Space is always among them.
func (b *Bus) TopicSpaces() []*Queue { return b.spaces }

// PatternCount returns the number of queue patterns.
func (b *Bus) PatternCount() int { return len(b.patterns) }

// Links returns the direct links, in file order.
func (b *Bus) Links() []*Link { return b.links }

// Link returns the direct link to a foreign bus, or nil.
func (b *Bus) Link(foreignBus string) *Link {
	if l := b.nextHop[foreignBus]; l != nil && l.Bus == foreignBus {
		return l
	}
	return nil
}

// index derives the look-up tables, once the engines, destinations, patterns and next hops are in place.
func (b *Bus) index() {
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
		for _, stem := range []string{temporaryQueuePrefix + e.Name, temporaryTopicPrefix + e.Name} {
			b.temporary[stem] = systemQueue(stem, e.Name)
		}
	}
	slices.SortFunc(b.patterns, bySpecificity)
	b.queueNames = newVocabulary(slices.Collect(maps.Keys(b.named)))
	b.spaceNames = newVocabulary(slices.Collect(maps.Keys(b.spaceNamed)))
	b.busNames = newVocabulary(append(slices.Collect(maps.Keys(b.nextHop)), b.Name))
	b.Digest = b.digest()
}

// digest leaves out whatever may differ between two engines' environments without changing a route.
func (b *Bus) digest() string {
	facts := []string{fmt.Sprintf("bus %q", b.Name), fmt.Sprintf("home %q", b.SubscriptionHome)}
	for _, q := range b.named { // the exception destinations stand for the engines
		facts = append(facts, fmt.Sprintf("queue %q %q", q.Name, q.Member))
	}
	for _, p := range b.patterns {
		facts = append(facts, fmt.Sprintf("pattern %q %q", p.queue.Name, p.queue.Member))
	}
	for _, s := range b.spaces {
		facts = append(facts, fmt.Sprintf("space %q", s.Name))
	}
	for bus, l := range b.nextHop {
		facts = append(facts, fmt.Sprintf("route %q %q %q", bus, l.Bus, l.Gateway))
	}
	slices.Sort(facts)
	sum := sha256.Sum256([]byte(strings.Join(facts, "\n")))
	return hex.EncodeToString(sum[:16])
}

// A pattern is a queue name in which each * stands for any run of characters.
type pattern struct {
	queue *Queue
	parts []string // the text around the stars: at least two
}

func newPattern(q *Queue) pattern { return pattern{q, strings.Split(q.Name, "*")} }

func (p pattern) matches(name string) bool {
	last := len(p.parts) - 1
	name, ok := strings.CutPrefix(name, p.parts[0])
	for i := 1; ok && i < last; i++ {
		_, name, ok = strings.Cut(name, p.parts[i])
	}
	return ok && strings.HasSuffix(name, p.parts[last])
}

// bySpecificity is a total order on names, so that rearranging the file never changes a route.
func bySpecificity(a, b pattern) int {
	fixed := func(p pattern) int { return len(p.queue.Name) - len(p.parts) + 1 }
	return cmp.Or(fixed(b)-fixed(a), len(b.parts[0])-len(a.parts[0]), len(a.parts)-len(b.parts),
		strings.Compare(a.queue.Name, b.queue.Name))
}
