// Package admin serves an engine's HTTP API, and answers for the whole bus by asking the other engines. It knows
// nothing of listeners, or of how the answers are shown.
package admin

import (
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strings"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/peer"
)

// Admin is one engine's share of administering its bus.
type Admin struct {
	Engine *engine.Engine
	Peers  *peer.Door
}

// Handler returns the HTTP API.
func (a *Admin) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+api.StatusPath, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(a.Status(r.Context())) // an error only says that the client has gone
	})
	mux.HandleFunc("GET "+api.RoutePath, a.serveRoute)
	return refuseRebinding(mux)
}

// refuseRebinding keeps a web site that has pointed its own name at loopback from reading the API through the
// operator's browser.
func refuseRebinding(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if local != nil && local.IP.IsLoopback() && net.ParseIP(host) == nil && !strings.EqualFold(host, "localhost") {
			http.Error(w, "on loopback, address the admin API as localhost or by IP address", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
