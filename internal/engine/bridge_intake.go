package engine

import (
	"context"
	"fmt"
	"slices"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/stream"
	"busway/internal/topology"
	"busway/internal/wake"
)

// An Intake gathers what arrives over a bridged link, and places it a batch at a time, as any link's arrivals are
// placed. One goroutine may use it, outside Do.
type Intake struct {
	// OnWait, if set, is called when the intake starts to wait for room.
	OnWait func()

	gateway *Gateway
	from    Source
	items   []stream.Item
	faults  []error // by item
	sinks   map[stream.Lane]*arrivals

	matchedBy *topology.Bus
	retry     list.Task
	retried   wake.Signal
}

// NewIntake returns an empty intake, which must be closed. It may be called anywhere.
func (g *Gateway) NewIntake() *Intake {
	in := &Intake{gateway: g, from: Source{Bus: g.bus}, sinks: map[stream.Lane]*arrivals{}, retried: wake.New()}
	in.retry.Run = in.retried.Raise
	return in
}

// Len returns the number of messages in the batch.
func (in *Intake) Len() int { return len(in.items) }

// Add adds a whole message, with its level set, to the batch. A large one goes to disk now. With a fault, it is bound
// for the link's exception destination.
func (in *Intake) Add(ctx context.Context, to topology.Address, m message.Message, fault error) error {
	in.faults = append(in.faults, fault)
	rest := m.CutTail()
	m.Target = to.Topic
	if topology.IsTemporary(to.Destination) {
		m.Target, to.Destination = to.Destination, topology.Route{Destination: to.Destination, Temporary: true}.Lane()
	}
	in.items = append(in.items, stream.Item{Kind: stream.MessageItem, Message: m,
		Lane: stream.Lane{Bus: to.Bus, Destination: to.Destination, Priority: m.Priority, Level: m.Level}})
	e, tail := in.gateway.engine, &in.items[len(in.items)-1].Message.Tail
	for chunk := range slices.Chunk(rest, message.ChunkSize) {
		err := in.when(ctx, func() stream.Obstacle {
			if e.set.Room(&e.unlimited, 0, &in.retry) == 0 {
				return e.diskObstacle()
			}
			e.set.StageChunk(tail, chunk)
			return stream.Obstacle{}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Commit waits until there is some room for each message, places them all, and returns once that is durable. also, if
// it is not nil, runs in the same unit of work. After an error, the batch may have been placed or not.
func (in *Intake) Commit(ctx context.Context, also func()) error {
	var synced <-chan struct{}
	in.match()
	err := in.when(ctx, func() stream.Obstacle {
		in.refresh()
		for i := range in.items {
			if o := in.sink(i).Obstacle(&in.items[i], &in.retry); o.Reason != "" {
				return o
			}
		}
		for i := range in.items {
			in.sink(i).Place(&in.items[i])
		}
		if also != nil {
			also()
		}
		synced = in.placed(len(in.items))
		return stream.Obstacle{}
	})
	if err != nil {
		return err
	}
	return wake.Wait(ctx, synced)
}

// PlaceSome waits until there is room for the first message, and places as many as there is room for. The others stay
// in the batch. It returns how many it placed, and a channel that is closed once that is durable.
func (in *Intake) PlaceSome(ctx context.Context) (n int, synced <-chan struct{}, err error) {
	in.match()
	err = in.when(ctx, func() (o stream.Obstacle) {
		for in.refresh(); n < len(in.items); n++ {
			sink := in.sink(n)
			if o = sink.Obstacle(&in.items[n], &in.retry); o.Reason != "" {
				break
			}
			sink.Place(&in.items[n])
		}
		if n == 0 && o.Reason != "" {
			return o
		}
		synced = in.placed(n)
		return stream.Obstacle{}
	})
	return n, synced, err
}

// placed counts the first n messages as received, and takes them out of the batch.
func (in *Intake) placed(n int) (synced <-chan struct{}) {
	g := in.gateway
	g.received += uint64(n)
	g.Save(receivedRecord, codec.AppendUint(nil, g.received))
	in.drop(n)
	return g.engine.Synced()
}

func (in *Intake) match() {
	in.matchedBy = in.gateway.engine.Bus()
	for i := range in.items {
		in.items[i].Prepared = nil
	}
	in.gateway.engine.MatchArrivals(in.from, in.items)
}

// refresh runs inside the engine, whose bus file may have changed while the batch waited.
func (in *Intake) refresh() {
	if clear(in.sinks); in.matchedBy != in.gateway.engine.Bus() {
		in.match()
	}
}

func (in *Intake) sink(i int) *arrivals {
	lane, fault := in.items[i].Lane, in.faults[i]
	a := in.sinks[lane]
	if a == nil {
		a = in.gateway.engine.newArrivals(in.from, lane, true)
		in.sinks[lane] = a
	}
	if fault != nil {
		a = new(*a)
		a.err = fmt.Errorf("%w: %w", errUnfit, fault)
	}
	return a
}

// when runs try inside Do until it meets no obstacle. Nothing is tried once ctx has ended.
func (in *Intake) when(ctx context.Context, try func() stream.Obstacle) error {
	g := in.gateway
	for waited := false; ; waited = true {
		g.engine.Throttle(ctx.Done())
		var err error
		var o stream.Obstacle
		g.engine.Do(func() {
			if delete(g.held, in); ctx.Err() != nil {
				err = context.Cause(ctx)
			} else if o = try(); o.Reason != "" {
				g.held[in] = o
			}
		})
		if o.Reason == "" {
			return err
		}
		if !waited && in.OnWait != nil {
			in.OnWait()
		}
		_ = wake.Wait(ctx, in.retried) // the next turn looks at ctx
	}
}

func (in *Intake) drop(n int) {
	for i := range n {
		in.gateway.engine.set.ReleaseTail(in.items[i].Message.Tail)
	}
	in.items, in.faults = slices.Delete(in.items, 0, n), slices.Delete(in.faults, 0, n)
	in.retry.Cancel()
}

// Close drops whatever has not been placed.
func (in *Intake) Close() { in.gateway.engine.Do(func() { in.drop(len(in.items)) }) }
