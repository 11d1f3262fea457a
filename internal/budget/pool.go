// Package budget shares one amount of memory among an engine's connections. Whoever holds memory for a connection charges
// it to that connection's account. It knows nothing of what the memory is for.
//
// Nothing is rationed until the pool is tight. Then buffers stay small, and an account with more than its share is held
// back or refused. What cannot be refused may still fill the pool, and then the largest accounts are evicted.
package budget

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

// ErrExhausted is wrapped by every refusal and eviction.
var ErrExhausted = errors.New("the engine is short of memory for its clients")

// A Pool is one engine's budget. It is safe for concurrent use, and its zero value needs only SetLimit.
type Pool struct {
	limit atomic.Int64
	used  atomic.Int64 // includes kept and leaving
	kept  atomic.Int64
	// leaving is what evicted accounts have yet to give back. Nobody else is evicted for it.
	leaving  atomic.Int64
	open     atomic.Int64 // accounts
	evicting atomic.Bool

	mu       sync.Mutex // comes before any account's
	accounts map[*Account]struct{}
}

// SetLimit sets the size of the pool, in bytes.
func (p *Pool) SetLimit(bytes int64) {
	p.limit.Store(bytes)
	p.add(0)
}

// Used returns the bytes that are charged.
func (p *Pool) Used() int64 { return p.used.Load() }

// MaxKept returns how many bytes may be taken by what clients have made and left behind, such as durable subscriptions.
func (p *Pool) MaxKept() int64 { return p.limit.Load() / 2 }

// SetKept says how many are. No eviction would free them, so no more than MaxKept count against the connections.
func (p *Pool) SetKept(bytes int64) {
	bytes = min(bytes, p.MaxKept())
	p.add(bytes - p.kept.Swap(bytes))
}

// standing is what is taken even when every connection is idle.
func (p *Pool) standing() int64 { return p.kept.Load() + p.open.Load()*ConnectionCost }

// tightAt is half way from there to the limit. Whoever has taken the first half, the second covers everyone's share.
func (p *Pool) tightAt() int64 { return (p.standing() + p.limit.Load()) / 2 }

// share is what each account would have if all had the same.
func (p *Pool) share() int64 { return (p.tightAt() - p.kept.Load()) / max(p.open.Load(), 1) }

func (p *Pool) overdrawn() bool { return p.used.Load()-p.leaving.Load() > p.limit.Load() }

func (p *Pool) add(bytes int64) {
	if p.used.Add(bytes) > p.limit.Load() && p.overdrawn() && !p.evicting.Swap(true) {
		go p.evictLargest() // the caller may hold any lock
	}
}

func (p *Pool) evictLargest() {
	type holder struct {
		*Account
		bytes int64
	}
	p.mu.Lock()
	holders := make([]holder, 0, len(p.accounts))
	for a := range p.accounts {
		holders = append(holders, holder{a, a.counted()})
	}
	p.mu.Unlock()
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	// Going a little further than the limit saves a search for each account.
	for _, h := range holders {
		if p.used.Load()-p.leaving.Load() <= p.limit.Load()/32*31 {
			break
		}
		h.evict(p.exhausted("this connection held the most, %s", size(h.held.Load())))
	}
	p.evicting.Store(false)
	p.add(0)
}

func (p *Pool) exhausted(format string, args ...any) error {
	return fmt.Errorf("%w (its max-client-memory is %s): %s", ErrExhausted, size(p.limit.Load()), fmt.Sprintf(format, args...))
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
