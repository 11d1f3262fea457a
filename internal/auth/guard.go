// Package auth finds out who is at the other end of a connection, by TLS certificate or password. It does not know what
// they may do, which is the bus file's to say, or what is spoken on the connection.
package auth

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// RenewEvery is how often the certificates' files are read again.
const RenewEvery = 2 * time.Second

// Settings are what a bus file says of identities.
type Settings struct {
	Checked   bool              // without it, nobody is asked for any proof
	Passwords map[string]string // bcrypt hashes, by user

	Cert, Key, CA string   // files; with no Cert, the doors have no TLS
	LinkCAs       []string // files, each of which vouches only for the other end of its link
	Mutual        bool     // a password is no use without a certificate
	Siblings      bool     // the bus has other engines, which will check Cert against CA
}

// A Guard stands at all of one engine's doors. It is safe for concurrent use.
type Guard struct {
	log       *slog.Logger
	refusals  *rate.Limiter
	passwords *passwords

	state    atomic.Pointer[state]
	changing sync.Mutex

	mu       sync.Mutex
	watchers map[*func()]bool
}

// A state is settings, with the files that they name. It never changes.
type state struct {
	Settings
	*certificates
}

// NewGuard reads the files that the settings name.
func NewGuard(s Settings, log *slog.Logger) (*Guard, error) {
	g := &Guard{log: log, refusals: rate.NewLimiter(10, 100), passwords: newPasswords(), watchers: map[*func()]bool{}}
	apply, err := g.Prepare(s)
	if err == nil {
		apply()
	}
	return g, err
}

// Prepare reads the files that other settings name, and returns the function that puts them in force.
func (g *Guard) Prepare(s Settings) (apply func(), err error) {
	next := &state{Settings: s}
	if next.certificates, err = loadCertificates(s, g.state.Load()); err != nil {
		return nil, err
	}
	return func() {
		g.changing.Lock()
		defer g.changing.Unlock()
		g.enforce(next)
	}, nil
}

func (g *Guard) enforce(s *state) {
	g.state.Store(s)
	g.mu.Lock()
	watchers := slices.Collect(maps.Keys(g.watchers))
	g.mu.Unlock()
	for _, recheck := range watchers {
		(*recheck)()
	}
}

// Watch calls recheck after each change of settings or certificates, until stop is called. It must not wait for a peer.
func (g *Guard) Watch(recheck func()) (stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watchers[&recheck] = true
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.watchers, &recheck)
	}
}

// Uphold calls end, in a goroutine of its own, as soon as check fails: now, or after any change until stop is called.
func (g *Guard) Uphold(check func() error, end func(error)) (stop func()) {
	recheck := func() {
		if err := check(); err != nil {
			go end(err)
		}
	}
	defer recheck()
	return g.Watch(recheck)
}

// KeepRenewing takes up certificates as their files change, until ctx ends.
func (g *Guard) KeepRenewing(ctx context.Context) {
	ticker := time.NewTicker(RenewEvery)
	defer ticker.Stop()
	// A fault is logged when it is seen for the second time, since a certificate and its key are not replaced at once.
	var fault, logged string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		switch err := g.renew(); {
		case err == nil:
			fault, logged = "", ""
		case err.Error() != fault:
			fault = err.Error()
		case fault != logged:
			logged = fault
			g.log.Error("the certificates' files are refused, and the old ones stay in use", "reason", err)
		}
	}
}

func (g *Guard) renew() error {
	g.changing.Lock()
	defer g.changing.Unlock()
	old := g.state.Load()
	fresh, err := loadCertificates(old.Settings, old)
	if err == nil && fresh != old.certificates {
		g.log.Info("the certificates have been renewed")
		g.enforce(&state{old.Settings, fresh})
	}
	return err
}

// Expiry returns when the engine's certificate runs out, or the zero time if it has none.
func (g *Guard) Expiry() time.Time {
	if own := g.state.Load().own; own != nil {
		return own.Leaf.NotAfter
	}
	return time.Time{}
}

// Refused logs that someone has been turned away. Strangers can cause that, so a flood of them is cut short.
func (g *Guard) Refused(from string, why error) {
	if g.refusals.Allow() {
		g.log.Warn("access is refused", "from", from, "reason", why)
	}
}

// hostOf returns an address without its port.
func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}
