package admin

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"
)

// lockTimeout is how long a probe waits for the engine's lock.
const lockTimeout = 5 * time.Second

// A health answers probes for one engine. Other engines, links and backlogs do not count: restarting this engine, or
// turning applications away from it, would mend none of those. An engine whose store has failed closes its admin
// address, and so fails every probe.
type health struct {
	draining func() bool        // takes the engine's lock
	asking   singleflight.Group // so that probes of a hung engine leave one goroutine waiting, not one each
}

func (a *Admin) health() *health {
	return &health{draining: func() (draining bool) {
		a.Engine.Do(func() { draining = a.Engine.Draining() })
		return draining
	}}
}

func (h *health) check() (draining bool, err error) {
	select {
	case result := <-h.asking.DoChan("", func() (any, error) { return h.draining(), nil }):
		return result.Val == true, nil
	case <-time.After(lockTimeout):
		return false, fmt.Errorf("the engine has not answered for %s", lockTimeout)
	}
}

func (h *health) serveLive(w http.ResponseWriter, _ *http.Request) {
	_, err := h.check()
	answerProbe(w, err)
}

func (h *health) serveReady(w http.ResponseWriter, _ *http.Request) {
	draining, err := h.check()
	if err == nil && draining {
		err = errors.New("the engine is draining")
	}
	answerProbe(w, err)
}

func answerProbe(w http.ResponseWriter, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

// StandbyHandler answers for a process whose engine is not running in it: it is alive, and not ready. why says what
// it waits for.
func StandbyHandler(why func() string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, nil) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, errors.New("standby: "+why())) })
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusServiceUnavailable, errors.New("this process is a standby: "+why()))
	})
	return mux
}
