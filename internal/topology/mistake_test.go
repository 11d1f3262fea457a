package topology

import "testing"

var mistakeCases = []struct{ name, text, want string }{
	{"empty file", `# nothing
`,
		`f: the file describes no bus; start it with "bus: NAME" and "engines:"`},
	{"not a mapping", `- bus: Bus1
`,
		`f:1: found a list instead of keys; expected aliases, bus, clusters, engines, foreign-buses, foreign-destinations, history, idle-timeout, insecure, mediations, queues, roles, subscription-home, tls, topic-spaces or users`},
	{"nothing required", `insecure: true
`,
		`f:1: "bus" is missing; add a line like "bus: Bus1"
f:1: "engines" is missing; add a line like "engines: {ME1: {address: 127.0.0.1:5672}}"`},
	{"no engines", `bus: Bus1
engines:
queues: {Q: {member: ME1}}
`,
		`f:2: engines: there must be at least one, like {ME1: {address: 127.0.0.1:5672}}`},
	{"misspelt keys", `Bus: Bus1
engines:
  ME1: {adress: 127.0.0.1:1}
  ME2: {address:127.0.0.1:2}
  ME3:
queues: {Q: {member: ME1, MAX_DEPTH: 1, colour: red}}
`,
		`f:1: unknown key "Bus"; did you mean "bus"?
f:3: engines.ME1: unknown key "adress"; did you mean "address"?
f:4: engines.ME2: unknown key "address:127.0.0.1:2"; put a space after the colon
f:5: engines.ME3: "address" is missing; add a line like "address: 127.0.0.1:5672"
f:6: queues.Q: unknown key "MAX_DEPTH"; did you mean "max-depth"?
f:6: queues.Q: unknown key "colour"; expected deduplicate, default-reliability, exception, max-bytes, max-deliveries, max-depth, max-reliability, member, mq-rfh2, on-failure, priority, producer-override, receive-allowed, redelivery-delays, send-allowed or strict-order`},
	{"wrong shapes", `bus: [Bus1]
engines: {ME1: 127.0.0.1:1}
queues: [Q1, Q2]
foreign-buses: {Bus2: {via: {bus: Bus3}}, [a]: {}}
`,
		`f:1: bus: found a list instead of a single value
f:2: engines.ME1: found "127.0.0.1:1" instead of keys; expected address, admin, draining, listen, max-client-memory, max-memory, store or user
f:3: queues: found a list instead of names; write each as "NAME:", with its keys indented below
f:4: foreign-buses.Bus2.via: found the key "bus" instead of a single value
f:4: foreign-buses: found a list instead of a key`},
	{"empty values", oneEngine + `queues:
  Q:
    member:
    exception: ""
    redelivery-delays: []
foreign-buses:
  Bus2:
  Bus3: {link: }
`,
		`f:5: queues.Q.member: the value is empty; fill it in or remove the key
f:6: queues.Q.exception: the value is empty; fill it in or remove the key
f:7: queues.Q.redelivery-delays: the list is empty; fill it in or remove the key
f:9: foreign-buses.Bus2: there is no way to it; add "link", "mq-link", "amqp-link", or "via" with another foreign bus
f:10: foreign-buses.Bus3.link: "gateway" is missing; add a line like "gateway: ME1"`},
	{"bad values", oneEngine + `insecure: maybe
idle-timeout: 30
queues:
  Q:
    max-depth: 1,000
    max-bytes: 1,5GiB
    max-deliveries: 99999999999999999999
    redelivery-delays:
      - 1s
      - 2 days
    default-reliability: asured-persistent
    max-reliability: high
`,
		`f:3: insecure: "maybe" is neither true nor false
f:4: idle-timeout: "30" is not a duration; write it like 500ms, 30s, 5m or 1h30m
f:7: queues.Q.max-depth: "1,000" is not a whole number; write digits only, such as 10000
f:8: queues.Q.max-bytes: "1,5GiB" is not a size; write it like 4096, 512KiB, 64MiB or 1.5GiB
f:9: queues.Q.max-deliveries: "99999999999999999999" is too large
f:12: queues.Q.redelivery-delays: "2 days" is not a duration; write it like 500ms, 30s, 5m or 1h30m
f:13: queues.Q.default-reliability: "asured-persistent" is not a reliability level; did you mean "assured-persistent"?
f:14: queues.Q.max-reliability: "high" is not a reliability level; expected assured-persistent, best-effort-nonpersistent, express-nonpersistent, reliable-nonpersistent or reliable-persistent`},
	{"out of bounds", `bus: Bus1
idle-timeout: 25h
engines: {ME1: {address: 127.0.0.1:1, max-memory: 64}}
queues: {Q: {max-depth: 0, max-deliveries: 0, redelivery-delays: -1s}}
`,
		`f:2: idle-timeout: "25h" is too large; use at most 24h
f:3: engines.ME1.max-memory: "64" is too small; use at least 1MiB
f:4: queues.Q.max-depth: "0" is too small; use at least 1, or leave the key out for no limit
f:4: queues.Q.max-deliveries: "0" is too small; use at least 1
f:4: queues.Q.redelivery-delays: "-1s" is too small; use at least 0s`},
	{"default above maximum", oneEngine + `queues: {Q: {default-reliability: assured-persistent, max-reliability: reliable-persistent}}
`,
		`f:3: queues.Q.default-reliability: "assured-persistent" is above max-reliability, reliable-persistent; lower the one or raise the other`},
	{"bad names", `bus: ../up
engines: {"a:b": {address: 127.0.0.1:1}}
queues:
  _Qx:
  _SYSTEM.*:
  Q1@Bus2:
  "a\nb":
  ${NAME}:
`,
		`f:1: bus: "../up" is not a valid name; use up to 64 of A-Z, a-z, 0-9, ".", "_" and "-", starting with a letter or digit
f:2: engines: "a:b" is not a valid name; use up to 64 of A-Z, a-z, 0-9, ".", "_" and "-", starting with a letter or digit
f:4: queues: "_Qx" starts with _Q, which is reserved; choose another name
f:5: queues: "_SYSTEM.*" starts with _SYSTEM, which is reserved; choose another name
f:6: queues: "Q1@Bus2" has an "@"; a destination is declared by its own bus, without the bus's name
f:7: queues: "a\nb" is not a valid name; use 1 to 255 bytes, with no control characters and no space at either end
f:8: queues: "${NAME}" has a ${NAME}, which only a value may have; write the name out`},
	{"duplicates", twoEngines + `  me1: {address: 127.0.0.1:3}
  ME2: {address: 127.0.0.1:4}
bus: Bus2
`,
		`f:5: engines.me1: the name differs only in case from "ME1", so the two could share a store's folder; rename one
f:6: engines: "ME2" is already on line 4; keep one
f:7: "bus" is already on line 1; put a line "---" between two buses`},
	{"the same bus twice", oneEngine + `---
bus: bus1
engines: {ME1: {address: 127.0.0.1:1}}
`,
		`f:4: bus: "bus1" is already described at f:1; each bus has one document and its own name`},
	{"bad endpoints", `bus: Bus1
engines:
  A: {address: 5672}
  B: {address: "amqp://localhost:1"}
  C: {address: 127.0.0.1:65536}
  D: {address: 127.0.1:1}
  E: {address: [127.0.0.1:1, 127.0.0.1:2]}
  F: {address: 127.0.0.1:0}
`,
		`f:3: engines.A.address: "5672" is not host:port; write it like 127.0.0.1:5672, mq.example.com:5672 or "[::1]:5672"
f:4: engines.B.address: "amqp://localhost:1" is not host:port; leave out the "amqp://"
f:5: engines.C.address: "127.0.0.1:65536" has no valid port; use a number up to 65535
f:6: engines.D.address: "127.0.1:1" is not host:port; write it like 127.0.0.1:5672, mq.example.com:5672 or "[::1]:5672"
f:7: engines.E.address: a list of addresses needs "store", for the standbys to share; add one, or give one address
f:8: engines.F.address: "127.0.0.1:0" has port 0, where the other engines cannot find it; choose a port`},
	{"shared ports", twoEngines + `  ME3: {address: localhost:5672}
  ME4: {address: 127.0.0.1:4, admin: 127.0.0.1:4}
  ME5: {address: 127.0.0.1:5, listen: 0.0.0.0:5673}
insecure: true
`,
		`f:5: engines.ME3.address: "localhost:5672" is also the address of ME1; give each engine its own
f:6: engines.ME4.admin: "127.0.0.1:4" is already taken by engines.ME4.address; choose another port
f:7: engines.ME5.listen: "0.0.0.0:5673" is already taken by engines.ME2.address; choose another port`},
	{"beyond loopback", `bus: Bus1
engines:
  A: {address: a.example.com:1}
  B: {address: b.example.com:1, listen: "[::1]:1", admin: ":2"}
`,
		`f:3: engines.A.address: "a.example.com:1" is beyond loopback, and open to anyone; use 127.0.0.1, give the bus "tls" and "roles", or put "insecure: true" at the top of its document
f:4: engines.B.admin: ":2" is beyond loopback, and open to anyone; use 127.0.0.1, give the bus "tls" and "roles", or put "insecure: true" at the top of its document`},
	{"members", twoEngines + `queues:
  A:
  B: {member: me2}
  C: {member: workers}
  D: {membr: ME1}
`,
		`f:6: queues.A: "member" is missing, and the bus has several engines; add a line like "member: ME1"
f:7: queues.B.member: "me2" is not an engine of this bus; did you mean "ME2"?
f:8: queues.C.member: "workers" is not an engine of this bus; expected ME1 or ME2
f:9: queues.D: unknown key "membr"; did you mean "member"?`},
	{"exception destinations", oneEngine + `queues:
  failed: {exception: failed}
  A: {exception: faild}
  B: {exception: B@Elsewhere}
  C: {exception: _QME1_1}
  D: {exception: "failed?reliability=as-destination"}
  E: {exception: "@"}
  x.*: {exception: x.failed}
foreign-buses: {Bus2: {link: {gateway: ME1, exception: lost}}}
`,
		`f:4: queues.failed.exception: "failed" is the queue itself; name another, or remove the key to use the engine's own
f:5: queues.A.exception: "faild" is not a queue of this bus; did you mean "failed"?
f:6: queues.B.exception: unknown bus "Elsewhere": it is not among the foreign-buses of Bus1
f:7: queues.C.exception: "_QME1_1" is a temporary queue; name one that lasts
f:8: queues.D.exception: "failed?reliability=as-destination" has an option, but a failed message keeps its reliability; remove the option
f:9: queues.E.exception: bad address "@": no bus follows the "@"
f:10: queues.x.*.exception: "x.failed" matches this pattern, so it would be its own exception destination; declare it under queues
f:11: foreign-buses.Bus2.link.exception: "lost" is not a queue of this bus; declare it under queues`},
	{"exception destinations that are not queues", oneEngine + `queues:
  A: {exception: prices}
  B: {exception: a/b}
  C: {exception: "topic://"}
  D: {exception: _TME1_1}
topic-spaces:
  prices: {exception: lost}
foreign-buses: {Bus2: {link: {gateway: ME1, exception: rates@Bus2/fx}}}
`,
		`f:4: queues.A.exception: "prices" is a topic space; name a queue
f:5: queues.B.exception: "a/b" is a topic; name a queue, with %2F for any "/" in its name
f:6: queues.C.exception: "topic://" is a topic; name a queue, with %2F for any "/" in its name
f:7: queues.D.exception: "_TME1_1" is a topic space; name a queue
f:9: topic-spaces.prices.exception: "lost" is not a queue of this bus; declare it under queues
f:10: foreign-buses.Bus2.link.exception: "rates@Bus2/fx" is a topic; name a queue, with %2F for any "/" in its name`},
	{"topic spaces", oneEngine + `queues: {orders: , Default.Topic.Space: }
topic-spaces:
  orders:
  news.*:
  _Tx:
  A: {member: ME1, send-allowed: false}
  B: {when-full: drop, default-reliability: assured-persistent, max-reliability: reliable-persistent}
subscription-home: ME2
`,
		`f:3: queues.Default.Topic.Space: every bus has a topic space of this name; choose another for the queue
f:5: topic-spaces.orders: the queue on line 3 has the same name; rename one
f:6: topic-spaces: "news.*" is a pattern, which only a queue may be; name each topic space
f:7: topic-spaces: "_Tx" starts with _T, which is reserved; choose another name
f:8: topic-spaces.A: unknown key "member"; expected default-reliability, exception, max-bytes, max-deliveries, max-depth, max-reliability, mq-rfh2, on-failure, priority, producer-override, receive-allowed, redelivery-delays, send-allowed, strict-order or when-full
f:9: topic-spaces.B.when-full: "drop" is not one of the choices; expected block or exception
f:9: topic-spaces.B.default-reliability: "assured-persistent" is above max-reliability, reliable-persistent; lower the one or raise the other
f:10: subscription-home: "ME2" is not an engine of this bus; did you mean "ME1"?`},
	{"failures and duplicates", oneEngine + `queues:
  A: {on-failure: blok, deduplicate: true}
  B: {deduplicate: {window: 0s, key: "id "}}
foreign-buses: {Bus2: {link: {gateway: ME1, on-failure: retry}}}
`,
		`f:4: queues.A.on-failure: "blok" is not one of the choices; did you mean "block"?
f:4: queues.A.deduplicate: found "true" instead of keys; expected key or window
f:5: queues.B.deduplicate.window: "0s" is too small; use at least 1ms
f:5: queues.B.deduplicate.key: "id " is not a property's name; use no control characters and no space at either end
f:6: foreign-buses.Bus2.link.on-failure: "retry" is not one of the choices; expected block or exception`},
	{"links", oneEngine + `foreign-buses:
  Bus1: {link: {gateway: ME1}}
  Bus2: {link: {gateway: ME7}, via: Bus1}
  Bus3: {link: {gateway: ME1, remote: [":1", localhost:5672]}}
`,
		`f:4: foreign-buses.Bus1: "Bus1" is this bus's own name; list only other buses here
f:5: foreign-buses.Bus2: it has both "link" and "via"; keep one
f:5: foreign-buses.Bus2.link.gateway: "ME7" is not an engine of this bus; did you mean "ME1"?
f:6: foreign-buses.Bus3.link.remote: ":1" cannot be dialled; give the host and port of the other bus's gateway
f:6: foreign-buses.Bus3.link.remote: "localhost:5672" is this bus's own engine ME1; give the address of the other bus's gateway`},
	{"via", oneEngine + `foreign-buses:
  A: {via: B}
  B: {via: C}
  C: {via: B}
  Self: {via: Self}
  D: {via: self}
  E: {via: Nowhere}
queues: {Q: {exception: Q@A}}
`,
		`f:6: foreign-buses.C.via: "B" leads in a circle (B via C via B); give one of them a "link"
f:7: foreign-buses.Self.via: "Self" leads in a circle (Self via Self); give one of them a "link"
f:8: foreign-buses.D.via: "self" is not a foreign bus of this bus; did you mean "Self"?
f:9: foreign-buses.E.via: "Nowhere" is not a foreign bus of this bus; declare it under foreign-buses`},
	{"variables", oneEngine + `queues:
  Q:
    member: ${TEST_UNSET}
    max-depth: ${TEST_WORD}
    max-bytes: ${TEST_EMPTY}
    exception: ${TEST_WORD:-x}
    max-deliveries: !env N
`,
		`f:5: queues.Q.member: ${TEST_UNSET} is not set; set it in the environment, or write the value here
f:6: queues.Q.max-depth: "many" (from "${TEST_WORD}") is not a whole number; write digits only, such as 10000
f:7: queues.Q.max-bytes: "" (from "${TEST_EMPTY}") is empty
f:8: queues.Q.exception: "${TEST_WORD:-x}" is not a variable; write ${NAME}, with letters, digits and underscores only
f:9: queues.Q.max-deliveries: YAML tags such as "!env" are not supported; put the value in quotes, or use ${NAME}
f:9: queues.Q.max-deliveries: "N" is not a whole number; write digits only, such as 10000`},
	{"anchors", oneEngine + `queues:
  A: &a {max-depth: lots}
  B: *a
  C: {<<: a}
`,
		`f:4: queues.A.max-depth: "lots" is not a whole number; write digits only, such as 10000
f:6: queues.C: "<<" merges keys, but found "a"; write "<<: *anchor"`},
	{"tab", twoEngines + "\tME3: {address: 127.0.0.1:3}\n",
		`f:5: "ME3: {address: 127.0.0.1:3}" is not valid YAML (found character that cannot start any token); indent with spaces, not tabs`},
	{"pasted from Markdown", "```yaml\n" + twoEngines + "```\n",
		"f:1: \"```yaml\" is not valid YAML (found character that cannot start any token); remove the lines of backticks, which are Markdown"},
	{"indentation", twoEngines + `queues:
  A:
    member: ME1
  B:
    member: ME1
   max-depth: 1
  C: {member: ME1}
`,
		`f:10: "max-depth: 1" is not valid YAML (did not find expected key); check the indentation, colons, brackets and quotes here and just above`},
	{"unclosed brace", oneEngine + `queues:
  A: {member: ME1
  B: {member: ME1}
`,
		`f:4: "A: {member: ME1" is not valid YAML (did not find expected ',' or '}'); check the indentation, colons, brackets and quotes here and just above`},
	{"bare variable in braces", oneEngine + `queues:
  A: {member: ${M}}
`,
		`f:4: "A: {member: ${M}}" is not valid YAML (did not find expected ',' or '}'); inside {} or [], put "${NAME}" in quotes`},
	{"bare star", oneEngine + `queues:
  *: {}
`,
		`f:4: "*: {}" is not valid YAML (did not find expected alphabetic or numeric character); put a pattern that starts with * in quotes`},
	{"bare IPv6 address", twoEngines + `  ME3:
    address: [::1]:5672
`,
		`f:6: "address: [::1]:5672" is not valid YAML (did not find expected node content); put an IPv6 address in quotes`},
	{"unknown anchor", oneEngine + `queues:
  A: *limits
  B:
`,
		`f:4: "A: *limits" is not valid YAML (unknown anchor 'limits' referenced); check the indentation, colons, brackets and quotes here and just above`},
	{"no-break space", "# a\u00a0comment\nbus:\u00a0Bus1\nengines:\n",
		`f:2: the line has a no-break space (U+00A0); use plain spaces`},
	{"Latin-1", oneEngine + "# caf\xe9\nqueues:\n",
		`f:3: "# caf\xe9" is not UTF-8; save the file as UTF-8`},
	{"a mistake, then bad syntax", oneEngine + `queus:
---
bus: "Bus2
`,
		`f:3: unknown key "queus"; did you mean "queues"?
f:5: "bus: \"Bus2" is not valid YAML (found unexpected end of stream); check the indentation, colons, brackets and quotes here and just above`},
}

func TestMistakes(t *testing.T) {
	t.Setenv("TEST_WORD", "many")
	t.Setenv("TEST_EMPTY", "")
	for _, c := range mistakeCases {
		t.Run(c.name, func(t *testing.T) {
			_, err := Parse("f", []byte(c.text))
			wantError(t, err, c.want)
		})
	}
}
