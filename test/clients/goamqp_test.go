package clients

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/test/rig"
)

func TestGoAMQPGetsAnAnswerFromTheOtherBusOnADynamicQueue(t *testing.T) {
	r, ctx := startBuses(t), rig.Context(t)
	answers := r.Receiver("ME2", "", &amqp.ReceiverOptions{DynamicAddress: true})
	request := &amqp.Message{Value: "ping", Properties: &amqp.MessageProperties{MessageID: "m1", ReplyTo: new(answers.Address())}}
	check(t, r.Sender("ME2", "Q1@Bus2", nil).Send(ctx, request, nil))

	got := take(t, r.Receiver("ME5", "Q1", nil), "ping")
	answer := &amqp.Message{Value: "pong", Properties: &amqp.MessageProperties{CorrelationID: got.Properties.MessageID}}
	check(t, r.Sender("ME5", *got.Properties.ReplyTo, nil).Send(ctx, answer, nil))

	if id := take(t, answers, "pong").Properties.CorrelationID; id != "m1" {
		t.Errorf("the answer's correlation ID is %v", id)
	}
}

func TestGoAMQPWorksInEverySettleMode(t *testing.T) {
	r, ctx := startBuses(t), rig.Context(t)
	for _, send := range []amqp.SenderSettleMode{amqp.SenderSettleModeUnsettled, amqp.SenderSettleModeSettled, amqp.SenderSettleModeMixed} {
		for _, receive := range []amqp.ReceiverSettleMode{amqp.ReceiverSettleModeFirst, amqp.ReceiverSettleModeSecond} {
			name := send.String() + "/" + receive.String()
			t.Log(name)
			sender := r.Sender("ME1", "replies", &amqp.SenderOptions{SettlementMode: &send})
			check(t, sender.Send(ctx, &amqp.Message{Value: name}, nil))
			receiver := r.Receiver("ME1", "replies", &amqp.ReceiverOptions{RequestedSenderSettleMode: &send, SettlementMode: &receive})
			take(t, receiver, name)
			check(t, receiver.Close(ctx))
		}
	}
	r.AwaitDepth("ME1", "queue:replies:ME1", 0)
}

// go-amqp marks such a message as settled only on its last frame.
func TestGoAMQPSendsAPresettledMessageOfManyFrames(t *testing.T) {
	r, ctx := startBuses(t), rig.Context(t)
	body := bytes.Repeat([]byte("0123456789"), 100_000)
	sender := r.Sender("ME1", "Q1@Bus2", nil)
	check(t, sender.Send(ctx, amqp.NewMessage(body), &amqp.SendOptions{Settled: true}))
	check(t, sender.Send(ctx, &amqp.Message{Value: "next"}, nil))

	receiver := r.Receiver("ME5", "Q1", nil)
	if got := take(t, receiver, nil).GetData(); !bytes.Equal(got, body) {
		t.Errorf("the %d bytes received are not the %d sent", len(got), len(body))
	}
	take(t, receiver, "next")
}

// go-amqp's drain carries no credit, and must not be answered as if it had the earlier amount.
func TestGoAMQPReceivesAgainAfterADrain(t *testing.T) {
	r, ctx := startBuses(t), rig.Context(t)
	sender, receiver := r.Sender("ME1", "replies", nil), r.Receiver("ME1", "replies", &amqp.ReceiverOptions{Credit: -1})
	for _, text := range []string{"first", "second", "third"} {
		check(t, receiver.IssueCredit(10))
		check(t, receiver.DrainCredit(ctx, nil))
		check(t, sender.Send(ctx, &amqp.Message{Value: text}, nil))
		check(t, receiver.IssueCredit(1))
		take(t, receiver, text)
	}
}

func TestGoAMQPSeesOnlyFailedDeliveriesCounted(t *testing.T) {
	r, ctx := startBuses(t), rig.Context(t)
	check(t, r.Sender("ME1", "replies", nil).Send(ctx, &amqp.Message{Value: "again", Header: &amqp.MessageHeader{Durable: true}}, nil))
	receiver := r.Receiver("ME1", "replies", nil)
	next := func(count uint32) *amqp.Message {
		t.Helper()
		m, err := receiver.Receive(ctx, nil)
		check(t, err)
		if m.Header.DeliveryCount != count {
			t.Errorf("the delivery count is %d, want %d", m.Header.DeliveryCount, count)
		}
		return m
	}
	check(t, receiver.ReleaseMessage(ctx, next(0)))
	check(t, receiver.ModifyMessage(ctx, next(0), &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	check(t, receiver.RejectMessage(ctx, next(1), nil))
	take(t, r.Receiver("ME1", "_SYSTEM.Exception.Destination.ME1", nil), "again")
}

// go-amqp would take any outcome but `rejected` for success.
func TestGoAMQPLearnsOfABadAddressAndKeepsItsAnonymousSender(t *testing.T) {
	r, ctx := startBuses(t), rig.Context(t)
	sender := r.Sender("ME1", "", nil)
	sendTo := func(address string) error {
		return sender.Send(ctx, &amqp.Message{Value: address, Properties: &amqp.MessageProperties{To: &address}}, nil)
	}
	err := sendTo("Q1@Bus9")
	if e, ok := errors.AsType[*amqp.Error](err); !ok || e.Condition != amqp.ErrCondNotFound || !strings.Contains(e.Description, "Bus9") {
		t.Errorf("sending to an unknown bus: %v", err)
	}
	check(t, sendTo("Q1@Bus2"))
	take(t, r.Receiver("ME5", "Q1", nil), "Q1@Bus2")
}

// go-amqp drops its socket right after closing, which must not count as a failure of what it had prefetched.
func TestGoAMQPClosesWithoutMarkingPrefetchedMessages(t *testing.T) {
	r, ctx := startBuses(t), rig.Context(t)
	sender := r.Sender("ME1", "replies", nil)
	for _, text := range []string{"taken", "prefetched"} {
		check(t, sender.Send(ctx, &amqp.Message{Value: text, Header: &amqp.MessageHeader{Durable: true}}, nil))
	}
	conn := r.Connect("ME1", &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	session, err := conn.NewSession(ctx, nil)
	check(t, err)
	receiver, err := session.NewReceiver(ctx, "replies", &amqp.ReceiverOptions{Credit: 10, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
	check(t, err)
	take(t, receiver, "taken")
	check(t, conn.Close())

	if count := take(t, r.Receiver("ME1", "replies", nil), "prefetched").Header.DeliveryCount; count != 0 {
		t.Errorf("the delivery count is %d", count)
	}
}

func TestGoAMQPSelectsOnEitherEngine(t *testing.T) {
	r, ctx := startBuses(t), rig.Context(t)
	selecting := func(selector string) *amqp.ReceiverOptions {
		return &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(selector)}}
	}
	for _, engine := range []string{"ME1", "ME2"} {
		queue := "near." + engine
		sender := r.Sender("ME3Gateway", queue, nil)
		for size, name := range []string{"small", "large"} {
			check(t, sender.Send(ctx, &amqp.Message{Value: name, ApplicationProperties: map[string]any{"size": uint8(size)}}, nil))
		}
		take(t, r.Receiver(engine, queue, selecting("size > 0")), "large")
		take(t, r.Receiver(engine, queue, nil), "small")

		_, err := r.Session(engine).NewReceiver(ctx, queue, selecting("size > > 0"))
		if e, ok := errors.AsType[*amqp.Error](err); !ok || e.Condition != amqp.ErrCondInvalidField || !strings.Contains(e.Description, "position 8") {
			t.Errorf("a bad selector on %s: %v", engine, err)
		}
	}
}

// take accepts the next message, which must have the given value.
func take(t *testing.T, receiver *amqp.Receiver, value any) *amqp.Message {
	t.Helper()
	ctx := rig.Context(t)
	m, err := receiver.Receive(ctx, nil)
	check(t, err)
	if m.Value != value {
		t.Fatalf("received %v, want %v", m.Value, value)
	}
	check(t, receiver.AcceptMessage(ctx, m))
	return m
}
