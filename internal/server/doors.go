package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/app"
	"busway/internal/auth"
	"busway/internal/peer"
)

// newHTTPServer is for an admin address, whether its process serves or stands by.
func newHTTPServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug)}
}

func (s *Server) serveHTTP(ctx context.Context) {
	server := newHTTPServer(s.Admin.Handler(), s.Engine.Log)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.guard.Listener(s.httpListener)); !errors.Is(err, http.ErrServerClosed) {
		s.Engine.Log.Error("the admin address has stopped answering", "reason", err)
	}
}

// serveConnection gives a connection to its door. Applications and engines share one port.
func (s *Server) serveConnection(ctx context.Context, socket net.Conn) error {
	e := s.Engine
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, party, err := s.greet(ctx, socket)
	if keep(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { conn.Close(peer.Stopping(e)) })()
	if peer.IsEngine(conn) {
		return s.peers.Serve(conn, party)
	}
	return app.Serve(ctx, conn, e, s.guard, party)
}

// greet does the handshakes of TLS and AMQP. On an error, socket is closed.
func (s *Server) greet(ctx context.Context, socket net.Conn) (*amqp.Conn, *auth.Party, error) {
	secured, party, err := s.guard.Accept(ctx, socket)
	if err != nil {
		if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
			_ = socket.SetWriteDeadline(time.Now().Add(time.Second))
			_, _ = io.WriteString(socket, wire.HeaderTLS) // which is how AMQP says what it would take
		}
		return nil, nil, errors.Join(err, socket.Close())
	}
	conn, err := amqp.Accept(secured, amqp.Config{
		ContainerID: s.Engine.Name(), IdleTimeout: s.Engine.Bus().IdleTimeout,
		NoPasswords: !party.MayGivePassword(), Certified: party.HasCertificate(),
		Authenticate: func(user, password string) error {
			if user == "" {
				return nil // its door can say why it is refused, where SASL cannot
			}
			err := party.LogIn(ctx, user, password)
			if errors.Is(err, auth.ErrBusy) {
				return amqp.ErrTryLater
			}
			return err
		},
	})
	return conn, party, err
}
