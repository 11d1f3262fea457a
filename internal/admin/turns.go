package admin

import (
	"fmt"
	"net/http"
)

const (
	// maxRequests is how many requests that read are served at once, and also how many that change something. One can take
	// as much memory as the status of the whole bus.
	maxRequests = 8
	// maxWaitingRequests is how many more of each kind wait for their turn.
	maxWaitingRequests = 64
)

// inTurns keeps the two kinds apart, so that long jobs do not hide the status.
func inTurns(next http.Handler) http.Handler {
	reads, changes := limited(next), limited(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			reads(w, r)
		} else {
			changes(w, r)
		}
	})
}

func limited(next http.Handler) http.HandlerFunc {
	present, running := make(chan struct{}, maxRequests+maxWaitingRequests), make(chan struct{}, maxRequests)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case present <- struct{}{}:
			defer func() { <-present }()
		default:
			refuse(w, http.StatusTooManyRequests, fmt.Errorf("%d requests are under way and %d wait, which is the limit", maxRequests, maxWaitingRequests))
			return
		}
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}
