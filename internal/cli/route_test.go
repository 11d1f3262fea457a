package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"busway/internal/admin/api"
)

// serveRoute answers only a request with that query.
func serveRoute(t *testing.T, query, answer string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != api.RoutePath || r.URL.RawQuery != query {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRoutePrintsEachStep(t *testing.T) {
	admin := serveRoute(t, "address=a%26b", `{"address": "a&b", "bus": "Bus1", "engine": "ME3",
		"aliases": [{"name": "a&b", "target": "orders"}],
		"destination": {"name": "orders", "bus": "Bus1", "kind": "queue", "definition": "queues.orders",
			"member": "workers", "owners": ["ME1", "ME2"]},
		"attributes": [{"key": "priority", "value": "", "from": "default"}],
		"mediation": {"external": true, "member": "ME3", "owners": ["ME3"]},
		"points": [{"kind": "queue", "destination": "orders", "engines": ["ME1", "ME2"]}]}`)
	const want = `a&b, at ME3 of Bus1

STEP         RESULT
alias        a&b stands for orders
destination  orders on Bus1 (queue)
defined by   queues.orders
member       workers (ME1, ME2)
mediation    external, on ME3

ATTRIBUTE  VALUE    FROM
priority   not set  default

POINT         ON          NOTES
queue:orders  ME1 or ME2  -
`
	if got, err := runRoot(t.Context(), nil, "route", "a&b", "--admin", admin); err != nil || got != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestRouteFailsForAnAddressThatDoesNotResolve(t *testing.T) {
	admin := serveRoute(t, "address=Q%40Bus9&topic=true", `{"error": "unknown bus"}`)
	got, err := runRoot(t.Context(), nil, "route", "Q@Bus9", "--topic", "--json", "--admin", admin)
	wantError(t, err, "unknown bus")
	if !strings.Contains(got, `"error": "unknown bus"`) {
		t.Errorf("got %s", got)
	}
}
