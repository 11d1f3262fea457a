package topology

import (
	"slices"
	"strings"
	"testing"
)

const mqBus = `
bus: BRIDGE
engines:
  ME1: {address: 127.0.0.1:1}
  an-engine-whose-name-is-far-too-long-for-any-queue-manager: {address: 127.0.0.1:2}
foreign-buses:
  QM1: {mq-link: {gateway: ME1, virtual-queue-manager: VQM, sender: {channel: TO.QM1, remote: 127.0.0.1:1414}}}
  QM/2%: {mq-link: {gateway: ME1, sender: {channel: TO.QM2, remote: 127.0.0.1:1415}}}
  QM3: {via: QM1}
  IN: {mq-link: {gateway: ME1, receiver: {channel: FROM.IN, listen: 127.0.0.1:5558}}}
aliases:
  PAY@QM4: {target: PAY@QM4@QM1, mq-rfh2: true}
`

func TestAnMQTargetIsSplitAtItsLastAt(t *testing.T) {
	bus := mustParse(t, mqBus)
	for address, want := range map[string]MQName{
		"Q@QM1": {"Q", "QM1"}, "Q@QM3": {"Q", "QM3"}, "Q@QM9@QM1": {"Q", "QM9"}, "PAY@QM4": {"PAY", "QM4"},
		"A%2FB%25@QM%2F2%25": {"A/B%", "QM/2%"},

		"a-b@QM1": {}, "A@B@C@QM1": {}, "@B@QM1": {}, "A/B@QM1": {}, "Q@QM1/topic": {}, "Q@IN": {}, strings.Repeat("Q", 49) + "@QM1": {},
	} {
		a, err := ParseAddress(address)
		var r Route
		if err == nil {
			r, err = bus.Resolve(a)
		}
		var got MQName
		if err == nil {
			got, err = MQTarget(r.Destination, r.Bus)
		}
		if got != want || r.RFH2 != (address == "PAY@QM4") {
			t.Errorf("%s is %+v (%v) with mq-rfh2 %v; want %+v", address, got, err, r.RFH2, want)
		}
	}
}

func TestAReplyToIsWholeOrRefused(t *testing.T) {
	bus := mustParse(t, mqBus)
	fits := strings.Repeat("R", 44)
	temporary := TemporaryQueue(bus.Engines[1].Name, "0123456789abcdef")
	for address, want := range map[string]MQName{
		"replies": {"replies", "VQM"}, "replies@BRIDGE": {"replies", "VQM"}, "R@Bus2": {"R", "Bus2"}, temporary: {temporary, "VQM"},
		"R@QMA@QM1": {"R", "QMA"}, "R@QM3": {"R", "QM3"},
		MQReplyAddress(MQName{"R/1", "QMA"}, "QM/2%"): {"R/1@QMA", "QM/2%"},
		MQReplyAddress(MQName{fits, "QMA"}, "IN"):     {fits + "@QMA", "IN"},

		MQReplyAddress(MQName{fits + "R", "QMA"}, "IN"): {}, "my-replies": {}, "R@my-bus": {}, "prices/fx": {},
	} {
		got, err := bus.MQReplyTo(address, bus.Link("QM1"))
		if (err != nil) != (want == MQName{}) || err == nil && got != want {
			t.Errorf("%s is %+v (%v); want %+v", address, got, err, want)
		}
	}
	if r, err := bus.ResolveFinal("", temporary); err != nil || r.Owner != bus.Engines[1].Name {
		t.Errorf("%s resolves to %+v (%v)", temporary, r, err)
	}
}

func TestBusesBeyondALink(t *testing.T) {
	bus := mustParse(t, mqBus)
	for link, want := range map[string][]string{"QM1": {"IN", "QM/2%"}, "IN": {"QM/2%", "QM1", "QM3", "QM4"}} {
		if got := bus.BusesBeyond(bus.Link(link)); !slices.Equal(got, want) {
			t.Errorf("beyond %s are %q; want %q", link, got, want)
		}
	}
}

func TestMistakesInMQLinks(t *testing.T) {
	const sender = "sender: {channel: S, remote: 127.0.0.1:1414}"
	for entries, want := range map[string]string{
		"QM1: {mq-link: {gateway: ME1}}":                                                              "it has no channel",
		"QM-1: {mq-link: {gateway: ME1, " + sender + "}}":                                             `"QM-1" is no name for an MQ queue manager`,
		"QM*: {mq-link: {gateway: ME1, " + sender + "}}":                                              "name this bus in full",
		"QM1: {mq-link: {gateway: ME1, " + sender + "}}\n  QM-3: {via: QM1}":                          "reached through the MQ link to QM1",
		"QM1: {mq-link: {gateway: ME1, virtual-queue-manager: QM1, " + sender + "}}":                  "has the name of the foreign bus",
		"QM1: {mq-link: {gateway: ME1, ccsid: 1200, " + sender + "}}":                                 "is not a CCSID",
		"QM1: {mq-link: {gateway: ME1, heartbeat: 1500ms, " + sender + "}}":                           "whole seconds",
		"QM1: {mq-link: {gateway: ME1, receiver: {channel: TWENTY.ONE.CHARACTERS, listen: ':0'}}}":    "is no name for an MQ channel",
		"QM1: {mq-link: {gateway: ME1, receiver: {channel: R, listen: 0.0.0.0:5558}}}":                "beyond loopback",
		"QM1: {mq-link: {gateway: ME1, receiver: {channel: R, listen: 127.0.0.1:5672}}}":              "already taken",
		"QM1: {mq-link: {gateway: ME1, " + sender + "}}\naliases: {pay: {target: a-b@QM1}}":           `"a-b" is no name for an MQ queue`,
		"QM1: {mq-link: {gateway: ME1, " + sender + "}}\nforeign-destinations: {Q@a-b@QM1: {}}":       `"a-b" is no name for an MQ queue manager`,
		"QM1: {mq-link: {gateway: ME1, " + sender + "}, subscribe-to: {Default.Topic.Space: prices}}": "another Busway bus",
		"B/2: {link: {gateway: ME1}}":                                                                 "only an MQ queue manager",
	} {
		_, err := Parse("f", []byte("bus: B\nengines: {ME1: {address: 127.0.0.1:5672}}\nforeign-buses:\n  "+entries))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v; want %q", entries, err, want)
		}
	}
}
