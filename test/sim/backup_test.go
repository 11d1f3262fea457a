package sim_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/test/sim"
)

// The sender is far from the engine that is asked, so its snapshot comes well after the owner's.
func TestABackupUnderLoadHasEveryMessageConfirmedBeforeTheSendersSnapshot(t *testing.T) {
	sim.Run(t, edit(threeWorkers, "q: {member: all}", "q: {member: B}"), func(t *testing.T, w *sim.World) {
		a, b, c := w.Engine("A"), w.Engine("B"), w.Engine("C")
		w.Net.SetLatency("A", "C", 300*time.Millisecond)
		book := newUnorderedLedger(t)
		ctx, stop := context.WithCancel(t.Context())
		var apps sync.WaitGroup
		apps.Go(func() {
			book.produceWith(ctx, c, rand.New(rand.NewPCG(1, 1)), "q", func(n, _ int) *amqp.Message { return light(c, n) })
		})
		time.Sleep(3 * time.Second)
		book.mu.Lock()
		before := maps.Clone(book.confirmed)
		book.mu.Unlock()
		if report, err := a.Admin().Backup(t.Context(), api.Backup{Dir: "/backup"}); err != nil || !report.OK {
			t.Fatalf("the backup gives %+v (%v)", report, err)
		}
		if report, _ := a.Admin().Backup(t.Context(), api.Backup{Dir: "/backup"}); report.OK || !strings.Contains(report.Engines[0].Error, "already") {
			t.Errorf("a second backup to the same folder gives %+v", report)
		}
		stop()
		apps.Wait()
		c.AwaitDepth("remote-queue", "q", 0)

		for _, e := range w.Engines {
			e.PowerCut()
		}
		for _, e := range w.Engines {
			e.Data = "/backup"
			e.Start()
		}
		w.Settle()
		kept := map[string]bool{}
		for _, m := range b.Take("q") {
			kept[sim.Name(m)] = sim.Intact(m)
		}
		inDoubt, err := c.Admin().Messages(t.Context(), api.MessageQuery{Point: "remote-queue:q:C", InDoubt: true, Limit: 1000})
		if err != nil || len(inDoubt.Messages) == 0 {
			t.Fatalf("nothing is in doubt (%v), though the stores were copied at different times", err)
		}
		for _, m := range inDoubt.Messages {
			kept[m.ID] = true
		}
		for n := 1; n <= max(len(kept), len(before)); n++ {
			if !kept[fmt.Sprint("C ", n)] {
				t.Fatalf("message %d is in no store, though %d are", n, len(kept))
			}
		}
	})
}

func TestARestoredSenderRepeatsNothing(t *testing.T) {
	sim.Run(t, changing, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		sent := sim.Series("m", 20)
		w.Net.Break("A", "B")
		a.Send("other", sent[:10]...)
		if report, _ := a.Admin().Backup(t.Context(), api.Backup{Dir: "/backup"}); report.OK || report.Engines[0].Error != "" {
			t.Errorf("a backup without B gives %+v", report)
		}
		w.Net.Heal("A", "B")
		b.AwaitDepth("queue", "other", 10)
		a.Data = "/backup"
		a.Restart()
		a.Send("other", sent[10:]...)
		sim.Expect(t, b.Take("other"), sent...)
		w.AwaitEmpty()
	})
}
