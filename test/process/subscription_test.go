package process

import (
	"slices"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/test/rig"
)

func TestADurableSubscriptionMissesNothingWhileEnginesAreDown(t *testing.T) {
	r := start(t, threeEngines)
	conn, _ := subscribe(t, r)
	check(t, conn.Close())

	r.Kill("ME1")
	sendLines(t, r.URL("ME3"), "prices/fx/eur", "home down\n")
	r.Kill("ME3")
	r.Start("ME3")
	sendLines(t, r.URL("ME3"), "prices/fx/eur", "publisher restarted\n")
	r.Kill("ME3")
	r.Start("ME1")
	_, receiver := subscribe(t, r)
	r.Start("ME3")
	sendLines(t, r.URL("ME3"), "prices/fx/eur", "all back\n")

	for _, text := range []string{"home down", "publisher restarted", "all back"} {
		next(t, receiver, text)
	}
}

func TestAPublicationWaitsOnlyForEnginesWithAMatchingSubscription(t *testing.T) {
	r := start(t, threeEngines)
	subscribe(t, r)
	r.Receiver("ME1", "prices/fx//.", nil)
	r.Receiver("ME2", "prices/oil", nil)
	r.Kill("ME1")
	r.Kill("ME2")
	sendLines(t, r.URL("ME3"), "prices/fx/eur", "once\n")

	waiting := map[string]int64{}
	for _, p := range r.Status("ME3").Points {
		if p.Kind == "remote-publication" {
			waiting[p.Owner] += p.Depth + p.InDoubt
		}
	}
	if waiting["ME1"] != 1 || waiting["ME2"] != 0 {
		t.Errorf("publications wait for %v, want one for ME1 alone", waiting)
	}
}

func TestStatusShowsASubscriptionAtItsHomeAndTheRequestWhereItsConsumerIs(t *testing.T) {
	r := start(t, threeEngines)
	subscribe(t, r)
	r.AwaitStatus("ME3", "the subscription and its remote point", func(s api.Status) bool {
		return slices.ContainsFunc(s.Points, func(p api.Point) bool {
			return p.Kind == "subscription" && p.Engine == "ME1" && p.Topic == "fx/*" && *p.Consumers == 1
		}) && slices.ContainsFunc(s.Points, func(p api.Point) bool {
			return p.Kind == "remote-subscription" && p.Engine == "ME2" && p.Owner == "ME1" && len(p.Requests) == 1
		})
	})
}

// subscribe consumes on ME2 from a durable subscription, whose home is ME1.
func subscribe(t *testing.T, r *rig.Rig) (*amqp.Conn, *amqp.Receiver) {
	t.Helper()
	conn := r.Connect("ME2", &amqp.ConnOptions{ContainerID: "dealer"})
	session, err := conn.NewSession(rig.Context(t), nil)
	check(t, err)
	receiver, err := session.NewReceiver(rig.Context(t), "prices/fx/*", &amqp.ReceiverOptions{
		Name: "rates", Credit: 10, SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
	})
	check(t, err)
	return conn, receiver
}
