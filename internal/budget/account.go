package budget

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ConnectionCost is about how many bytes an idle connection takes, mostly in the stacks of its two goroutines.
	ConnectionCost = 16 << 10
	// However many accounts share a tight pool, one is not held back below minShare bytes, nor refused below modest.
	minShare = 64 << 10
	modest   = 1 << 20
	// Recheck is how often whoever waits for memory looks again.
	Recheck = 20 * time.Millisecond
)

// An Account is what one connection holds. It is safe for concurrent use. A nil one has no limit, and counts nothing.
type Account struct {
	pool    *Pool
	onEvict func(error)
	held    atomic.Int64
	ofMany  atomic.Bool

	mu      sync.Mutex
	evicted error
	closed  bool
}

// Open returns the account of a new connection, or nil for a nil pool. onEvict is called at most once, in a goroutine of its own, and must
// soon lead to Close.
func (p *Pool) Open(onEvict func(error)) *Account {
	if p == nil {
		return nil
	}
	a := &Account{pool: p, onEvict: onEvict}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.accounts == nil {
		p.accounts = map[*Account]struct{}{}
	}
	p.accounts[a] = struct{}{}
	p.open.Add(1)
	a.Add(ConnectionCost)
	return a
}

// Close gives back all that the account holds. Whatever is charged or released afterwards is ignored.
func (a *Account) Close() {
	if a == nil {
		return
	}
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.change(-a.held.Load())
		a.closed = true
		delete(p.accounts, a)
		p.open.Add(-1)
	}
}

// Add charges for memory that cannot be refused, or with a negative number gives it back.
func (a *Account) Add(bytes int) {
	if a == nil || bytes == 0 {
		return
	}
	a.mu.Lock()
	if !a.closed {
		a.change(int64(bytes))
	}
	a.mu.Unlock()
}

// change never lets the pool look overdrawn on behalf of an account that is leaving.
func (a *Account) change(bytes int64) {
	a.held.Add(bytes)
	if a.evicted != nil && bytes > 0 {
		a.pool.leaving.Add(bytes)
	}
	if a.pool.add(bytes); a.evicted != nil && bytes < 0 {
		a.pool.leaving.Add(bytes)
	}
}

func (a *Account) evict(why error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed && a.evicted == nil {
		a.evicted = why
		a.pool.leaving.Add(a.held.Load())
		go a.onEvict(why)
	}
}

// Tight reports whether the pool is so full that buffers should be small, and not be kept.
func (a *Account) Tight() bool { return a != nil && a.pool.used.Load() > a.pool.tightAt() }

// StandForMany is for another engine's connection, which has all of that engine's consumers. Its share is then a quarter of
// the pool, and only what it holds beyond that counts towards its eviction.
func (a *Account) StandForMany() {
	if a != nil {
		a.ofMany.Store(true)
	}
}

// counted is what the account holds, as it is compared with others.
func (a *Account) counted() int64 {
	if a.ofMany.Load() {
		return a.held.Load() - a.pool.limit.Load()/4
	}
	return a.held.Load()
}

// Short reports whether the pool is tight and the account has more than its share, so that its work should go slowly.
func (a *Account) Short() bool { return a.Tight() && a.counted() > max(a.pool.share(), minShare) }

// Affords reports whether the account may have so many more bytes.
func (a *Account) Affords(bytes int) bool {
	if a == nil {
		return true
	}
	p := a.pool
	return p.used.Load()+int64(bytes) <= p.tightAt() || a.counted()+int64(bytes) <= max(p.share(), min(modest, p.limit.Load()/16))
}

// Afford is Affords, with the reason for a refusal.
func (a *Account) Afford(bytes int) error {
	if a.Affords(bytes) {
		return nil
	}
	return a.pool.exhausted("this connection holds %s, and needs %s more", size(a.held.Load()), size(int64(bytes)))
}

// Welcome returns an error if a new account is one too many, and would leave the connections too little to work with.
func (a *Account) Welcome() error {
	if a != nil && a.pool.standing() > a.pool.limit.Load()/16*11 {
		return a.pool.exhausted("it has %d connections", a.pool.open.Load())
	}
	return nil
}

// AwaitRoom waits while the pool is over its limit, which lasts until those that were evicted have gone. It returns
// an error if the account is among them.
func (a *Account) AwaitRoom() error {
	if a == nil {
		return nil
	}
	for {
		a.mu.Lock()
		evicted, closed := a.evicted, a.closed
		a.mu.Unlock()
		if evicted != nil || closed || a.pool.used.Load() <= a.pool.limit.Load() {
			return evicted
		}
		time.Sleep(Recheck)
	}
}

// A Charge is the part of an account that one holder answers for. Its holder's lock guards it.
type Charge struct {
	Account *Account
	bytes   int
}

// Set says how much the holder has now.
func (c *Charge) Set(bytes int) {
	c.Account.Add(bytes - c.bytes)
	c.bytes = bytes
}

// Add is as for an account.
func (c *Charge) Add(bytes int) { c.Set(c.bytes + bytes) }

// Take is Add, if the account can afford it.
func (c *Charge) Take(bytes int) error {
	err := c.Account.Afford(bytes)
	if err == nil {
		c.Add(bytes)
	}
	return err
}
