package engine

import (
	"context"
	"fmt"
	"strings"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/point"
	"busway/internal/store"
	"busway/internal/stream"
)

// recover gives everything that is stored to its owner, whether or not the bus file still has that. It returns the
// lowest number in any lane.
func (e *Engine) recover(ctx context.Context) (lowest uint64, err error) {
	set, lists, err := list.Load(ctx, e.Store, e.journal, e.Self.MaxMemory)
	if err != nil {
		return 0, err
	}
	e.set, lowest = set, set.LastSeq()+1
	set.SetTime(e.Now())
	set.History.Configure(e.Bus().History)
	if err := store.Each(ctx, e.Store, store.Subscriptions, e.recoverSubscription); err != nil {
		return 0, err
	}
	if err := e.recoverFromBackup(ctx, lists); err != nil {
		return 0, err
	}
	queues, unsubscribed := map[*list.List]*point.Queue{}, map[string]*point.Queue{}
	for _, l := range lists {
		switch (l.Name() + "\x00")[0] {
		case point.ShelfKind, point.DelayedKind:
			queues[l], err = point.Recover(l, func(name string) *point.Queue { return e.recoveredQueue(name, unsubscribed) })
		case stream.LaneKind:
			lowest = min(lowest, l.First())
			fallthrough
		case stream.InDoubtKind:
			err = stream.RecoverList(l, e.recoveredSender)
		default:
			err = codec.ErrMalformed
		}
		if err != nil {
			return 0, fmt.Errorf("%w: list %q: %w", store.ErrDamaged, l.Name(), err)
		}
	}
	if err := e.recoverTables(ctx, list.Number(lists), queues); err != nil {
		return 0, err
	}
	for _, q := range unsubscribed {
		q.Delete()
	}
	return lowest, nil
}

// recoveredQueue also finds the queues of subscriptions that were deleted before all their messages had been.
func (e *Engine) recoveredQueue(name string, unsubscribed map[string]*point.Queue) *point.Queue {
	if !strings.HasPrefix(name, subscriptionPrefix) {
		return e.queue(name)
	}
	if s := e.subscriptions[name]; s != nil {
		return s.queue
	}
	if unsubscribed[name] == nil {
		unsubscribed[name] = point.NewQueue(name, point.Policy{Subscription: name}, e.set, e)
	}
	return unsubscribed[name]
}

func (e *Engine) recoveredSender(key string) *stream.Sender { return e.Outbound(peerOf(key)).Sender }

func (e *Engine) recoverTables(ctx context.Context, found list.Found, queues map[*list.List]*point.Queue) error {
	receiver := func(key string) *stream.Receiver { return e.receiver(sourceOf(key)) }
	for _, t := range []struct {
		table store.Table
		read  func(store.Pair) error
	}{
		{store.Senders, func(p store.Pair) error { return store.Damaged(p.Key, stream.RecoverSender(p, e.recoveredSender)) }},
		{store.Receivers, func(p store.Pair) error { return store.Damaged(p.Key, stream.RecoverReceiver(p, receiver)) }},
		{store.Pins, func(p store.Pair) error { return e.recoverPin(p, found, queues) }},
		{store.Interests, e.recoverInterest},
		{store.Gateways, e.recoverGateway},
		{store.Origins, e.recoverOrigin},
		{store.Duplicates, e.recoverDuplicates},
	} {
		if err := store.Each(ctx, e.Store, t.table, t.read); err != nil {
			return err
		}
	}
	return nil
}
