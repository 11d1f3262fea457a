package process

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/client"
	"busway/internal/message"
	"busway/internal/topology"
	"busway/test/brokers"
	"busway/test/rig"
)

// What is sent to loop@Far comes back. The placeholders are the link's remote and address.
const bridgedBus = `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues: {back: {}, replies: {}, failed: {}}
foreign-buses:
  Far:
    amqp-link:
      gateway: ME1
      remote: %s
      address: "%s"
      exception: failed
      max-bytes: 8MiB
      pull: {loop: back, answers: replies}
`

const (
	transmitterFar = "link-transmitter:Far:ME1"
	awkwardName    = "a b/c%d"
)

// A farBroker is a real broker, with an engine linked to it.
type farBroker struct {
	*brokers.Broker
	rig     *rig.Rig
	lab     *brokers.Lab
	port    int    // that the link dials
	url     string // for the test's own clients
	address func(name string) string
}

func newFarBroker(t *testing.T, remote, address string) *farBroker {
	t.Helper()
	b := &farBroker{rig: rig.New(t, fmt.Sprintf(bridgedBus, remote, address))}
	engines, err := topology.Load([]string{b.rig.File}, nil)
	check(t, err)
	b.url = engines[0].Bus.Link("Far").AMQP.URL
	b.port = portOf(t, b.url)
	b.lab, err = brokers.NewLab(t.TempDir())
	check(t, err)
	t.Cleanup(b.lab.StopAll)
	return b
}

func portOf(t *testing.T, rawURL string) int {
	t.Helper()
	u, err := url.Parse(rawURL)
	check(t, err)
	port, err := strconv.Atoi(u.Port())
	check(t, err)
	return port
}

// checkBroker skips the test if the machine lacks what the broker needs. Only CI must have it.
func checkBroker(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, brokers.ErrMissing) && os.Getenv("CI") != "true" {
		t.Skipf("the broker cannot be installed or run: %v", err)
	}
	check(t, err)
}

func (b *farBroker) session(t *testing.T) *amqp.Session {
	t.Helper()
	conn, err := amqp.Dial(rig.Context(t), b.url, nil)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() }) // the broker may have been killed
	session, err := conn.NewSession(rig.Context(t), nil)
	check(t, err)
	return session
}

func takeFrom(t *testing.T, session *amqp.Session, address string, n int, capabilities ...string) (messages []*amqp.Message) {
	t.Helper()
	ctx := rig.Context(t)
	r, err := session.NewReceiver(ctx, address, &amqp.ReceiverOptions{Credit: -1, SourceCapabilities: capabilities})
	check(t, err)
	check(t, r.IssueCredit(uint32(n)))
	for range n {
		m, err := r.Receive(ctx, nil)
		check(t, err)
		check(t, r.AcceptMessage(ctx, m))
		messages = append(messages, m)
	}
	check(t, r.Close(ctx))
	return messages
}

func (b *farBroker) takeThere(t *testing.T, name string, n int) []*amqp.Message {
	t.Helper()
	return takeFrom(t, b.session(t), b.address(name), n, "queue")
}

func (b *farBroker) takeHere(t *testing.T, address string) *amqp.Message {
	t.Helper()
	return takeFrom(t, b.rig.Session("ME1"), address, 1)[0]
}

func (b *farBroker) send(t *testing.T, address string, messages ...*amqp.Message) {
	t.Helper()
	sender := b.rig.Sender("ME1", address, nil)
	for _, m := range messages {
		check(t, sender.Send(rig.Context(t), m, nil))
	}
}

func data(text string) *amqp.Message { return amqp.NewMessage([]byte(text)) }

func bodies(messages []*amqp.Message) (texts []string) {
	for _, m := range messages {
		text, _ := m.Value.(string)
		texts = append(texts, text+string(m.GetData()))
	}
	return texts
}

// wantSetAside sends a message between two good ones, and expects it alone on the exception destination.
func (b *farBroker) wantSetAside(t *testing.T, address string, m *amqp.Message, reason int32) {
	t.Helper()
	b.send(t, "plain@Far", data("before"))
	b.send(t, address, m)
	b.send(t, "plain@Far", data("after"))
	failed := b.takeHere(t, "failed")
	t.Log(failed.ApplicationProperties["JMS_IBM_ExceptionMessage"])
	if got := failed.ApplicationProperties["JMS_IBM_ExceptionReason"]; got != reason || !bytes.Equal(failed.GetData(), m.GetData()) {
		t.Errorf("got reason %v and %d bytes, want %d and %d", got, len(failed.GetData()), reason, len(m.GetData()))
	}
	b.rig.AwaitDepth("ME1", transmitterFar, 0)
	b.send(t, "plain@Far", data("end"))
	var got []string
	for session := b.session(t); !slices.Contains(got, "end"); {
		got = append(got, bodies(takeFrom(t, session, b.address("plain"), 1, "queue"))...)
	}
	// An answer may be lost with the link that the bad one ends.
	if !slices.Equal(slices.Compact(got), []string{"before", "after", "end"}) {
		t.Errorf("the broker got %q", got)
	}
}

// wantHeld overfills a queue of the broker's, and expects that to hold up nothing else, and to lose and repeat nothing.
func (b *farBroker) wantHeld(t *testing.T, name string, n int) {
	t.Helper()
	var want []string
	for i := range n {
		want = append(want, fmt.Sprintf("%01024d", i))
	}
	sendLines(t, b.rig.URL("ME1"), name+"@Far", strings.Join(want, "\n"))
	t.Log(b.rig.AwaitPoint("ME1", transmitterFar, "to wait for "+name, func(p api.Point) bool {
		return strings.Contains(p.WaitingFor, name)
	}).WaitingFor)
	b.send(t, "plain@Far", data("passes"))
	if got := bodies(b.takeThere(t, "plain", 1)); got[0] != "passes" {
		t.Errorf("got %q", got)
	}
	if !slices.Equal(bodies(b.takeThere(t, name, n)), want) {
		t.Error("the messages that waited did not arrive once each and in order")
	}
	b.rig.AwaitDepth("ME1", transmitterFar, 0)
}

// testCommon runs what must hold for every broker, ending with the kills.
func (b *farBroker) testCommon(t *testing.T) {
	t.Run("a request is fitted to the broker, and its answer comes back", func(t *testing.T) {
		request := data("price?")
		request.Annotations = amqp.Annotations{"x-opt-jms-dest": int8(1)}
		request.Properties = &amqp.MessageProperties{
			To: new("elsewhere"), ReplyTo: new("replies"), UserID: []byte("alice"), AbsoluteExpiryTime: new(time.Now().Add(time.Hour)),
		}
		b.send(t, url.PathEscape(awkwardName)+"@Far", request)
		got := b.takeThere(t, awkwardName, 1)[0]
		if !got.Header.Durable || got.Header.TTL <= 0 || got.Header.TTL > time.Hour || *got.Properties.To != b.address(awkwardName) {
			t.Errorf("got %+v, to %s", got.Header, *got.Properties.To)
		}
		sender, err := b.session(t).NewSender(rig.Context(t), *got.Properties.ReplyTo, nil)
		check(t, err)
		answer := data("3 euros")
		answer.Properties = &amqp.MessageProperties{ReplyTo: new(b.address(awkwardName))}
		check(t, sender.Send(rig.Context(t), answer, nil))

		b.send(t, *b.takeHere(t, "replies").Properties.ReplyTo, data("thanks"))
		if got := bodies(b.takeThere(t, awkwardName, 1)); got[0] != "thanks" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("a large message goes there and back", func(t *testing.T) {
		body := make([]byte, 3<<20)
		_, _ = rand.Read(body)
		b.send(t, "loop@Far", amqp.NewMessage(body))
		if !bytes.Equal(b.takeHere(t, "back").GetData(), body) {
			t.Error("it has changed")
		}
	})
	t.Run("a message that the broker cannot decode", func(t *testing.T) {
		m := data("odd")
		m.Annotations = amqp.Annotations{int64(5): "a reserved key"}
		b.wantSetAside(t, "plain@Far", m, int32(message.ReasonUnfit))
	})
	b.testKills(t)
}

// testKills sends numbered messages there and back without pause, so each kill finds both directions at work.
func (b *farBroker) testKills(t *testing.T) {
	r := b.rig
	sending, stop := context.WithCancel(t.Context())
	defer stop()
	confirmed := make(chan int, 1)
	engineURL := r.URL("ME1")
	go func() { confirmed <- sendNumbers(sending, engineURL, "loop@Far") }()

	depth := func() int64 {
		return r.AwaitPoint("ME1", "queue:back:ME1", "", func(api.Point) bool { return true }).Depth
	}
	flow := func() {
		want := depth() + 5000
		r.AwaitPoint("ME1", "queue:back:ME1", "to grow", func(p api.Point) bool { return p.Depth > want })
	}
	for _, victim := range []string{"engine", "broker", "engine", "engine"} {
		if flow(); victim == "engine" {
			r.Kill("ME1")
			r.Start("ME1")
			continue
		}
		b.Kill()
		r.AwaitStatus("ME1", "the link to be down", func(s api.Status) bool { return s.Links[0].State == "retrying" })
		check(t, b.Start(t.Context()))
	}
	flow()
	stop()
	sent := rig.Receive(t, "the producer to stop", confirmed)

	back, err := client.NewReceiver(rig.Context(t), engineURL, "back", client.ReceiverOptions{})
	check(t, err)
	defer func() { check(t, back.Close()) }()
	next, repeats := 0, 0
	for ctx := rig.Context(t); next < sent; {
		batch, err := back.Fetch(ctx)
		check(t, err)
		for _, encoded := range batch {
			body, err := client.DecodeBody(encoded)
			check(t, err)
			switch n, _ := strconv.Atoi(strings.TrimSpace(string(body.Bytes))); {
			case n > next:
				t.Fatalf("message %d came back before message %d", n, next)
			case n == next:
				next++
			default:
				repeats++
			}
		}
		back.Accept(len(batch))
	}
	t.Logf("%d messages came back in order, with %d repeats", sent, repeats)
}

// sendNumbers sends 0, 1 and so on until ctx ends, and again any that were not confirmed. It returns how many were.
func sendNumbers(ctx context.Context, url, address string) (confirmed int) {
	for ctx.Err() == nil {
		sender, err := client.NewSender(ctx, url, address, client.SenderOptions{Window: 500})
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		for err == nil {
			err = sender.Send(ctx, &client.Outgoing{Durable: true, Body: fmt.Appendf(nil, "%-1024d", confirmed+sender.Sent())})
			err = errors.Join(err, ctx.Err())
		}
		n, _ := sender.Await(ctx, 0)
		confirmed += n
		sender.Close()
	}
	return confirmed
}
