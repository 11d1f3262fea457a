package topology

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"busway/internal/message"
)

const modelBus = twoEngines + `clusters: {workers: [ME2, ME1], solo: ME2}
queues:
  orders: {member: workers, max-depth: 9, exception: failed, deduplicate: {}, receive-allowed: false}
  ledger: {member: solo, strict-order: true, send-allowed: false, priority: 1}
  failed: {member: ME1}
  shadowed: {member: ME1}
topic-spaces:
  prices: {when-full: exception}
aliases:
  billing: {target: invoices, priority: 9}
  invoices: {target: Q1@Bus2, priority: 8, producer-override: true}
  books: {target: ledger, send-allowed: true}
  shadowed: {target: failed}
  old@Gone: {target: orders}
  Q7@Bus2: {target: failed}
  PAY@QM3: {target: PAY@QM3@Bus2}
  fx: {target: prices/fx}
  rates@Gone: {target: prices}
  abroad: {target: news@Bus2/sport}
  forced: {target: Q@Closed, send-allowed: true}
foreign-destinations:
  Q1@Bus2: {priority: 5, default-reliability: reliable-persistent, producer-override: false}
  open@Bus3: {send-allowed: true}
foreign-buses:
  Bus2:
    link: {gateway: ME2}
    defaults: {priority: 4, max-reliability: reliable-persistent}
    subscribe-to: {prices: rates}
  Bus3: {via: Bus2, defaults: {send-allowed: false}}
  Closed: {via: Bus3, send-allowed: false}
  "shop*": {link: {gateway: ME1}}
  "shop.eu*": {via: Bus3}
  shop7: {via: Bus2}
  "*1": {link: {gateway: ME2}}
  Till: {via: shop2}
mediations:
  orders:
    selector: region = 'eu'
    steps:
      - drop: properties.test == true
      - {selector: total > 5 OR vip, set: {tier: "'gold'"}}
  ledger: {member: ME1, external: true}
  prices: {external: true}
`

func mustResolve(t *testing.T, b *Bus, address string) *Route {
	t.Helper()
	r, err := resolve(b, address)
	if err != nil {
		t.Fatal(err)
	}
	return &r
}

// outcome is a route in a few words, or the error.
func outcome(r Route, err error) string {
	if err != nil {
		return err.Error()
	}
	s := r.Destination + "@" + r.Bus
	if r.Publish {
		s += " topic " + quote(r.Topic)
	}
	if r.Link != nil {
		s += " through " + r.NextHop + " by " + r.Link.Bus
	}
	if r.Owners != nil {
		s += fmt.Sprintf(" on %v", r.Owners)
	}
	return s
}

func TestWhereAddressesLead(t *testing.T) {
	bus := mustParse(t, modelBus)
	for address, want := range map[string]string{
		"orders":           "orders@Bus1 on [ME2 ME1]",
		"billing":          "Q1@Bus2 through Bus2 by Bus2",
		"books@Bus1":       "ledger@Bus1 on [ME2]",
		"shadowed":         "failed@Bus1 on [ME1]",
		"old@Gone":         "orders@Bus1 on [ME2 ME1]",
		"Q7@Bus2":          "failed@Bus1 on [ME1]",
		"PAY@QM3":          "PAY@QM3@Bus2 through Bus2 by Bus2",
		"billing@Bus2":     "billing@Bus2 through Bus2 by Bus2",
		"fx":               `prices@Bus1 topic "fx"`,
		"fx/eur":           `prices@Bus1 topic "fx/eur"`,
		"fx//.":            `prices@Bus1 topic "fx//."`,
		"rates@Gone/a":     `prices@Bus1 topic "a"`,
		"abroad/golf":      `news@Bus2 topic "sport/golf" through Bus2 by Bus2`,
		"rates@Bus3/fx":    `rates@Bus3 topic "fx" through Bus2 by Bus2`,
		"Q@shop1":          "Q@shop1 through shop1 by shop*",
		"Q@shop7":          "Q@shop7 through Bus2 by Bus2",
		"Q@shop.eu.2":      "Q@shop.eu.2 through Bus2 by Bus2",
		"Q@Till":           "Q@Till through shop2 by shop*",
		"_QME1_ff":         "_QME1_ff@Bus1 on [ME1]",
		"biling":           `unknown destination "biling" on bus Bus1; did you mean "billing"?`,
		"other@Gone":       `unknown bus "Gone": it is not among the foreign-buses of Bus1`,
		"Q@shop a b":       `unknown bus "shop a b": it is not among the foreign-buses of Bus1`,
		"_PMorders":        `unknown destination "_PMorders" on bus Bus1: names that start with _PM are reserved for mediation points`,
		"orders?point=any": `bad address "orders?point=any": unknown point "any"; write point=mediation`,
	} {
		if got := outcome(resolve(bus, address)); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
	if _, err := resolve(bus, "fx/"+strings.Repeat("a", maxTopicBytes)); !errors.Is(err, ErrBadAddress) {
		t.Errorf("a topic that an alias makes too long gives %v", err)
	}
	if several, one := mustResolve(t, bus, "orders"), mustResolve(t, bus, "ledger"); several.Owner != "" || one.Owner != "ME2" {
		t.Errorf("the owners are %q and %q", several.Owner, one.Owner)
	}
}

func TestWaysOfResolving(t *testing.T) {
	bus := mustParse(t, modelBus)
	marked := func(destination, foreign, topic string) string {
		return outcome(bus.Resolve(Address{Destination: destination, Bus: foreign, Topic: topic, MarkedTopic: true}))
	}
	for _, c := range []struct{ got, want string }{
		{marked("news", "Bus2", "sport"), `news@Bus2 topic "sport" through Bus2 by Bus2`},
		{marked("fx", "", "eur"), `prices@Bus1 topic "fx/eur"`},
		{marked("books", "", "new"), `Default.Topic.Space@Bus1 topic "books/new"`},
		{outcome(bus.ResolveArrival("Gone", "old", "")), "orders@Bus1 on [ME2 ME1]"},
		{outcome(bus.ResolveArrival("Bus1", "fx", "eur")), `prices@Bus1 topic "fx/eur"`},
		{outcome(bus.ResolveArrival("Bus1", "prices", "")), `prices@Bus1 topic ""`},
		{outcome(bus.ResolveArrival("Bus3", "news", "a")), `news@Bus3 topic "a" through Bus2 by Bus2`},
		{outcome(bus.ResolveArrival("Bus1", "news", "a")), `unknown destination "news" on bus Bus1: it is not a topic space`},
		{outcome(bus.ResolveFinal("Bus1", "shadowed")), "shadowed@Bus1 on [ME1]"},
		{outcome(bus.ResolveFinal("Bus2", "Q7")), "Q7@Bus2 through Bus2 by Bus2"},
		{outcome(bus.ResolveFinal("", "_PMorders")), "_PMorders@Bus1 on [ME2 ME1]"},
		{outcome(bus.ResolveFinal("Bus1", "_PMledger")), "_PMledger@Bus1 on [ME1]"},
		{outcome(bus.ResolveFinal("Bus1", "_PMprices")), "_PMprices@Bus1 on [ME1]"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
	_, arriving := bus.ResolveArrival("Bus1", "_PMorders", "")
	_, unmediated := bus.ResolveFinal("Bus1", "_PMfailed")
	if !errors.Is(arriving, ErrUnknownDestination) || !errors.Is(unmediated, ErrUnknownDestination) {
		t.Errorf("got %v and %v", arriving, unmediated)
	}
}

func TestLinkMatchesPatterns(t *testing.T) {
	bus := mustParse(t, modelBus)
	if l := bus.Link("shop12"); l == nil || !l.Pattern || l.Bus != "shop*" || len(bus.Links()) != 3 {
		t.Errorf("got %+v among %v", l, bus.Links())
	}
	for _, name := range []string{"shop7", "shop.eu", "shop*", "shop/..", "Bus1", "shop" + strings.Repeat("x", maxNameBytes), ""} {
		if l := bus.Link(name); l != nil {
			t.Errorf("%q has the link %+v", name, l)
		}
	}
}

func TestTheMostSpecificAttributeWins(t *testing.T) {
	bus := mustParse(t, modelBus)
	const assured, reliable = message.AssuredPersistent, message.ReliablePersistent
	for address, want := range map[string]Attributes{
		"Q2@Bus2":   {reliable, reliable, true, 4, true, true, false},
		"Q1@Bus2":   {reliable, reliable, false, 5, true, true, false},
		"invoices":  {reliable, reliable, true, 8, true, true, false},
		"billing":   {reliable, reliable, true, 9, true, true, false},
		"books":     {assured, assured, true, 1, true, true, false},
		"old@Gone":  {assured, assured, true, -1, true, false, false},
		"Q@Bus3":    {assured, assured, true, -1, false, true, false},
		"open@Bus3": {assured, assured, true, -1, true, true, false},
	} {
		if got := mustResolve(t, bus, address).Attributes; got != want {
			t.Errorf("%s: got %+v, want %+v", address, got, want)
		}
	}
	for address, want := range map[string]string{
		"books":  "",
		"ledger": `sending to "ledger" on bus Bus1 is not allowed: queues.ledger has "send-allowed: false"`,
		"Q@Bus3": `sending to "Q" on bus Bus3 is not allowed: foreign-buses.Bus3.defaults has "send-allowed: false"`,
		"forced": `sending to "Q" on bus Closed is not allowed: foreign-buses.Closed has "send-allowed: false"`,
	} {
		wantError(t, mustResolve(t, bus, address).MaySend(), want)
	}
}

func TestMediationPoints(t *testing.T) {
	bus := mustParse(t, modelBus)
	m := mustResolve(t, bus, "old@Gone").Mediation
	if m != bus.Mediations()[0] || m.Destination != "orders" || m.External || m.Program == nil || m.Point.Mediation != nil {
		t.Fatalf("got %+v", m)
	}
	want := Queue{
		Name: "_PMorders", Member: "workers", Owners: []string{"ME2", "ME1"}, MaxDepth: 9, MaxDeliveries: 5, Exception: "failed",
		RedeliveryDelays: []time.Duration{0, time.Second, 5 * time.Second, 30 * time.Second}, Attributes: builtIn.values,
	}
	if !reflect.DeepEqual(*m.Point.Queue, want) || m.Point.Attributes != want.Attributes {
		t.Errorf("got  %+v\nwant %+v", *m.Point.Queue, want)
	}
	if a, b := m.selector, m.steps[1].Selector; a != "region = 'eu'" || b != "total > 5 OR vip" {
		t.Errorf("the selectors are %q and %q", a, b)
	}
	if r := mustResolve(t, bus, "books?point=mediation"); !r.AtMediation || !r.Mediation.Point.Queue.StrictOrder {
		t.Errorf("got %+v", r)
	}
	for _, address := range []string{"orders?point=mediation", "failed?point=mediation", "ledger@Bus2?point=mediation"} {
		if _, err := resolve(bus, address); !errors.Is(err, ErrBadAddress) {
			t.Errorf("%s: got %v", address, err)
		}
	}
	for name, want := range map[string]string{"_PMorders": "orders", "_PM": "", "orders": ""} {
		if got, ok := MediationOf(name); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v", name, got, ok)
		}
	}
}

func TestAliasesAndPatternsAllocateNothing(t *testing.T) {
	bus := mustParse(t, modelBus)
	for _, address := range []string{"orders", "books", "billing", "old@Gone", "Q@shop1", "Q@Till", "rates@Bus2/fx"} {
		if n := testing.AllocsPerRun(100, func() { _, _ = resolve(bus, address) }); n > 0 {
			t.Errorf("%s: %v allocations", address, n)
		}
	}
}

func TestDigestCoversTheModel(t *testing.T) {
	base := mustParse(t, modelBus).Digest
	for _, c := range []struct {
		old, new string
		same     bool
	}{
		{"shadowed: {target: failed}", "shadowed@Bus1: {target: failed@Bus1}", true},
		{"member: solo", "member: ME2", true},
		{"[ME2, ME1]", "[ME1, ME2]", false},
		{"target: prices/fx", "target: prices/eq", false},
		{"priority: 9", "priority: 3", false},
		{"priority: 5", "priority: 3", false},
		{"priority: 4", "priority: 3", false},
		{"priority: 1", "priority: 3", false},
		{"via: Bus3, send-allowed: false", "via: Bus3", false},
		{"prices: rates", "prices: news", false},
		{"via: shop2", "via: shop3", false},
		{`"*1"`, `"*2"`, false},
		{"member: ME1, external", "member: ME2, external", false},
		{"region = 'eu'", "region = 'us'", false},
	} {
		text := strings.Replace(modelBus, c.old, c.new, 1)
		if same := mustParse(t, text).Digest == base; text == modelBus || same != c.same {
			t.Errorf("with %q for %q, same digest is %v", c.new, c.old, same)
		}
	}
}
