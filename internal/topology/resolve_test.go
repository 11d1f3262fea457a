package topology

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"busway/internal/message"
)

const routedBus = `
bus: Bus1
engines:
  ME1: {address: 127.0.0.1:5672}
  ME_2: {address: 127.0.0.1:5673}
queues:
  "*": {member: ME1}
  "*.eu": {member: ME1}
  "tmp*": {member: ME_2}
  "tmp.*.big.*": {member: ME1}
  "ab*ba": {member: ME_2}
  tmp.kept: {member: ME1}
  orders: {member: ME_2}
foreign-buses:
  Bus4: {via: Bus3}
  Bus3: {via: Bus2}
  Bus2: {link: {gateway: ME1}}
`

func TestResolve(t *testing.T) {
	bus := mustParse(t, routedBus)
	for address, want := range map[string]string{
		"orders":      "orders@Bus1 is orders on ME_2",
		"orders@Bus1": "orders@Bus1 is orders on ME_2",
		"tmp.kept":    "tmp.kept@Bus1 is tmp.kept on ME1",
		"tmp":         "tmp@Bus1 is tmp* on ME_2",
		"tmp.a.big.b": "tmp.a.big.b@Bus1 is tmp.*.big.* on ME1",
		"tmp.big.b":   "tmp.big.b@Bus1 is tmp* on ME_2",
		"tmp.eu":      "tmp.eu@Bus1 is tmp* on ME_2",
		"a.eu":        "a.eu@Bus1 is *.eu on ME1",
		"abba":        "abba@Bus1 is ab*ba on ME_2",
		"aba":         "aba@Bus1 is * on ME1",
		"_other":      "_other@Bus1 is * on ME1",
		"Q1@Bus2":     "Q1@Bus2 through Bus2",
		"a@b@Bus4":    "a@b@Bus4 through Bus2",
		"_QX_@Bus2":   "_QX_@Bus2 through Bus2",

		TemporaryQueue("ME_2", "00ff"):      "_QME_2_00ff@Bus1 is _QME_2 on ME_2, temporary, in lane _QME_2_0",
		TemporaryQueue("X", "1a") + "@Bus3": "_QX_1a@Bus3 through Bus2, temporary, in lane _QX_0",
	} {
		r, err := resolve(bus, address)
		if err != nil {
			t.Errorf("%s: %v", address, err)
			continue
		}
		got := r.Destination + "@" + r.Bus
		if r.Queue != nil {
			got += " is " + r.Queue.Name + " on " + r.Owner
		}
		if r.Link != nil {
			got += " through " + r.Link.Bus
		}
		if r.Temporary {
			got += ", temporary"
		}
		if r.Lane() != r.Destination {
			got += ", in lane " + r.Lane()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
	if bus.Link("Bus2") == nil || bus.Link("Bus3") != nil || len(bus.Links()) != 1 || len(bus.Queues()) != 2 {
		t.Errorf("links %v and queues %v should be only the direct and the named ones", bus.Links(), bus.Queues())
	}
}

func TestSystemQueuesIgnoreThePatternsLimits(t *testing.T) {
	bus := mustParse(t, oneEngine+`queues: {"*": {max-depth: 1, max-bytes: 1, max-deliveries: 1}}`)
	for address, deliveries := range map[string]int{ExceptionDestination("ME1"): 0, TemporaryQueue("ME1", "1"): 5} {
		r, err := resolve(bus, address)
		if err != nil {
			t.Fatal(err)
		}
		if q := r.Queue; r.Owner != "ME1" || q.MaxDepth != 0 || q.MaxBytes != 0 || q.MaxDeliveries != deliveries {
			t.Errorf("%s is %+v", address, q)
		}
	}
}

func TestResolveErrors(t *testing.T) {
	strict := mustParse(t, oneEngine+"queues: {orders: {}, a/b: {}}\nforeign-buses: {Bus2: {link: {gateway: ME1}}}")
	open := mustParse(t, routedBus)
	for _, c := range []struct {
		bus     *Bus
		address string
		kind    error
		want    string
	}{
		{strict, "oredrs", ErrUnknownDestination, `unknown destination "oredrs" on bus Bus1; did you mean "orders"?`},
		{strict, "invoices", ErrUnknownDestination, `unknown destination "invoices" on bus Bus1`},
		{strict, "Q@bus2", ErrUnknownBus, `unknown bus "bus2": it is not among the foreign-buses of Bus1; did you mean "Bus2"?`},
		{strict, "orders/eu", ErrBadAddress, `bad address "orders/eu": topics are not supported yet`},
		{strict, "topic://", ErrBadAddress, `bad address "topic://": topics are not supported yet`},
		{strict, "a/b", ErrBadAddress, `bad address "a/b": topics are not supported yet; for the queue of that name, write "a%2Fb"`},
		{open, "_QME9_1f", ErrUnknownDestination, `unknown destination "_QME9_1f" on bus Bus1`},
		{open, "_QME1_xyz", ErrUnknownDestination, `unknown destination "_QME1_xyz" on bus Bus1`},
		{open, "_Tx", ErrUnknownDestination, `unknown destination "_Tx" on bus Bus1`},
		{open, "_Px", ErrUnknownDestination, `unknown destination "_Px" on bus Bus1`},
		{open, "_SYSTEM.x", ErrUnknownDestination, `unknown destination "_SYSTEM.x" on bus Bus1`},
	} {
		_, err := resolve(c.bus, c.address)
		wantError(t, err, c.want)
		if !errors.Is(err, c.kind) {
			t.Errorf("%s: the error does not wrap %v", c.address, c.kind)
		}
	}
	_, err := open.Resolve(Address{})
	wantError(t, err, `bad address "": it names no destination`)
}

func TestLevel(t *testing.T) {
	bus := mustParse(t, oneEngine+`queues:
  plain:
  lax: {default-reliability: reliable-nonpersistent}
  fixed: {default-reliability: reliable-persistent, producer-override: false}
  capped: {max-reliability: reliable-nonpersistent}
foreign-buses: {Bus2: {link: {gateway: ME1}}}`)
	const express, assured = message.ExpressNonpersistent, message.AssuredPersistent
	for _, c := range []struct {
		address     string
		asked, want message.Level
	}{
		{"plain", 0, assured},
		{"plain", express, express},
		{"Q@Bus2", 0, assured},
		{"Q@Bus2", express, express},
		{"lax", 0, message.ReliableNonpersistent},
		{"lax", assured, assured},
		{"lax?reliability=best-effort-nonpersistent", assured, message.BestEffort},
		{"lax?reliability=as-destination", assured, message.ReliableNonpersistent},
		{"fixed", express, message.ReliablePersistent},
		{"fixed?reliability=assured-persistent", assured, message.ReliablePersistent},
		{"capped", 0, message.ReliableNonpersistent},
		{"capped?reliability=express-nonpersistent", assured, express},
		{"capped", assured, 0},
	} {
		r, err := resolve(bus, c.address)
		if err != nil {
			t.Fatal(err)
		}
		got, err := r.Level(c.asked)
		if c.want == 0 {
			wantError(t, err, `the message is assured-persistent, but the max-reliability of "capped" is reliable-nonpersistent`)
		} else if err != nil || got != c.want {
			t.Errorf("%s, asking for %s: got %s, %v; want %s", c.address, c.asked, got, err, c.want)
		}
	}
}

func TestRoutingAllocatesNothing(t *testing.T) {
	bus := mustParse(t, routedBus)
	for _, address := range []string{
		"orders", "tmp.a.big.b", "Q1@Bus4", "_QME1_ff@Bus1", "queue://Q1?busName=Bus2&reliability=as-destination",
	} {
		allocations := testing.AllocsPerRun(100, func() {
			if _, err := resolve(bus, address); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", address, allocations)
		}
	}
}

func manyQueues(t testing.TB) *Bus {
	var text strings.Builder
	text.WriteString(oneEngine + "queues:\n")
	for i := range 100_000 {
		fmt.Fprintf(&text, "  shop%d.orders: {member: ME1, max-depth: 1000}\n", i)
	}
	return mustParse(t, text.String())
}

func TestSuggestionAmongManyQueues(t *testing.T) {
	_, err := resolve(manyQueues(t), "Shop54321.order")
	wantError(t, err, `unknown destination "Shop54321.order" on bus Bus1; did you mean "shop54321.orders"?`)
}

func BenchmarkResolve(b *testing.B) {
	bus := manyQueues(b)
	for name, address := range map[string]string{"known": "shop54321.orders", "unknown": "shop54321.ordres"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = resolve(bus, address)
			}
		})
	}
}
