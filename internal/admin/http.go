package admin

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"busway/internal/admin/api"
	"busway/internal/admin/console"
)

// Handler returns the HTTP API.
func (a *Admin) Handler() http.Handler {
	mux := http.NewServeMux()
	config := huma.DefaultConfig("Busway admin API", "1")
	// The library's own pages load scripts from the internet, and its hook adds a field to every answer.
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = api.OpenAPIPath, "", "", nil
	routes := humago.New(mux, config)
	get(routes, api.StatusPath, "status", "Show the engines, links and message points of the bus",
		func(ctx context.Context, q api.StatusQuery) (api.Status, error) { return a.statusFor(ctx, q), nil })
	get(routes, api.RoutePath, "route", "Explain how an address resolves", a.route)
	get(routes, api.ScriptPath, "mq-script", "Give the MQSC for the other end of an MQ link", a.script)
	get(routes, api.FindPath, "find", "Look for messages on every point and in the history", a.Find)
	get(routes, api.MessagesPath, "messages", "List a page of a point's messages", a.Messages)
	get(routes, api.MessagePath, "message", "Show a message's properties, body and path", a.Message)
	post(routes, api.MessageActionPath, "act-on-messages", "Move, retry, delete or release messages", a.ActOnMessages)
	get(routes, api.SubscriptionsPath, "subscriptions", "List the subscriptions", a.Subscriptions)
	post(routes, api.DeleteSubscriptionPath, "delete-subscription", "Delete a subscription, with its messages", a.DeleteSubscription)
	post(routes, api.ReloadPath, "reload", "Have every engine read its bus files again", a.Reload)
	post(routes, api.BackupPath, "backup", "Copy every engine's store", a.Backup)
	post(routes, api.LinkPath, "link", "Start, stop, ping, reset or resolve a link", a.ActOnLink)
	mux.Handle("GET /metrics", metricsHandler(a.Engine.Bus().Name, a.Engine.Self.Name, a.ownStatus, a.Guard.Expiry))
	mux.Handle("/", console.Handler())

	open, health := http.NewServeMux(), a.health()
	open.HandleFunc("GET /healthz", health.serveLive)
	open.HandleFunc("GET /readyz", health.serveReady)
	open.Handle("/", a.authorised(inTurns(mux)))
	return sameSiteOnly(open)
}

type body[T any] struct{ Body T }

func get[Query, Out any](routes huma.API, path, id, summary string, do func(context.Context, Query) (Out, error)) {
	huma.Register(routes, huma.Operation{Method: http.MethodGet, Path: path, OperationID: id, Summary: summary},
		func(ctx context.Context, query *Query) (*body[Out], error) { return respond(do(ctx, *query)) })
}

func post[In, Out any](routes huma.API, path, id, summary string, do func(context.Context, In) (Out, error)) {
	huma.Register(routes, huma.Operation{Method: http.MethodPost, Path: path, OperationID: id, Summary: summary},
		func(ctx context.Context, in *body[In]) (*body[Out], error) { return respond(do(ctx, in.Body)) })
}

func respond[Out any](out Out, err error) (*body[Out], error) {
	if isUnreachable(err) {
		return nil, huma.Error502BadGateway(err.Error())
	} else if err != nil {
		return nil, huma.Error422UnprocessableEntity(err.Error())
	}
	return &body[Out]{out}, nil
}

func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, err.Error())) // if it fails, the caller has gone
}

// sameSiteOnly keeps other web sites from using the API through the operator's browser: by posting to it, or by pointing
// their own name at loopback, which a certificate also prevents.
func sameSiteOnly(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if r.TLS == nil && local != nil && local.IP.IsLoopback() && net.ParseIP(host) == nil && !strings.EqualFold(host, "localhost") {
			http.Error(w, "on loopback, address the admin API as localhost or by IP address", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	}))
}
