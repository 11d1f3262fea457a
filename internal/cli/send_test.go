package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

func TestLinesMakeTheRoundTrip(t *testing.T) {
	var many strings.Builder
	for n := range 20_000 {
		fmt.Fprintln(&many, n)
	}
	long := strings.Repeat("x", 3<<20) + "\n"
	for name, c := range map[string]struct{ in, want string }{
		"from Windows":             {"\ufeffa\r\n\r\nb", "a\n\nb\n"},
		"not UTF-8, with controls": {"\xff\x1b[2J\n", "\xff\x1b[2J\n"},
		"more than the window":     {many.String(), many.String()},
		"longer than a frame":      {"a\n" + long + long + "b\n", "a\n" + long + long + "b\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b, lines := startBroker(t), strings.Count(c.want, "\n")
			if _, err := b.run(t, c.in, "send", "q"); err != nil {
				t.Fatal(err)
			}
			if got, err := b.run(t, "", "receive", "q", "--count", fmt.Sprint(lines)); err != nil || got != c.want {
				t.Errorf("got %.40q, %v; want %.40q", got, err, c.want)
			}
			if _, accepted := b.counts(); accepted != lines {
				t.Errorf("%d of %d were acknowledged when receive returned", accepted, lines)
			}
		})
	}
}

func TestSlowInputIsSentAsItComes(t *testing.T) {
	b := startBroker(t)
	stdin, typing := io.Pipe()
	go func() {
		_, _ = io.WriteString(typing, "first\nsec")
		<-b.arrived
		_, _ = io.WriteString(typing, "ond\n")
		_ = typing.Close()
	}()
	if _, err := runRoot(t.Context(), stdin, "send", "q", "--url", b.url); err != nil {
		t.Fatal(err)
	}
	if got, err := b.run(t, "", "receive", "q", "--count", "2"); err != nil || got != "first\nsecond\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFlagsShapeTheMessage(t *testing.T) {
	b, file := startBroker(t), filepath.Join(t.TempDir(), "body")
	if err := os.WriteFile(file, []byte("a\r\nb\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("BUSWAY_REPLY_TO", "replies")
	t.Setenv("BUSWAY_PRIORITY", "1")
	summary, err := b.run(t, "", "send", "q", "--file", file, "--count", "2", "--json",
		"--priority", "9", "--ttl", "1m", "--correlation-id", "c", "--property", "k=a=b,c")
	var ids struct {
		First string `json:"first_message_id"`
		Last  string `json:"last_message_id"`
	}
	if err != nil || json.Unmarshal([]byte(summary), &ids) != nil || ids.First == ids.Last {
		t.Fatalf("got %q, %v", summary, err)
	}
	got, err := b.run(t, "", "receive", "q", "--count", "1", "--json")
	for _, want := range []string{
		`{"message_id":"` + ids.First + `","correlation_id":"c","reply_to":"replies",`,
		`"ttl_ms":60000,"durable":true,"priority":9,"delivery_count":0,"properties":{"k":"a=b,c"},`,
		`"body_type":"bytes","body":"a\r\nb\n"}`,
	} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("got %s, %v; want it to hold %s", got, err, want)
		}
	}
}

func TestSendFailuresLeadToTheFix(t *testing.T) {
	b := startBroker(t)
	_, err := b.run(t, "a\nb\npoison\n", "send", "q")
	wantError(t, err, "2 of 3 messages confirmed", "message 3 was rejected: not that")
	_, err = b.run(t, "", "send", "missing", "a")
	wantError(t, err, "cannot send to missing: no such queue")
	_, err = b.run(t, "", "send", "full", "a", "--timeout", "10ms")
	wantError(t, err, "0 of 1 message confirmed", "took nothing for 10ms")
	for _, flag := range []string{"--priority=10", "--ttl=1us", "--property=k", "--count=0", "--timeout=-1s", "--file=f"} {
		_, err = b.run(t, "", "send", "q", "a", flag)
		name, _, _ := strings.Cut(flag, "=")
		wantError(t, err, name)
	}
	_, err = runRoot(t.Context(), nil, "send", "q", "a", "--url", "http://me:secret@127.0.0.1")
	if wantError(t, err, "--url"); strings.Contains(fmt.Sprint(err), "secret") {
		t.Errorf("the password is in %q", err)
	}
	_, err = runRoot(t.Context(), nil, "send", "q", "a", "--url", closedAddress(t))
	wantError(t, err, "is an engine running there?", "--url")
}

func closedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}
