package topology

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var modelMistakeCases = []struct{ name, text, want string }{
	{"clusters", twoEngines + `clusters:
  both:
    - ME1
    - ME3
    - ME1
  ME2: [ME1]
  none: []
  pair: [ME1, ME2]
queues:
  A: {member: pair, strict-order: true}
  B: {member: piar, priority: 10}
subscription-home: pair
`, `f:8: clusters.both: "ME3" is not an engine of this bus; did you mean "ME1"?
f:9: clusters.both: "ME1" is in the list twice; keep one
f:10: clusters.ME2: an engine has the same name; rename one
f:11: clusters.none: the list is empty; fill it in or remove the key
f:14: queues.A.member: "pair" has 2 engines, and "strict-order" cannot hold across them; name one engine
f:15: queues.B.member: "piar" is not an engine or a cluster of this bus; did you mean "pair"?
f:15: queues.B.priority: "10" is not a priority; use 0 to 9, of which 9 goes first
f:16: subscription-home: "pair" is not an engine of this bus; expected ME1 or ME2`},
	{"aliases", oneEngine + `queues: {orders: {exception: same}, B: {exception: a}}
aliases:
  a: {target: b@Gone}
  b@Gone: {target: a}
  c: {target: d}
  d: {target: ordres}
  e: {target: Q@Bus9}
  same: {target: orders}
  same@Bus1: {target: orders}
  f: {}
  g: {target: "orders?reliability=as-destination"}
  h: {target: _QME1_ff}
  "i*": {target: orders}
  j@: {target: orders}
  _Pk: {target: orders}
  Default.Topic.Space: {target: orders}
`, `f:3: queues.orders.exception: "same" is the queue itself; name another, or remove the key to use the engine's own
f:5: aliases.a.target: the aliases lead in a circle (a to b@Gone to a); give one of them another target
f:6: aliases.b@Gone.target: the aliases lead in a circle (b@Gone to a to b@Gone); give one of them another target
f:7: aliases.c.target: c to d to ordres leads nowhere: unknown destination "ordres" on bus Bus1; did you mean "orders"?
f:8: aliases.d.target: d to ordres leads nowhere: unknown destination "ordres" on bus Bus1; did you mean "orders"?
f:9: aliases.e.target: e to Q@Bus9 leads nowhere: unknown bus "Bus9": it is not among the foreign-buses of Bus1; did you mean "Bus1"?
f:11: aliases.same@Bus1: it is the same name as "same" on line 10; keep one
f:12: aliases.f: "target" is missing; add a line like "target: Q1@Bus2"
f:13: aliases.g.target: "orders?reliability=as-destination" has an option; remove it, and use the alias's own keys, such as "default-reliability"
f:14: aliases.h.target: "_QME1_ff" is a temporary destination; name one that lasts
f:15: aliases: "i*" is a pattern, which only a queue or a foreign bus may be; write each name out
f:16: aliases: "j@" has no valid bus name after its last "@"; write it like "Q1@Bus2"
f:17: aliases: "_Pk" starts with _P, which is reserved; choose another name
f:18: aliases.Default.Topic.Space: every bus has a topic space of this name; choose another for the alias`},
	{"foreign buses and destinations", oneEngine + `topic-spaces: {prices: {}}
foreign-buses:
  Bus2: {link: {gateway: ME1}, subscribe-to: {price: rates}}
  Bus3: {via: Bus2, subscribe-to: {prices: rates}}
  "shop*": {link: {gateway: ME1, remote: 127.0.0.1:1}, subscribe-to: [prices]}
  Till: {via: "shop*"}
  "hub*": {via: hub1}
foreign-destinations:
  Q1: {}
  Q1@Tilk: {}
  Q1@shop4: {default-reliability: assured-persistent, max-reliability: reliable-persistent}
`, `f:5: foreign-buses.Bus2.subscribe-to.price: "price" is not a topic space of this bus; did you mean "prices"?
f:6: foreign-buses.Bus3.subscribe-to: this needs a "link"; subscribe to the next bus on the way, and have it subscribe in turn
f:7: foreign-buses.shop*.link.remote: the buses that match a pattern dial in; remove the key, or name this bus in full
f:7: foreign-buses.shop*.subscribe-to: found a list instead of names; write each as "NAME: VALUE"
f:8: foreign-buses.Till.via: "shop*" is a pattern; name one bus
f:9: foreign-buses.hub*.via: "hub1" leads in a circle (hub* via hub1); give one of them a "link"
f:11: foreign-destinations.Q1: "Q1" names no foreign bus; write it like "Q1@Bus2"
f:12: foreign-destinations.Q1@Tilk: "Tilk" is not a foreign bus of this bus; did you mean "Till"?
f:13: foreign-destinations.Q1@shop4.default-reliability: "assured-persistent" is above max-reliability, reliable-persistent; lower the one or raise the other`},
	{"mediations", twoEngines + `clusters: {pair: [ME1, ME2]}
queues: {A: &q {member: ME1}, B: *q, C: *q, D: *q, "x*": *q, orders: {<<: *q, strict-order: true}}
mediations:
  ordres: {external: true}
  "x*": {external: true}
  orders: {member: pair, external: true, selector: a = 1}
  A: {}
  B: {external: true, steps: [{drop: "true"}]}
  C: {steps: {drop: "true"}}
  D:
    steps:
      - {drop: "true", route: "''"}
      - selector: a = 1
      - dorp: "true"
      - set: {}
`, `f:8: mediations.ordres: "ordres" is not a declared queue or topic space of this bus; did you mean "orders"?
f:9: mediations.x*: "x*" is a pattern; declare and mediate each queue by name
f:10: mediations.orders.member: "pair" has 2 engines, and "strict-order" cannot hold across them; name one engine
f:10: mediations.orders.selector: an external mediation gets every message; remove the key, and let the program choose
f:11: mediations.A: it does nothing; add "steps", or "external: true"
f:12: mediations.B: it has both "steps" and "external: true"; keep one
f:13: mediations.C.steps: found the key "drop" instead of a list; start each item with "- "
f:16: mediations.D.steps.1: the step has "drop" and "route"; give each a step of its own, starting with "-"
f:17: mediations.D.steps.2: the step does nothing; add "drop", "set", "body" or "route"
f:18: mediations.D.steps.3: unknown key "dorp"; did you mean "drop"?
f:19: mediations.D.steps.4.set: the value is empty; fill it in or remove the key`},
}

func TestMistakesInTheModel(t *testing.T) {
	for _, c := range modelMistakeCases {
		t.Run(c.name, func(t *testing.T) {
			_, err := Parse("f", []byte(c.text))
			wantError(t, err, c.want)
		})
	}
}

func TestEachExpressionMistakeHasItsOwnLine(t *testing.T) {
	_, err := Parse("f", []byte(oneEngine+`queues: {Q: {}}
mediations:
  Q:
    selector: a =
    steps:
      - {}
      - selector: a = 1) OR (b = 2
        drop: 1 +
      - set:
          good: "1"
          bad: nothing
      - body: (
      - route: "1"
`))
	var got []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		got = append(got, strings.Join(strings.Fields(line)[:2], " "))
	}
	want := []string{
		"f:6: mediations.Q.selector:", "f:8: mediations.Q.steps.1:", "f:9: mediations.Q.steps.2.selector:",
		"f:10: mediations.Q.steps.2.drop:", "f:13: mediations.Q.steps.3.set.bad:", "f:14: mediations.Q.steps.4.body:",
		"f:15: mediations.Q.steps.5.route:",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%v\nwant mistakes at %q", err, want)
	}
}

func TestAliasChainsAreBounded(t *testing.T) {
	text := oneEngine + "queues: {a0: {}}\naliases:\n"
	for i := range maxAliasChain {
		text += fmt.Sprintf("  a%d: {target: a%d}\n", i+1, i)
	}
	if r := mustResolve(t, mustParse(t, text), fmt.Sprint("a", maxAliasChain)); r.Destination != "a0" {
		t.Errorf("got %+v", r)
	}
	_, err := Parse("f", fmt.Appendf([]byte(text), "  last: {target: a%d}\n", maxAliasChain))
	if err == nil || !strings.Contains(err.Error(), "aliases.last.target: the chain has more than 32 aliases") {
		t.Errorf("got %v", err)
	}
}

func TestPatternsMappingsAndAliasesMustAgree(t *testing.T) {
	bus := func(name string, port int, rest string) string {
		return fmt.Sprintf("{bus: %s, engines: {G: {address: 127.0.0.1:%d}}, topic-spaces: {prices: {}}, %s}", name, port, rest)
	}
	const dialsHub = "Hub: {link: {gateway: G, remote: 127.0.0.1:1}}"
	hub := bus("Hub", 1, `foreign-buses: {"shop*": {link: {gateway: G}, subscribe-to: {prices: prices}}}`)
	shop := func(n int) string {
		return bus(fmt.Sprint("shop", n), 10+n, `foreign-buses: {`+dialsHub+`, "*": {via: Hub}}`)
	}
	for _, c := range []struct {
		name  string
		files []string
		want  string
	}{
		{"a hub, its sites and a stranger", []string{hub, shop(1), shop(2), bus("Other", 2, "")}, ""},
		{"a site that waits", []string{hub, bus("shop1", 2, "foreign-buses: {Hub: {link: {gateway: G}}}")},
			`b.yaml:1: foreign-buses.Hub.link: neither end has a "remote", so neither dials; add "remote: 127.0.0.1:1"`},
		{"a site that does not match", []string{hub, bus("Depot", 2, "foreign-buses: {"+dialsHub+"}")},
			"b.yaml:1: foreign-buses.Hub.link: Hub (a.yaml:1) has no link to Depot; declare both ends"},
		{"a site that never dials", []string{hub, strings.Replace(shop(1), `"*"`, "shop2", 1), bus("shop2", 2, "")},
			"b.yaml:1: foreign-buses.shop2.via: messages for shop2 would wait at Hub, because shop2 (c.yaml:1) has no link to it; declare one"},
		{"a space that is not there", []string{hub, strings.Replace(shop(1), "prices", "price", 1)},
			`a.yaml:1: foreign-buses.shop*.subscribe-to.prices: "prices" is not a topic space of shop1 (b.yaml:1); did you mean "price"?`},
		{"a bus that only aliases know", []string{
			strings.Replace(hub, "foreign-buses", "aliases: {news@Old: {target: prices}}, foreign-buses", 1),
			strings.Replace(shop(1), `"*"`, "Old", 1),
		}, ""},
		{"aliases in a circle", []string{
			strings.Replace(hub, "foreign-buses", "aliases: {a: {target: b@shop1}}, foreign-buses", 1),
			strings.Replace(shop(1), "foreign-buses", "aliases: {b: {target: a@Hub}, c: {target: b}}, foreign-buses", 1),
		}, `a.yaml:1: aliases.a.target: messages for "a" would go in a circle between buses (a@Hub to b@shop1 to a@Hub); change one alias
b.yaml:1: aliases.b.target: messages for "b" would go in a circle between buses (b@shop1 to a@Hub to b@shop1); change one alias`},
	} {
		t.Run(c.name, func(t *testing.T) {
			paths := writeFiles(t, c.files...)
			_, err := Check(paths)
			wantError(t, err, c.want)
			_, err = Load(paths, nil)
			wantError(t, err, "")
		})
	}
}
