package auth

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"busway/internal/tlsconn"
)

// certificates are the files of some Settings, read and checked.
type certificates struct {
	files       map[string][]byte
	own         *tls.Certificate          // nil without TLS
	authorities map[string]*x509.CertPool // by file
	server      *tls.Config               // nil without TLS
}

// loadCertificates returns old's own certificates if nothing has changed. old may be nil.
func loadCertificates(s Settings, old *state) (_ *certificates, err error) {
	c := &certificates{files: map[string][]byte{}, authorities: map[string]*x509.CertPool{}}
	bundles := slices.DeleteFunc(append([]string{s.CA}, s.LinkCAs...), func(file string) bool { return file == "" })
	for _, file := range append([]string{s.Cert, s.Key}, bundles...) {
		if file == "" {
			continue
		}
		if c.files[file], err = os.ReadFile(file); err != nil {
			return nil, fmt.Errorf("cannot read a file for TLS: %w; check `tls` and each link's `ca`, whose names start from the bus file's folder", err)
		}
	}
	if old != nil && old.Cert == s.Cert && old.Key == s.Key && old.CA == s.CA && slices.Equal(old.LinkCAs, s.LinkCAs) &&
		old.Siblings == s.Siblings && maps.EqualFunc(old.files, c.files, bytes.Equal) {
		return old.certificates, nil
	}
	named := x509.NewCertPool() // tells a client which of its certificates to send
	for _, file := range bundles {
		c.authorities[file] = x509.NewCertPool()
		if err := tlsconn.AddAuthorities(c.files[file], c.authorities[file], named); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	if s.Cert == "" {
		return c, nil
	}
	if c.own, err = tlsconn.KeyPair(c.files[s.Cert], c.files[s.Key]); err != nil {
		return nil, fmt.Errorf("%s and %s: %w", s.Cert, s.Key, err)
	}
	if err := c.checkOwn(s); err != nil {
		return nil, fmt.Errorf("%s: %w", s.Cert, err)
	}
	c.server = &tls.Config{Certificates: []tls.Certificate{*c.own}, MinVersion: tls.VersionTLS12}
	if len(bundles) > 0 {
		// The handshake proves that the client has the key. Which authority must vouch for it depends on who it says it is.
		c.server.ClientAuth, c.server.ClientCAs = tls.RequestClientCert, named
	}
	return c, nil
}

// CheckFiles checks those of the settings' files that can be opened here, and returns why each of the others cannot. A
// certificate and its key are checked only together.
func (s Settings) CheckFiles() (unopened []error, err error) {
	elsewhere := func(file string) bool {
		if file == "" {
			return false
		}
		_, err := os.ReadFile(file)
		away := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
		if away {
			unopened = append(unopened, err)
		}
		return away
	}
	if noCert, noKey := elsewhere(s.Cert), elsewhere(s.Key); noCert || noKey {
		s.Cert, s.Key = "", ""
	}
	if elsewhere(s.CA) {
		s.CA, s.Siblings = "", false
	}
	s.LinkCAs = slices.DeleteFunc(slices.Clone(s.LinkCAs), elsewhere)
	_, err = loadCertificates(s, nil)
	return unopened, err
}

func (c *certificates) checkOwn(s Settings) error {
	if leaf, now := c.own.Leaf, time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return fmt.Errorf("the certificate is valid only from %s to %s", leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	if !s.Siblings {
		return nil
	}
	chain, err := x509.ParseCertificates(slices.Concat(c.own.Certificate...))
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if err == nil {
			err = verify(chain, c.authorities[s.CA], usage)
		}
	}
	if err != nil {
		return fmt.Errorf("the other engines would refuse it; it must be from %s, for both servers and clients: %w", s.CA, err)
	}
	return nil
}

var errNoCertificate = errors.New("it has shown no certificate")

// verify goes by the system's authorities if roots is nil.
func verify(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errNoCertificate
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	_, err := chain[0].Verify(options)
	return err
}
