package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"busway/internal/admin/api"
	"busway/internal/auth"
	"busway/internal/engine"
	"busway/internal/topology"
)

// authorised serves only those who have the role for a request, and has their actions logged as theirs.
func (a *Admin) authorised(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, err := a.userOf(r)
		if err == nil {
			err = a.allowed(user, r)
		}
		switch {
		case errors.Is(err, auth.ErrBusy):
			refuse(w, http.StatusTooManyRequests, err)
		case err != nil && user == "":
			w.Header().Set("WWW-Authenticate", `Basic realm="Busway", charset="UTF-8"`)
			refuse(w, http.StatusUnauthorized, err)
		case err != nil:
			a.Guard.Refused(r.RemoteAddr, err)
			refuse(w, http.StatusForbidden, err)
		default:
			next.ServeHTTP(w, r.WithContext(WithOperator(r.Context(), operatorName(user, r))))
		}
	})
}

func (a *Admin) userOf(r *http.Request) (string, error) {
	party := a.Guard.Requester(r)
	if user, password, ok := r.BasicAuth(); ok {
		if err := party.LogIn(r.Context(), user, password); err != nil {
			return "", err
		}
	}
	return party.User()
}

func operatorName(user string, r *http.Request) string {
	if name := r.Header.Get(api.OperatorHeader); user == "" && name != "" {
		user = name[:min(len(name), 128)] + " (unverified)"
	}
	return strings.TrimPrefix(user+" at "+r.RemoteAddr, " at ")
}

// allowed goes by the method, so that a call which is added later is closed until someone opens it.
func (a *Admin) allowed(user string, r *http.Request) error {
	bus := a.Engine.Bus()
	if err := bus.May(user, topology.Admin); err == nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return err
	} else if err := bus.May(user, topology.Viewer); err != nil {
		return err
	}
	query := r.URL.Query()
	r.URL.RawQuery = query.Encode() // the API's own parser must not find what this one has dropped as malformed
	// A selector would give away what is in a message, one guess at a time.
	if r.URL.Path == api.MessagePath || strings.Join(query["selector"], "") != "" {
		return a.mayLookInside(r.Context(), user, r.URL.Path, query)
	}
	return nil
}

// mayLookInside asks of a viewer what it would take to browse the same messages as an application.
func (a *Admin) mayLookInside(ctx context.Context, user, path string, query url.Values) error {
	if points := query["point"]; path != api.FindPath && len(points) == 1 {
		id, _, err := a.locate(ctx, points[0])
		kind, rest, _ := strings.Cut(id, ":")
		if end := strings.LastIndexByte(rest, ':'); err == nil && kind == string(engine.QueuePoint) && end > 0 && !topology.IsTemporary(rest[:end]) {
			return a.Engine.Bus().MayOn(user, topology.Browser, rest[:end], "")
		}
	}
	return fmt.Errorf("%w: a viewer can look inside only the queues that it may browse, one at a time; this needs the admin role", topology.ErrDenied)
}
