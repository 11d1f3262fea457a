package fuzz

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/store"
	"busway/internal/store/storetest"
	"busway/internal/topology"
)

// The tables that an engine reads when it starts, or later.
var readTables = []store.Table{store.Identity, store.Counter, store.Duplicates, store.Gateways, store.Holders, store.Interests, store.Lists,
	store.Origins, store.Pins, store.Receivers, store.Senders, store.HistorySegments, store.Subscriptions, store.Bodies, store.History,
	store.Index, store.Messages}

var stockedStore *storetest.Memory

// stocked returns a copy of a store of ME1's that has records in each of readTables.
func stocked(t *testing.T, bus *topology.Bus) *storetest.Memory {
	if stockedStore != nil {
		return stockedStore.Clone()
	}
	withRig(t, bus, func(r *rig) {
		e, s := r.start("ME1"), neighbourActions.step
		e.withClient(func(ctx context.Context, session *stock.Session) {
			for _, name := range []string{"first", "second"} {
				_, err := session.NewReceiver(ctx, "prices/fx", &stock.ReceiverOptions{Name: name, Credit: -1,
					SourceDurability: stock.DurabilityUnsettledState, Filters: []stock.LinkFilter{stock.NewSelectorFilter("JMSPriority > 1")}})
				must(r.t, err)
			}
		})
		delayed, tagged := newMessage("delayed", 10), newMessage("tagged", 10)
		delayed.Annotations, delayed.Header.TTL = stock.Annotations{"x-opt-delivery-time": time.Now().Add(time.Hour).UnixMilli()}, 2*time.Hour
		tagged.ApplicationProperties = map[string]any{"region": "north"}
		e.send("plain", tagged, delayed)
		_, err := e.receive("plain", 1)
		must(r.t, err)
		e.Do(func() { e.Lists().SetBudget(0) }) // so that these are indexed
		e.send("once", tagged, newMessage("indexed", 10))
		e.Do(func() { e.Lists().SetBudget(e.Self.MaxMemory) })
		e.send("Q@QM1", tagged)
		e.send("prices/fx", newMessage("shared", 1000), newMessage("large", large))

		other := newNeighbour(e, false)
		neighbourActions.play(r.t, other, slices.Concat(s("message"), s("message"), s("floor"), s("open consumer"), s("credit"), s("claim"), s("pin"),
			s("settle", 0, 1, 2), s("interest", 1, 0, 0, 1), s("application"), s("confirm"), s("application", 1)), 0, other.afterStep)
		other.leave()
		foreign := &neighbour{node: e, name: "Gate", bus: "Away"}
		neighbourActions.play(r.t, foreign, slices.Concat(s("interest"), s("message", 2, 0, 0, 0, 0, 0, 3)), 0, foreign.afterStep)
		foreign.leave()
		m := &manager{node: e}
		m.message(&choices{0, 0, 1})
		m.listen(moment)
		_, err = e.admin.ActOnLink(r.ctx, api.LinkAction{Bus: "QM1", Action: api.LinkReset, Sequence: 5})
		must(r.t, err)
		time.Sleep(2 * time.Second)

		stored := e.disk.snapshot()
		for _, table := range readTables {
			if stored.Count(table) == 0 {
				r.t.Fatalf("the store has nothing in table %c", table)
			}
		}
		stockedStore = stored
	})
	return stockedStore.Clone()
}

// An engine with a record that is cut short or altered refuses to start, or stops and reports damage, or works. It
// never panics, spins, or allocates by what the record claims. The edit replaces cut bytes of a key or a value.
func FuzzAnAlteredRecordIsDamageOrIsServed(f *testing.F) {
	bus := parseBus(f, linkedBus)
	for table := range uint8(len(readTables)) {
		f.Add(table, uint8(0), false, uint16(1), uint16(math.MaxUint16), []byte{})
		f.Add(table, uint8(1), table%2 == 0, uint16(3), uint16(1), []byte("\xff\xff\xff\xff\xff\xff\xff\x0f"))
	}
	f.Fuzz(func(t *testing.T, table, nth uint8, inKey bool, at, cut uint16, put []byte) {
		stored := stocked(t, bus)
		from, to := readTables[int(table)%len(readTables)].Bounds()
		pairs, err := stored.Scan(t.Context(), from, to, math.MaxInt)
		must(t, err)
		edit := func(b []byte) []byte {
			start := int(at) % (len(b) + 1)
			return slices.Concat(b[:start], put, b[min(start+int(cut), len(b)):])
		}
		p, batch := pairs[int(nth)%len(pairs)], new(store.Batch)
		if batch.Delete(p.Key); inKey {
			batch.Set(append(from, edit(p.Key[1:])...), p.Value, nil)
		} else {
			batch.Set(p.Key, edit(p.Value), nil)
		}
		must(t, stored.Commit(t.Context(), batch))
		t.Logf("%q has %.200q", p.Key, p.Value)

		AllocatesAtMost(t, 64<<20, func() {
			withRig(t, bus, func(r *rig) {
				if n, err := r.startFrom("ME1", stored); err == nil {
					n.mayFail = func(err error) bool {
						return errors.Is(err, store.ErrDamaged) || errors.Is(err, storetest.ErrNotSetOnce)
					}
					n.readEverything()
				}
			})
		})
	})
}

// readEverything has the engine read all its messages and its history, as far as it can.
func (n *node) readEverything() {
	ctx, cancel := context.WithTimeout(n.rig.ctx, patience)
	defer cancel()
	_, _ = n.admin.Find(ctx, api.FindQuery{Selector: "region IS NULL OR region <> ''"})
	if _, err := n.inspect(); err != nil {
		return
	}
	for _, p := range n.points() {
		if p.Kind == engine.QueuePoint && p.Depth > 0 && n.running() {
			_, _ = n.receive(p.Destination, min(p.Depth, 5))
		}
	}
	n.deleteMessages()
	time.Sleep(2 * time.Second)
}
