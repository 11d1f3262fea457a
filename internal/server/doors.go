package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/app"
	"busway/internal/auth"
	"busway/internal/budget"
	"busway/internal/peer"
)

const (
	// MaxConnections is how many AMQP connections an engine serves, if it has the memory and the file descriptors.
	MaxConnections = 50_000
	// maxHandshakes is how many more may have yet to log in.
	maxHandshakes = 1024
	// reservedFiles is how many file descriptors are kept for the store and the other addresses. A store that cannot open
	// a file stops its engine.
	reservedFiles = 2048
)

// newAMQPGate is for a process that may have so many files open.
func newAMQPGate(l net.Listener, files int) *gate {
	sockets := files - min(reservedFiles, files/2)
	handshakes := min(maxHandshakes, sockets/4)
	return newGate(l, handshakes, min(MaxConnections, sockets-handshakes))
}

// serveConnection gives a connection to its door. Applications and engines share one port.
func (s *Server) serveConnection(ctx context.Context, socket *visitor) error {
	e := s.Engine
	var refusal error
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, party, err := s.greet(ctx, socket, func(party *auth.Party, noRoom error) bool {
		if !app.MayConnect(party, e) {
			return false
		}
		if refusal = noRoom; refusal == nil {
			refusal = socket.admit(false)
		}
		return refusal == nil
	})
	if keep(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { conn.Close(peer.Stopping(e)) })()
	if peer.IsEngine(conn) {
		// An engine has one connection at a time, and applications must not crowd it out.
		return s.peers.Serve(conn, party, func() { _ = socket.admit(true) })
	}
	if refusal == nil && app.MayConnect(party, e) {
		refusal = socket.admit(false) // the bus file may have changed since it logged in
	}
	if refusal != nil {
		s.guard.Refused(party.Address(), refusal)
		conn.Refuse(wire.Errorf(wire.CondResourceLimitExceeded, "%s takes no more connections: %v", e.Name(), refusal))
		return refusal
	}
	if err = app.Serve(ctx, conn, e, s.guard, party); errors.Is(err, budget.ErrExhausted) {
		s.guard.Refused(party.Address(), err)
	}
	return err
}

// greet does the handshakes of TLS and AMQP. On an error, socket is closed.
func (s *Server) greet(ctx context.Context, socket net.Conn, admit func(*auth.Party, error) bool) (*amqp.Conn, *auth.Party, error) {
	secured, party, err := s.guard.Accept(ctx, socket)
	if err != nil {
		if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
			_ = socket.SetWriteDeadline(time.Now().Add(time.Second))
			_, _ = io.WriteString(socket, wire.HeaderTLS) // which is how AMQP says what it would take
		}
		return nil, nil, errors.Join(err, socket.Close())
	}
	conn, err := amqp.Accept(secured, amqp.Config{
		ContainerID: s.Engine.Name(), IdleTimeout: s.Engine.Bus().IdleTimeout, Budget: &s.Engine.Budget,
		Admit:       func(noRoom error) bool { return admit(party, noRoom) },
		NoPasswords: !party.MayGivePassword(), Certified: party.HasCertificate(),
		Authenticate: func(user, password string) error {
			err := party.LogIn(ctx, user, password)
			if errors.Is(err, auth.ErrBusy) {
				return amqp.ErrTryLater
			}
			return err
		},
	})
	return conn, party, err
}
