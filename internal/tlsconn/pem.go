package tlsconn

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// strayBlanks also takes the byte order marks of files that have been joined.
var strayBlanks = regexp.MustCompile(`(?m)^[ \t\x{FEFF}]+`)

// tidy returns a PEM file as the pem package needs it, however an editor has saved it.
func tidy(file []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // what is left after an error is no PEM
	return strayBlanks.ReplaceAll(text, nil)
}

// certificatesIn refuses a file that is partly damaged, or half written, where the standard library skips that part.
func certificatesIn(text []byte) (all []*x509.Certificate, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			c, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, err
			}
			all = append(all, c)
		}
	}
	if begun := bytes.Count(text, []byte("-----BEGIN CERTIFICATE-")); begun == 0 {
		return nil, errors.New(`there is no certificate; it must be in PEM form, starting "-----BEGIN CERTIFICATE-----"`)
	} else if len(all) < begun {
		return nil, fmt.Errorf("only %d of %d certificates can be read; the file is damaged or cut short", len(all), begun)
	}
	return all, nil
}

// AddAuthorities adds the certificates of a PEM file to some pools.
func AddAuthorities(file []byte, pools ...*x509.CertPool) error {
	all, err := certificatesIn(tidy(file))
	for _, c := range all {
		for _, pool := range pools {
			pool.AddCert(c)
		}
	}
	return err
}

// KeyPair reads the PEM files of a certificate, with its chain, and of its key.
func KeyPair(cert, key []byte) (*tls.Certificate, error) {
	cert, key = tidy(cert), tidy(key)
	if _, err := certificatesIn(cert); err != nil {
		return nil, err
	} else if bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY-")) || bytes.Contains(key, []byte("4,ENCRYPTED")) {
		return nil, errors.New("the key has a passphrase; take that off with `openssl pkey`")
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &pair, err
}
