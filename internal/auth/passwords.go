package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/crypto/bcrypt"
)

const (
	// MaxPassword is as many bytes as bcrypt looks at.
	MaxPassword = 72
	// MaxName is the most bytes of a user's name.
	MaxName = 256

	// After freeFailures, a host may try one user once in each userPause, and any passwords once in each hostPause.
	freeFailures = 3
	userPause    = time.Second
	hostPause    = 100 * time.Millisecond
	forgetAfter  = 10 * time.Minute
	// loginPatience is how long a login waits for its turn.
	loginPatience = 5 * time.Second
	// remembered is how many hosts' failures, and how many users' right passwords, are kept.
	remembered = 65_536
)

// The errors of a login by password.
var (
	ErrWrongPassword = errors.New("the user name or password is wrong")
	ErrBusy          = errors.New("too many logins are waiting, or have failed; try again later")
)

// Hash returns what a bus file has for a password.
func Hash(password string) (string, error) {
	if password == "" || len(password) > MaxPassword {
		return "", fmt.Errorf("a password must have 1 to %d bytes, and this has %d", MaxPassword, len(password))
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// passwords checks passwords, without letting failures guess quickly or take the processors.
type passwords struct {
	key     []byte
	proven  *lru.Cache[string, []byte] // by hash: a quick digest, under key, of the password that matches it
	gates   *lru.Cache[gateKey, *gate]
	hashing chan struct{}
}

type gateKey struct{ host, user string }

// A gate lets logins through one at a time, and slowly once some have failed.
type gate struct {
	turn     chan struct{}
	failures int
	last     time.Time
}

func newPasswords() *passwords {
	p := &passwords{key: []byte(rand.Text()), hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}
	p.proven, _ = lru.New[string, []byte](remembered) // which fails only for a size below 1
	p.gates, _ = lru.New[gateKey, *gate](remembered)
	return p
}

// check spends as long on an unknown user as on a wrong password, so that the two cannot be told apart.
func (p *passwords) check(ctx context.Context, hashes map[string]string, host, user, password string) error {
	if user == "" || len(user) > MaxName || len(password) > MaxPassword {
		return ErrWrongPassword
	}
	ctx, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	mac := hmac.New(sha256.New, p.key)
	mac.Write([]byte(password))
	digest := mac.Sum(nil)
	hash, known := hashes[user]
	// The remembered password is behind the user's gate too, or it could be guessed at full speed.
	return p.through(ctx, gateKey{host, user}, userPause, func() error {
		if proven, ok := p.proven.Get(hash); ok && hmac.Equal(proven, digest) {
			return nil
		}
		for _, other := range hashes {
			if !known {
				hash = other
			}
			break
		}
		return p.through(ctx, gateKey{host: host}, hostPause, func() error {
			if !take(ctx, p.hashing) {
				return ErrBusy
			}
			defer func() { <-p.hashing }()
			if bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil || !known {
				return ErrWrongPassword
			}
			p.proven.Add(hash, digest)
			return nil
		})
	})
}

func (p *passwords) through(ctx context.Context, key gateKey, pause time.Duration, try func() error) error {
	fresh := &gate{turn: make(chan struct{}, 1)}
	g, ok, _ := p.gates.PeekOrAdd(key, fresh)
	if !ok {
		g = fresh
	}
	if !take(ctx, g.turn) {
		return ErrBusy
	}
	defer func() { <-g.turn }()
	if wait := time.Until(g.last.Add(pause)); g.failures >= freeFailures && wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ErrBusy
		}
	}
	err := try()
	if err != nil {
		if time.Since(g.last) > forgetAfter {
			g.failures = 0
		}
		g.failures, g.last = g.failures+1, time.Now()
		p.gates.Add(key, g)
	}
	return err
}

func take(ctx context.Context, places chan<- struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
