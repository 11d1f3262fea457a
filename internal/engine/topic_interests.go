package engine

import (
	"encoding/binary"
	"fmt"
	"slices"

	"busway/internal/codec"
	"busway/internal/remote"
	"busway/internal/store"
	"busway/internal/topic"
)

// An interest is a subscription on another engine or bus. A durable one is stored here too, so that publications wait for it
// even if this engine restarts while that one is down.
type interest struct {
	remote.Interest
	from    Peer
	pattern topic.Pattern
}

func (i *interest) key() []byte {
	return binary.BigEndian.AppendUint64(codec.AppendBytes(store.Interests.Key(""), i.from.key()), i.ID)
}

func interested(i remote.Interest) remote.Note {
	return remote.Note{Kind: remote.Interested, Detail: remote.Detail(i)}
}

// addInterest takes in a remote.Interest, and returns it. One that is known already is left as it is.
func (e *Engine) addInterest(engine string, detail []byte) (_ *interest, isNew bool, err error) {
	i := &interest{from: peerOf(engine)}
	if i.Interest, err = remote.Parse[remote.Interest](detail); err != nil {
		return nil, false, err
	}
	known := e.interests[engine]
	if old := known[i.ID]; old != nil {
		return old, false, nil
	}
	if i.pattern, err = topic.ParsePattern(i.Topic); err != nil {
		return nil, false, err
	}
	if i.from.Foreign {
		if err := e.checkProxy(i.from.Name, &i.Interest); err != nil {
			return i, false, err
		}
		e.Outbound(i.from).backlog(i.Space)
	}
	if known == nil {
		known = map[uint64]*interest{}
		e.interests[engine] = known
	}
	// Those of an earlier run stay until the new ones are all there.
	if len(known) >= 2*MaxSubscriptions {
		return nil, false, fmt.Errorf("%w: it has more than %d subscriptions", ErrLimit, MaxSubscriptions)
	}
	known[i.ID], e.feedsStale = i, e.feedsStale || len(i.Ancestors) > 0
	if other := e.namedElsewhere[i.Name]; i.Name.Name != "" && (other == nil || !slices.Contains(other.Ancestors, i.ID)) {
		e.namedElsewhere[i.Name] = i
	}
	e.directory.addInterest(i)
	return i, true, nil
}

func (e *Engine) removeInterest(i *interest) {
	if delete(e.interests[i.from.key()], i.ID); e.namedElsewhere[i.Name] == i {
		delete(e.namedElsewhere, i.Name)
	}
	e.directory.removeInterest(i)
	if e.withdrawDemand(i.Interest); i.from.Foreign {
		for _, r := range e.requesters {
			r.tell(remote.Note{Kind: remote.Uninterested, Count: i.ID})
		}
	}
	if i.Durable() {
		e.journal.Batch().Delete(i.key())
		e.journal.Urge(store.Lazy)
	}
}

// removeInterests forgets those of an engine's subscriptions that gone picks.
func (e *Engine) removeInterests(engine string, gone func(*interest) bool) {
	for _, i := range e.interests[engine] {
		if gone(i) {
			e.removeInterest(i)
		}
	}
}

// recoverInterest forgets the subscriptions of an engine or bus that the bus file no longer lets have them. What waits
// for it stays.
func (e *Engine) recoverInterest(p store.Pair) error {
	key := codec.NewReader(p.Key[1:])
	i, _, err := e.addInterest(key.Text(), p.Value)
	switch {
	case i == nil:
		return store.Damaged(p.Key, err)
	case err != nil:
		e.journal.Batch().Delete(p.Key)
	case !i.from.Foreign && e.requesters[i.from.Name] == nil:
		e.removeInterest(i)
	}
	return nil
}
