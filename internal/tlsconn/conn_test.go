package tlsconn

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"busway/test/pki"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// connected returns a Conn, and the standard library's own at its other end.
func connected(t *testing.T) (*Conn, *tls.Conn) {
	ca := pki.NewAuthority(t.TempDir(), "ca")
	l := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{ca.Issue("server", "server").Pair}}))
	defer func() { _ = l.Close() }()
	accepted := make(chan *tls.Conn)
	go func() {
		c := must(l.Accept()).(*tls.Conn)
		_ = c.Handshake() // the client reports a failure
		accepted <- c
	}()
	ours, theirs := must(Client(t.Context(), must(net.Dial("tcp", l.Addr().String())), ca.Client())), <-accepted
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return ours, theirs
}

func TestBytesComeBackWholeHoweverTheyAreCut(t *testing.T) {
	ours, theirs := connected(t)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = io.CopyN(theirs, theirs, int64(len(sent)))
		_ = theirs.Close()
	}()
	size := func(r *rand.Rand) int { return 1 + r.IntN(1<<r.IntN(21)) }
	go func() {
		for r, rest := rand.New(rand.NewPCG(1, 1)), sent; len(rest) > 0; {
			rest = rest[must(ours.Write(rest[:min(size(r), len(rest))])):]
		}
	}()
	var got []byte
	var err error
	for r, buffer := rand.New(rand.NewPCG(2, 2)), make([]byte, 1<<20); err == nil; {
		var n int
		n, err = ours.Read(buffer[:size(r)])
		got = append(got, buffer[:n]...)
	}
	if !errors.Is(err, io.EOF) || !bytes.Equal(got, sent) {
		t.Fatalf("%d of %d bytes came back, or others, and then %v", len(got), len(sent), err)
	}
}

func TestReadingGoesOnAfterADeadline(t *testing.T) {
	ours, theirs := connected(t)
	got := make([]byte, 5*recordSize)
	for range 3 {
		_ = ours.SetReadDeadline(time.Now())
		if _, err := ours.Read(got); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal(err)
		}
		_ = ours.SetReadDeadline(time.Time{})
		must(theirs.Write(got))
		must(io.ReadFull(ours, got))
	}
}

func TestPEMFilesAsPeopleSaveThem(t *testing.T) {
	id := pki.NewAuthority(t.TempDir(), "ca").Identity
	cert, key := string(must(os.ReadFile(id.Cert))), string(must(os.ReadFile(id.Key)))
	for name, save := range map[string]func(string) string{
		"CRLF": func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":  func(s string) string { return "\uFEFF" + s },
		"UTF-16": func(s string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
		},
		"indented": func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \n  ") },
		"titled":   func(s string) string { return "Bag Attributes\n\n" + strings.TrimSpace(s) },
	} {
		pool := x509.NewCertPool()
		_, err := KeyPair([]byte(save(cert)), []byte(save(key)))
		if err = errors.Join(err, AddAuthorities([]byte(save(cert)), pool)); err == nil {
			_, err = id.Pair.Leaf.Verify(x509.VerifyOptions{Roots: pool})
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for file, want := range map[string]string{"": "there is no certificate", key: "there is no certificate", cert + cert[:200]: "only 1 of 2"} {
		if err := AddAuthorities([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
