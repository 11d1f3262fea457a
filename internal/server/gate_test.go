package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"busway/internal/auth"
)

// pipes returns a listener, and the way to dial it.
func pipes(t *testing.T) (net.Listener, func() net.Conn) {
	ctx, end := context.WithCancel(t.Context())
	l := &loan{&net.TCPAddr{}, make(chan net.Conn, 1000), ctx.Done(), end}
	return l, func() net.Conn {
		near, far := net.Pipe()
		t.Cleanup(func() { _ = near.Close() })
		l.sockets <- far
		return near
	}
}

func TestTheOldestStrangerMakesWayAndTheAdmittedAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, dial := pipes(t)
		g := newGate(l, 2, 1)
		enter := func() (net.Conn, *visitor) {
			near := dial()
			far, _ := g.Accept()
			return near, far.(*visitor)
		}
		_, known := enter()
		if err := known.admit(false); err != nil {
			t.Fatal(err)
		}
		oldest, _ := enter()
		_, second := enter()
		began := time.Now()
		_, third := enter()
		if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || time.Since(began) != strangerGrace {
			t.Errorf("the oldest stranger has %v after %v", err, time.Since(began))
		}
		if err := second.admit(false); err == nil || !strings.Contains(err.Error(), "already serves 1 connections") {
			t.Errorf("one too many: %v", err)
		}
		if _ = known.Close(); second.admit(false) != nil || third.admit(true) != nil {
			t.Error("a freed place was not given away, or a vital connection was refused")
		}
	})
}

func TestConnectionsLeaveFileDescriptorsForTheStore(t *testing.T) {
	for files, want := range map[int]int{1024: 512, 20_000: 20_000 - reservedFiles, 1 << 20: MaxConnections + maxHandshakes} {
		if g := newAMQPGate(nil, files); g.maxAdmitted+g.maxStrangers != want {
			t.Errorf("with %d files there may be %d and %d connections", files, g.maxAdmitted, g.maxStrangers)
		}
	}
}

func withHTTP(t *testing.T, test func(t *testing.T, dial func() net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		l, dial := pipes(t)
		log := slog.New(slog.DiscardHandler)
		guard, err := auth.NewGuard(auth.Settings{}, log)
		if err != nil {
			t.Fatal(err)
		}
		go serveHTTP(t.Context(), l, guard, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.URL.Path == "/slow" {
				select {
				case <-time.After(time.Hour):
				case <-r.Context().Done():
					return
				}
			}
			_, _ = io.WriteString(w, "served")
		}), log)
		test(t, dial)
	})
}

func ask(socket net.Conn, path, header string) string {
	go func() {
		_, _ = io.WriteString(socket, "GET "+path+" HTTP/1.1\r\nHost: a\r\nConnection: close\r\n"+header+"\r\n")
	}()
	answer, _ := io.ReadAll(socket)
	return string(answer)
}

func TestTheAdminAddressDropsSlowCallersButNotSlowWork(t *testing.T) {
	for start, limit := range map[string]time.Duration{
		"GET / HTTP/1.1\r\nA: ": httpHeaderTimeout,
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9999\r\n\r\n": httpRequestTimeout + httpWriteTimeout,
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n":                          httpWriteTimeout,
	} {
		withHTTP(t, func(t *testing.T, dial func() net.Conn) {
			socket, began := dial(), time.Now()
			_ = socket.SetDeadline(began.Add(time.Hour))
			for _, err := io.WriteString(socket, start); err == nil; _, err = io.WriteString(socket, "a") {
				time.Sleep(time.Second)
			}
			if took := time.Since(began); took > limit+time.Second {
				t.Errorf("a caller that trickles after %q, and never reads, has stayed for %v", start, took)
			}
		})
	}
	withHTTP(t, func(t *testing.T, dial func() net.Conn) {
		if answer := ask(dial(), "/slow", ""); !strings.HasSuffix(answer, "served") {
			t.Errorf("slow work: %q", answer)
		}
	})
}

func TestTheAdminAddressBoundsHeadersAndConnections(t *testing.T) {
	withHTTP(t, func(t *testing.T, dial func() net.Conn) {
		if answer := ask(dial(), "/", "A: "+strings.Repeat("a", 2*maxHTTPHeaderBytes)+"\r\n"); !strings.Contains(answer, "431") {
			t.Errorf("a long header: %q", answer)
		}
		for range 2 * maxHTTPConnections {
			dial()
		}
		began := time.Now()
		if answer := ask(dial(), "/", ""); !strings.HasSuffix(answer, "served") || time.Since(began) > 2*strangerGrace {
			t.Errorf("behind silent callers, after %v: %q", time.Since(began), answer)
		}
		for range maxHTTPConnections {
			go ask(dial(), "/slow", "")
		}
		time.Sleep(time.Minute)
		if answer := ask(dial(), "/", ""); !strings.Contains(answer, "already serves 256") {
			t.Errorf("one request too many: %q", answer)
		}
	})
}
