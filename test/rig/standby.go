package rig

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// Standby returns a rig for a second process of an engine that has two addresses. Its file is a copy in which those
// have changed places, and the engine has another admin address.
func (r *Rig) Standby(engine string) *Rig {
	r.t.Helper()
	text, err := os.ReadFile(r.File)
	if err != nil {
		r.t.Fatal(err)
	}
	e := r.engine(engine)
	first, second := e.Addresses[0], e.Addresses[1]
	return load(r.t, strings.NewReplacer(first, second, second, first, e.Admin, FreeAddress(r.t)).Replace(string(text)))
}

// Probe returns the status and the text with which an engine's admin address answers, or why it does not.
func (r *Rig) Probe(engine, path string) string {
	response, err := (&http.Client{Timeout: Patience}).Get("http://" + r.Admin(engine) + path)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body) // one that is cut short matches nothing
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(text)))
}

// What /readyz says of a process that serves, and of one that stands by for it.
const (
	Serving    = "200 ok"
	StandingBy = "503 standby: another process is serving"
)

// AwaitReadiness waits until an engine's /readyz gives an answer that starts as wanted.
func (r *Rig) AwaitReadiness(engine, want string) {
	r.t.Helper()
	var got string
	if !eventually(func() bool { got = r.Probe(engine, "/readyz"); return strings.HasPrefix(got, want) }) {
		r.t.Fatalf("/readyz of %s says %q, want %q", engine, got, want)
	}
}

// A Pair is the two processes of an engine.
type Pair struct {
	Engine          string
	Holder, Standby *Rig
}

// StartPair starts a standby for an engine that is running.
func (r *Rig) StartPair(engine string) *Pair {
	r.t.Helper()
	p := &Pair{engine, r, r.Standby(engine)}
	p.Standby.Start(engine)
	p.Settle()
	return p
}

// Settle waits until one process serves and the other stands by, and notes which is which.
func (p *Pair) Settle() {
	p.Holder.t.Helper()
	if !eventually(func() bool {
		if p.Standby.Probe(p.Engine, "/readyz") == Serving {
			p.Holder, p.Standby = p.Standby, p.Holder
		}
		return p.Holder.Probe(p.Engine, "/readyz") == Serving && p.Standby.Probe(p.Engine, "/readyz") == StandingBy
	}) {
		p.Holder.t.Fatalf("%s does not come to have one process that serves, and one that stands by", p.Engine)
	}
}

// AwaitLog waits until an engine's log has a phrase, and returns the log.
func (r *Rig) AwaitLog(engine, phrase string) (log string) {
	r.t.Helper()
	if !eventually(func() bool {
		text, _ := os.ReadFile(r.logPath(engine)) // one that never ran has none
		log = string(text)
		return strings.Contains(log, phrase)
	}) {
		r.t.Fatalf("the log of %s does not say %q", engine, phrase)
	}
	return log
}
