package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"busway/internal/admin/api"
)

// A script is an admin API that gives its answers in turn. One that is a func() any is called first.
type script struct {
	mu       sync.Mutex
	answers  []any
	requests []string // each one's query or body
}

func serveScript(t *testing.T, answers ...any) *script {
	s := &script{answers: answers}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	t.Setenv("BUSWAY_ADMIN", server.URL)
	return s
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	s.requests = append(s.requests, r.URL.RawQuery+string(body))
	var answer any = errors.New("the script has ended")
	if len(s.answers) > 0 {
		answer, s.answers = s.answers[0], s.answers[1:]
	}
	if f, ok := answer.(func() any); ok {
		answer = f()
	}
	if err, ok := answer.(error); ok {
		w.WriteHeader(http.StatusUnprocessableEntity)
		answer = map[string]string{"detail": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *script) asked() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.requests, "\n")
}

// operate runs a command, and returns its standard output and error together.
func operate(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

// wantOutput runs a command that must succeed, and print the phrases in that order.
func wantOutput(t *testing.T, command string, phrases ...string) string {
	t.Helper()
	got, err := operate(t.Context(), strings.Fields(command)...)
	if err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, got, phrases...)
	return got
}

func wantInOrder(t *testing.T, text string, phrases ...string) {
	t.Helper()
	rest := text
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("no %q in its place in:\n%s", phrase, text)
		}
	}
}

func TestFindFollowsTheSearchAndTellsEachJourneyInOrder(t *testing.T) {
	at := func(second int64, id, summary string) api.Sighting {
		return api.Sighting{Time: time.Unix(second, 0), ID: id, Summary: summary}
	}
	waiting := at(2, "a", "waits")
	waiting.Message = &api.Message{}
	answers := []any{
		api.Findings{Sightings: []api.Sighting{waiting, at(3, "b", "expired")}, Unreachable: []string{"ME2 is down"}, Next: "1"},
		api.Findings{Unreachable: []string{"ME2 is down"}, Next: "2"},
		api.Findings{Sightings: []api.Sighting{at(2, "a", "moved"), at(1, "a", "failed")}},
	}
	s := serveScript(t, answers...)
	got := wantOutput(t, "find --selector x=1", "Message a", "failed", "moved", "waits", "Message b", "expired", "NOT SEARCHED: ME2 is down")
	if strings.Count(got, "ME2") != 1 {
		t.Errorf("a notice is repeated:\n%s", got)
	}
	wantInOrder(t, s.asked(), "after=&", "after=1&", "after=2&")

	serveScript(t, answers...)
	var found api.Findings
	if err := json.Unmarshal([]byte(wantOutput(t, "find a --json")), &found); err != nil || len(found.Sightings) != 4 {
		t.Errorf("got %+v, %v", found, err)
	}
	serveScript(t, answers[0])
	wantOutput(t, "find a --limit 1", "waits", "a higher --limit")

	serveScript(t, answers[0], errors.New("gone"))
	got, err := operate(t.Context(), "find", "a")
	wantError(t, err, "gone")
	wantInOrder(t, got, "waits", "did not reach its end")
}

func TestAHandOverComesBeforeWhatTheNextEngineDid(t *testing.T) {
	serveScript(t, api.Findings{Sightings: []api.Sighting{
		{Time: time.Unix(1, 0), Engine: "ME1", Fate: "moved"}, {Time: time.Unix(2, 0), Engine: "ME2", Fate: "consumed"},
		{Time: time.Unix(3, 0), Engine: "ME1", Fate: "handed-on", Detail: "engine ME2"},
	}})
	wantOutput(t, "find a", "moved", "handed-on", "consumed")
}

func TestFindSaysNoRecordOnlyOfWhatItSearched(t *testing.T) {
	serveScript(t, api.Findings{}, api.Findings{Unreachable: []string{"ME2 is down"}, Notes: []string{"history is off"}})
	wantOutput(t, "find a", "no record: no such message")
	wantOutput(t, "find a", "no record in what could be searched", "ME2 is down", "history is off")
}

func TestListAsksForNoMoreThanItsLimit(t *testing.T) {
	page := func(next string, ids ...string) api.MessagePage {
		p := api.MessagePage{Point: "queue:q:ME1", Total: 9, Next: next}
		for _, id := range ids {
			p.Messages = append(p.Messages, api.Message{ID: id})
		}
		return p
	}
	s := serveScript(t, page("1", "m1", "m2"), page("2"), page("3", "m3"))
	if got := wantOutput(t, "messages list q --limit 3", "m1", "m2", "m3", "Listed 3 of the 9"); strings.Count(got, "NUMBER") != 1 {
		t.Errorf("the heading is repeated:\n%s", got)
	}
	wantInOrder(t, s.asked(), "limit=3&point=q&", "after=1&", "limit=1&point=queue", "after=2&")

	serveScript(t, page("1", "m1", "m2"), page("", "m3"))
	if got := wantOutput(t, "messages list q --limit 1 --all --json", `"m1"`, `"m3"`); strings.Count(got, "\n") != 3 {
		t.Errorf("want a line for each message:\n%s", got)
	}
}

func TestAJobSaysWhatItWaitsForAndWhatItSkipped(t *testing.T) {
	s := serveScript(t, api.Progress{Point: "queue:q:ME1", Scanned: 1, Waiting: "r is full", Next: "1"},
		api.Progress{Point: "queue:q:ME1", Total: 9, Done: 7, Skipped: map[string]int64{"a consumer holds it": 2}})
	wantOutput(t, "messages move q --to r --all", "waiting: r is full", "queue:q:ME1: moved 7 of 9 messages to r", "skipped 2: a consumer holds it")
	wantInOrder(t, s.asked(), `"action":"move","to":"r","all":true}`, `"after":"1"`)

	s = serveScript(t, api.Progress{Done: 2, Total: 2}, api.Progress{Total: 2})
	wantOutput(t, "messages move q --retry --id a,b --id c --dry-run", "would have retried 2", "nothing has changed")
	_, err := operate(t.Context(), "messages", "delete", "q", "--number", "7")
	wantError(t, err, "none of the messages named could be deleted")
	wantInOrder(t, s.asked(), `"action":"retry","ids":["a,b","c"],"dry_run":true`, `"numbers":[7]`)
}

func TestAnInterruptedJobEndsItsStepAndSaysWhatWasDone(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	serveScript(t, api.Progress{Scanned: 3, Done: 3, Total: 9, Next: "1"}, func() any {
		interrupt()
		return api.Progress{Scanned: 6, Done: 6, Total: 9, Next: "2"}
	})
	got, err := operate(ctx, "messages", "delete", "q", "--all")
	wantError(t, err, "interrupted after 6 of 9 messages; the rest are untouched")
	wantInOrder(t, got, "deleted 6 of 9")
}

func TestNothingIsDestroyedByAccident(t *testing.T) {
	s := serveScript(t)
	for want, args := range map[string][]string{
		"pick the messages": {"delete", "q"},
		"with one of":       {"delete", "q", "--all", "--id", "a"},
		"--selector and":    {"delete", "q", "--selector", ""},
		"is blank":          {"delete", "q", "--selector", " "},
		"is empty":          {"release", "q", "--id", ""},
		"either --to":       {"move", "q", "--all"},
		"or --retry":        {"move", "q", "--all", "--retry", "--to", "r"},
	} {
		_, err := operate(t.Context(), append([]string{"messages"}, args...)...)
		wantError(t, err, want)
	}
	for variable, command := range map[string]string{
		"BUSWAY_ALL": "messages delete q", "BUSWAY_SELECTOR": "messages delete q", "BUSWAY_IN_DOUBT": "messages delete q --all",
		"BUSWAY_TO": "messages move q --all", "BUSWAY_COMMIT": "link resolve QM1",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "true")
			_, err := operate(t.Context(), strings.Fields(command)...)
			wantError(t, err, variable, "unset it")
		})
	}
	if s.asked() != "" {
		t.Errorf("the engine was asked %s", s.asked())
	}
}

func TestReloadAndBackupFailUnlessEveryEngineSucceeds(t *testing.T) {
	s := serveScript(t, api.Report{OK: true, Summary: "Copied."},
		api.Report{Summary: "Nothing has changed.", Engines: []api.EngineReport{{Name: "ME1", Error: "line 3\nline 4"}}})
	wantOutput(t, "backup monday", "Copied.")
	got, err := operate(t.Context(), "reload", "--dry-run")
	wantError(t, err, "Nothing has changed.")
	wantInOrder(t, got, "ME1: ERROR: line 3\nME1: line 4\n")
	here, _ := os.Getwd()
	wantInOrder(t, s.asked(), filepath.Join(here, "monday"), `"dry_run":true`)
}

func TestTerminalEscapesStayText(t *testing.T) {
	const x = "\x1b]0;x\a\u009b2J\u202e\r"
	many, point := []string{x}, api.Point{ID: x, Destination: x, Subscription: x, Topic: x, Selector: x, WaitingFor: x, InDoubt: 1}
	message := api.Message{ID: x, State: x, To: x, Exception: x, RetryTo: x}
	for command, answers := range map[string][]any{
		"status": {api.Status{Bus: x, Partial: true, Points: []api.Point{point},
			Engines: []api.Engine{{Name: x, State: api.StateUnreachable, Left: many, Warnings: many}}}},
		"find a":          {api.Findings{Sightings: []api.Sighting{{ID: x, Fate: x, Summary: x}}, Unreachable: many, Notes: many}},
		"messages list q": {api.MessagePage{Point: x, Messages: []api.Message{message}, Next: "1"}, api.MessagePage{}},
		"messages list r": {api.MessagePage{Point: x}},
		"messages show q 1": {api.MessageDetail{Message: message, Headers: map[string]any{x: x}, Properties: map[string]any{x: many},
			Path: []api.Hop{{Engine: x}}, BodyType: x, Body: x}},
		"messages delete q --all": {api.Progress{Scanned: 1, Waiting: x, Next: "1"}, api.Progress{Point: x, Skipped: map[string]int64{x: 1}}},
		"subscription list":       {api.Subscriptions{Subscriptions: []api.Point{point}, Unreachable: many}},
		"subscription delete s":   {api.Outcome{Summary: x}},
		"reload":                  {api.Report{OK: true, Summary: x, Engines: []api.EngineReport{{Name: x, Lines: many, Error: x}}}},
	} {
		serveScript(t, answers...)
		if got := wantOutput(t, command, `\x1b]0;x\a\u009b2J\u202e\r`); strings.ContainsAny(got, "\x1b\a\u009b\u202e\r") {
			t.Errorf("%s printed %q", command, got)
		}
	}
}

func TestStatusPutsWhatMattersAboveThousandsOfIdlePoints(t *testing.T) {
	now := time.Unix(1e9, 0)
	status := api.Status{Time: now, Partial: true, Points: make([]api.Point, 2000), Engines: []api.Engine{
		{Name: "ME1", State: api.StateDraining, Left: []string{"3 messages"}, Warnings: []string{"its clock is off"}},
		{Name: "ME2", State: api.StateDrained}, {Name: "ME3", State: api.StateUnreachable},
	}}
	status.Points[0].ID = "queue:idle:ME1"
	status.Points[1] = api.Point{ID: "queue:it's:ME1", Depth: 3, InDoubt: 1, WaitingFor: "a decision", WaitingSince: now.Add(-time.Minute)}
	serveScript(t, status, status)
	got := wantOutput(t, "status", "drained: it is safe to remove", "LEFT TO DRAIN on ME1: 3 messages", "WARNING on ME1: its clock is off",
		"nothing has left for 1m0s", "1999 idle points", `Next: busway messages list 'queue:it'\''s:ME1' --in-doubt --admin http://127`,
		"PARTIAL ANSWER: the points and messages on ME3")
	if strings.Contains(got, "queue:idle") {
		t.Errorf("an idle point is shown:\n%s", got)
	}
	wantOutput(t, "status --all", "queue:idle:ME1")
}
