package topology

import (
	"errors"
	"strings"
	"testing"
)

func resolveMarked(t *testing.T, b *Bus, address string, marked bool) (Route, error) {
	t.Helper()
	a, err := ParseAddress(address)
	if err != nil {
		t.Fatal(err)
	}
	a.MarkedTopic = marked
	return b.Resolve(a)
}

func TestResolveTopics(t *testing.T) {
	bus := mustParse(t, routedBus)
	for _, c := range []struct {
		address      string
		needsMark    bool
		space, topic string
	}{
		{"prices", false, "prices", ""}, // although the pattern * matches
		{"prices/fx/eur", false, "prices", "fx/eur"},
		{"prices@Bus1//.", false, "prices", "//."},
		{"prices/a*b//", false, "prices", "a*b//"},
		{"topic://fx?topicSpace=prices", false, "prices", "fx"},
		{"topic://prices/fx", false, DefaultTopicSpace, "prices/fx"},
		{"topic://", false, DefaultTopicSpace, ""},
		{"/fx/eur", false, DefaultTopicSpace, "fx/eur"},
		{"//.", false, DefaultTopicSpace, "//."},
		{"Default.Topic.Space/fx", false, DefaultTopicSpace, "fx"},
		{"news", true, DefaultTopicSpace, "news"},
		{"orders", true, DefaultTopicSpace, "orders"},
		{"news/sport", true, DefaultTopicSpace, "news/sport"},
		{"news@Bus1/sport", true, DefaultTopicSpace, "news/sport"},
		{"news//.", true, DefaultTopicSpace, "news//."},
	} {
		for _, marked := range []bool{false, true} {
			r, err := resolveMarked(t, bus, c.address, marked)
			if c.needsMark && !marked {
				if r.Publish {
					t.Errorf("%s is a topic without being marked", c.address)
				}
				continue
			}
			if err != nil || !r.Publish || r.Temporary || r.Owner != "" || r.Topic != c.topic ||
				r.Destination != c.space || r.Queue.Name != c.space || r.Lane() != c.space {
				t.Errorf("%s, marked %v: got %+v, %v; want %q in %s", c.address, marked, r, err, c.topic, c.space)
			}
		}
	}
}

func TestDeclaringTheDefaultSpaceSetsItsKeys(t *testing.T) {
	bus := mustParse(t, oneEngine+"topic-spaces: {Default.Topic.Space: {max-depth: 7}}")
	r, err := resolveMarked(t, bus, "news", true)
	if err != nil || r.Queue.MaxDepth != 7 || len(bus.TopicSpaces()) != 1 {
		t.Errorf("got %+v, %v, among %d spaces", r.Queue, err, len(bus.TopicSpaces()))
	}
}

func TestTemporaryNamesIgnoreTheMark(t *testing.T) {
	bus := mustParse(t, routedBus)
	for _, c := range []struct {
		address, owner, lane string
		publish              bool
	}{
		{TemporaryTopic("ME_2", "0f"), "ME_2", "_TME_2_0", true},
		{"_TME_2_0", "ME_2", "_TME_2_0", true},
		{TemporaryTopic("X", "0f") + "@Bus3", "", "_TX_0", true},
		{TemporaryQueue("ME1", "0f"), "ME1", "_QME1_0", false},
		{TemporaryQueue("X", "0f") + "@Bus3", "", "_QX_0", false},
	} {
		for _, marked := range []bool{false, true} {
			r, err := resolveMarked(t, bus, c.address, marked)
			if err != nil || !r.Temporary || r.Publish != c.publish || r.Topic != "" || r.Owner != c.owner ||
				r.Lane() != c.lane || (r.Link == nil) != (c.owner != "") {
				t.Errorf("%s, marked %v: got %+v, %v", c.address, marked, r, err)
			}
		}
	}
}

func TestTopicErrors(t *testing.T) {
	bus := mustParse(t, oneEngine+`queues: {a/b: {}}
topic-spaces: {prices: {}}
foreign-buses: {Bus2: {link: {gateway: ME1}}}`)
	const (
		noSpace = ` on bus Bus1: it is not a topic space`
		write   = noSpace + `; for a topic in Default.Topic.Space, write `
		within  = `: a temporary destination has no topics within it`
	)
	long := "news/" + strings.Repeat("t", maxTopicBytes)
	for _, c := range []struct {
		address string
		marked  bool
		kind    error
		want    string // after the kind
	}{
		{"news/sport", false, ErrUnknownDestination, `"news"` + write + `"topic://news/sport"`},
		{"price/fx", false, ErrUnknownDestination, `"price"` + write + `"topic://price/fx"; did you mean "prices"?`},
		{"price", false, ErrUnknownDestination, `"price" on bus Bus1; did you mean "prices"?`},
		{"a/b", false, ErrUnknownDestination, `"a"` + write + `"topic://a/b"; for a queue, write "a%2Fb"`},
		{"topic://a/b?topicSpace=Nope", false, ErrUnknownDestination, `"Nope"` + noSpace},
		{"topic://a/b?topicSpace=Nope", true, ErrUnknownDestination, `"Nope"` + noSpace},
		{"_TME9_1f", true, ErrUnknownDestination, `"_TME9_1f" on bus Bus1`},
		{"news@Mars/a", true, ErrUnknownBus, `"Mars": it is not among the foreign-buses of Bus1`},
		{"_TME1_1f/a", true, ErrBadAddress, `"_TME1_1f/a"` + within},
		{"topic://?topicSpace=_QME1_1f", false, ErrBadAddress, `"topic://?topicSpace=_QME1_1f"` + within},
		{long, true, ErrBadAddress, quote(long) + ": the topic is longer than 1024 bytes"},
	} {
		_, err := resolveMarked(t, bus, c.address, c.marked)
		wantError(t, err, c.kind.Error()+" "+c.want)
		if !errors.Is(err, c.kind) {
			t.Errorf("%s: the error does not wrap %v", c.address, c.kind)
		}
	}
}
