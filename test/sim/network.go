package sim

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"
)

// A Network joins hosts, which are named as their engines. Applications are on the host Apps.
type Network struct {
	mu        sync.Mutex // guards the network and all its hosts, listeners and sockets
	listeners map[string]*listener
	paths     map[[2]string]*path
	sockets   map[*socket]bool
}

// Apps is the host that applications run on.
const Apps = "apps"

// A path is one direction between two hosts.
type path struct {
	latency        time.Duration
	bytesPerSecond int64 // 0: no limit
	broken, silent bool
	cutAfter       int // bytes that may still be written before a cut; negative: no cut is planned
}

// A host is one start of a machine. Once dead, it says and hears nothing.
type host struct {
	network   *Network
	name      string
	dead      bool
	paused    bool
	succeeded bool // the machine has started again, and resets the connections that it does not know
}

func newNetwork() *Network {
	return &Network{listeners: map[string]*listener{}, paths: map[[2]string]*path{}, sockets: map[*socket]bool{}}
}

func (n *Network) path(from, to string) *path {
	key := [2]string{from, to}
	if n.paths[key] == nil {
		n.paths[key] = &path{cutAfter: -1}
	}
	return n.paths[key]
}

func (n *Network) change(a, b string, edit func(*path)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit(n.path(a, b))
	edit(n.path(b, a))
	for s := range n.sockets {
		if s.out.broken {
			s.reset = true
		}
		s.changed.Broadcast()
	}
}

// SetLatency sets the time that bytes take each way between two hosts.
func (n *Network) SetLatency(a, b string, d time.Duration) {
	n.change(a, b, func(p *path) { p.latency = d })
}

// SetBandwidth limits each connection between two hosts.
func (n *Network) SetBandwidth(a, b string, bytesPerSecond int64) {
	n.change(a, b, func(p *path) { p.bytesPerSecond = bytesPerSecond })
}

// Break resets the connections between two hosts, and refuses new ones until Heal.
func (n *Network) Break(a, b string) { n.change(a, b, func(p *path) { p.broken = true }) }

// Silence lets nothing pass between two hosts until Heal, and tells neither.
func (n *Network) Silence(a, b string) { n.change(a, b, func(p *path) { p.silent = true }) }

// Mute is Silence in one direction.
func (n *Network) Mute(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.path(from, to).silent = true
}

// Heal ends every fault between two hosts.
func (n *Network) Heal(a, b string) {
	n.change(a, b, func(p *path) { p.broken, p.silent, p.cutAfter = false, false, -1 })
}

// CutAfter lets that many more bytes through from one host to another, then resets the connection that wrote them.
func (n *Network) CutAfter(from, to string, bytes int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.path(from, to).cutAfter = bytes
}

// Strand makes the connections between two hosts half open. The first host's ends are reset a moment from now, and what
// they have written until then arrives only after a while. The other ends are not told. New connections work.
func (n *Network) Strand(a, b string, moment, while time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for s := range n.sockets {
		if s.host.name == a && s.peer.host.name == b {
			s.strandedUntil = time.Now().Add(moment + while)
			s.resetAfter(moment)
			s.peer.resetAfter(moment + while + keepAlive)
		}
	}
}

// Peers returns the host at the other end of each connection that a host has open.
func (n *Network) Peers(of string) (peers []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for s := range n.sockets {
		if s.host.name == of {
			peers = append(peers, s.peer.host.name)
		}
	}
	return peers
}

// Dialled counts the open connections that one host has dialled to another.
func (n *Network) Dialled(from, to string) (count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for s := range n.sockets {
		if s.dialled && !s.reset && s.host.name == from && s.peer.host.name == to {
			count++
		}
	}
	return count
}

// kill takes a host off the network without a word to its peers.
func (h *host) kill() {
	h.change(func() {
		h.dead = true
		for s := range h.network.sockets {
			if s.host == h {
				s.peer.resetAfter(keepAlive)
			}
		}
	})
}

// killProcess is kill, but the machine lives on to close the connections.
func (h *host) killProcess() {
	h.change(func() {
		for s := range h.network.sockets {
			if s.host == h {
				s.send(segment{err: syscall.ECONNRESET})
			}
		}
		h.dead = true
	})
}

func (h *host) change(edit func()) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	edit()
	for s := range h.network.sockets {
		s.changed.Broadcast()
	}
}

// restart returns the host's next start.
func (h *host) restart() *host {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.succeeded = true
	return &host{network: h.network, name: h.name}
}

func (h *host) dial(ctx context.Context, to string) (net.Conn, error) {
	const retransmit = 100 * time.Millisecond
	for {
		if s, err := h.connect(to); s != nil || err != nil {
			return s, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(retransmit):
		}
	}
}

// connect returns neither a connection nor an error if nothing answers.
func (h *host) connect(to string) (net.Conn, error) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[to]
	if l == nil || h.dead || l.host.dead || n.path(h.name, l.host.name).broken {
		return nil, &net.OpError{Op: "dial", Net: "sim", Err: syscall.ECONNREFUSED}
	}
	if h.paused || n.path(h.name, l.host.name).silent || n.path(l.host.name, h.name).silent {
		return nil, nil
	}
	near, far := n.newSocket(h, l.host), n.newSocket(l.host, h)
	near.peer, far.peer, near.dialled = far, near, true
	l.backlog = append(l.backlog, far)
	l.changed.Broadcast()
	return near, nil
}

type listener struct {
	host    *host
	address string
	backlog []*socket
	closed  bool
	changed sync.Cond
}

func (h *host) listen(_ context.Context, at string) (net.Listener, error) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[at] != nil {
		return nil, &net.OpError{Op: "listen", Net: "sim", Err: syscall.EADDRINUSE}
	}
	l := &listener{host: h, address: at}
	l.changed.L, n.listeners[at] = &n.mu, l
	return l, nil
}

func (l *listener) Accept() (net.Conn, error) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for !l.closed && len(l.backlog) == 0 {
		l.changed.Wait()
	}
	if l.closed {
		return nil, net.ErrClosed
	}
	s := l.backlog[0]
	l.backlog = l.backlog[1:]
	return s, nil
}

func (l *listener) Close() error {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	if !l.closed {
		l.closed = true
		delete(l.host.network.listeners, l.address)
		for _, s := range l.backlog {
			s.close()
		}
		l.changed.Broadcast()
	}
	return nil
}

func (l *listener) Addr() net.Addr { return address(l.address) }

type address string

func (a address) Network() string { return "sim" }
func (a address) String() string  { return string(a) }
