package auth

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"busway/internal/tlsconn"
)

// handshakeTimeout is how long a caller has for TLS.
const handshakeTimeout = 10 * time.Second

func (s *state) encrypts(c Claim) bool { return !c.Insecure && (s.own != nil || c.CA != "") }

// Accept starts TLS on a connection, if the bus has that. On an error, socket stays open.
func (g *Guard) Accept(ctx context.Context, socket net.Conn) (net.Conn, *Party, error) {
	p, config := g.Stranger(socket), g.state.Load().server
	if config == nil {
		return socket, p, nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := tlsconn.Server(ctx, socket, config)
	if err != nil {
		return nil, nil, err
	}
	p.encrypted, p.chain = true, conn.ConnectionState().PeerCertificates
	return conn, p, nil
}

// Stranger returns the party of a connection that has no TLS.
func (g *Guard) Stranger(socket net.Conn) *Party {
	return &Party{guard: g, address: socket.RemoteAddr().String()}
}

// Call starts TLS on a connection that has been dialled, if the claim needs that, and has the other end prove it. On an
// error, socket is closed. serverName is for a server with several certificates, and may be "".
func (g *Guard) Call(ctx context.Context, socket net.Conn, address, serverName string, c Claim) (net.Conn, *Party, error) {
	s, p := g.state.Load(), &Party{guard: g, address: address, dialled: true}
	if !s.encrypts(c) {
		return socket, p, nil
	}
	config := s.client(c.CA)
	config.ServerName, config.InsecureSkipVerify = cmp.Or(serverName, hostOf(address)), true // Proves does the verifying
	config.VerifyConnection = func(state tls.ConnectionState) error {
		p.encrypted, p.chain = true, state.PeerCertificates
		return p.Proves(c)
	}
	conn, err := tlsconn.Client(ctx, socket, config)
	if err != nil {
		return nil, nil, err
	}
	return conn, p, nil
}

func (s *state) client(ca string) *tls.Config {
	return &tls.Config{RootCAs: s.authorities[ca], MinVersion: tls.VersionTLS12,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return cmp.Or(s.own, &tls.Certificate{}), nil
		}}
}

// ClientTLS returns the TLS for one connection to another broker, which is known by its host's name. ca is a file among
// the LinkCAs, or "" for the system's authorities. Until ctx ends, end is called if those stop vouching for the broker.
func (g *Guard) ClientTLS(ctx context.Context, ca string, end func(error)) *tls.Config {
	s := g.state.Load()
	config := s.client(ca)
	if s.own != nil {
		config.Certificates = []tls.Certificate{*s.own}
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		p := &Party{dialled: true, chain: state.PeerCertificates}
		context.AfterFunc(ctx, g.Uphold(func() error {
			_, err := p.certified(g.state.Load(), ca)
			return err
		}, end))
		return nil
	}
	return config
}

// Listener returns l, with TLS on each connection that is accepted while the bus has that. It is for an http.Server.
func (g *Guard) Listener(l net.Listener) net.Listener { return listener{l, g} }

type listener struct {
	net.Listener
	guard *Guard
}

func (l listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if config := l.guard.state.Load().server; err == nil && config != nil {
		return tls.Server(socket, config), nil
	}
	return socket, err
}

// Requester returns the party that has made an HTTP request.
func (g *Guard) Requester(r *http.Request) *Party {
	p := &Party{guard: g, address: r.RemoteAddr, encrypted: r.TLS != nil}
	if p.encrypted {
		p.chain = r.TLS.PeerCertificates
	}
	return p
}
