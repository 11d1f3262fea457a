package process

import (
	"encoding/json"
	"testing"

	"busway/test/rig"
)

func TestTheExampleIsAValidBusFile(t *testing.T) {
	t.Parallel()
	wantMentions(t, rig.Busway(t, "check", rig.Path("examples/two-buses.yaml")), "Bus1", "Bus2")
}

func TestSendStatusAndReceiveFollowAMessageAcrossTheLink(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t))
	rig.Busway(t, "send", "Q1@Bus2", "first order", "--url", r.Address("ME1"))
	r.AwaitDepth("ME5", queueQ1, 1)
	wantRows(t, r.StatusTable("ME4Gateway"),
		`Bus Bus2`, `ME4Gateway +running`, `ME5 +running`, `Bus1 +ME4Gateway +running`, queueQ1+` +1 +\S+ +waiting: no consumer is attached.*`)

	receive := rig.Command{Args: []string{"receive", "Q1", "--count", "1"}, Env: []string{"BUSWAY_URL=" + r.URL("ME5")}}
	if got := receive.Output(t); got != "first order\n" {
		t.Errorf("received %q", got)
	}
	if got := rig.Busway(t, "receive", "Q1", "--url", r.URL("ME5"), "--timeout", "100ms"); got != "" {
		t.Errorf("received %q from an empty queue", got)
	}
}

func TestReceiveShowsWhatSendSetWithTheReplyToQualified(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t))
	rig.Busway(t, "send", "Q1@Bus2", "quote?", "--url", r.URL("ME2"),
		"--reply-to", "replies", "--correlation-id", "c7", "--priority", "8", "--property", "region=eu")

	type fields struct {
		Body          string
		ReplyTo       string `json:"reply_to"`
		CorrelationID string `json:"correlation_id"`
		Priority      int
		Properties    struct{ Region string }
	}
	var got fields
	check(t, json.Unmarshal([]byte(rig.Busway(t, "receive", "Q1", "--url", r.URL("ME5"), "--count", "1", "--json")), &got))
	if want := (fields{"quote?", "replies@Bus1", "c7", 8, struct{ Region string }{"eu"}}); got != want {
		t.Fatalf("received %+v, want %+v", got, want)
	}
	rig.Busway(t, "send", got.ReplyTo, "42", "--url", r.URL("ME5"))
	wantLines(t, r.URL("ME1"), "replies", "42\n")
}

func TestBenchChecksALoadAcrossTheLink(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t))
	wantMentions(t,
		rig.Busway(t, "bench", "Q1@Bus2", "--url", r.URL("ME1"), "--receive-url", r.URL("ME5"), "--receive-address", "Q1",
			"--count", "20000", "--producers", "4", "--timeout", rig.Patience.String()),
		"msg/s", "20,000 messages", "none lost, duplicated, out of order or changed")
}

func TestCommandsSayWhyTheyFail(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.TwoBuses(t))
	r.Start("ME1")
	wantFailure(t, []string{"send", "Q1@Bus9", "lost", "--url", r.URL("ME1")}, "Bus9", "foreign-buses")
	wantFailure(t, []string{"receive", "Q1@Bus2", "--url", r.URL("ME1")}, "can only send", "connect to an engine of Bus2")
	wantFailure(t, []string{"send", "Q1", "early", "--url", r.URL("ME5")}, r.Address("ME5"), "--url")
	wantFailure(t, []string{"status", "--admin", r.Admin("ME5")}, r.Admin("ME5"), "is an engine running")
}
