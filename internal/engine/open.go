package engine

import (
	"context"
	"fmt"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/store"
	"busway/internal/stream"
	"busway/internal/topology"
)

// formatVersion is the version of the stored format that this code reads and writes.
const formatVersion = 1

// Open recovers an engine from its store, without reading any message, and starts a new run. Serve must follow.
func Open(ctx context.Context, cfg Config) (*Engine, error) {
	e := &Engine{
		Config:        cfg,
		name:          cfg.Self.Name + "@" + cfg.Bus.Name,
		now:           cfg.Clock(),
		queues:        map[string]*point.Queue{},
		temporaries:   map[string]*point.Queue{},
		outbound:      map[Peer]*Outbound{},
		inbound:       map[Source]*stream.Receiver{},
		wakeCommitter: newSignal(),
		wakePager:     newSignal(),
		wakeTimers:    newSignal(),
	}
	e.journal = store.NewJournal(e.wakeCommitter.raise)
	if err := store.Each(ctx, cfg.Store, store.Identity, e.readIdentity); err != nil {
		return nil, err
	}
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
	e.writeIdentity()
	e.declare()
	e.After(tickEvery, e.tick)
	if err := e.checkDisk(); err != nil {
		return nil, err
	}
	return e, e.CommitOnce(ctx)
}

func (e *Engine) readIdentity(p store.Pair) error {
	r := codec.NewReader(p.Value)
	if version := r.Uint(); version != formatVersion {
		return fmt.Errorf("the store has format %d, but this Busway reads format %d: run the version that wrote it, or a later one",
			version, formatVersion)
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
	v := codec.AppendUint(codec.AppendBytes(codec.AppendUint(nil, formatVersion), e.name), e.identity)
	e.journal.Batch().Set(store.Identity.Key(""), e.runs.Append(v), nil)
}

// recover gives every stored list and stream to its owner, whether or not the bus file still has it. It returns the
// lowest number in any lane.
func (e *Engine) recover(ctx context.Context) (lowest uint64, err error) {
	set, lists, err := list.Load(ctx, e.Store, e.journal, e.Self.MaxMemory)
	if err != nil {
		return 0, err
	}
	e.set, lowest = set, set.LastSeq()+1
	sender := func(key string) *stream.Sender { return e.Outbound(peerOf(key)).Sender }
	for _, l := range lists {
		switch (l.Name() + "\x00")[0] {
		case point.ListKind:
			err = point.Recover(l, e.queue)
		case stream.LaneKind:
			lowest = min(lowest, l.First())
			fallthrough
		case stream.InDoubtKind:
			err = stream.RecoverList(l, sender)
		default:
			err = codec.ErrMalformed
		}
		if err != nil {
			return 0, fmt.Errorf("%w: list %q: %w", store.ErrDamaged, l.Name(), err)
		}
	}
	err = store.Each(ctx, e.Store, store.Senders, func(p store.Pair) error {
		return store.Damaged(p.Key, stream.RecoverSender(p, sender))
	})
	if err != nil {
		return 0, err
	}
	return lowest, store.Each(ctx, e.Store, store.Receivers, func(p store.Pair) error {
		return store.Damaged(p.Key, stream.RecoverReceiver(p, func(key string) *stream.Receiver { return e.receiver(sourceOf(key)) }))
	})
}

// declare makes the points that exist whether or not they have had a message.
func (e *Engine) declare() {
	e.queue(topology.ExceptionDestination(e.Self.Name))
	e.declared = 1
	for _, q := range e.Bus.Queues() {
		if q.Member == e.Self.Name {
			e.queue(q.Name)
			e.declared++
		}
	}
	for _, link := range e.Bus.Links() {
		e.Outbound(Peer{Name: link.Bus, Foreign: true})
	}
}
