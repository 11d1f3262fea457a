package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"busway/internal/auth"
)

// The limits of an admin address.
const (
	// maxHTTPConnections is how many may have a request under way, and also how many others may be open.
	maxHTTPConnections = 256
	maxHTTPHeaderBytes = 64 << 10
	httpHeaderTimeout  = 10 * time.Second
	httpRequestTimeout = 30 * time.Second
	httpIdleTimeout    = time.Minute
	// httpWriteTimeout is for each write of an answer. Making the answer may take any time.
	httpWriteTimeout = time.Minute
)

type visitorKey struct{}

// serveHTTP serves an admin address, whether its process serves or stands by, until ctx ends.
func serveHTTP(ctx context.Context, l net.Listener, guard *auth.Guard, handler http.Handler, log *slog.Logger) {
	server := &http.Server{
		Handler: admitting(handler), MaxHeaderBytes: maxHTTPHeaderBytes,
		ReadHeaderTimeout: httpHeaderTimeout, ReadTimeout: httpRequestTimeout, IdleTimeout: httpIdleTimeout,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, socket net.Conn) context.Context {
			if secured, ok := socket.(*tls.Conn); ok {
				socket = secured.NetConn()
			}
			return context.WithValue(ctx, visitorKey{}, socket.(*httpCaller).visitor)
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	callers := httpGate{newGate(l, maxHTTPConnections, maxHTTPConnections)}
	if err := server.Serve(guard.Listener(callers)); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
		log.Error("the admin address has stopped answering", "reason", err)
	}
}

type httpGate struct{ *gate }

func (g httpGate) Accept() (net.Conn, error) {
	socket, err := g.gate.Accept()
	if err != nil {
		return nil, err
	}
	return &httpCaller{visitor: socket.(*visitor)}, nil
}

// An httpCaller is turned away at once if it speaks AMQP. Otherwise it would wait for an answer to its header, and the
// server for the end of a line.
type httpCaller struct {
	*visitor
	heard bool
}

func (c *httpCaller) Read(b []byte) (int, error) {
	n, err := c.visitor.Read(b)
	if !c.heard && bytes.HasPrefix(b[:n], []byte("AMQP")) {
		_, _ = io.WriteString(c, "HTTP/1.1 400 Bad Request\r\n\r\n") // it is closed either way
		return 0, io.EOF
	}
	c.heard = true
	return n, err
}

// admitting keeps a connection's place for as long as it has a request under way.
func admitting(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := r.Context().Value(visitorKey{}).(*visitor)
		if err := v.admit(false); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		defer v.dismiss()
		next.ServeHTTP(impatientWriter{w}, r)
	})
}

// An impatientWriter gives up on a caller that does not read.
type impatientWriter struct{ http.ResponseWriter }

func (w impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w impatientWriter) Write(b []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(httpWriteTimeout)) // the write reports a closed socket
	return w.ResponseWriter.Write(b)
}
