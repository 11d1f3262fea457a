package audit_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"busway/test/audit"
)

// A scene writes a history of messages that go from the engine A to the queue q on B.
type scene struct {
	*audit.History
	consumer *audit.Attachment
}

func message(name string, level audit.Level) audit.Message {
	return audit.Message{Name: name, Level: level, Owed: []string{"q"}, Series: "p", Connection: "p#1", Keepers: []string{"A", "B"}, Replayers: []string{"B"}}
}

func (s *scene) confirmed(level audit.Level, names ...string) {
	for _, name := range names {
		s.Send(message(name, level))
		s.Confirm(name)
	}
}

func (s *scene) comes(name string, marked bool) *audit.Delivery {
	return s.Deliver(audit.Delivery{Name: name, Sink: "q", Attachment: s.consumer, Intact: true, Marked: marked})
}

func (s *scene) consume(name string, marked bool) {
	d := s.comes(name, marked)
	s.Settle(d, audit.Accepted)
	s.Settled(d)
}

func (s *scene) reattach() { s.consumer = s.Attach("another", false) }

// moves has a transaction consume "in" and send "a" and "b". Its answer is lost.
func (s *scene) moves() *audit.Transaction {
	s.confirmed(assured, "in")
	t := s.Begin("t")
	t.Consume(s.comes("in", false))
	t.Send(message("a", assured))
	t.Send(message("b", assured))
	t.Commit()
	s.reattach()
	return t
}

const assured = audit.AssuredPersistent

var scenes = map[string]struct {
	want audit.Rule
	play func(*scene)
}{
	"all arrive":                     {"", func(s *scene) { s.confirmed(assured, "1", "2"); s.consume("1", false); s.consume("2", false) }},
	"one that is unconfirmed is not": {"", func(s *scene) { s.Send(message("1", assured)) }},
	"one never comes":                {audit.Lost, func(s *scene) { s.confirmed(assured, "1"); s.Crashed("A", time.Time{}.Add(1)) }},
	"one is released and goes":       {audit.Lost, func(s *scene) { s.confirmed(assured, "1"); s.Settle(s.comes("1", false), audit.Released) }},
	"a restart takes a volatile one": {"", func(s *scene) { s.confirmed(audit.NonPersistent, "1"); s.Restarted("B") }},
	"but not another's restart":      {audit.Lost, func(s *scene) { s.confirmed(audit.NonPersistent, "1"); s.Restarted("C") }},
	"nor an earlier one":             {audit.Lost, func(s *scene) { s.Restarted("B"); s.confirmed(audit.NonPersistent, "1") }},
	"a crash takes an early one":     {"", func(s *scene) { s.confirmed(audit.ReliablePersistent, "1"); s.Crashed("A", time.Now().Add(-time.Hour)) }},
	"but not an old one":             {audit.Lost, func(s *scene) { s.confirmed(audit.ReliablePersistent, "1"); s.Crashed("A", time.Now().Add(time.Hour)) }},
	"a wipe takes one":               {"", func(s *scene) { s.confirmed(assured, "1"); s.Wiped("B") }},
	"but not a later one":            {audit.Lost, func(s *scene) { s.Wiped("B"); s.confirmed(assured, "1") }},

	"one comes again, marked":   {"", func(s *scene) { s.confirmed(assured, "1"); s.comes("1", false); s.consume("1", true) }},
	"one comes again, unmarked": {audit.Duplicated, func(s *scene) { s.confirmed(assured, "1"); s.comes("1", false); s.consume("1", false) }},
	"one comes after it has gone": {audit.Duplicated, func(s *scene) {
		s.confirmed(assured, "1")
		s.consume("1", false)
		s.reattach()
		s.comes("1", true)
	}},
	"a restored queue repeats": {"", func(s *scene) {
		s.confirmed(assured, "1")
		s.consume("1", false)
		s.Restored("B", "", time.Time{})
		s.consume("1", false)
	}},
	"a restored sender may not": {audit.Duplicated, func(s *scene) {
		s.confirmed(assured, "1")
		s.consume("1", false)
		s.Restored("A", "", time.Time{})
		s.consume("1", false)
	}},

	"two swap":             {audit.Disordered, func(s *scene) { s.confirmed(assured, "1", "2"); s.consume("2", false); s.consume("1", false) }},
	"a redelivery is late": {"", func(s *scene) { s.confirmed(assured, "1", "2"); s.consume("2", false); s.consume("1", true) }},
	"but not if it is strict": {audit.Disordered, func(s *scene) {
		s.consumer = s.Attach("strict", true)
		s.confirmed(assured, "1", "2")
		s.consume("2", false)
		s.consume("1", true)
	}},

	"nobody sent it":  {audit.Damaged, func(s *scene) { s.consume("1", false) }},
	"it was refused":  {audit.Stray, func(s *scene) { s.Send(message("1", assured)); s.Refuse("1", ""); s.consume("1", false) }},
	"it is set aside": {audit.Stray, func(s *scene) { s.confirmed(assured, "1"); s.Excepted("1", ""); s.consume("1", false) }},

	"an unanswered commit happened":  {"", func(s *scene) { s.moves(); s.consume("a", false); s.consume("b", false) }},
	"an unanswered commit did not":   {"", func(s *scene) { s.moves(); s.consume("in", true) }},
	"only one of its sends happened": {audit.Torn, func(s *scene) { s.moves(); s.consume("a", false) }},
	"only its receipt happened":      {audit.Torn, func(s *scene) { s.moves() }},
	"only its sends happened":        {audit.Torn, func(s *scene) { s.moves(); s.consume("in", true); s.consume("a", false); s.consume("b", false) }},
	"a rollback has sent":            {audit.Torn, func(s *scene) { s.moves().RolledBack(); s.consume("in", true); s.consume("a", false) }},
}

func TestEachSceneIsJudgedAsTheGuaranteesSay(t *testing.T) {
	for name, c := range scenes {
		s := &scene{History: audit.New()}
		s.consumer = s.Attach("c", false)
		c.play(s)
		found := s.Check()
		if (len(found) == 0) != (c.want == "") || slices.ContainsFunc(found, func(v audit.Violation) bool { return v.Rule != c.want }) {
			t.Errorf("%s: found %v, wanted %q", name, found, c.want)
		}
	}
}

func TestAStoryHasTheFaultsAndOnlyTheMessagesAtIssue(t *testing.T) {
	s := &scene{History: audit.New()}
	s.consumer = s.Attach("c", false)
	s.confirmed(assured, "kept", "gone")
	s.consume("kept", false)
	s.Restarted("B")
	story := s.Story(s.Check())
	if !strings.Contains(story, "gone      is confirmed") || !strings.Contains(story, "B starts") || strings.Contains(story, "kept") {
		t.Error(story)
	}
}
