package auth

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"sync"
)

// Everyone is the name of one who has not logged in, so no certificate may have it.
const Everyone = "Everyone"

// ErrPasswordChanged ends a connection that may well log in again.
var ErrPasswordChanged = errors.New("its password has been changed or removed")

// A Party is the other end of a connection, with the proofs that it has given. They are judged afresh by the settings in
// force each time that it is asked who it is. Once any login is over, it is safe for concurrent use.
type Party struct {
	guard     *Guard
	address   string
	dialled   bool
	encrypted bool
	chain     []*x509.Certificate

	user, hash string // of a login by password

	mu       sync.Mutex
	verified *x509.CertPool // the last that vouched for chain
}

// Address returns where the party is.
func (p *Party) Address() string { return p.address }

// Checked reports whether identities count at all.
func (p *Party) Checked() bool { return p.guard.state.Load().Checked }

// HasCertificate reports whether it has shown one, from whichever authority.
func (p *Party) HasCertificate() bool { return len(p.chain) > 0 }

// MayGivePassword reports whether there are passwords, and nobody could overhear one.
func (p *Party) MayGivePassword() bool {
	s := p.guard.state.Load()
	return !s.Checked || len(s.Passwords) > 0 && (p.encrypted || p.local())
}

func (p *Party) local() bool {
	ip, err := netip.ParseAddr(hostOf(p.address))
	return err == nil && ip.Unmap().IsLoopback()
}

// LogIn checks a password.
func (p *Party) LogIn(ctx context.Context, user, password string) error {
	s := p.guard.state.Load()
	if !s.Checked {
		return nil
	} else if !p.encrypted && !p.local() {
		return errors.New("a password is taken only over TLS, or on loopback")
	}
	err := p.guard.passwords.check(ctx, s.Passwords, networkOf(p.address), user, password)
	switch hash, known := s.Passwords[user]; {
	case err == nil:
		p.user, p.hash = user, hash
	case known:
		p.guard.Refused(p.address, fmt.Errorf("login as %q: %w", user, err))
	default: // the name may be a password in the wrong place
		p.guard.Refused(p.address, fmt.Errorf("login as an unknown user: %w", err))
	}
	return err
}

// networkOf returns an address's host, or its /64 if that is IPv6, where one machine has as many as it likes.
func networkOf(address string) string {
	if ip, err := netip.ParseAddr(hostOf(address)); err == nil && ip.Unmap().Is6() {
		return netip.PrefixFrom(ip.WithZone(""), 64).Masked().String()
	}
	return hostOf(address)
}

// User returns who an application or operator is: the user of its password, or else of its certificate, or else "".
func (p *Party) User() (string, error) {
	s := p.guard.state.Load()
	if !s.Checked {
		return "", nil
	}
	name, err := p.certified(s, s.CA)
	switch {
	case s.own != nil && !p.encrypted:
		return "", errors.New("the bus takes only TLS")
	case err != nil && (s.Mutual || p.user == "" && p.HasCertificate()):
		return "", err
	case p.user == "" && err == nil && (name == "" || name == Everyone):
		return "", fmt.Errorf("its certificate has the common name %q, which is no user's", name)
	case p.user == "":
		return name, nil
	case s.Passwords[p.user] != p.hash:
		return "", ErrPasswordChanged
	}
	return p.user, nil
}

// certified returns the name in the party's certificate, if the authorities of a file vouch for it.
func (p *Party) certified(s *state, file string) (string, error) {
	roots, usage := s.authorities[file], x509.ExtKeyUsageClientAuth
	if p.dialled {
		usage = x509.ExtKeyUsageServerAuth
	} else if roots == nil {
		return "", errors.New("the bus file has no `ca` to check a certificate by") // the system's must never name a user
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if roots == nil || roots != p.verified {
		if err := verify(p.chain, roots, usage); errors.Is(err, errNoCertificate) {
			return "", err
		} else if err != nil {
			return "", fmt.Errorf("its certificate is refused: %w", err)
		}
		p.verified = roots
	}
	return p.chain[0].Subject.CommonName, nil
}

// A Claim is who the other end of a connection between engines, or of a link, must be.
type Claim struct {
	User     string
	CA       string // the file of the authorities that may vouch for it, if those are not the bus's
	Engine   bool   // it is of this bus: no password will do, and this engine's own name will
	Insecure bool   // a link's: this end does not use TLS, and takes its word
}

// Proves returns why the party cannot be taken for who it claims to be, or nil.
func (p *Party) Proves(c Claim) error {
	if err := p.proves(p.guard.state.Load(), c); err != nil {
		return fmt.Errorf("it has not proved to be %q: %w", c.User, err)
	}
	return nil
}

func (p *Party) proves(s *state, c Claim) error {
	if !s.Checked && c.CA == "" || c.Insecure || p.dialled && !s.encrypts(c) {
		return nil // a bus file allows the last only on loopback, or with `insecure`
	}
	name, err := p.certified(s, cmp.Or(c.CA, s.CA))
	_, hasPassword := s.Passwords[c.User]
	switch {
	case s.own != nil && !p.encrypted:
		return errors.New("the bus takes only TLS")
	case !c.Engine && p.user != "" && p.user == c.User && (err == nil || !s.Mutual):
		if s.Passwords[p.user] != p.hash {
			return ErrPasswordChanged
		}
		return nil
	case err != nil && p.user != "" && !c.Engine && p.user != c.User:
		return fmt.Errorf("it has logged in as %q", p.user)
	case err != nil:
		return err
	case name != "" && (name == c.User || c.Engine && s.own != nil && name == s.own.Leaf.Subject.CommonName):
		return nil
	case p.dialled && !c.Engine && (hasPassword || s.authorities[cmp.Or(c.CA, s.CA)] == nil):
		// One that is dialled has no turn to give a password, and a public authority vouches only for hosts.
		return p.chain[0].VerifyHostname(hostOf(p.address))
	}
	return fmt.Errorf("its certificate has the common name %q", name)
}
