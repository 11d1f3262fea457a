package admin

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"busway/internal/admin/api"
	"busway/internal/topology"
)

func explainAt(t *testing.T, engineName, address string, markedTopic bool) api.Route {
	t.Helper()
	buses, err := topology.Parse("bus.yaml", []byte(`bus: Bus1
engines: {ME1: {address: 127.0.0.1:1}, ME2: {address: 127.0.0.1:2}, ME3: {address: 127.0.0.1:3}}
clusters: {workers: [ME1, ME2]}
queues: {work: {member: workers}, orders: {member: workers}, closed: {member: ME1, send-allowed: false}}
mediations: {orders: {member: ME3, external: true}}
aliases: {billing: {target: invoices, priority: 9}, invoices: {target: Q1@Bus4}, jobs: {target: work}}
foreign-destinations: {Q1@Bus4: {priority: 1, producer-override: false}}
foreign-buses:
  Bus2: {link: {gateway: ME2}}
  Bus3: {via: Bus2}
  Bus4: {via: Bus3, defaults: {max-reliability: reliable-persistent}}`))
	if err != nil {
		t.Fatal(err)
	}
	return explainRoute(buses[0], engineName, address, markedTopic)
}

func TestRouteExplainsEachStep(t *testing.T) {
	want := api.Route{
		Address: "billing", Bus: "Bus1", Engine: "ME1",
		Aliases:     []api.Alias{{Name: "billing", Target: "invoices"}, {Name: "invoices", Target: "Q1@Bus4"}},
		Destination: &api.Destination{Name: "Q1", Bus: "Bus4", Kind: "foreign", Definition: "foreign-destinations.Q1@Bus4"},
		Attributes: []api.Attribute{
			{Key: "default-reliability", Value: "reliable-persistent", From: "foreign-buses.Bus4.defaults"},
			{Key: "max-reliability", Value: "reliable-persistent", From: "foreign-buses.Bus4.defaults"},
			{Key: "producer-override", Value: "false", From: "foreign-destinations.Q1@Bus4"},
			{Key: "priority", Value: "9", From: "aliases.billing"},
			{Key: "send-allowed", Value: "true", From: "default"},
			{Key: "receive-allowed", Value: "true", From: "default"},
		},
		Via: []string{"Bus3", "Bus2"}, NextHop: "Bus2", Gateway: "ME2",
		Points: []api.Stage{{Kind: "link-transmitter", Destination: "Bus2", Engines: []string{"ME1"}, Note: "through the gateway ME2"}},
	}
	if got := explainAt(t, "ME1", "billing", false); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestRouteListsThePointsFromTheAnsweringEngine(t *testing.T) {
	for _, c := range []struct{ engine, address, want string }{
		{"ME2", "work", "queue[ME2]"},
		{"ME3", "work", "remote-queue[ME3] queue[ME1 ME2]"},
		{"ME1", "orders", "remote-mediation[ME1] mediation[ME3] remote-queue[ME3] queue[ME1 ME2]"},
		{"ME1", "orders?point=mediation", "queue[ME1]"},
		{"ME1", "/news", "publication[ME1] remote-publication[ME1] subscription[]"},
		{"ME1", "_TME2_ff", "remote-publication[ME1] publication[ME2] subscription[ME2]"},
	} {
		var points []string
		for _, p := range explainAt(t, c.engine, c.address, false).Points {
			points = append(points, fmt.Sprintf("%s%v", p.Kind, p.Engines))
		}
		if got := strings.Join(points, " "); got != c.want {
			t.Errorf("%s at %s: got %q, want %q", c.address, c.engine, got, c.want)
		}
	}
}

func TestRouteSaysWhatStopsAMessage(t *testing.T) {
	if r := explainAt(t, "ME1", "closed", false); !strings.Contains(r.Refused, "queues.closed") || r.Points != nil || r.Error != "" {
		t.Errorf("got %+v", r)
	}
	if r := explainAt(t, "ME1", "jobs/a", false); !strings.Contains(r.Error, "not a topic space") || len(r.Aliases) != 1 {
		t.Errorf("got %+v", r)
	}
	if r := explainAt(t, "ME1", "jobs/a", true); r.Error != "" || r.Destination.Topic != "jobs/a" {
		t.Errorf("got %+v", r)
	}
	if r := explainAt(t, "ME1", "a@", false); !strings.Contains(r.Error, "bad address") {
		t.Errorf("got %+v", r)
	}
}
