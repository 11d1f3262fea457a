package fuzz

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"busway/internal/admin/api"
)

// withStockedEngine gives use a ME1 that has messages of every kind, and then checks that it has lost none of those on
// the queue kept, if use says so, and still works.
func withStockedEngine(f *testing.F) func(t *testing.T, use func(context.Context, *node) (keeps bool)) {
	bus := parseBus(f, linkedBus)
	return func(t *testing.T, use func(context.Context, *node) bool) {
		stored := stocked(t, bus)
		withRig(t, bus, func(r *rig) {
			n, err := r.startFrom("ME1", stored)
			must(r.t, err)
			ctx, cancel := context.WithTimeout(r.ctx, 10*patience)
			defer cancel()
			keeps := use(ctx, n)
			counts, err := n.inspect()
			if must(r.t, err); keeps && (counts["kept0"] != 1 || counts["kept1"] != 1 || counts["kept2"] != 1) {
				r.t.Errorf("the messages are now %v", counts)
			}
			n.checkRestarts()
		})
	}
}

const keptPoint = "queue:kept:ME1"

// A client may send any bookmark. A list, a search or a job that goes on from one gives an error or comes to its end,
// and a list gives no message twice.
func FuzzAnyBookmarkComesToAnEnd(f *testing.F) {
	with := withStockedEngine(f)
	for _, place := range []string{
		`{"Horizon":900,"Point":"queue:kept:ME1","Rank":6,"List":1,"After":2,"Ahead":1,"Scanned":1,"Total":3,"Traffic":1,"End":false}`,
		`{"Horizon":2,"Began":1,"CatchUps":-9000000000,"Floor":18446744073709551615,"Done":-1,"Skipped":{"why":1}}`,
		`{"Points":{"End":true},"History":"AAAA","Given":-1}`,
	} {
		for kind := range uint8(3) {
			f.Add(kind, []byte(place))
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, place []byte) {
		with(t, func(ctx context.Context, n *node) bool {
			after, listed := base64.RawURLEncoding.EncodeToString(place), map[uint64]bool{}
			if kind%3 == 2 { // a search has a place for each engine
				places, _ := json.Marshal(map[string]string{"ME1": after})
				after = base64.RawURLEncoding.EncodeToString(places)
			}
			for steps := 0; after != ""; steps++ {
				if steps == 20 {
					n.rig.t.Fatalf("it still goes on, from %s", after)
				}
				// An error leaves no next.
				switch kind % 3 {
				case 0:
					page, _ := n.admin.Messages(ctx, api.MessageQuery{Point: keptPoint, Limit: 1, After: after})
					for _, m := range page.Messages {
						if listed[m.Number] {
							n.rig.t.Fatalf("%+v is listed twice", m)
						}
						listed[m.Number] = true
					}
					after = page.Next
				case 1:
					progress, _ := n.admin.ActOnMessages(ctx, api.MessageAction{Point: keptPoint, Action: api.Move, To: "plain", All: true, After: after})
					after = progress.Next
				default:
					findings, _ := n.admin.Find(ctx, api.FindQuery{Selector: "JMSMessageID LIKE '%'", After: after})
					after = findings.Next
				}
			}
			return true
		})
	})
}

// Any call from another engine gets an answer, and only one that deletes messages loses any.
func FuzzAnyCallIsAnswered(f *testing.F) {
	with := withStockedEngine(f)
	for _, call := range [][2]string{
		{"status", `{"point":"queue:kept:ME1","active":true}`},
		{"messages", `{"point":"queue:kept:ME1","id":"kept1","selector":"JMSPriority = 4","in_doubt":false,"limit":1}`},
		{"messages", `{"point":"queue:kept:ME1","limit":-1}`},
		{"message", `{"point":"queue:kept:ME1","number":12}`},
		{"find", `{"id":"tagged"}`},
		{"act", `{"point":"queue:kept:ME1","action":"move","to":"Q@QM1","numbers":[0,12,18446744073709551615]}`},
		{"act", `{"point":"queue:kept:ME1","action":"release","all":true,"in_doubt":true,"dry_run":false}`},
		{"delete-subscription", `{"subscription":"subscription:prices:ME1:good##first"}`},
		{"link", `{"bus":"QM1","action":"reset","sequence":-1,"receiver":true}`},
		{"link", `{"bus":"Away","action":"stop"}`},
		{"reload", `{}`},
		{"backup", `{}`},
	} {
		f.Add([]byte(`{"call":"` + call[0] + `","by":"ME2","in":` + call[1] + `}`))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		with(t, func(ctx context.Context, n *node) bool {
			var answer struct {
				Error string
				Out   any
			}
			if err := json.Unmarshal(n.admin.Answer(ctx, request), &answer); err != nil || answer.Error == "" && answer.Out == nil {
				n.rig.t.Errorf("the answer is %+v, %v", answer, err)
			}
			var call struct{ In api.MessageAction }
			_ = json.Unmarshal(request, &call) // as far as it goes
			// A publication may have no subscriber, or several.
			return call.In.Action != api.Delete && (call.In.To == "" || call.In.To == "Q@QM1" || call.In.To == "plain")
		})
	})
}

// Whatever another engine answers, the status has a row for each engine and this one's points, and can be shown.
func FuzzAnyAnswerLeavesTheStatusWhole(f *testing.F) {
	bus := parseBus(f, linkedBus)
	for _, answer := range []string{
		`{"error":"no"}`,
		`{"out":{"Status":{"time":"2000-01-01T00:00:00Z","engines":[{"name":"ME2","state":"draining"}],"links":[{"bus":"Other"}]}}}`,
		`{"out":{"Status":{"engines":[]},"sightings":[{}],"next":"e30"}}`,
	} {
		f.Add([]byte(answer))
	}
	f.Fuzz(func(t *testing.T, answer []byte) {
		withRig(t, bus, func(r *rig) {
			n := r.start("ME1")
			r.start("ME2").answer.Store(&answer)
			time.Sleep(moment)
			status := n.admin.Status(r.ctx)
			if len(status.Engines) != 2 || !slices.ContainsFunc(status.Points, func(p api.Point) bool { return p.ID == keptPoint }) {
				r.t.Errorf("the status is %+v", status)
			}
			findings, err := n.admin.Find(r.ctx, api.FindQuery{ID: "any"})
			must(r.t, err)
			_, err = json.Marshal([]any{status, findings})
			must(r.t, err)
		})
	})
}
