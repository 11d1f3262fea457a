package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"busway/internal/amqp"
	"busway/internal/app"
	"busway/internal/peer"
)

func (s *Server) serveHTTP(ctx context.Context) {
	server := &http.Server{Handler: s.Admin.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.httpListener); !errors.Is(err, http.ErrServerClosed) {
		s.Engine.Log.Error("the admin address has stopped answering", "reason", err)
	}
}

// serveConnection gives a connection to its door. Applications and engines share one port.
func (s *Server) serveConnection(ctx context.Context, socket net.Conn) error {
	e := s.Engine
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, err := amqp.Accept(socket, amqp.Config{ContainerID: e.Name(), IdleTimeout: e.Bus().IdleTimeout})
	if keep(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { conn.Close(peer.Stopping(e)) })()
	if peer.IsEngine(conn) {
		return s.peers.Serve(conn)
	}
	return app.Serve(ctx, conn, e)
}
