package stores

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/store"
	"busway/internal/store/pebblestore"
	"busway/test/sim"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the places that are damaged")
	places = flag.Int("places", 0, "how many more places of each kind to damage in each file")
)

const oneEngine = `
bus: X
engines: {A: {address: "127.0.0.1:1"}}
queues: {q: {}}
`

// A victim is an engine with messages in tables, in blob files and only in its log.
type victim struct {
	*sim.Engine
	t    *testing.T
	w    *sim.World
	sent []*amqp.Message
}

func withVictim(t *testing.T, test func(*testing.T, *victim)) {
	sim.RunSeed(t, *seed, oneEngine, func(t *testing.T, w *sim.World) {
		v := &victim{Engine: w.Engine("A"), t: t, w: w}
		// What was consumed must not come back.
		v.Send("q", sim.Series("gone", 3)...)
		v.Restart()
		v.Take("q")
		v.send(sim.Series("small", 5)...)
		v.send(sim.Series("medium", 3, sim.Size(2000))...)
		v.send(sim.Message("large", sim.Size(110_000)))
		v.Restart()
		w.Settle() // past the flush that follows a start
		v.send(sim.Message("large and late", sim.Size(100_000)))
		for _, m := range sim.Series("late", 4, sim.Size(600)) {
			v.send(m)
		}
		time.Sleep(time.Second)
		test(t, v)
	})
}

func (v *victim) send(messages ...*amqp.Message) {
	v.Send("q", messages...)
	v.sent = append(v.sent, messages...)
}

func (v *victim) store() folder { return folder{v.t, v.Disk.Files(), "/data/X/A"} }

// drain takes every message, or else returns the error that the engine has stopped with. Either way, it fails the test if
// a message is wrong or passed over.
func (v *victim) drain(what string) error {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.t.Context(), 2*time.Second)
	defer cancel()
	var got []*amqp.Message
	if c, err := v.Dial(ctx); err == nil {
		link, err := c.Session.NewReceiver(ctx, "q", &amqp.ReceiverOptions{Credit: 100})
		for err == nil {
			var m *amqp.Message
			if m, err = link.Receive(ctx, nil); err == nil {
				got = append(got, m)
			}
		}
		c.Vanish()
	}
	err := v.TryStop()
	want := v.sent
	if err != nil {
		want = want[:min(len(got), len(want))]
	}
	defer func() {
		if v.t.Failed() {
			v.t.Log("that was with", what)
		}
	}()
	sim.Expect(v.t, got, want...)
	return err
}

// A harm is one way to damage a file.
type harm struct {
	what string
	do   func(f folder, name string)
}

func flipping(bit int) harm {
	return harm{fmt.Sprintf("bit %d of byte %d flipped", bit%8, bit/8), func(f folder, name string) { f.flip(name, bit) }}
}

func cutting(length int) harm {
	return harm{fmt.Sprint("only ", length, " bytes left"), func(f folder, name string) { f.truncate(name, length) }}
}

// flips favours a file's ends, where its headers and footers are. Pebble searches a bad block for the flipped bit, which
// in the middle of a large one takes a second, so that is left to longer runs.
func flips(random *rand.Rand, size int) (all []harm) {
	if size == 0 {
		return nil
	}
	bits, end := 8*size, 8*min(size, 80)
	for i := range 1 + *places {
		all = append(all, flipping(random.IntN(end)), flipping(bits-1-random.IntN(end)))
		if i > 0 || size < 8<<10 {
			all = append(all, flipping(random.IntN(bits)))
		}
	}
	return all
}

func harms(random *rand.Rand, size int) []harm {
	all := append(flips(random, size), harm{"nothing left", folder.remove})
	if size > 0 {
		all = append(all, cutting(0), cutting(size-1))
		for range 1 + *places {
			all = append(all, cutting(random.IntN(size)))
		}
	}
	return all
}

// A tally counts outcomes by the kind of file.
type tally map[string]int

func (c tally) judge(t *testing.T, name, what, when string, err error) {
	t.Helper()
	kind := strings.Trim(path.Ext(name), ".0123456789")
	if kind == "" || strings.HasPrefix(name, "marker") {
		kind = name[:strings.IndexAny(name, ".-")]
	}
	if err == nil {
		c[kind+" harmless"]++
		return
	}
	c[kind+" "+when]++
	named := strings.TrimSuffix(name, ".sst")
	if kind == "marker" {
		named = strings.Join(strings.Split(name, ".")[:2], ".")
	}
	if !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), named) || !strings.Contains(err.Error(), "restore a backup") {
		t.Errorf("with %s, the error is: %v", what, err)
	}
}

func (c tally) expect(t *testing.T, outcomes ...string) {
	t.Helper()
	t.Log(c)
	for _, outcome := range outcomes {
		if c[outcome] == 0 {
			t.Errorf("the outcome was never %q, so the sweep shows too little", outcome)
		}
	}
}

func TestDamageToAnyFileIsReportedOrHarmless(t *testing.T) {
	for ending, end := range map[string]func(*sim.Engine){"a stop": (*sim.Engine).Stop, "a power cut": (*sim.Engine).PowerCut} {
		t.Run("after "+ending, func(t *testing.T) {
			withVictim(t, func(t *testing.T, v *victim) {
				end(v.Engine)
				image, contents := v.Disk.Snapshot(), v.store().contents()
				random, outcomes := rand.New(rand.NewPCG(*seed, 1)), tally{}
				for _, name := range slices.Sorted(maps.Keys(contents)) {
					for _, h := range harms(random, len(contents[name])) {
						v.Disk.Restore(image)
						h.do(v.store(), name)
						what, before := h.what+" in "+name, v.store().contents()
						err := v.TryStart()
						if err == nil {
							outcomes.judge(t, name, what, "met later", v.drain(what))
							continue
						}
						outcomes.judge(t, name, what, "refused", err)
						// Tables and blob files are looked at only once Pebble has started.
						if path.Ext(name) != ".sst" && path.Ext(name) != ".blob" && !maps.Equal(v.store().contents(), before) {
							t.Errorf("with %s, the store was changed", what)
						}
					}
				}
				outcomes.expect(t, "log refused", "MANIFEST refused", "marker refused", "sst refused", "blob met later", "OPTIONS harmless", "WITNESS harmless")
			})
		})
	}
}

func TestDamageUnderARunningEngineIsReportedOrHarmless(t *testing.T) {
	withVictim(t, func(t *testing.T, v *victim) {
		v.Stop()
		image := v.Disk.Snapshot()
		random, outcomes := rand.New(rand.NewPCG(*seed, 2)), tally{}
		for _, kind := range []string{".blob", ".sst", ".log", "MANIFEST"} {
			for i := 0; ; i++ {
				v.Disk.Restore(image)
				v.Start()
				name := v.store().last(kind)
				choices := append(flips(random, len(v.store().read(name))), harm{"nothing left", folder.remove})
				if i >= len(choices) {
					v.Stop()
					break
				}
				h := choices[i]
				h.do(v.store(), name)
				what := h.what + " in " + name
				err := v.drain(what)
				if err == nil { // what the engine had no need to read, the next start does
					if err = v.TryStart(); err == nil {
						err = v.drain(what)
					}
				}
				outcomes.judge(t, name, what, "reported", err)
			}
		}
		outcomes.expect(t, "blob reported", "log reported", "MANIFEST reported")
	})
}

// Without its witness a store is refused, even one that is whole, since whatever took that may have taken a log too.
func TestAStoreThatHasLostSeveralFilesIsNotTakenForANewOne(t *testing.T) {
	withVictim(t, func(t *testing.T, v *victim) {
		v.PowerCut()
		image := v.Disk.Snapshot()
		for _, lost := range [][]string{{"WITNESS"}, {"WITNESS", ".log"}, {"WITNESS", "marker", "MANIFEST"}, {"marker", "MANIFEST", "00"}} {
			v.Disk.Restore(image)
			for _, name := range v.store().names() {
				if slices.ContainsFunc(lost, func(text string) bool { return strings.Contains(name, text) }) {
					v.store().remove(name)
				}
			}
			before := v.store().contents()
			mentions(t, v.TryStart(), "the store is damaged", "is missing")
			if !maps.Equal(v.store().contents(), before) {
				t.Errorf("without %v, the store was changed", lost)
			}
		}
	})
}

// This is the damage that cannot be told from a power cut, and its bounds.
func TestOnlyTheEndOfTheLogFromJustBeforeACrashCanBeLostUnnoticed(t *testing.T) {
	withVictim(t, func(t *testing.T, v *victim) {
		log := v.store().last(".log")
		length := func() int { return len(v.store().read(log)) }
		witnessed := length()
		v.send(sim.Message("last but one"))
		v.send(sim.Message("last"))
		v.PowerCut()
		image := v.Disk.Snapshot()

		v.store().flip(log, 8*(witnessed+40))
		mentions(t, v.TryStart(), log, "had more commits")

		v.Disk.Restore(image)
		v.store().truncate(log, witnessed-1)
		mentions(t, v.TryStart(), log, "had more commits")

		v.Disk.Restore(image)
		v.store().flip(log, 8*length()-1)
		v.Start()
		sim.Expect(t, v.Take("q"), v.sent[:len(v.sent)-1]...)
		v.Stop()

		v.Disk.Restore(image)
		v.store().truncate(log, witnessed)
		v.Start()
		sim.Expect(t, v.Take("q"), v.sent[:len(v.sent)-2]...)
	})
}

func TestAnOperatorMayAcceptTheLossOfALogsEndOnce(t *testing.T) {
	withVictim(t, func(t *testing.T, v *victim) {
		log := v.store().last(".log")
		kept := len(v.store().read(log))
		v.Send("q", sim.Message("damaged", sim.Size(100_000)))
		v.Send("q", sim.Message("after the damage"))
		v.Stop()
		v.store().flip(log, 8*(kept+40))
		mentions(t, v.TryStart(), "/data/X/A/"+pebblestore.AcceptLoss)

		v.store().write(pebblestore.AcceptLoss, nil)
		v.Start()
		equal(t, "warned", strings.Contains(v.w.Log(), "the loss is accepted"), true)
		v.Restart()
		got := v.Take("q")
		sim.Expect(t, got, v.sent...)
		equal(t, "earlier deliveries, since any may have left", got[0].Header.DeliveryCount, 1)
		v.Stop()
		v.store().remove(v.store().last(".log"))
		mentions(t, v.TryStart(), "is missing")
	})
}

func TestABackupOfADamagedStoreFails(t *testing.T) {
	for _, kind := range []string{".blob", ".log", "MANIFEST"} {
		withVictim(t, func(t *testing.T, v *victim) {
			v.store().flip(v.store().last(kind), 8*100)
			report, err := v.Admin().Backup(t.Context(), api.Backup{Dir: "/backup"})
			if must(t, err); report.OK {
				t.Errorf("a backup is made in spite of a damaged %s", kind)
			}
			mentions(t, errors.New(report.Engines[0].Error), "damaged", kind)
			if _, err := v.Disk.Files().Stat("/backup/X/A"); err == nil {
				t.Errorf("there is a copy in spite of a damaged %s", kind)
			}
		})
	}
}
