package stores

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/cockroachdb/pebble/v2/vfs"

	"busway/internal/admin/api"
	"busway/internal/codec"
	"busway/internal/engine"
	"busway/internal/store"
	"busway/internal/store/pebblestore"
	"busway/test/qmgr"
	"busway/test/sim"
)

// A fixture stands for stores that users have, so it never changes. When this test fails, it is the code that is wrong.
// For a new format, run
//
//	go test ./test/stores -run Fixture -add-fixture
func TestEveryFormatsFixtureOpensWhole(t *testing.T) {
	if _, err := os.Stat(fixtureOf(engine.Format)); *addFixture && errors.Is(err, fs.ErrNotExist) {
		writeFixture(t, fixtureOf(engine.Format))
	}
	for format := 1; format <= engine.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { openFixture(t, fixtureOf(format), format) })
	}
}

func openFixture(t *testing.T, file string, format int) {
	archive, err := zip.OpenReader(file)
	must(t, err)
	defer func() { must(t, archive.Close()) }()
	busFile, err := fs.ReadFile(archive, archivedBusFile)
	must(t, err)
	sim.Run(t, string(busFile), func(t *testing.T, w *sim.World) {
		start, a := time.Now(), w.Engine("A")
		unpack(t, archive, w.Engines)
		expectEveryTable(t, w, format)
		time.Sleep(reopened)

		a.Start()
		expectAlone(t, a)
		for _, e := range w.Engines[1:] {
			e.Start()
		}
		expectQueues(t, a)
		expectStreams(t, w)
		expectTopics(t, w)
		expectChannel(t, w, string(busFile))
		sim.Expect(t, w.Engine("E").Take("kept"), ordinary...)
		equal(t, "starts from a backup", strings.Count(w.Log(), "starting from a backup"), 1)

		time.Sleep(time.Until(start.Add(delayUntil - time.Minute)))
		sim.Expect(t, a.Take("timed"))
		time.Sleep(time.Minute)
		sim.Expect(t, a.Take("timed"), sim.Message("delayed"))
		w.AwaitEmpty()
		equal(t, "lost history", strings.Contains(w.Log(), "lost history"), false)
	})
}

// expectEveryTable looks at copies, so that the engines get the stores as they were written.
func expectEveryTable(t *testing.T, w *sim.World, format int) {
	var tables []byte
	for _, e := range w.Engines {
		copied := folder{t, vfs.NewMem(), "copy"}
		for name, content := range storeOf(t, e).contents() {
			copied.write(name, []byte(content))
		}
		s, err := pebblestore.Open(copied.fs, copied.dir, slog.New(slog.DiscardHandler))
		must(t, err)
		for table := range store.Table(0xff) {
			from, to := table.Bounds()
			pairs, err := s.Scan(t.Context(), from, to, 1)
			if must(t, err); len(pairs) == 0 {
				continue
			}
			if tables = append(tables, byte(table)); table == store.Identity {
				r := codec.NewReader(pairs[0].Value)
				equal(t, "the format of "+e.Name, r.Uint(), uint64(format))
			}
		}
		must(t, s.Close())
	}
	slices.Sort(tables)
	if format == engine.Format {
		equal(t, "the tables", string(slices.Compact(tables)), documentedTables(t))
	}
	a := storeOf(t, w.Engine("A"))
	a.last(".sst")
	a.last(".blob")
	for name, content := range a.contents() {
		if strings.Contains(content, "logged and large") != (name == a.last(".log")) {
			t.Errorf("%s is wrong about the messages that are only in the log", name)
		}
	}
}

// documentedTables returns the first bytes in the architecture's table of the store.
func documentedTables(t *testing.T) string {
	page, err := os.ReadFile("../../docs/architecture.md")
	must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## The store\n")
	var tables []byte
	for _, row := range regexp.MustCompile("(?m)^\\| `(.)`(?:, `(.)`)? \\|").FindAllStringSubmatch(section, -1) {
		tables = append(tables, row[1]+row[2]...)
	}
	slices.Sort(tables)
	return string(tables)
}

// expectAlone checks what A knows before it hears from anybody.
func expectAlone(t *testing.T, a *sim.Engine) {
	sim.Expect(t, a.Take("in")) // they are pinned
	equal(t, "pinned", a.Point(engine.QueuePoint, "in").Depth, int64(len(transacted)))
	equal(t, "in the lane to B", a.Point(engine.RemoteQueuePoint, "far").Depth, int64(len(unconfirmed)+len(unsent)))
	// D's subscription is known only by its proxy.
	a.Send("news/sport/golf", sim.Message("while apart"))
}

func expectQueues(t *testing.T, a *sim.Engine) {
	got, want := a.Take("mixed"), slices.Concat(urgent, ordinary, onlyInLog, unhurried)
	sim.Expect(t, got, want...)
	for i, m := range got {
		if m.Header.Priority != want[i].Header.Priority || !m.Header.Durable || !reflect.DeepEqual(m.Properties, want[i].Properties) ||
			!reflect.DeepEqual(m.ApplicationProperties, want[i].ApplicationProperties) {
			t.Errorf("%s has changed to %+v %+v %v", sim.Name(m), m.Header, m.Properties, m.ApplicationProperties)
		}
	}
	sim.Expect(t, a.Take("timed"), sim.Message("lasting"))
	sim.Expect(t, a.Take("fleeting"))

	before := a.BytesRead()
	sim.Expect(t, a.Browse("deep", "JMSCorrelationID = 'for deep290'"), deep[290])
	if read := a.BytesRead() - before; read > 300_000 {
		t.Errorf("%d bytes were read for one message, so the index is not used", read)
	}
	sim.Expect(t, a.Take("deep"), deep...)

	a.Send("once", sim.Message("once"), sim.Message("another"))
	sim.Expect(t, a.Take("once"), sim.Message("another"))

	c := a.Connect()
	r := c.Consumer("tried", 1)
	m := r.Next()
	equal(t, "earlier deliveries", m.Header.DeliveryCount, 2)
	r.Modify(m, amqp.ModifyMessageOptions{DeliveryFailed: true}) // the third failure is its last
	r.Close()
	c.Close()
	failed := a.Take("failed")
	sim.Expect(t, failed, sim.Message("rejected"), sim.Message("failed twice"))
	mentions(t, fmt.Errorf("%v %v", failed[0].ApplicationProperties, failed[0].Annotations), "it makes no sense", "tried")

	var fates []string
	for query, more := (api.FindQuery{ID: "consumed"}), true; more; more = query.After != "" {
		found, err := a.Admin().Find(t.Context(), query)
		must(t, err)
		for _, s := range found.Sightings {
			fates = append(fates, s.Fate+" at "+s.Point)
		}
		query.After = found.Next
	}
	equal(t, "the history", strings.Join(fates, ", "), "consumed at queue:mixed:A")
}

func expectStreams(t *testing.T, w *sim.World) {
	sim.Expect(t, w.Engine("B").Take("far"), slices.Concat(arrived, unconfirmed, unsent)...)
	sim.Expect(t, w.Engine("D").Take("abroad"), slices.Concat(arrived, unconfirmed, unsent)...)
	sim.Expect(t, w.Engine("B").Take("out"), transacted...)
	w.Engine("A").AwaitDepth(engine.QueuePoint, "in", 0)
}

func expectTopics(t *testing.T, w *sim.World) {
	want := append(slices.Clone(publication), sim.Message("from abroad"), sim.Message("while apart"))
	for name, at := range map[string]string{"first": "A", "second": "A", "foreign": "D"} {
		c := w.Engine(at).Connect()
		r := c.ConsumerWith("news/sport/*", durable(name))
		sim.Expect(t, r.TakeAll(), want...)
		r.Close()
		c.Close()
	}
}

// expectChannel gives the channel a partner that has had the two committed messages, and an operator who knows that.
func expectChannel(t *testing.T, w *sim.World, busFile string) {
	a := w.Engine("A")
	links := a.Status().Links
	sender := links[slices.IndexFunc(links, func(l api.Link) bool { return l.Bus == "QM" })].Channels[0]
	if sender.InDoubt != len(inDoubt) || sender.InDoubtLUWID == "" || sender.LastLUWID == "" {
		t.Errorf("the channel is %+v", sender)
	}
	for _, action := range []string{api.LinkStop, api.LinkBackout, api.LinkStart} {
		must(t, a.Link(api.LinkAction{Bus: "QM", Action: action}))
		time.Sleep(time.Second)
	}
	qm := queueManager(t, w, busFile)
	must(t, qm.Run("RESET CHANNEL(X.TO.QM) SEQNUM(3)"))
	must(t, qm.Start())
	defer qm.Stop()
	w.Eventually("the batch is sent again", func() bool { return qm.Depth("Q") >= len(inDoubt) })
	w.Settle()
	got := qm.Take("Q")
	if !slices.EqualFunc(got, inDoubt, func(m qmgr.Message, sent *amqp.Message) bool { return bytes.HasSuffix(m.Data, sent.GetData()) }) {
		t.Errorf("the queue manager has %+v", got)
	}
	equal(t, "the queue manager's objections", len(qm.TakeFaults()), 0)
}

// The digest keeps a fixture from being deleted and written again, which would hide that a change has broken users' stores.
func TestTheFirstFixtureHasNotBeenReplaced(t *testing.T) {
	content, err := os.ReadFile(fixtureOf(1))
	must(t, err)
	equal(t, "its digest", fmt.Sprintf("%x", sha256.Sum256(content)), "bb55c913c606e6dd1bf14bed04e02743aa408bed88b36b452101ffa00db31ae7")
}

func TestAStoreOfALaterFormatIsRefusedAndKeepsItsMessages(t *testing.T) {
	sim.Run(t, oneEngine, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Send("q", ordinary...)
		a.Stop()
		setFormat := func(format byte) {
			f, key := storeOf(t, a), store.Identity.Key("")
			s, err := pebblestore.Open(f.fs, f.dir, slog.New(slog.DiscardHandler))
			must(t, err)
			identity, err := s.Get(t.Context(), [][]byte{key})
			must(t, err)
			var b store.Batch
			b.Set(key, []byte{format}, identity[0][1:])
			must(t, errors.Join(s.Commit(t.Context(), &b), s.Close()))
		}
		setFormat(engine.Format + 1)
		mentions(t, a.TryStart(), "/data/X/A", fmt.Sprint("has format ", engine.Format+1), "run the version that wrote it")
		setFormat(engine.Format)
		a.Start()
		sim.Expect(t, a.Take("q"), ordinary...)
	})
}
