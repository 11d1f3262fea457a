package security

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/client"
	"busway/test/pki"
	"busway/test/rig"
)

// A login is the proofs that a client gives. The zero login is anonymous, over TLS.
type login struct {
	user, password string
	certificate    []pki.Identity
	noTLS          bool
}

func password(user string) login { return login{user: user, password: passwordOf(user)} }

// certificate returns a login by a certificate from the buses' own authority.
func (l *lab) certificate(name string) login {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := l.certified[name]; !ok {
		l.certified[name] = l.ca.Issue(fmt.Sprint("user", len(l.certified)), name)
	}
	return showing(l.certified[name])
}

func showing(id pki.Identity) login { return login{certificate: []pki.Identity{id}} }

func (who login) and(other login) login {
	who.certificate = other.certificate
	return who
}

// root is the user whom the bus files give every role.
func (l *lab) root() login { return l.certificate("root") }

// tls trusts both authorities.
func (l *lab) tls(who login) *tls.Config {
	config := l.ca.Client(who.certificate...)
	config.RootCAs.AddCert(l.other.Pair.Leaf)
	return config
}

func (who login) url(scheme, address string) string {
	u := url.URL{Scheme: scheme + "s", Host: address}
	if who.noTLS {
		u.Scheme = scheme
	}
	if who.user != "" {
		u.User = url.UserPassword(who.user, who.password)
	}
	return u.String()
}

// An app is a go-amqp connection with one session.
type app struct {
	*amqp.Session
	ctx  context.Context
	conn *amqp.Conn
}

// dial connects until the test ends.
func (l *lab) dial(engine string, who login) (*app, error) {
	return l.dialWith(engine, who, new(amqp.ConnOptions))
}

func (l *lab) dialWith(engine string, who login, o *amqp.ConnOptions) (a *app, err error) {
	if o.TLSConfig, o.SASLType = l.tls(who), amqp.SASLTypeAnonymous(); who.user != "" {
		o.SASLType = nil // the URL has it
	} else if who.certificate != nil {
		o.SASLType = amqp.SASLTypeExternal("")
	}
	a = &app{ctx: rig.Context(l.t)}
	if a.conn, err = amqp.Dial(a.ctx, who.url("amqp", l.engines[engine].Address), o); err != nil {
		return nil, err
	}
	l.t.Cleanup(func() { _ = a.conn.Close() }) // the engine may have closed it
	a.Session, err = a.conn.NewSession(a.ctx, nil)
	return a, err
}

func (l *lab) connect(engine string, who login) *app {
	l.t.Helper()
	a, err := l.dial(engine, who)
	check(l.t, err)
	return a
}

// own connects with Busway's own client, for what go-amqp lacks: transactions, browsing and unsubscribing.
func (l *lab) own(engine string, who login, clientID string) (*client.Conn, error) {
	conn, err := client.Dial(rig.Context(l.t), who.url("amqp", l.engines[engine].Address), client.ConnOptions{TLS: l.tls(who), ClientID: clientID})
	if err == nil {
		l.t.Cleanup(func() { _ = conn.Close() }) // the engine may have closed it
	}
	return conn, err
}

func text(body string) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Properties: &amqp.MessageProperties{}, Data: [][]byte{[]byte(body)}}
}

// send sends on a link of its own, which is anonymous if address is "".
func (a *app) send(address string, m *amqp.Message) error {
	sender, err := a.NewSender(a.ctx, address, nil)
	if err != nil {
		return err
	}
	defer func() { _ = sender.Close(a.ctx) }() // the outcome is what counts
	return sender.Send(a.ctx, m, nil)
}

// take consumes one message.
func (a *app) take(address string) (*amqp.Message, error) {
	receiver, err := a.NewReceiver(a.ctx, address, &amqp.ReceiverOptions{Credit: -1})
	if err != nil {
		return nil, err
	}
	defer func() { _ = receiver.Close(a.ctx) }() // the message is what counts
	if err := receiver.IssueCredit(1); err != nil {
		return nil, err
	}
	m, err := receiver.Receive(a.ctx, nil)
	if err != nil {
		return nil, err
	}
	return m, receiver.AcceptMessage(a.ctx, m)
}

// attach attaches a consumer, and closes it.
func (a *app) attach(address string, o *amqp.ReceiverOptions) error {
	receiver, err := a.NewReceiver(a.ctx, address, o)
	if err != nil {
		return err
	}
	return receiver.Close(a.ctx)
}

// ended waits for the engine to end the connection, and returns why it did.
func (a *app) ended() error {
	select {
	case <-a.conn.Done():
		return a.conn.Err()
	case <-a.ctx.Done():
		return nil
	}
}

// A watcher consumes from some addresses as root, and notes where each body turns up.
type watcher struct {
	*lab
	seen sync.Map // of arrivals, by body
}

type arrival struct {
	at string
	*amqp.Message
}

func (l *lab) watch(engine string, addresses ...string) *watcher {
	l.t.Helper()
	return (&watcher{lab: l}).also(engine, addresses...)
}

func (w *watcher) also(engine string, addresses ...string) *watcher {
	w.t.Helper()
	a := w.connect(engine, w.root())
	for _, address := range addresses {
		receiver, err := a.NewReceiver(a.ctx, address, &amqp.ReceiverOptions{Credit: 100})
		check(w.t, err)
		go func() {
			ctx := context.Background() // it ends with its connection
			for m, err := receiver.Receive(ctx, nil); err == nil; m, err = receiver.Receive(ctx, nil) {
				w.seen.Store(string(bytes.TrimRight(m.GetData(), " ")), arrival{address, m})
				_ = receiver.AcceptMessage(ctx, m) // if that fails, so does the next turn
			}
		}()
	}
	return w
}

func (w *watcher) has(body string) bool {
	_, ok := w.seen.Load(body)
	return ok
}

// expect waits for a body, and checks where it has turned up.
func (w *watcher) expect(body, at string) *amqp.Message {
	w.t.Helper()
	eventually(w.t, body+" to arrive", func() bool { return w.has(body) })
	seen, _ := w.seen.Load(body)
	got := seen.(arrival)
	if got.at != at {
		w.t.Errorf("%s is on %s, not %s: %v", body, got.at, at, got.ApplicationProperties)
	}
	return got.Message
}

// expectRefused is expect on the queue `refused`, as not authorised.
func (w *watcher) expectRefused(body string) {
	w.t.Helper()
	if p := w.expect(body, "refused").ApplicationProperties; p["JMS_IBM_ExceptionReason"] != int32(18) {
		w.t.Errorf("%s has not been refused with reason 18: %v", body, p)
	}
}

// request makes an admin request, and checks that the answer has no secret. A body of nil is none.
func (l *lab) request(engine string, who login, method, path string, body any) (status int, answer string) {
	l.t.Helper()
	var encoded bytes.Buffer
	if body != nil {
		check(l.t, json.NewEncoder(&encoded).Encode(body))
	}
	r, err := http.NewRequestWithContext(rig.Context(l.t), method, who.url("http", l.engines[engine].Admin)+path, &encoded)
	check(l.t, err)
	r.Header.Set("Content-Type", "application/json")
	response, err := (&http.Transport{TLSClientConfig: l.tls(who), DisableKeepAlives: true}).RoundTrip(withLogin(r, who))
	check(l.t, err)
	defer func() { check(l.t, response.Body.Close()) }()
	all, err := io.ReadAll(response.Body)
	check(l.t, err)
	noSecret(l.t, "the answer to "+path, string(all))
	return response.StatusCode, string(all)
}

func withLogin(r *http.Request, who login) *http.Request {
	if who.user != "" {
		r.SetBasicAuth(who.user, who.password)
	}
	return r
}

// call makes a request that must succeed, which is a post if it has a body.
func call[Answer any](l *lab, engine string, who login, path string, body any) (answer Answer) {
	l.t.Helper()
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	status, got := l.request(engine, who, method, path, body)
	if status != http.StatusOK {
		l.t.Fatalf("%s: %d %s", path, status, got)
	}
	check(l.t, json.Unmarshal([]byte(got), &answer))
	return answer
}

// reload rewrites the bus file, and has every engine of one bus take it up.
func (l *lab) reload(engine, busFile string) {
	l.t.Helper()
	l.rewrite(busFile)
	if report := call[api.Report](l, engine, l.root(), api.ReloadPath, api.Reload{}); !report.OK {
		l.t.Fatalf("the reload fails: %+v", report)
	}
}

// awaitLink waits until A's link to a bus has a state, with a reason that has a phrase.
func (l *lab) awaitLink(bus, state, phrase string) {
	l.t.Helper()
	var links []api.Link
	done := false
	defer func() {
		if !done {
			l.t.Logf("the links are %+v", links)
		}
	}()
	eventually(l.t, fmt.Sprintf("the link to %s to be %s, with %q", bus, state, phrase), func() bool {
		links = call[api.Status](l, "A", l.root(), api.StatusPath, nil).Links
		return slices.ContainsFunc(links, func(k api.Link) bool { return k.Bus == bus && k.State == state && strings.Contains(k.Reason, phrase) })
	})
	done = true
}

func (l *lab) awaitDepth(engine, point string, depth int64) {
	l.t.Helper()
	eventually(l.t, fmt.Sprint(point, " to have a depth of ", depth), func() bool {
		points := call[api.Status](l, engine, l.root(), api.StatusPath+"?point="+url.QueryEscape(point), nil).Points
		return len(points) == 1 && points[0].Depth == depth
	})
}
