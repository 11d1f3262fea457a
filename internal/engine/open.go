package engine

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/store"
	"busway/internal/stream"
	"busway/internal/topology"
)

// Format is the version of the stored format that this code reads and writes.
const Format = 1

// Open recovers an engine from its store, without reading any message, and starts a new run. Serve must follow.
func Open(ctx context.Context, cfg Config) (*Engine, error) {
	e := &Engine{
		Config:          cfg,
		name:            cfg.Self.Name + "@" + cfg.Bus.Name,
		now:             cfg.Clock(),
		queues:          map[string]*point.Queue{},
		temporaryQueues: map[string]*point.Queue{},
		temporaryTopics: map[string]bool{},
		duplicates: duplicates{quota: list.Quota{MaxDepth: MaxDuplicateKeys},
			until: map[duplicateKey]int64{}, seconds: map[int64][]duplicateKey{}, unsaved: map[int64][]byte{}},
		subscriptions:  map[string]*subscription{},
		named:          map[remote.SubscriptionName]*subscription{},
		interests:      map[string]map[uint64]*interest{},
		namedElsewhere: map[remote.SubscriptionName]*interest{},
		directory:      directory{spaces: map[string]*spaceDirectory{}, here: map[uint64]*subscription{}, elsewhere: map[uint64]*interest{}},
		outbound:       map[Peer]*Outbound{},
		inbound:        map[Source]*stream.Receiver{},
		requesters:     map[string]*Requester{},
		providers:      map[string]*Provider{},
		absences:       map[string]int{},
		clients:        map[string]clientUse{},
		undecided:      map[remote.Transaction]bool{},
		pins:           map[pinKey]*pin{},
		linkRequesters: map[string]*Requester{},
		gateways:       map[string]*Gateway{},
		mediatorOf:     map[*point.Queue]*mediator{},
		published:      map[string]int64{},
		misplaced:      map[string]bool{},
		moving:         map[*subscription]bool{},
		pinned:         map[*list.Entry]pinnedClaim{},
		changedPins:    map[pinKey]bool{},
		connected:      map[*Client]bool{},
		feeds:          map[*followingFeed]bool{},
		turns:          map[*topology.Queue]int{},
		origins:        origins{taken: map[originKey]*taken{}},
		started:        cfg.Clock(),
		bulk:           make(chan struct{}, runtime.GOMAXPROCS(0)+2),
		wakeAsides:     newSignal(),
		wakeCommitter:  newSignal(),
		wakePager:      newSignal(),
		wakeTimers:     newSignal(),
	}
	e.bus.Store(cfg.Bus)
	e.Budget.SetLimit(cfg.Self.MaxClientMemory)
	e.journal = store.NewJournal(e.wakeCommitter.raise)
	if err := store.Each(ctx, cfg.Store, store.Identity, e.readIdentity); err != nil {
		return nil, err
	}
	e.meetEngines(true)
	lowest, err := e.recover(ctx)
	if err != nil {
		return nil, err
	}
	if e.identity == 0 {
		if e.set.LastSeq() != 0 {
			return nil, fmt.Errorf("%w: it holds messages, but does not say whose", store.ErrDamaged)
		}
		e.identity = cfg.Random() | 1
	}
	e.runs = e.runs.Start(cfg.Random(), e.set.LastSeq()+1, lowest)
	e.duplicates.run = e.Run()
	e.writeIdentity()
	e.declare()
	e.After(tickEvery, e.tick)
	if err := e.checkDisk(); err != nil {
		return nil, err
	}
	return e, e.CommitOnce(ctx)
}

// CheckStore returns an error if another process has taken the store over. It must be called outside Do.
func (e *Engine) CheckStore(ctx context.Context) error {
	_, err := e.Store.Get(ctx, nil)
	return err
}

func (e *Engine) readIdentity(p store.Pair) error {
	r := codec.NewReader(p.Value)
	if version := r.Uint(); version != Format {
		return fmt.Errorf("the store has format %d, but this Busway reads format %d: run the version that wrote it, or a later one",
			version, Format)
	}
	owner := r.Text()
	e.identity, e.runs = r.Uint(), stream.ReadRuns(&r)
	if r.Err() != nil {
		return fmt.Errorf("%w: its identity is unreadable", store.ErrDamaged)
	}
	if owner != e.name {
		return fmt.Errorf("the store belongs to %s, not to %s: move it back, or choose another folder with --data", owner, e.name)
	}
	return nil
}

func (e *Engine) writeIdentity() {
	v := codec.AppendUint(codec.AppendBytes(codec.AppendUint(nil, Format), e.name), e.identity)
	e.journal.Batch().Set(store.Identity.Key(""), e.runs.Append(v), nil)
}

// meetEngines prepares for the other engines of the bus. Any of them may have gained subscriptions while this one was
// down. Only those of the home are durable, so only it gets every publication for as long as it stays silent.
// One that a reload adds has none yet.
func (e *Engine) meetEngines(starting bool) {
	for _, other := range e.Bus().Engines {
		if other.Name == e.Self.Name || e.requesters[other.Name] != nil {
			continue
		}
		e.requesters[other.Name] = e.newRequester(other.Name)
		if e.directory.setHeard(other.Name, !starting); other.Name != e.Bus().SubscriptionHome {
			e.After(grace, func() { e.directory.setHeard(other.Name, true) })
		}
	}
}

// declare makes the points that exist whether or not they have had a message, and notes those that should not.
func (e *Engine) declare() {
	e.queue(topology.ExceptionDestination(e.Self.Name))
	e.declared = 1
	for _, q := range e.Bus().Queues() {
		if _, ok := e.owns(q.Name); ok {
			e.queue(q.Name)
			e.declared++
		}
	}
	for _, link := range e.Bus().Links() {
		if !link.Pattern && e.Outbound(Peer{Name: link.Bus, Foreign: true}).exports() {
			e.queue(delayedPrefix + link.Bus)
		}
	}
	e.startMediators()
	clear(e.misplaced)
	for name, q := range e.queues {
		_, owned := e.owns(name)
		if _, elsewhere := e.successorOf(name); strings.HasPrefix(name, delayedPrefix) {
			e.sendWhenDue(q)
			e.declared++
		} else if !owned || elsewhere {
			e.misplaced[name] = elsewhere
		}
	}
}
