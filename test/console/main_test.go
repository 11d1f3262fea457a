// Package console drives the web console in Chromium, against real engines.
package console

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const oneEngine = `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
topic-spaces:
  prices: {}
queues:
  orders: {}
  parked: {}
  small: {max-depth: 5}
  fragile: {max-deliveries: 1, exception: failed}
  failed: {}
`

// start runs the named engines of a bus file, or all of them.
func start(t *testing.T, busFile string, engines ...string) *rig.Rig {
	t.Helper()
	needChromium(t)
	r := rig.New(t, busFile)
	if engines == nil {
		engines = r.Engines()
	}
	r.Start(engines...)
	return r
}

func example(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(rig.Path("examples/" + name + ".yaml"))
	check(t, err)
	return string(text)
}

// order is a message with the ID order-N and the property n.
func order(n int) *amqp.Message {
	return &amqp.Message{
		Properties:            &amqp.MessageProperties{MessageID: fmt.Sprint("order-", n)},
		ApplicationProperties: map[string]any{"n": int32(n), "region": "eu"},
		Value:                 fmt.Sprintf(`{"order": %d, "item": "tea"}`, n),
	}
}

func sendOrders(t *testing.T, r *rig.Rig, engine, address string, count int) {
	t.Helper()
	sender := r.Sender(engine, address, nil)
	for n := range count {
		check(t, sender.Send(rig.Context(t), order(n), nil))
	}
}

// sendMany is quicker than sendOrders, for messages that need not be told apart.
func sendMany(t *testing.T, r *rig.Rig, engine, address string, count int) {
	t.Helper()
	rig.Busway(t, "send", address, "tea", "--count", fmt.Sprint(count), "--url", r.URL(engine))
}

// keepSending sends a message after each pause, until the test ends or the engine does.
func keepSending(t *testing.T, r *rig.Rig, engine, address string, pause time.Duration) {
	t.Helper()
	sender := r.Sender(engine, address+"?reliability=reliable-nonpersistent", nil)
	go func() {
		for sender.Send(t.Context(), amqp.NewMessage([]byte("tea")), nil) == nil {
			time.Sleep(pause)
		}
	}()
}

func keepReceiving(t *testing.T, r *rig.Rig, engine, address string, options ...amqp.LinkFilter) {
	t.Helper()
	receiver := r.Receiver(engine, address, &amqp.ReceiverOptions{Credit: 100, Filters: options})
	go func() {
		for {
			m, err := receiver.Receive(t.Context(), nil)
			if err != nil || receiver.AcceptMessage(t.Context(), m) != nil {
				return
			}
		}
	}()
}

// failOnce has a consumer fail the next message of a queue.
func failOnce(t *testing.T, r *rig.Rig, engine, queue string) {
	t.Helper()
	receiver := r.Receiver(engine, queue, nil)
	m, err := receiver.Receive(rig.Context(t), nil)
	check(t, err)
	check(t, receiver.ModifyMessage(rig.Context(t), m, &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	check(t, receiver.Close(rig.Context(t)))
}

// editBusFile replaces the first occurrence of a text in a rig's bus file.
func editBusFile(t *testing.T, r *rig.Rig, old, replacement string) {
	t.Helper()
	text, err := os.ReadFile(r.File)
	check(t, err)
	if !strings.Contains(string(text), old) {
		t.Fatalf("the bus file has no %q", old)
	}
	check(t, os.WriteFile(r.File, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
