package admin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"busway/internal/admin/api"
)

// A scraper scrapes a status that the test may change.
type scraper struct {
	api.Status
	handler http.Handler
}

func newScraper(points ...api.Point) *scraper {
	s := &scraper{Status: api.Status{
		Time: time.Unix(1e9, 0), Engines: []api.Engine{{State: api.StateRunning, ClockOffsets: map[string]float64{"ME2": -7}}}, Points: points,
		Links: []api.Link{{Bus: "Bus2", State: api.StateRetrying}, {Bus: "Bus3", State: api.StateRunning, ClockOffset: new(600.0)}},
	}}
	s.handler = metricsHandler("Bus1", "ME1", func() api.Status { return s.Status }, func() time.Time { return time.Time{} })
	return s
}

func (s *scraper) scrape() string {
	answer := httptest.NewRecorder()
	s.handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return strings.NewReplacer(`bus="Bus1",`, "", `engine="ME1",`, "", `,engine="ME1"`, "").Replace(answer.Body.String())
}

func queueNamed(name string) api.Point {
	return api.Point{ID: "queue:" + name + ":ME1", Kind: "queue", Destination: name, Depth: 1, Added: 1}
}

func wantSeries(t *testing.T, text string, series ...string) {
	t.Helper()
	for _, s := range series {
		if !strings.Contains(text, "\n"+s+"\n") {
			t.Errorf("there is no series %s", s)
		}
	}
}

func TestEveryMetricThatTheExamplesAndTheManualNameExists(t *testing.T) {
	p := queueNamed("a \"quoted\"\nname \xff")
	p.Cause, p.MaxDepth, p.Consumers = "blocked", 5, new(1)
	text := newScraper(p).scrape()
	wantSeries(t, text, `busway_link_up{foreign_bus="Bus2"} 0`, `busway_links{state="retrying"} 1`, `busway_engine_state{state="running"} 1`,
		`busway_engine_clock_offset_seconds{other_engine="ME2"} -7`, `busway_link_clock_offset_seconds{foreign_bus="Bus3"} 600`)
	for _, file := range []string{"examples/monitoring/alerts.yml", "examples/monitoring/dashboard.json", "docs/operations.md"} {
		content, err := os.ReadFile("../../" + file)
		names := regexp.MustCompile(`busway_\w+[a-z]\b`).FindAllString(string(content), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric (%v)", file, err)
		}
		for _, name := range names {
			if !strings.Contains(text, "\n"+name+"{") {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
}

func TestSeriesAreBoundedAndAStuckPointStillShows(t *testing.T) {
	s := newScraper()
	for n := range 10_000 {
		s.Points = append(s.Points, queueNamed(fmt.Sprint("q", n)))
	}
	last := &s.Points[9999]
	last.Cause, last.WaitingSince = "blocked", s.Time.Add(-time.Hour)
	text := s.scrape()
	wantSeries(t, text, `busway_messages{kind="queue"} 10000`, `busway_waiting_seconds{cause="blocked",kind="queue"} 3600`,
		`busway_point_waiting_seconds{cause="blocked",destination="q9999",kind="queue",point="queue:q9999:ME1"} 3600`)

	for n := range s.Points {
		s.Points[n].Cause, s.Points[n].WaitingSince = "no-consumer", s.Time.Add(-time.Hour)
	}
	s.Points[5000].Cause = "no-match"
	text = s.scrape()
	wantSeries(t, text, `busway_waiting_points{cause="no-match",kind="queue"} 1`)
	if named := strings.Count(text, "\nbusway_point_depth{"); named != maxNamedPoints+maxStuckPoints {
		t.Errorf("%d points have series", named)
	}
}

func TestNamesThatComeAndGoMakeFewSeries(t *testing.T) {
	names, now, seen := newNaming(), time.Unix(1e9, 0), map[string]bool{}
	for minute := range 90 {
		points := []api.Point{queueNamed("lasting"), {ID: fmt.Sprint("plain", minute), Kind: "subscription", Depth: 1}}
		for n := range 100 {
			points = append(points, queueNamed(fmt.Sprint("scratch.", minute, ".", n)))
		}
		named := names.points(points, now.Add(time.Duration(minute)*time.Minute))
		for _, p := range named {
			seen[p.ID] = true
		}
		if named[0].Destination != "lasting" {
			t.Fatalf("after %d minutes, a queue that lasts has lost its series", minute)
		}
	}
	// Each place but the lasting queue's has changed hands once.
	if len(seen) != 2*maxNamedPoints-1 || seen["plain0"] {
		t.Errorf("%d points have had series; a plain subscription: %v", len(seen), seen["plain0"])
	}
}
