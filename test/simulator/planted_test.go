package simulator

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var planted = flag.Bool("planted", false, "also build the product with bugs planted in it, and check that each is caught")

// seedsForABug is far more than the rarest needs.
const seedsForABug = 5000

// A bug is edits to the product's source, in which BUG is true only while it is the one being tried.
type bug struct {
	name  string
	edits []edit
}

type edit struct{ file, old, wrong string }

func one(file, old, wrong string) []edit { return []edit{{file, old, wrong}} }

var bugs = []bug{
	{"a commit is not synced", one("store/pebblestore/pebblestore.go", "if err := s.db.ApplyNoSyncWait(",
		"if BUG { return s.db.Apply(s.batch, pebble.NoSync) }\nif err := s.db.ApplyNoSyncWait(")},
	{"a send is confirmed before its sync", one("engine/send.go", "return e.confirmation(o.Message.Level), nil",
		"if BUG { return 0, nil }\nreturn e.confirmation(o.Message.Level), nil")},
	{"an arrival is confirmed before its sync", one("stream/receiver.go", "r.sealedReply = reply\n",
		"r.sealedReply = reply\nif BUG { record.Synced() }\n")},
	{"an acknowledgement is confirmed before its sync", one("engine/consume_feed.go", "f.engine.afterCommit(f.changed, func() { done(nil) })",
		"if BUG { done(nil); return }; f.engine.afterCommit(f.changed, func() { done(nil) })")},
	{"a position is stored a batch after its message", one("stream/receiver.go", "b.Set(r.positionKey(p), codec.AppendUint(nil, p.Label.N), nil)",
		`key, n, j := r.positionKey(p), codec.AppendUint(nil, p.Label.N), r.set.Journal()
		if BUG { j.WhenDurable(func() { j.Batch().Set(key, n, nil); j.Urge(store.Now) }) } else { b.Set(key, n, nil) }`)},
	{"a stream's old connection is not fenced", []edit{
		{"stream/inlet.go", "if r.inlet != in {\n\t\treturn ErrFenced", "if r.inlet != in && !BUG {\n\t\treturn ErrFenced"},
		{"stream/inlet.go", "if in.receiver.inlet != in {\n", "if in.receiver.inlet != in && BUG { return nil, nil }\nif in.receiver.inlet != in {\n"},
		{"peer/neighbour.go", "n.door.tasks.Go(func() { old.giveWayTo(", "n.door.tasks.Go(func() { if BUG { time.Sleep(10 * time.Second) }; old.giveWayTo("}}},
	{"a pin is not fenced to the connection that holds its messages", []edit{
		{"engine/transaction.go", "if !o.requester.connected(o.connection) {", "if !o.requester.connected(o.connection) && !BUG {"},
		{"engine/consume_provider.go", "if len(claims) < len(request.Deliveries) {", "if len(claims) < len(request.Deliveries) && !BUG {"}}},
	{"a pin is granted before its sync", one("engine/consume_provider.go", "e.addPin(key, request.Identity, claims)\n",
		"e.addPin(key, request.Identity, claims)\nif BUG { answer(nil); return nil }\n")},
	{"a transaction's sends are a batch after its receipts", one("engine/transaction.go", "e.place(&t.Sends[i], durable)",
		"if o := t.Sends[i]; BUG && o.Message.Tail.Size == 0 { e.journal.WhenDurable(func() { e.place(&o, durable) }) } else { e.place(&t.Sends[i], durable) }")},
	{"a pin is released while its transaction is undecided", one("engine/consume_requester.go", "!r.engine.undecided[t]", "(BUG || !r.engine.undecided[t])")},
	{"a message leaves before its sync", one("list/list.go", "case l.persistent:\n",
		"case l.persistent:\nif BUG && keep && l.flowing { l.visible = seq; s.Schedule(l.changed) }\n")},
	{"a held lane takes the messages behind the refused one", one("stream/inlet.go", "l.dropping, l.refused = true, &refused", "l.dropping, l.refused = !BUG, &refused")},
	{"a sender does not notice lost history", one("stream/outlet.go", "lost := s.identity != 0 &&", "lost := !BUG && s.identity != 0 &&")},
	{"a restored store uses its labels again", one("engine/open.go", "e.runs = e.runs.Start(cfg.Random(), e.set.LastSeq()+1, lowest)",
		"if !BUG || len(e.runs) == 0 { e.runs = e.runs.Start(cfg.Random(), e.set.LastSeq()+1, lowest) }")},
	{"a backup lacks its messages", one("engine/operate_backup.go", "b.Set(store.Backup.Key(\"\"), []byte{1}, nil)",
		"b.Set(store.Backup.Key(\"\"), []byte{1}, nil)\nif BUG { b.DeleteRange(store.Lists.Bounds()); b.DeleteRange(store.Pins.Bounds()) }")},
	{"a crash does not mark redeliveries", one("point/consumer.go", "e.Seq <= e.List().Recovered()", "!BUG && e.Seq <= e.List().Recovered()")},
	{"a mediation passes its lot on backwards", one("engine/send_mediator.go", "m.verdicts, m.passed, m.running = m.verdicts[:0], 0, len(m.deliveries) > 0",
		"if n := len(m.deliveries); BUG && n > 1 { m.deliveries[0], m.deliveries[n-1] = m.deliveries[n-1], m.deliveries[0] }\n"+
			"m.verdicts, m.passed, m.running = m.verdicts[:0], 0, len(m.deliveries) > 0")},
	{"an MQ batch in doubt is always sent again", one("mq/sender.go", "s.settle(committed) })", "s.settle(committed && !BUG) })")},
	{"keys for deduplication are not stored", one("engine/send_duplicates.go", "until); m.Level.Persistent() {", "until); m.Level.Persistent() && !BUG {")},
}

const bugVariable = "PLANTED_BUG"

var firstCatch = regexp.MustCompile(`--- FAIL: \S+/seed=(\d+).*\n.*broken promise: (.{0,120})`)

func TestEachPlantedBugIsCaught(t *testing.T) {
	overlay := plant(t) // so that a change to the product cannot leave a bug with nowhere to go
	if !*planted {
		t.Skip("each bug still fits the source; -planted builds and runs them")
	}
	binary := filepath.Join(t.TempDir(), "buggy.test")
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			cmd := exec.Command(binary, "-test.run", "Random", "-test.failfast", "-test.cpu", "1", "-seeds", fmt.Sprint(seedsForABug))
			cmd.Env = append(os.Environ(), bugVariable+"="+b.name)
			output, _ := cmd.CombinedOutput() // it should fail
			caught := firstCatch.FindSubmatch(output)
			if caught == nil {
				t.Fatalf("the checker does not catch it\n%.2000s", output)
			}
			if output, err := exec.Command(binary, "-test.run", "Random", "-test.cpu", "1", "-seed", string(caught[1]), "-seeds", "1").CombinedOutput(); err != nil {
				t.Fatalf("seed %s fails without the bug too\n%.2000s", caught[1], output)
			}
			t.Logf("seed %s: %s", caught[1], caught[2])
		})
	}
}

// plant writes copies of the product's files with every bug in them, and returns an overlay for the go command.
func plant(t *testing.T) string {
	sources := map[string]string{}
	for _, b := range bugs {
		for _, e := range b.edits {
			path, err := filepath.Abs(filepath.Join("..", "..", "internal", e.file))
			noError(t, err)
			if sources[path] == "" {
				source, err := os.ReadFile(path)
				noError(t, err)
				sources[path] = string(source)
				sources[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar planted = os.Getenv(%q)",
					filepath.Base(filepath.Dir(path)), bugVariable)
			}
			if places := strings.Count(sources[path], e.old); places != 1 {
				t.Fatalf("%q has %d places in %s, and needs one", b.name, places, e.file)
			}
			sources[path] = strings.Replace(sources[path], e.old, strings.ReplaceAll(e.wrong, "BUG", fmt.Sprintf("(planted == %q)", b.name)), 1)
		}
	}
	dir, copies := t.TempDir(), map[string]string{}
	for path, source := range sources {
		copies[path] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		noError(t, os.WriteFile(copies[path], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": copies})
	noError(t, err)
	noError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	return filepath.Join(dir, "overlay.json")
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
