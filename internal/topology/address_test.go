package topology

import (
	"errors"
	stdflag "flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"busway/internal/message"
)

var validAddresses = []struct {
	text      string
	want      Address
	canonical string // "" if it is text
}{
	{"orders", Address{Destination: "orders"}, ""},
	{"my queue+é:#1", Address{Destination: "my queue+é:#1"}, ""},
	{"Q1@Bus2", Address{Destination: "Q1", Bus: "Bus2"}, ""},
	{"PAY@QM3@QM1", Address{Destination: "PAY@QM3", Bus: "QM1"}, ""},
	{"PAY%40QM3", Address{Destination: "PAY@QM3"}, ""},
	{"a%2fb%3F%25", Address{Destination: "a/b?%"}, "a%2Fb%3F%25"},
	{"%6Frders?", Address{Destination: "orders"}, "orders"},
	{"prices/fx/eur", Address{Destination: "prices", Topic: "fx/eur"}, ""},
	{"prices@Bus2/fx/a@b", Address{Destination: "prices", Bus: "Bus2", Topic: "fx/a@b"}, ""},
	{"prices/fx//.", Address{Destination: "prices", Topic: "fx//."}, ""},
	{"prices//.", Address{Destination: "prices", Topic: "//."}, ""},
	{"prices/%2Ffx", Address{Destination: "prices", Topic: "/fx"}, ""},
	{"/fx/eur", Address{Destination: "Default.Topic.Space", Topic: "fx/eur"}, "Default.Topic.Space/fx/eur"},
	{"//.", Address{Destination: "Default.Topic.Space", Topic: "//."}, "Default.Topic.Space//."},
	{"@B/fx", Address{Destination: "Default.Topic.Space", Bus: "B", Topic: "fx"}, "Default.Topic.Space@B/fx"},
	{"queue%3A//.", Address{Destination: "queue:", Topic: "//."}, ""},
	{"Q?reliability=reliable-persistent", Address{Destination: "Q", Reliability: message.ReliablePersistent}, ""},
	{"Q?reliability=as-destination", Address{Destination: "Q", AsDestination: true}, ""},
	{"queue://Q1", Address{Destination: "Q1"}, "Q1"},
	{"queue://Q1?busName=Bus2", Address{Destination: "Q1", Bus: "Bus2"}, "Q1@Bus2"},
	{"queue://Q1@Bus2", Address{Destination: "Q1", Bus: "Bus2"}, "Q1@Bus2"},
	{"queue://PAY@QM3?busName=QM1", Address{Destination: "PAY@QM3", Bus: "QM1"}, "PAY@QM3@QM1"},
	{"queue://a/b", Address{Destination: "a/b"}, "a%2Fb"},
	{"topic://a/b", Address{Destination: "Default.Topic.Space", Topic: "a/b", TopicScheme: true}, ""},
	{"topic://a/b?topicSpace=T@S", Address{Destination: "T@S", Topic: "a/b", TopicScheme: true}, ""},
	{
		"topic://?busName=B&topicSpace=TS", Address{Destination: "TS", Bus: "B", TopicScheme: true},
		"topic://?topicSpace=TS&busName=B",
	},
}

func TestParseAddress(t *testing.T) {
	for _, c := range validAddresses {
		got, err := ParseAddress(c.text)
		if err != nil || got != c.want {
			t.Errorf("%s: got %#v, %v; want %#v", c.text, got, err, c.want)
		}
		if c.canonical == "" {
			c.canonical = c.text
		}
		if got.String() != c.canonical {
			t.Errorf("%s: spelled %s, want %s", c.text, got, c.canonical)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "it names no destination",
		"@Bus2":               "it names no destination",
		"/":                   `no topic follows the "/"`,
		"queue://?busName=B":  "it names no destination",
		"Q1@":                 `no bus follows the "@"`,
		"Q1/":                 `no topic follows the "/"`,
		"100%":                `the destination has a "%" without two hex digits; write a percent sign as %25`,
		"a%00b":               "the destination has a control character or is not UTF-8",
		"a@\xff":              "the bus name has a control character or is not UTF-8",
		"a/b\n":               "the topic has a control character or is not UTF-8",
		"Q?ttl=5":             `unknown option "ttl"; expected point or reliability`,
		"queue://Q?busname=B": `unknown option "busname"; did you mean "busName"?`,
		"Q?busName=B":         `option "busName" does not go with this spelling; write destination@bus/topic`,
		"Q?reliability":       `option "reliability" has no value`,

		"queue://Q?busName=A&busName=B":    `option "busName" is given twice`,
		"Q?reliability=ASSURED_PERSISTENT": `unknown reliability "ASSURED_PERSISTENT"; did you mean "assured-persistent"?`,

		strings.Repeat("q", 256):         "the destination is longer than 255 bytes",
		"q@" + strings.Repeat("b", 65):   "the bus name is longer than 64 bytes",
		"q/" + strings.Repeat("t", 1025): "the topic is longer than 1024 bytes",
		strings.Repeat("q", 1<<20):       "it is longer than 8192 bytes",
	} {
		_, err := ParseAddress(text)
		wantError(t, err, "bad address "+quote(text)+": "+want)
		if !errors.Is(err, ErrBadAddress) || len(err.Error()) > 250 {
			t.Errorf("%s: the error is not a short ErrBadAddress", quote(text))
		}
	}
}

func TestQualifyReplyTo(t *testing.T) {
	for replyTo, want := range map[string]string{
		"replies":                              "replies@Bus1",
		"a%40b":                                "a%40b@Bus1",
		"prices//.":                            "prices@Bus1//.",
		"/fx/eur":                              "@Bus1/fx/eur",
		"prices/a@b":                           "prices@Bus1/a@b",
		"r?reliability=as-destination":         "r@Bus1?reliability=as-destination",
		"queue://r":                            "queue://r?busName=Bus1",
		"queue://r?":                           "queue://r?busName=Bus1",
		"topic://a/b?topicSpace=TS":            "topic://a/b?topicSpace=TS&busName=Bus1",
		"queue://r?reliability=as-destination": "queue://r?reliability=as-destination&busName=Bus1",
		"replies@Bus2":                         "replies@Bus2",
		"queue://r?busName=Bus2":               "queue://r?busName=Bus2",
		"r?what":                               "r?what",
		"":                                     "",
	} {
		if got, changed := QualifyReplyTo(replyTo, "Bus1"); got != want || changed != (want != replyTo) {
			t.Errorf("%q: got %q, %v; want %q", replyTo, got, changed, want)
		}
	}
}

func TestAddressesRoundTrip(t *testing.T) {
	if seed := stdflag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	piece := rapid.SampledFrom([]string{"a", "é", " ", "@", "/", "//", "?", "%", "%2F", "&", "=", "+", "queue:", "topic:"})
	part := func(t *rapid.T, name string, least int) string {
		return strings.Join(rapid.SliceOfN(piece, least, 4).Draw(t, name), "")
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			a := Address{
				Destination: part(t, "destination", 1), Bus: part(t, "bus", 0), Topic: part(t, "topic", 0),
				Reliability: message.Level(rapid.IntRange(0, 5).Draw(t, "level")),
				TopicScheme: rapid.Bool().Draw(t, "scheme"),
			}
			a.AsDestination = a.Reliability == 0 && rapid.Bool().Draw(t, "as-destination")
			if got, err := ParseAddress(a.String()); err != nil || got != a {
				t.Fatalf("%#v is spelled %s, which gives %#v, %v", a, a, got, err)
			}
		}
	})
}

func FuzzAddress(f *testing.F) {
	for _, c := range validAddresses {
		f.Add(c.text)
	}
	bus := mustParse(f, routedBus)
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseAddress(text)
		if err != nil {
			return
		}
		if again, err := ParseAddress(a.String()); err != nil || again != a {
			t.Fatalf("%#v is spelled %s, which gives %#v, %v", a, a, again, err)
		}
		marked := a
		marked.MarkedTopic = true
		for _, a := range []Address{a, marked} {
			r, err := bus.Resolve(a)
			if err == nil && ((r.Queue == nil) == (r.Link == nil) || r.Lane() == "" || r.Topic != "" && !r.Publish) {
				t.Fatalf("%#v resolves to %+v", a, r)
			}
		}
		qualified, changed := QualifyReplyTo(text, "Home")
		if changed {
			a.Bus = "Home"
		}
		if got, err := ParseAddress(qualified); err != nil || got != a || got.Bus == "" {
			t.Fatalf("qualified as %q, which gives %#v, %v", qualified, got, err)
		}
	})
}
