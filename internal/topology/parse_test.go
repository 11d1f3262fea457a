package topology

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"busway/internal/message"
)

const everyKey = `bus: Bus1
insecure: true
idle-timeout: 1m
engines:
  ME1: {address: [a.example.com:5671], listen: ":5671", admin: 127.0.0.1:8672, max-memory: 1.5 GiB}
  ME2:
    address: b.example.com:5671
queues:
  orders:
    member: ME2
    max-depth: 1_000
    max-bytes: 20MB
    max-deliveries: 010
    redelivery-delays: [0, 1m30s]
    exception: "007"
    default-reliability: express-nonpersistent
    max-reliability: reliable-persistent
    producer-override: no
    priority: 7
    send-allowed: false
    receive-allowed: false
    on-failure: exception
    strict-order: true
    deduplicate: {window: 1h, key: order_id}
  007: {member: ME1}
topic-spaces:
  prices:
    max-depth: 10
    max-bytes: 1KiB
    max-deliveries: 2
    redelivery-delays: 1s
    exception: orders
    on-failure: block
    strict-order: true
    when-full: exception
    default-reliability: express-nonpersistent
    max-reliability: reliable-persistent
    producer-override: no
    priority: 7
    send-allowed: false
    receive-allowed: false
subscription-home: ME2
foreign-buses:
  Bus2:
    link: {gateway: ME2, remote: [c.example.com:1, "[::1]:2"], exception: orders, max-bytes: 4096, on-failure: block}
    send-allowed: false
    subscribe-to: {prices: rates}
  Bus3: {via: Bus2}
`

func TestEveryKey(t *testing.T) {
	bus := mustParse(t, everyKey)
	usual := Attributes{message.AssuredPersistent, message.AssuredPersistent, true, -1, true, true, false}
	given := Attributes{message.ExpressNonpersistent, message.ReliablePersistent, false, 7, false, false, false}
	exported := func(q Queue) Queue {
		q.stated = nil
		return q
	}
	delays := []time.Duration{0, time.Second, 5 * time.Second, 30 * time.Second}
	for _, c := range []struct{ got, want any }{
		{bus.IdleTimeout, time.Minute},
		{mustParse(t, oneEngine).IdleTimeout, 30 * time.Second},
		{*bus.Engine("ME1"), Engine{Name: "ME1", Address: "a.example.com:5671", Addresses: []string{"a.example.com:5671"},
			Listen: ":5671", Admin: "127.0.0.1:8672", MaxMemory: 1536 << 20, MaxClientMemory: 256 << 20}},
		{*bus.Engine("ME2"), Engine{Name: "ME2", Address: "b.example.com:5671", Addresses: []string{"b.example.com:5671"},
			Listen: "b.example.com:5671", MaxMemory: 48 << 20, MaxClientMemory: 256 << 20}},
		{bus.SubscriptionHome, "ME2"},
		{mustParse(t, twoEngines).SubscriptionHome, "ME1"},
		{exported(*bus.Queues()[0]), Queue{
			Name: "orders", Member: "ME2", Owners: []string{"ME2"}, MaxDepth: 1000, MaxBytes: 20e6, MaxDeliveries: 10,
			RedeliveryDelays: []time.Duration{0, 90 * time.Second}, Exception: "007", StrictOrder: true,
			DeduplicateWindow: time.Hour, DeduplicateKey: "order_id", Attributes: given,
		}},
		{exported(*bus.Queues()[1]), Queue{
			Name: "007", Member: "ME1", Owners: []string{"ME1"}, MaxDeliveries: 5, RedeliveryDelays: delays, Attributes: usual,
		}},
		{exported(*bus.TopicSpaces()[0]), Queue{
			Name: "prices", MaxDepth: 10, MaxBytes: 1024, MaxDeliveries: 2, RedeliveryDelays: []time.Duration{time.Second},
			Exception: "orders", Block: true, StrictOrder: true, SetAside: true, Attributes: given,
		}},
		{exported(*bus.TopicSpaces()[1]), Queue{Name: "Default.Topic.Space", MaxDeliveries: 5, RedeliveryDelays: delays, Attributes: usual}},
		{*bus.Link("Bus2"), Link{Bus: "Bus2", Gateway: "ME2", Remote: []string{"c.example.com:1", "[::1]:2"}, Exception: "orders",
			MaxBytes: 4096, Block: true, SubscribeTo: map[string]string{"prices": "rates"}}},
		{*mustParse(t, routedBus).Link("Bus2"), Link{Bus: "Bus2", Gateway: "ME1", SendAllowed: true}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got  %+v\nwant %+v", c.got, c.want)
		}
	}
}

func TestWaysOfSavingAFile(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	if err != nil {
		t.Fatal(err)
	}
	want := mustParse(t, everyKey)
	for name, text := range map[string]string{
		"CRLF":              strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"BOM":               "\ufeff" + everyKey,
		"UTF-16":            utf16,
		"trailing blanks":   strings.ReplaceAll(everyKey, "\n", " \t\n"),
		"tabs after colons": strings.ReplaceAll(everyKey, ": ", ":\t"),
		"no last newline":   strings.TrimSpace(everyKey),
		"empty documents":   "---\n# nothing\n---\n" + everyKey + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			if got := mustParse(t, text); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestShorthands(t *testing.T) {
	t.Setenv("DEPTH", "7")
	t.Setenv("N", "1")
	for short, long := range map[string]string{
		"queues:\nforeign-buses:":                         "",
		"queues:\n  Q1:\n":                                "queues: {Q1: {member: ME1}}",
		"queues: {Q: {redelivery-delays: 2s}}":            "queues: {Q: {redelivery-delays: [2s]}}",
		"queues: {A: &a {max-depth: 7}, B: *a}":           "queues: {A: {max-depth: 7}, B: {max-depth: 7}}",
		"queues: {A: &a {<<: *a, max-depth: 7}}":          "queues: {A: {max-depth: 7}}",
		`queues: {Q: {max-depth: "${DEPTH}${N}"}}`:        "queues: {Q: {max-depth: 71}}",
		`queues: {a$N: , Q: {exception: a$N}}`:            `queues: {"a$N": {}, Q: {exception: "a$N"}}`,
		`queues: {"*": , Q: {exception: "$${N}"}}`:        `queues: {"*": , Q: {exception: "$${N}", member: "ME${N}"}}`,
		"queues: {A: {<<: {max-depth: 1}, max-depth: 2}}": "queues: {A: {max-depth: 2}}",

		"queues: {Q: {deduplicate: {}}}":          "queues: {Q: {deduplicate: {window: 2m}}}",
		"queues: {Q: {strict-order: true}}":       "queues: {Q: {strict-order: true, on-failure: block}}",
		"topic-spaces: {S: {strict-order: true}}": "topic-spaces: {S: {strict-order: true, on-failure: block}}",
		"topic-spaces: {S: }":                     "topic-spaces: {S: {when-full: block, on-failure: exception}}",

		"queues: {A: {<<: [{max-depth: 1}, {max-depth: 2, max-bytes: 3}]}}": "queues: {A: {max-depth: 1, max-bytes: 3}}",
	} {
		a, b := mustParse(t, oneEngine+short), mustParse(t, oneEngine+long)
		if a.spec = b.spec; !reflect.DeepEqual(a, b) { // only how they were written may differ
			t.Errorf("%q differs from %q", short, long)
		}
	}
}

func TestDigest(t *testing.T) {
	base := mustParse(t, routedBus).Digest
	for _, c := range []struct {
		old, new string
		same     bool
	}{
		{"127.0.0.1:5673", "localhost:9, max-memory: 1GiB", true},
		{"orders: {", "# a comment\n  orders: {max-depth: 5, ", true},
		{"  tmp.kept: {member: ME1}\n  orders: {member: ME_2}", "  orders: {member: ME_2}\n  tmp.kept: {member: ME1}", true},
		{"gateway: ME1", "gateway: ME1, remote: 127.0.0.1:1", true},
		{"Bus4: {via: Bus3}", "Bus4: {via: Bus2}", true},
		{"prices: {}", "prices: {when-full: exception}\n  Default.Topic.Space: {max-depth: 1}", true},
		{"bus: Bus1", "bus: Bus1\nsubscription-home: ME1", true},
		{"bus: Bus1", "bus: Bus1\nsubscription-home: ME_2", false},
		{"prices: {}", "rates: {}", false},
		{"bus: Bus1", "bus: Bus9", false},
		{"engines:", "engines:\n  ME3: {address: 127.0.0.1:1}", false},
		{"orders: {member: ME_2}", "orders: {member: ME1}", false},
		{`"tmp*": {member: ME_2}`, `"tmp*": {member: ME1}`, false},
		{"gateway: ME1", "gateway: ME_2", false},
		{"Bus4: {via: Bus3}", "Bus4: {link: {gateway: ME1}}", false},
	} {
		text := strings.Replace(routedBus, c.old, c.new, 1)
		if same := mustParse(t, text).Digest == base; text == routedBus || same != c.same {
			t.Errorf("with %q for %q, same digest is %v", c.new, c.old, same)
		}
	}
}

func TestSizeLimits(t *testing.T) {
	_, err := Parse("bus.yaml", make([]byte, maxFileBytes+1))
	wantError(t, err, "bus.yaml: a bus file may have at most 16MiB; declare similar queues with a pattern")

	d := decoder{document: &document{file: "bus.yaml"}}
	if !d.spend(maxValues, origin{line: 1}) || d.spend(1, origin{line: 2}) || d.spend(1, origin{line: 3}) {
		t.Error("the limit on values is not where it should be")
	}
	wantError(t, listMistakes([]*document{d.document}, nil),
		"bus.yaml:2: the document has more than 5000000 values once its aliases are expanded")
}

func FuzzBusFile(f *testing.F) {
	f.Add(everyKey)
	f.Add(routedBus + "---\n" + strings.ReplaceAll(routedBus, "Bus1", "Bus5"))
	f.Add(modelBus)
	for _, c := range slices.Concat(mistakeCases, modelMistakeCases) {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents := readDocuments("bus.yaml", []byte(text))
		checkBusNames(documents)
		checkAgreement(documents)
		if err := listMistakes(documents, nil); err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				if !strings.HasPrefix(line, "bus.yaml:") {
					t.Fatalf("a mistake does not say where: %q", line)
				}
			}
			return
		}
		for _, bus := range busesOf(documents) {
			for _, q := range bus.Queues() {
				r, err := bus.ResolveFinal(bus.Name, q.Name)
				if err != nil || r.Queue != q || bus.Engine(r.Owners[0]) == nil || len(q.RedeliveryDelays) == 0 {
					t.Fatalf("queue %+v resolves to %+v, %v", q, r, err)
				}
			}
			for _, s := range bus.TopicSpaces() {
				r, err := bus.ResolveFinal("", s.Name)
				if err != nil || r.Queue != s || bus.Engine(bus.SubscriptionHome) == nil {
					t.Fatalf("topic space %+v, at home on %q, resolves to %+v, %v", s, bus.SubscriptionHome, r, err)
				}
			}
			for name := range bus.aliases {
				if _, err := bus.Explain(Address{Destination: name.destination, Bus: name.bus}); err != nil {
					t.Fatalf("alias %v: %v", name, err)
				}
			}
			for _, l := range bus.Links() {
				if bus.Engine(l.Gateway) == nil {
					t.Fatalf("link %+v has no gateway", l)
				}
			}
		}
	})
}
