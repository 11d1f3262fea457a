package amqp

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"

	goamqp "github.com/Azure/go-amqp"

	"busway/internal/amqp/wire"
)

// A queue is the smallest broker: what one link sends, another receives.
type queue struct {
	recorder
	partial  []byte
	messages [][]byte
	out      *Link
}

func newQueue() *queue {
	q := &queue{}
	q.onAttach = func(l *Link) {
		if t := l.Peer().Target; t != nil && t.Address == "missing" {
			l.Refuse(wire.Errorf(wire.CondNotFound, "no such queue"))
			return
		}
		l.Accept(wire.Attach{}, q)
		if l.SetCredit(100); l.Role() == wire.Sender {
			q.out = l
		}
	}
	q.onTransfer = func(l *Link, f Fragment) {
		if q.partial = append(q.partial, f.Payload...); f.More {
			return
		}
		q.messages, q.partial = append(q.messages, q.partial), nil
		if l.SetCredit(100); !f.Settled {
			l.Settle(f.ID, accepted)
		}
	}
	q.onOutcome = func(l *Link, o Outcome) {
		if o.State.Outcome == wire.Released {
			q.messages = slices.Insert(q.messages, 0, o.Token.([]byte))
		}
		if !o.Settled {
			l.Settle(o.ID, o.State)
		}
	}
	q.onPump = func() {
		for l := q.out; l != nil && l.Writable(); q.messages = q.messages[1:] {
			if len(q.messages) == 0 || l.Credit() == 0 {
				l.Drained()
				return
			}
			l.Send(SendOptions{Token: q.messages[0]}, q.messages[0])
		}
	}
	return q
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return v
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// socketPair returns the two ends of a loopback TCP connection.
func socketPair(tb testing.TB) (client, server net.Conn) {
	tb.Helper()
	ln := must(net.Listen("tcp", "127.0.0.1:0"))(tb)
	client, server = must(net.Dial("tcp", ln.Addr().String()))(tb), must(ln.Accept())(tb)
	check(tb, ln.Close())
	return client, server
}

// dialQueue connects go-amqp to a queue of its own.
func dialQueue(t *testing.T, cfg Config, options *goamqp.ConnOptions) (*goamqp.Conn, error) {
	t.Helper()
	a, b := socketPair(t)
	var server sync.WaitGroup
	server.Go(func() {
		if c, err := Accept(b, cfg); err == nil {
			if err := c.Serve(newQueue()); err != nil {
				t.Errorf("Serve: %v", err)
			}
		}
	})
	c, err := goamqp.NewConn(t.Context(), a, options)
	t.Cleanup(func() {
		if c != nil {
			_ = c.Close()
		}
		server.Wait()
	})
	return c, err
}

func goSession(t *testing.T) *goamqp.Session {
	t.Helper()
	return must(must(dialQueue(t, Config{}, nil))(t).NewSession(t.Context(), nil))(t)
}

func TestGoAMQPRoundTrip(t *testing.T) {
	for name, mode := range map[string]goamqp.ReceiverSettleMode{"first": goamqp.ReceiverSettleModeFirst, "second": goamqp.ReceiverSettleModeSecond} {
		t.Run("settle "+name, func(t *testing.T) {
			ctx, s := t.Context(), goSession(t)
			sender := must(s.NewSender(ctx, "q", &goamqp.SenderOptions{SettlementMode: goamqp.SenderSettleModeUnsettled.Ptr()}))(t)
			receiver := must(s.NewReceiver(ctx, "q", &goamqp.ReceiverOptions{SettlementMode: &mode}))(t)
			for _, size := range []int{1, 100, 64 << 10, 3 << 20} {
				body := bytes.Repeat([]byte("abcdefg"), size)[:size]
				check(t, sender.Send(ctx, goamqp.NewMessage(body), nil))
				check(t, receiver.ReleaseMessage(ctx, must(receiver.Receive(ctx, nil))(t)))
				m := must(receiver.Receive(ctx, nil))(t)
				if !bytes.Equal(m.GetData(), body) {
					t.Fatalf("a body of %d bytes changed", size)
				}
				check(t, receiver.AcceptMessage(ctx, m))
			}
			check(t, errors.Join(sender.Close(ctx), receiver.Close(ctx), s.Close(ctx)))
		})
	}
}

func TestGoAMQPDrain(t *testing.T) {
	ctx, s := t.Context(), goSession(t)
	check(t, must(s.NewSender(ctx, "q", nil))(t).Send(ctx, goamqp.NewMessage([]byte("a")), nil))
	receiver := must(s.NewReceiver(ctx, "q", &goamqp.ReceiverOptions{Credit: -1}))(t)
	check(t, receiver.IssueCredit(5))
	must(receiver.Receive(ctx, nil))(t)
	check(t, receiver.DrainCredit(ctx, nil))

	check(t, must(s.NewSender(ctx, "q", nil))(t).Send(ctx, goamqp.NewMessage([]byte("b")), nil))
	check(t, receiver.IssueCredit(1))
	if got := must(receiver.Receive(ctx, nil))(t).GetData(); string(got) != "b" {
		t.Errorf("after the drain, received %q", got)
	}
}

func TestGoAMQPRefusedLink(t *testing.T) {
	s := goSession(t)
	_, err := s.NewSender(t.Context(), "missing", nil)
	if e, ok := errors.AsType[*goamqp.Error](err); !ok || e.Condition != goamqp.ErrCondNotFound {
		t.Errorf("NewSender: %v", err)
	}
	must(s.NewSender(t.Context(), "q", nil))(t)
}

func TestGoAMQPLogin(t *testing.T) {
	cfg := Config{Authenticate: onlyAlice}
	must(dialQueue(t, cfg, &goamqp.ConnOptions{SASLType: goamqp.SASLTypePlain("alice", "secret")}))(t)
	if _, err := dialQueue(t, cfg, &goamqp.ConnOptions{SASLType: goamqp.SASLTypePlain("alice", "guess")}); err == nil {
		t.Error("a wrong password was accepted")
	}
}
