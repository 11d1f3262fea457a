package amqp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"busway/internal/amqp/wire"
)

var errWrongPassword = errors.New("wrong password")

func onlyAlice(user, password string) error {
	if user != "alice" || password != "secret" {
		return errWrongPassword
	}
	return nil
}

// connectPair serves a dialled and an accepted connection until the test ends.
func connectPair(t *testing.T, client, server *recorder) {
	t.Helper()
	a, b := net.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		var err error
		if server.conn, err = Accept(b, Config{}); err == nil {
			err = server.conn.Serve(server)
		}
		if err != nil {
			t.Errorf("server: %v", err)
		}
	})
	var err error
	if client.conn, err = Connect(t.Context(), a, Config{}); err != nil {
		t.Fatal(err)
	}
	running.Go(func() {
		if err := client.conn.Serve(client); err != nil {
			t.Errorf("client: %v", err)
		}
	})
	t.Cleanup(func() {
		client.conn.Close(nil)
		running.Wait()
	})
	synctest.Wait()
}

// attachFrom pipelines a begin, an attach and, for a receiver, a flow.
func attachFrom(t *testing.T, r *recorder, name string, role wire.Role) (l *Link) {
	t.Helper()
	r.conn.Do(func() {
		s, err := r.conn.Begin()
		if err == nil {
			l, err = s.Attach(*attachFrame(name, 0, role), r)
		}
		if err != nil {
			t.Fatal(err)
		}
		l.SetCredit(5)
	})
	synctest.Wait()
	return l
}

// 2.5.1: either end may begin a session.
func TestBothEndsBeginSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := &recorder{}, &recorder{}
		connectPair(t, client, server)
		for _, ends := range [][2]*recorder{{client, server}, {server, client}} {
			near, far := ends[0], ends[1]
			l := attachFrom(t, near, "l", wire.Receiver)
			far.conn.Do(func() { far.links["l"].Send(SendOptions{Token: "token"}, []byte("m")) })
			near.expectLog(t, "attached l", `transfer 0 "m" first`)
			near.conn.Do(func() {
				l.Settle(0, accepted)
				l.Detach(true, nil)
			})
			far.expectLog(t, "flow l credit=5", "outcome token accepted settled", "ended l by detach closed")
			near.expectLog(t, "ended l by detach local closed")
		}
		server.conn.Do(func() { server.onAttach = func(l *Link) { l.Refuse(errFull) } })
		attachFrom(t, client, "refused", wire.Sender)
		client.expectLog(t, "ended refused by detach closed amqp:resource-limit-exceeded")
	})
}

// 5.3.2 and 2.4.1.
func TestConnect(t *testing.T) {
	for name, tc := range map[string]struct {
		user, password string
		refusal        *wire.Error
		want           wire.Symbol
	}{
		"accepted":       {"alice", "secret", nil, ""},
		"wrong password": {"alice", "guess", nil, wire.CondUnauthorizedAccess},
		"anonymous":      {"", "", nil, ""},
		"refused":        {"alice", "secret", errFull, errFull.Condition},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a, b := net.Pipe()
				var server sync.WaitGroup
				defer server.Wait()
				server.Go(func() {
					c, err := Accept(b, Config{ContainerID: "server", Authenticate: onlyAlice})
					switch {
					case err != nil:
						if !errors.Is(err, errWrongPassword) {
							t.Errorf("Accept: %v", err)
						}
					case tc.refusal != nil:
						c.Refuse(tc.refusal)
					default:
						c.Offer(wire.Symbols{"CAP"}, wire.Map{{Key: "hello", Value: c.Peer().ContainerID}})
						if err := c.Serve(&recorder{}); err != nil {
							t.Errorf("Serve: %v", err)
						}
					}
				})
				c, err := Connect(t.Context(), a, Config{ContainerID: "client", User: tc.user, Password: tc.password})
				if condition(err) != tc.want || (err == nil) != (tc.want == "") {
					t.Fatalf("Connect: %v", err)
				}
				if err == nil {
					if o := c.Peer(); o.ContainerID != "server" || !o.OfferedCapabilities.Has("CAP") || o.Properties.Get("hello") != "client" {
						t.Errorf("the server's open: %+v", o)
					}
					c.Close(nil)
				}
			})
		})
	}
}

func TestConnectHonoursItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _ := net.Pipe()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := Connect(ctx, a, Config{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Connect: %v", err)
		}
	})
}

// acceptBytes feeds input to Accept, and returns what it wrote, how long it took and its error.
func acceptBytes(cfg Config, input []byte) (output string, took time.Duration, err error) {
	a, b := net.Pipe()
	var client sync.WaitGroup
	client.Go(func() { _, _ = a.Write(input) })
	client.Go(func() {
		all, _ := io.ReadAll(a)
		output = string(all)
	})
	start := time.Now()
	_, err = Accept(b, cfg)
	took = time.Since(start)
	_ = b.Close()
	client.Wait()
	return output, took, err
}

// 2.2: a header that we do not support is answered with ours.
func TestOtherProtocols(t *testing.T) {
	for input, want := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n":               "HTTP",
		"\x16\x03\x01\x02\x00\x01\x00\x01\xfc": "TLS",
		"AMQP\x00\x00\x09\x01":                 "0-9-1",
		"nonsense":                             `"nonsense"`,
	} {
		synctest.Test(t, func(t *testing.T) {
			output, _, err := acceptBytes(Config{}, []byte(input))
			if output != wire.HeaderAMQP || !errors.Is(err, ErrNotAMQP) || !strings.Contains(err.Error(), want) {
				t.Errorf("%q got %q and %v", input, output, err)
			}
		})
	}
}

func saslFrames(ps ...wire.Performative) []byte {
	b := []byte(wire.HeaderSASL)
	for _, p := range ps {
		b = wire.AppendFrame(b, wire.FrameSASL, 0, p)
	}
	return b
}

func TestHandshakeDeadlines(t *testing.T) {
	loggedIn := saslFrames(&wire.SASLInit{Mechanism: mechanismAnonymous})
	for input, want := range map[string]time.Duration{"AM": HandshakeTimeout, wire.HeaderSASL: HandshakeTimeout, string(loggedIn): OpenTimeout} {
		synctest.Test(t, func(t *testing.T) {
			if _, took, err := acceptBytes(Config{}, []byte(input)); took != want || !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%q: after %v, %v", input, took, err)
			}
		})
	}
}

// 5.3.2 and 2.4.2: a client may write the whole handshake before it reads.
func TestPipelinedLogins(t *testing.T) {
	login := []byte("\x00alice\x00secret")
	plain := func(response []byte) *wire.SASLInit {
		return &wire.SASLInit{Mechanism: mechanismPlain, Response: response}
	}
	for name, tc := range map[string]struct {
		sasl []byte
		want string // in the error; empty for none
	}{
		"initial response":  {saslFrames(plain(login)), ""},
		"after a challenge": {saslFrames(plain(nil), &wire.SASLResponse{Response: login}), ""},
		"no user":           {saslFrames(plain([]byte("\x00\x00secret"))), "malformed"},
		"other mechanism":   {saslFrames(&wire.SASLInit{Mechanism: "GSSAPI"}), "not offered"},
		"no SASL":           {nil, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			input := append(append(tc.sasl, wire.HeaderAMQP...), frames(&plainOpen)...)
			_, _, err := acceptBytes(Config{Authenticate: onlyAlice}, input)
			if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}
