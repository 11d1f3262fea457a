package engine

import (
	"context"
	"fmt"
	"runtime"

	"busway/internal/codec"
	"busway/internal/store"
	"busway/internal/stream"
	"busway/internal/wake"
)

// Format is the version of the stored format that this code reads and writes.
const Format = 1

// Open recovers an engine from its store, without reading any message, and starts a new run. Serve must follow.
func Open(ctx context.Context, cfg Config) (*Engine, error) {
	e := &Engine{
		Config:           cfg,
		name:             cfg.Self.Name + "@" + cfg.Bus.Name,
		now:              cfg.Clock(),
		started:          cfg.Clock(),
		commitState:      commitState{bulk: make(chan struct{}, runtime.GOMAXPROCS(0)+2)},
		queueState:       newQueueState(),
		topicState:       newTopicState(),
		neighbourState:   newNeighbourState(),
		clientState:      newClientState(),
		transactionState: newTransactionState(),
		wakeAsides:       wake.New(),
		wakeCommitter:    wake.New(),
		wakePager:        wake.New(),
		wakeTimers:       wake.New(),
	}
	e.bus.Store(cfg.Bus)
	e.limitClients(cfg.Self)
	e.journal = store.NewJournal(e.wakeCommitter.Raise)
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
