package process

import (
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/test/rig"
)

// threeEngines has its queue and its subscription home on ME1.
const threeEngines = `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  ME2: {address: 127.0.0.1:5673}
  ME3: {address: 127.0.0.1:5674, admin: 127.0.0.1:8674}
queues:
  orders: {member: ME1, redelivery-delays: 0s}
topic-spaces:
  prices: {}
`

const remoteOrders = "remote-queue:orders:ME2"

func TestStatusListsARequestUntilItIsSatisfiedDrainedOrAbandoned(t *testing.T) {
	r, ctx := start(t, threeEngines), rig.Context(t)
	session, err := r.Connect("ME2", &amqp.ConnOptions{ContainerID: "till-7"}).NewSession(ctx, nil)
	check(t, err)
	const selector = "JMSPriority >= 0"
	receiver, err := session.NewReceiver(ctx, "orders", &amqp.ReceiverOptions{Credit: -1, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(selector)}})
	check(t, err)
	awaitRequest := func(credit int) {
		t.Helper()
		p := r.AwaitPoint("ME1", remoteOrders, "to have an ageing request with that credit", func(p api.Point) bool {
			return len(p.Requests) == 1 && p.Requests[0].Credit == credit && p.Requests[0].AgeSeconds > 0
		})
		if q := p.Requests[0]; p.Owner != "ME1" || !strings.Contains(q.Consumer, "till-7") || q.Selector != selector || q.AgeSeconds > rig.Patience.Seconds() {
			t.Errorf("the point is %+v", p)
		}
	}
	awaitNone := func(why string) {
		t.Helper()
		r.AwaitStatus("ME1", "the request to end, being "+why, func(s api.Status) bool {
			return !slices.ContainsFunc(s.Engines, func(e api.Engine) bool { return e.State != api.StateRunning }) &&
				!slices.ContainsFunc(s.Points, func(p api.Point) bool { return len(p.Requests) > 0 })
		})
	}

	check(t, receiver.IssueCredit(2))
	awaitRequest(2)
	sendLines(t, r.URL("ME1"), "orders", "one\n")
	awaitRequest(1)
	sendLines(t, r.URL("ME1"), "orders", "two\n")
	awaitNone("satisfied")
	for _, want := range []string{"one", "two"} {
		check(t, receiver.AcceptMessage(ctx, next(t, receiver, want)))
	}

	check(t, receiver.IssueCredit(5))
	awaitRequest(5)
	check(t, receiver.DrainCredit(ctx, nil))
	awaitNone("drained")

	check(t, receiver.IssueCredit(3))
	awaitRequest(3)
	check(t, receiver.Close(ctx))
	awaitNone("abandoned")
	sendLines(t, r.URL("ME1"), "orders", "three\n")
	wantLines(t, r.URL("ME1"), "orders", "three\n")
}

func TestADeadRemoteConsumerGivesItsMessagesBackWithinTenSeconds(t *testing.T) {
	deaths := map[string]func(*rig.Rig, *socket){
		"its application dies": func(_ *rig.Rig, s *socket) { _ = s.Close() },
		"its engine dies":      func(r *rig.Rig, _ *socket) { r.Kill("ME2") },
	}
	for name, die := range deaths {
		t.Run(name, func(t *testing.T) {
			r := start(t, threeEngines)
			die(r, holdRemotely(t, r))
			died := time.Now()
			wantBack(t, r)
			if took := time.Since(died); took > 10*time.Second {
				t.Errorf("they came back after %v", took)
			}
		})
	}
}

func TestASilentRemoteConsumerGivesItsMessagesBack(t *testing.T) {
	r := start(t, impatient)
	holdRemotely(t, r).silent.Store(true)
	wantBackByIdleTimeout(t, r)
}

func TestARemoteConsumerOutlastsItsOwnersRestart(t *testing.T) {
	r := start(t, threeEngines)
	receiver := r.Receiver("ME2", "orders", &amqp.ReceiverOptions{SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
	for _, text := range []string{"one", "two", "three"} {
		r.Kill("ME1")
		sendLines(t, r.URL("ME3"), "orders", text+"\n")
		r.Start("ME1")
		check(t, receiver.AcceptMessage(rig.Context(t), next(t, receiver, text)))
	}
}

func TestDeliveryCountsSurviveRestarts(t *testing.T) {
	for _, engine := range []string{"ME1", "ME2"} {
		t.Run("a consumer on "+engine, func(t *testing.T) {
			r, ctx := start(t, threeEngines), rig.Context(t)
			sendLines(t, r.URL("ME1"), "orders", "poison\n")
			for failures := range uint32(3) {
				receiver := r.Receiver(engine, "orders", &amqp.ReceiverOptions{Credit: -1})
				check(t, receiver.IssueCredit(1))
				m := next(t, receiver, "poison")
				if m.Header.DeliveryCount != failures {
					t.Fatalf("the delivery count is %d, want %d", m.Header.DeliveryCount, failures)
				}
				check(t, receiver.ModifyMessage(ctx, m, &amqp.ModifyMessageOptions{DeliveryFailed: true}))
				check(t, receiver.Close(ctx))
				r.Kill("ME1")
				r.Start("ME1")
			}
		})
	}
}

// impatient gives up a silent connection well before the default of 30 s.
const impatient = threeEngines + "idle-timeout: 2s\n"

// A socket is an application's, and can be made to fall silent.
type socket struct {
	net.Conn
	silent atomic.Bool
}

func (s *socket) Write(p []byte) (int, error) {
	if s.silent.Load() {
		return len(p), nil
	}
	return s.Conn.Write(p)
}

// holdRemotely leaves two messages unsettled with a consumer on ME2, and returns its socket.
func holdRemotely(t *testing.T, r *rig.Rig) *socket {
	t.Helper()
	ctx := rig.Context(t)
	sendLines(t, r.URL("ME1"), "orders", "one\ntwo\n")
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", r.Address("ME2"))
	check(t, err)
	s := &socket{Conn: tcp}
	t.Cleanup(func() { _ = s.Close() })
	conn, err := amqp.NewConn(ctx, s, nil)
	check(t, err)
	session, err := conn.NewSession(ctx, nil)
	check(t, err)
	receiver, err := session.NewReceiver(ctx, "orders", &amqp.ReceiverOptions{Credit: 10})
	check(t, err)
	next(t, receiver, "one")
	next(t, receiver, "two")
	return s
}

// wantBack expects the messages of holdRemotely, marked as redelivered.
func wantBack(t *testing.T, r *rig.Rig) {
	t.Helper()
	receiver := r.Receiver("ME3", "orders", &amqp.ReceiverOptions{Credit: 10})
	for _, text := range []string{"one", "two"} {
		if next(t, receiver, text).Header.DeliveryCount == 0 {
			t.Errorf("%q is not marked as redelivered", text)
		}
	}
}

func wantBackByIdleTimeout(t *testing.T, r *rig.Rig) {
	t.Helper()
	silenced := time.Now()
	wantBack(t, r)
	if took := time.Since(silenced); took > 20*time.Second {
		t.Errorf("they came back after %v, so idle-timeout was not what ended the wait", took)
	}
}

// next receives a message, which must have the given text, and leaves it unsettled.
func next(t *testing.T, receiver *amqp.Receiver, text string) *amqp.Message {
	t.Helper()
	m, err := receiver.Receive(rig.Context(t), nil)
	check(t, err)
	if m.Value != text {
		t.Fatalf("received %v, want %s", m.Value, text)
	}
	return m
}
