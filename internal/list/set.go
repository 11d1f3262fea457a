// Package list keeps ordered lists of messages, in memory as far as one budget allows and on disk beyond it. Every
// message point is made of these lists. It does not know what a list is for, or who takes from it.
//
// Nothing here waits, and the engine's lock guards everything, except the few functions that say they read the store.
package list

import (
	"context"

	"busway/internal/codec"
	"busway/internal/history"
	"busway/internal/store"
)

// A Set is all the lists of one engine, with what they share: the journal, the memory budget and one counter.
type Set struct {
	History *history.Log

	journal *store.Journal
	joined  store.Commit
	scratch []byte

	// next numbers messages, lists and bodies alike. It is stored with every batch that used it, so no stored key is
	// ever set twice, which DeleteOnce relies on.
	next uint64

	memory   memory
	bodies   bodies
	expiring map[*List]struct{} // lists that may have a message that expires
	now      int64              // as SetTime was last told
	pages    []*Page            // asked for, and not yet given to the pager
	tasks    []*Task
	disk     DiskLevel
	onPage   waiters // until a page has been read
	onDisk   waiters // until the disk has more room
}

// Load reads what the store holds about lists, but none of their messages, and drops what was not meant to outlive
// the last run. budget is the memory that the lists may use, in bytes.
func Load(ctx context.Context, from store.Store, journal *store.Journal, budget int64) (*Set, []*List, error) {
	s := &Set{journal: journal, next: 1, bodies: bodies{holders: map[uint64]*holders{}, segments: map[uint64]*segment{}}, expiring: map[*List]struct{}{}}
	s.memory.root.older, s.memory.root.newer = &s.memory.root, &s.memory.root
	s.SetBudget(budget)
	err := store.Each(ctx, from, store.Counter, func(p store.Pair) error {
		r := codec.NewReader(p.Value)
		s.next = r.Uint()
		return store.Damaged(p.Key, r.Err())
	})
	if err != nil {
		return nil, nil, err
	}
	if s.History, err = history.Open(ctx, from, journal); err != nil {
		return nil, nil, err
	}
	var lists []*List
	err = store.Each(ctx, from, store.Lists, func(p store.Pair) error {
		l, err := s.recover(p)
		lists = append(lists, l)
		return store.Damaged(p.Key, err)
	})
	if err != nil {
		return nil, nil, err
	}
	journal.Batch().DeleteRange(store.Spill.Bounds())
	journal.Batch().DeleteRange(store.SpillIndex.Bounds())
	journal.Urge(store.Now)
	return s, lists, store.Each(ctx, from, store.Holders, s.recoverHolders)
}

// Journal returns the journal that the lists write to.
func (s *Set) Journal() *store.Journal { return s.journal }

// SetTime tells the lists the time, in Unix milliseconds.
func (s *Set) SetTime(now int64) { s.now = now }

// LastSeq returns the highest number given out. Every message appended later has a higher one.
func (s *Set) LastSeq() uint64 { return s.next - 1 }

func (s *Set) nextSeq() uint64 {
	s.journal.Join((*counter)(s), &s.joined, store.Idle)
	s.next++
	return s.next - 1
}

// Settle runs the tasks that are due, then brings memory within its budget. The engine calls it before it unlocks.
func (s *Set) Settle() {
	for i := 0; i < len(s.tasks); i++ {
		task := s.tasks[i]
		task.scheduled = false
		task.Run()
	}
	clear(s.tasks)
	s.tasks = s.tasks[:0]
	s.memory.trim()
}

// counter stores Set.next.
type counter Set

func (c *counter) Seal(b *store.Batch) {
	b.Set(store.Counter.Key(""), codec.AppendUint(c.scratch[:0], c.next), nil)
}

func (c *counter) Synced() {}
