// Package bridge is the door for an amqp-link: it makes any AMQP 1.0 broker a foreign bus, at least once and in order.
// One connection sends, and each pull has its own, so that it can stop reading without holding up anything else.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"busway/internal/auth"
	"busway/internal/client"
	"busway/internal/engine"
	"busway/internal/redial"
	"busway/internal/stream"
	"busway/internal/topology"
)

const (
	// steadyAfter is how long a connection must last for the next to be dialled at once.
	steadyAfter = 5 * time.Second
	// stopGrace is how long a link that is stopped may finish what is under way, which would otherwise arrive twice.
	stopGrace = 2 * time.Second

	connecting = "connecting"
)

// Config is what a Link needs from its engine.
type Config struct {
	Engine *engine.Engine
	Guard  *auth.Guard
	Dial   func(ctx context.Context, address string) (net.Conn, error)
}

// A Link is this engine's end of one amqp-link.
type Link struct {
	Config
	spec    *topology.Link
	names   names
	gateway *engine.Gateway

	// wary holds the places that get one message at a time, and until when. It outlasts a connection, which a message
	// may be what ended. Only the current transmitter uses it.
	wary map[place]time.Time

	mu         sync.Mutex
	started    bool
	notSending string   // "" while the sending connection is up
	notPulling []string // by pull
}

// NewLink returns the door for a link whose gateway is this engine. It must be called outside Do.
func NewLink(cfg Config, link *topology.Link) *Link {
	l := &Link{
		Config: cfg, spec: link, names: newNames(link), wary: map[place]time.Time{},
		notSending: connecting, notPulling: make([]string, len(link.AMQP.Pulls)),
	}
	cfg.Engine.Do(func() {
		l.gateway = cfg.Engine.Gateway(link.Bus)
		l.started = !l.gateway.Stopped()
	})
	return l
}

// Run sends and pulls whenever the link is started, until ctx ends. It leaves nothing running.
func (l *Link) Run(ctx context.Context) {
	l.report(func() {})
	l.gateway.WhileStarted(ctx, func(ctx context.Context) {
		l.report(func() { l.started = true })
		var tasks sync.WaitGroup
		tasks.Go(func() { l.keepTrying(ctx, "sending", &l.notSending, l.transmit) })
		for i, p := range l.spec.AMQP.Pulls {
			tasks.Go(func() {
				l.keepTrying(ctx, "pulling "+p.From, &l.notPulling[i], func(ctx context.Context, o client.ConnOptions, up func()) error {
					return fmt.Errorf("cannot pull %s: %w", p.From, l.pull(ctx, p, o, up))
				})
			})
		}
		tasks.Wait()
		l.report(func() {
			l.started, l.notSending = !errors.Is(context.Cause(ctx), engine.ErrLinkStopped), connecting
			clear(l.notPulling)
		})
	})
}

// State describes the sending connection. While that runs, the reason is that of any pull that does not.
func (l *Link) State() engine.LinkState {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := engine.LinkState{Bus: l.spec.Bus, State: engine.LinkRunning, Reason: l.notReceiving()}
	if !l.started {
		s.State = engine.LinkStopped
	} else if l.notSending != "" {
		s.State, s.Reason = engine.LinkRetrying, l.notSending
	}
	return s
}

func (l *Link) notReceiving() string {
	if !l.started {
		return engine.ErrLinkStopped.Error()
	}
	return strings.Join(slices.DeleteFunc(slices.Clone(l.notPulling), func(reason string) bool { return reason == "" }), "; ")
}

// report changes the link's state, and passes it on to the status of its points.
func (l *Link) report(change func()) {
	l.Engine.Do(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		change()
		l.gateway.SetNotSending(stream.Obstacle{Reason: l.notSending})
		l.gateway.NotReceiving = l.notReceiving()
	})
}

// A service makes one connection, calls up once that works, and returns why it has ended.
type service func(ctx context.Context, o client.ConnOptions, up func()) error

// keepTrying runs one connection after another until ctx ends, and keeps in reason why there is none.
func (l *Link) keepTrying(ctx context.Context, job string, reason *string, serve service) {
	log := l.Engine.Log.With("to", l.spec.Bus, "for", job)
	var backoff time.Duration
	for {
		var since time.Time
		err := l.whileTrusted(ctx, serve, func() {
			since = time.Now()
			l.report(func() { *reason = "" })
			log.Info("connected")
		})
		if ctx.Err() != nil {
			return
		}
		if text := err.Error(); text != *reason {
			l.report(func() { *reason = text })
			log.Warn("no connection; trying again", "reason", text)
		}
		if !since.IsZero() && time.Since(since) > steadyAfter {
			backoff = 0
		}
		backoff = redial.Pause(ctx, backoff, l.Engine.Random(), nil)
	}
}

// whileTrusted stops a service if the broker's authority leaves the link's bundle.
func (l *Link) whileTrusted(ctx context.Context, serve service, up func()) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	err := serve(ctx, client.ConnOptions{Dial: l.Dial, IdleTimeout: l.Engine.Bus().IdleTimeout, TLS: l.Guard.ClientTLS(ctx, l.spec.CA, end)}, up)
	return cmp.Or(context.Cause(ctx), err)
}

func (l *Link) now() int64 { return l.Engine.Clock().UnixMilli() }

// plainly words why a connection failed or ended, the same way each time.
func plainly(err error) error {
	if e, ok := errors.AsType[*client.ConnectError](err); ok {
		return fmt.Errorf("dial %s: %w", e.Address, redial.Plainly(e.Err))
	}
	return redial.Plainly(cmp.Or(err, errors.New("the broker closed the connection")))
}

// afterGrace returns a context that ends stopGrace after ctx does.
func afterGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(stopGrace):
			cancel()
		case <-late.Done():
		}
	})
	return late, func() {
		stop()
		cancel()
	}
}
