// Package process tests the busway binary from outside, with each engine in its own process.
package process

import (
	"fmt"
	"strings"
	"testing"

	"busway/test/rig"
)

// The points that a message for Q1@Bus2 passes, in the two-bus example.
const (
	transmitterME1 = "link-transmitter:Bus2:ME1"
	transmitterME2 = "link-transmitter:Bus2:ME2"
	remoteQ1       = "remote-queue:Q1:ME4Gateway"
	queueQ1        = "queue:Q1:ME5"
)

// oneEngine is a bus for tests that need no link.
const oneEngine = `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues:
  orders: {}
`

func TestMain(m *testing.M) { rig.Main(m) }

// start runs every engine of a bus file.
func start(t *testing.T, busFile string) *rig.Rig {
	t.Helper()
	r := rig.New(t, busFile)
	r.StartAll()
	return r
}

// numbered returns the lines "label 1" to "label n".
func numbered(label string, n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintln(&lines, label, i+1)
	}
	return lines.String()
}

// sendLines sends a message for each line, and waits until all are confirmed.
func sendLines(t *testing.T, url, address, lines string) {
	t.Helper()
	rig.Command{Args: []string{"send", address, "--url", url}, Stdin: lines}.Output(t)
}

func receiveLines(t *testing.T, url, address string, count int) string {
	t.Helper()
	return rig.Busway(t, "receive", address, "--url", url, "--count", fmt.Sprint(count))
}

// wantLines takes as many messages as there are lines, and expects those.
func wantLines(t *testing.T, url, address, lines string) {
	t.Helper()
	if got := receiveLines(t, url, address, strings.Count(lines, "\n")); got != lines {
		t.Errorf("%s held:\n%swant:\n%s", address, got, lines)
	}
}

func wantMentions(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

// wantFailure runs a command that must fail with a message that has all the phrases.
func wantFailure(t *testing.T, args []string, phrases ...string) {
	t.Helper()
	result := rig.Command{Args: args}.Run(t)
	if result.Code != 1 || result.Stdout != "" {
		t.Errorf("busway %q: exit code %d and output %q, want 1 and none", args, result.Code, result.Stdout)
	}
	wantMentions(t, result.Stderr, phrases...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
