// Package pki makes certificates for tests and benchmarks.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// An Authority issues certificates into a folder. It panics if it cannot.
type Authority struct {
	Identity
	dir string
}

// An Identity is a certificate and its key, in PEM files.
type Identity struct {
	Cert, Key string
	Pair      tls.Certificate
}

// NewAuthority writes NAME.pem and NAME.key.
func NewAuthority(dir, name string) *Authority {
	a := &Authority{dir: dir}
	a.Identity = a.Issue(name, name, func(c *x509.Certificate) {
		c.IsCA, c.BasicConstraintsValid, c.KeyUsage, c.ExtKeyUsage = true, true, x509.KeyUsageCertSign, nil
	})
	return a
}

// Issue writes FILE.pem and FILE.key, for a server on loopback and for a client, unless a change says otherwise.
func (a *Authority) Issue(file, commonName string, changes ...func(*x509.Certificate)) Identity {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, change := range changes {
		change(template)
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	parent, signer := a.Pair.Leaf, a.Pair.PrivateKey
	if parent == nil {
		parent, signer = template, key
	}
	id := Identity{Cert: filepath.Join(a.dir, file+".pem"), Key: filepath.Join(a.dir, file+".key")}
	write(id.Key, "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
	write(id.Cert, "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)))
	id.Pair = must(tls.LoadX509KeyPair(id.Cert, id.Key))
	return id
}

// Client returns the TLS of a client that trusts the authority, and shows the given identity if there is one.
func (a *Authority) Client(as ...Identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(a.Pair.Leaf)
	for _, id := range as {
		config.Certificates = []tls.Certificate{id.Pair}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.Pair, nil }
	}
	return config
}

func write(path, kind string, der []byte) {
	must(0, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
