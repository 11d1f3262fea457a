package topology

import (
	"slices"
	"testing"
)

func TestAnAMQPLinksCredentialsGoInItsURL(t *testing.T) {
	link := mustParse(t, oneEngine+`queues: {replies: {}}
foreign-buses:
  Far:
    amqp-link: {gateway: ME1, remote: "broker:5673", insecure: true, credentials: {user: me, password: "a/b@c"}, pull: {returns: replies}}
`).Link("Far").AMQP
	if link.URL != "amqp://me:a%2Fb%40c@broker:5673" || link.Address != NamePlace || !slices.Equal(link.Pulls, []Pull{{"returns", "replies"}}) {
		t.Errorf("got %+v", link)
	}
}

func TestMistakesInAnAMQPLink(t *testing.T) {
	_, err := Parse("f", []byte(oneEngine+`queues: {replies: {}}
foreign-buses:
  Far:
    amqp-link:
      gateway: ME1
      remote: http://me:sesame@broker
      address: /queues/name
      pull:
        a: replys
        b: b@Far
        c: _QME1_ff
  Bare: {amqp-link: {gateway: ME1}}
`))
	wantError(t, err, `f:8: foreign-buses.Far.amqp-link.remote: it is not a broker's URL; write it like amqp://host:5672 or amqps://host
f:9: foreign-buses.Far.amqp-link.address: "/queues/name" has no {name}, so every destination would be the same one; write it like "/queues/{name}"
f:11: foreign-buses.Far.amqp-link.pull.a: unknown destination "replys" on bus Bus1; did you mean "replies"?
f:12: foreign-buses.Far.amqp-link.pull.b: "b@Far" is where the messages come from, so they would go in a circle
f:13: foreign-buses.Far.amqp-link.pull.c: "_QME1_ff" is no destination that lasts; name a queue, a topic or an alias
f:14: foreign-buses.Bare.amqp-link: "remote" is missing; add a line like "remote: amqp://broker.example.com:5672"`)
}
