package engine

import (
	"cmp"

	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/topology"
)

const (
	// MaxOrigins is how many runs of publishing engines on other buses are remembered, each once for every topic space,
	// priority and level. Past it, publications from new ones wait.
	MaxOrigins = 1_000_000
	// originsKept is how long, in milliseconds, an origin is remembered after its last publication.
	originsKept = 30 * 24 * 60 * 60 * 1000
)

// origins drops the second copy of a publication that mappings bring by two paths.
type origins struct {
	taken    map[originKey]*taken
	issued   map[originKey]uint64 // the last number of each of this run's own origins
	changed  []originKey
	joined   store.Commit
	nextTidy int64
}

type originKey struct {
	run      uint64
	space    string
	priority uint8
	level    message.Level
	// onward is for what a gateway has passed on from its links. Other gateways may bring it the same publications, but
	// each passes on all of its own, or an engine would hear parts of the order from each.
	onward bool
}

type taken struct {
	numbers
	at      int64
	changed bool
}

func originOf(space string, m *message.Message, onward bool) originKey {
	return originKey{m.Origin.Run, space, m.Priority, m.Level, onward}
}

func (k originKey) bytes() []byte {
	return codec.AppendBytes(codec.AppendUint(store.Origins.Key(""), k.run, uint64(k.priority), uint64(k.level), codec.Bit(k.onward)), k.space)
}

// newOrigin labels a publication that starts here. Each origin counts by itself, so that a bus which wants all of its
// publications sees no gaps. A temporary topic has no mappings, and needs no label.
func (e *Engine) newOrigin(route *topology.Route, m *message.Message) message.Origin {
	if route.Temporary {
		return message.Origin{}
	}
	key := originKey{run: (e.Run() ^ publisherOf(route.Destination)) | 1, priority: m.Priority, level: m.Level}
	e.origins.issued[key]++
	return message.Origin{Run: key.run, N: e.origins.issued[key]}
}

func (o *origins) admits(space string, m *message.Message) bool {
	return len(o.taken) < MaxOrigins || o.taken[originOf(space, m, false)] != nil || o.taken[originOf(space, m, true)] != nil
}

// firstCopy reports whether a mapped publication is new to this engine, and remembers it in the open commit.
func (e *Engine) firstCopy(space string, m *message.Message, onward bool) bool {
	o, key := &e.origins, originOf(space, m, onward)
	t := o.taken[key]
	if t == nil {
		t = new(taken)
		o.taken[key] = t
	}
	if !t.add(m.Origin.N) {
		return false
	}
	if t.at = e.Now(); !t.changed {
		t.changed, o.changed = true, append(o.changed, key)
		e.journal.Join(o, &o.joined, store.Now)
	}
	return true
}

// Seal implements store.Participant.
func (o *origins) Seal(b *store.Batch) {
	for _, key := range o.changed {
		t := o.taken[key]
		t.changed = false
		b.Set(key.bytes(), t.appendTo(codec.AppendUint(nil, uint64(t.at))), nil)
	}
	o.changed = o.changed[:0]
}

// Synced implements store.Participant.
func (o *origins) Synced() {}

func (e *Engine) forgetOldOrigins() {
	o := &e.origins
	if e.Now() < o.nextTidy {
		return
	}
	o.nextTidy = e.Now() + originsKept/720
	for key, t := range o.taken {
		if !t.changed && t.at+originsKept < e.Now() {
			delete(o.taken, key)
			e.journal.Batch().Delete(key.bytes())
			e.journal.Urge(store.Lazy)
		}
	}
}

func (e *Engine) recoverOrigin(p store.Pair) error {
	k, v := codec.NewReader(p.Key[1:]), codec.NewReader(p.Value)
	key := originKey{run: k.Uint(), priority: uint8(k.AtMost(message.MaxPriority)), level: message.Level(k.Uint()),
		onward: k.AtMost(1) == 1, space: k.Text()}
	e.origins.taken[key] = &taken{at: v.Int(), numbers: readNumbers(&v)}
	return store.Damaged(p.Key, cmp.Or(k.Err(), v.Err()))
}
