package engine

import (
	"encoding/binary"
	"fmt"

	"busway/internal/codec"
	"busway/internal/remote"
	"busway/internal/store"
	"busway/internal/topic"
)

// An interest is a subscription on another engine. A durable one is stored here too, so that publications wait for it
// even if this engine restarts while that one is down.
type interest struct {
	remote.Interest
	engine  string
	pattern topic.Pattern
}

func (i *interest) key() []byte {
	return binary.BigEndian.AppendUint64(codec.AppendBytes(store.Interests.Key(""), i.engine), i.ID)
}

// addInterest takes in a remote.Interest, and returns it. One that is known already is left as it is.
func (e *Engine) addInterest(engine string, detail []byte) (_ *interest, isNew bool, err error) {
	i := &interest{engine: engine}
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
	if known == nil {
		known = map[uint64]*interest{}
		e.interests[engine] = known
	}
	// Those of an earlier run stay until the new ones are all there.
	if len(known) >= 2*MaxSubscriptions {
		return nil, false, fmt.Errorf("%w: it has more than %d subscriptions", ErrLimit, MaxSubscriptions)
	}
	if known[i.ID] = i; i.Name.Name != "" {
		e.namedElsewhere[i.Name] = i
	}
	e.directory.change(i.Space, func(d *spaceDirectory) { d.elsewhere.Add(i.pattern, i) })
	return i, true, nil
}

func (e *Engine) removeInterest(i *interest) {
	if delete(e.interests[i.engine], i.ID); e.namedElsewhere[i.Name] == i {
		delete(e.namedElsewhere, i.Name)
	}
	e.directory.change(i.Space, func(d *spaceDirectory) { d.elsewhere.Remove(i.pattern, i) })
	if i.Name.Durable {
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

// recoverInterest forgets the subscriptions of an engine that has left the bus file. What waits for it stays.
func (e *Engine) recoverInterest(p store.Pair) error {
	key := codec.NewReader(p.Key[1:])
	i, _, err := e.addInterest(key.Text(), p.Value)
	if err == nil && e.requesters[i.engine] == nil {
		e.removeInterest(i)
	}
	return store.Damaged(p.Key, err)
}
