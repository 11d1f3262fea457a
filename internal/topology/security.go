package topology

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"busway/internal/auth"
)

// Credentials are the user and password with which this end of a link logs in.
type Credentials struct{ User, Password string }

// A passwordHash is what `busway password` prints.
type passwordHash string

// A fileName is that of a PEM file. Errors quote it, so it must not be the file's text, which may have a key.
type fileName string

func (v *fileName) set(text string) error {
	if strings.Contains(text, "-----BEGIN") {
		return errors.New("is PEM, not a file's name; put it in a file, and name that")
	}
	*v = fileName(text)
	return nil
}

// maxCost keeps a login to about a second.
const maxCost = 14

func (v *passwordHash) set(text string) error {
	*v = passwordHash(text)
	if cost, err := bcrypt.Cost([]byte(text)); err != nil || len(text) != 60 {
		return errors.New("is not a bcrypt hash; make one with `busway password`, and put it in quotes")
	} else if cost > maxCost {
		return errors.New("has a cost above 14, which would hold up every login; make another with `busway password`")
	}
	return nil
}

// Identities returns what an engine needs in order to tell who is who.
func (b *Bus) Identities(engine string) auth.Settings {
	s := b.identities
	for _, l := range b.links {
		if l.Gateway == engine && l.CA != "" && !slices.Contains(s.LinkCAs, l.CA) {
			s.LinkCAs = append(s.LinkCAs, l.CA)
		}
	}
	return s
}

// ChecksIdentities reports whether the file has tls, users or roles.
func (b *Bus) ChecksIdentities() bool { return b.identities.Checked }

// HasTLS reports whether the bus's doors take only TLS.
func (b *Bus) HasTLS() bool { return b.identities.Cert != "" }

// UserOf returns who a bus at the other end of the link must prove to be, and whose roles its messages have.
func (l *Link) UserOf(bus string) string { return cmp.Or(l.User, bus) }

// ClaimOf returns what a bus at the other end of the link must prove.
func (l *Link) ClaimOf(bus string) auth.Claim {
	return auth.Claim{User: l.UserOf(bus), CA: l.CA, Insecure: l.Insecure}
}

// path makes a file's name start from the bus file's folder.
func (d *document) path(name fileName) string {
	if name == "" || filepath.IsAbs(string(name)) {
		return string(name)
	}
	return filepath.Join(filepath.Dir(d.file), string(name))
}

func (d *document) buildIdentities() {
	s, spec := &d.bus.identities, d.spec
	s.Checked, s.Siblings = d.has(&spec.TLS) || d.has(&spec.Users) || d.has(&spec.Roles), len(spec.Engines) > 1
	d.bus.exposable = bool(spec.Insecure) || d.has(&spec.TLS) && d.has(&spec.Roles)
	s.Passwords = map[string]string{}
	for _, u := range spec.Users {
		if u.Password != "" {
			s.Passwords[string(u.Name)] = string(u.Password)
		}
	}
	t := spec.TLS
	if t != nil {
		s.Cert, s.Key, s.CA, s.Mutual = d.path(t.Cert), d.path(t.Key), d.path(t.CA), bool(t.Mutual)
	}
	switch {
	case t == nil && s.Checked && s.Siblings:
		d.report(cmp.Or(d.origins[&spec.Users], d.origins[&spec.Roles]), `the engines must prove who they are, or an application `+
			`could pose as one; add a line like "tls: {cert: me.pem, key: me.key, ca: ca.pem}"`)
	case t != nil && !d.has(&t.CA) && !d.unclear[t] && (s.Siblings || s.Mutual):
		d.report(d.origins[t], `"ca" is missing, and certificates are checked by it; add a line like "ca: ca.pem"`)
	}
}

// secureLink fills in how a link is secured, and checks that its other end can prove who it is.
func (d *document) secureLink(s *foreignBusSpec, l *Link) {
	keys, bus := s.anyLink(), d.bus.identities
	l.User, l.CA, l.Insecure = string(keys.User), d.path(keys.CA), bool(keys.Insecure)
	d.onlyFor[&keys.CA] = l.Gateway
	encrypted := d.has(&d.spec.TLS) || d.has(&keys.CA)
	switch at := d.origins[&keys.CA]; {
	case d.has(&keys.CA) && l.Insecure:
		d.report(at, `"insecure: true" leaves it unused; keep one of the two`)
	case d.has(&keys.CA) && l.AMQP != nil && strings.HasPrefix(l.AMQP.URL, "amqp:"):
		d.report(at, `it is of no use without TLS; start "remote" with amqps://`)
	}
	switch {
	case l.Insecure:
	case l.AMQP != nil:
		if u, err := url.Parse(l.AMQP.URL); err == nil && u.Scheme == "amqp" && u.User != nil &&
			!endpoint(net.JoinHostPort(u.Hostname(), "0")).socket().loopback && !bool(d.spec.Insecure) {
			d.report(d.origins[&s.AMQPLink.Remote], `its password would cross the network in the clear; use amqps://, `+
				`or put "insecure: true" in this link`)
		}
	case s.Link != nil && !encrypted && (bus.Checked || s.Link.Credentials != nil):
		d.checkInTheClear(&s.Link.Remote)
	case s.Link == nil && s.MQLink != nil && (bus.Checked || encrypted):
		if m := s.MQLink; m.Receiver != nil && (d.spec.TLS == nil || !d.has(&d.spec.TLS.CA) && !d.has(&keys.CA)) {
			d.report(d.origins[m.Receiver], `a queue manager can prove who it is only by a certificate; give the bus "tls" with a "ca", `+
				`or put "insecure: true" in this link to believe whoever reaches its port`)
		} else if m.Sender != nil && !encrypted {
			d.checkInTheClear(&m.Sender.Remote)
		}
	}
	if s.Link != nil && s.Link.Credentials != nil {
		c := s.Link.Credentials
		d.onlyFor[&c.User], d.onlyFor[&c.Password] = l.Gateway, l.Gateway
		l.Credentials = Credentials{string(c.User), string(c.Password)}
	}
}

func (d *document) checkInTheClear(remotes *[]endpoint) {
	for _, remote := range *remotes {
		if !remote.socket().loopback && !bool(d.spec.Insecure) {
			d.report(d.origins[remotes], `%s is beyond loopback, where without TLS anyone could listen or answer; give this link `+
				`a "ca", or else "insecure: true"`, quote(string(remote)))
		}
	}
}

const howToExpose = `give the bus "tls" and "roles", or put "insecure: true" at the top of its document`

func (d *document) checkExposure(listeners []listener) {
	for _, l := range listeners {
		if !l.loopback && !d.bus.exposable {
			at := d.origins[l.field]
			at.field = &l.engine.Listen // unlike the address itself, this concerns only the engine that binds it
			d.reportLocal(at, "%s is beyond loopback, and open to anyone; use 127.0.0.1, %s", quote(string(l.text)), howToExpose)
		}
	}
}
