package peer

import (
	"math"
	"testing"
	"time"
)

func TestAClockIsJudgedOnlyByWhatAnAnswerProves(t *testing.T) {
	const s = time.Second
	asked := time.Unix(1e9, 0)
	var clock Clock
	for _, step := range []struct {
		what            string
		told, roundTrip time.Duration
		want            Clock
	}{
		{"a slow answer", 20 * s, 40 * s, Clock{}},
		{"a little ahead", 5 * s, s, Clock{4 * s, false}},
		{"far ahead", 31 * s, s, Clock{30 * s, true}},
		{"a slow answer from that clock", 35 * s, 40 * s, Clock{30 * s, true}},
		{"just inside the limit", 4 * s, s, Clock{4 * s, true}},
		{"set right", 0, s, Clock{}},
		{"behind", -9 * s, s, Clock{-9 * s, true}},
	} {
		if clock = clock.after(asked, asked.Add(step.told), asked.Add(step.roundTrip)); clock != step.want {
			t.Fatalf("%s: got %#v, want %#v", step.what, clock, step.want)
		}
	}
	for _, absurd := range []int64{math.MinInt64, math.MaxInt64} {
		if !(Clock{}).after(asked, time.UnixMilli(absurd), asked).Skewed {
			t.Errorf("the time %d is taken to be right", absurd)
		}
	}
}
