package bridge

import (
	"testing"

	"busway/internal/topology"
)

func namesFor(template string) names {
	return newNames(&topology.Link{Bus: "Far", AMQP: &topology.AMQPLink{Address: template}})
}

func placeOf(t *testing.T, template, address string) place {
	t.Helper()
	a, err := topology.ParseAddress(address)
	if err != nil {
		t.Fatal(err)
	}
	return namesFor(template).there(a)
}

func TestNamesThere(t *testing.T) {
	for _, c := range []struct {
		template, address string
		want              place
	}{
		{"{name}", "a b%2Fc@Far", place{"a b/c", false}},
		{"shop.{name}", "q@Beyond", place{"shop.q@Beyond", false}},
		{"{name}", "prices@Far/fx/eur", place{"prices/fx/eur", true}},
		{"{name}", "topic://news?busName=Far", place{"news", true}},
		{"/queues/{name}", "a b%2Fc%25@Far", place{"/queues/a%20b%2Fc%25", false}},
		{"/queues/{name}", "%2Fexchanges%2Fx%2Fk@Far", place{"/exchanges/x/k", false}},
		{"/exchanges/{name}", "prices@Far/fx/eur", place{"/exchanges/prices/fx%2Feur", true}},
		{"/exchanges/amq.topic/{name}", "prices@Far/eur", place{"/exchanges/amq.topic/prices%2Feur", true}},
	} {
		if got := placeOf(t, c.template, c.address); got != c.want {
			t.Errorf("%s with %s: got %v, want %v", c.address, c.template, got, c.want)
		}
	}
}

func TestAReplyGoesToTheAddressThatWasAskedFor(t *testing.T) {
	for _, c := range []struct{ template, replyTo, here string }{
		{"{name}", "a/b?c@d", "a%2Fb%3Fc@d@Far"},
		{"shop.{name}.v1", "shop.q.v1", "q@Far"},
		{"/queues/{name}", "/queues/a%20b", "a b@Far"},
		{"/queues/{name}", "/exchanges/x/k", "%2Fexchanges%2Fx%2Fk@Far"},
		{"/queues/{name}", "/queues/%2Fqueues%2Fq", "%2Fqueues%2F%252Fqueues%252Fq@Far"},
		{"/exchanges/{name}", "/exchanges/x/k", "%2Fexchanges%2Fx%2Fk@Far"},
	} {
		if got := namesFor(c.template).here(c.replyTo); got != c.here {
			t.Errorf("%s with %s: got %s, want %s", c.replyTo, c.template, got, c.here)
		}
		if back := placeOf(t, c.template, c.here).address; back != c.replyTo {
			t.Errorf("%s with %s: the reply goes to %s", c.replyTo, c.template, back)
		}
	}
}
