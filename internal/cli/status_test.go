package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"busway/internal/admin/api"
)

func serveStatus(t *testing.T, answer string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+api.StatusPath, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestStatusOfAnUnhealthyBus(t *testing.T) {
	t.Setenv("BUSWAY_ADMIN", serveStatus(t, `{"bus": "Bus1", "newer": 1,
		"engines": [{"name": "ME1", "state": "running"}, {"name": "ME2", "state": "unreachable", "reason": "no\nanswer"}],
		"links": [{"bus": "Bus2", "gateway": "ME1", "state": "retrying", "reason": "refused"},
			{"bus": "Bus3", "gateway": "ME1", "state": "waiting", "reason": "waiting for Bus3 to dial"},
			{"bus": "Bus4", "gateway": "ME1", "state": "running", "warnings": ["its clock is 10m0s behind that of ME1"]}],
		"points": [
			{"id": "link-transmitter:Bus2:ME1", "depth": 312, "in_doubt": 12, "oldest_seconds": 61.2, "waiting_for": "link to Bus2 is down"},
			{"id": "queue:\u001b[2J\u202e:ME1", "consumers": 1}]}`))
	want := `Bus Bus1

ENGINE  STATE
ME1     running
ME2     unreachable: no\nanswer

LINK TO  GATEWAY  STATE
Bus2     ME1      retrying: refused
Bus3     ME1      waiting for Bus3 to dial
Bus4     ME1      running

WARNING on the link to Bus4: its clock is 10m0s behind that of ME1

POINT                      DEPTH  OLDEST  NOTES
link-transmitter:Bus2:ME1  312    1m1s    12 IN DOUBT; waiting: link to Bus2 is down
queue:\x1b[2J\u202e:ME1    0      -       1 consumer

IN DOUBT: 12 messages, sent but perhaps not received, and kept for an operator to decide.
Next: busway messages list link-transmitter:Bus2:ME1 --in-doubt --admin ` + os.Getenv("BUSWAY_ADMIN") + "\n"
	if got, err := runRoot(t.Context(), nil, "status"); err != nil || got != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
	if got, err := runRoot(t.Context(), nil, "status", "--json"); err != nil || !strings.Contains(got, `"newer": 1`) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestStatusOfSubscriptionsAndRequests(t *testing.T) {
	admin := serveStatus(t, `{"bus": "Bus1", "points": [
		{"id": "queue:q:ME1", "depth": 1, "consumers": 0, "waiting_for": "no consumer is attached"},
		{"id": "remote-queue:r:ME2", "owner": "ME1", "requests": [{"consumer": "app", "selector": "a = 1", "credit": 9, "age_seconds": 2}]},
		{"id": "subscription:prices:ME1:##audit", "subscription": "##audit", "topic": "fx/*", "selector": "b = 2", "consumers": 0}]}`)
	const want = `Bus Bus1

POINT               DEPTH  OLDEST  NOTES
queue:q:ME1         1      0s      waiting: no consumer is attached
remote-queue:r:ME2  0      -       for ME1; 1 open request

SUBSCRIPTION                     TOPIC  DEPTH  OLDEST  NOTES
subscription:prices:ME1:##audit  fx/*   0      -       0 consumers; selector: b = 2

REQUEST AT          CONSUMER  CREDIT  AGE  SELECTOR
remote-queue:r:ME2  app       9       2s   a = 1
`
	if got, err := runRoot(t.Context(), nil, "status", "--admin", admin); err != nil || got != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestStatusWithoutAnAnswer(t *testing.T) {
	for _, admin := range []string{closedAddress(t), serveStatus(t, "<html>"), serveStatus(t, "{}") + "/elsewhere", "amqp://127.0.0.1"} {
		_, err := runRoot(t.Context(), nil, "status", "--admin", admin)
		wantError(t, err, "--admin")
	}
}
