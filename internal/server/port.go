package server

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
)

// A port is an address that a process keeps bound whether it serves or stands by. It lends its connections to one user
// at a time, and closes those that come between loans, so that whoever dials moves on at once.
type port struct {
	net.Listener
	loan atomic.Pointer[loan]
}

// A loan is the listener that a port's user sees. Closing it leaves the port bound.
type loan struct {
	address net.Addr
	sockets chan net.Conn
	ended   <-chan struct{}
	end     context.CancelFunc
}

func newPort(l net.Listener, log *slog.Logger) *port {
	p := &port{Listener: l}
	_ = p.lend().Close()
	go p.handOut(log)
	return p
}

// lend takes the port from any earlier user.
func (p *port) lend() net.Listener {
	ctx, end := context.WithCancel(context.Background())
	l := &loan{p.Addr(), make(chan net.Conn), ctx.Done(), end}
	if earlier := p.loan.Swap(l); earlier != nil {
		earlier.end()
	}
	return l
}

// handOut runs until the port is closed.
func (p *port) handOut(log *slog.Logger) {
	for socket := range sockets(context.Background(), p, log) {
		l := p.loan.Load()
		select {
		case l.sockets <- socket:
		case <-l.ended:
			_ = socket.Close()
		}
	}
}

func (l *loan) Accept() (net.Conn, error) {
	select {
	case socket := <-l.sockets:
		return socket, nil
	case <-l.ended:
		return nil, net.ErrClosed
	}
}

func (l *loan) Addr() net.Addr { return l.address }

func (l *loan) Close() error {
	l.end()
	return nil
}
