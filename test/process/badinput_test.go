package process

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/amqp/wire"
	"busway/test/rig"
)

func TestAMalformedFrameEndsOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	bystander := r.Session("ME1")
	for name, c := range map[string]struct {
		frame     string
		condition wire.Symbol
		phrase    string
	}{
		"larger than agreed":    {"\x7f\xff\xff\xff\x02\x00\x00\x00", wire.CondFramingError, "over the limit"},
		"body outside it":       {"\x00\x00\x00\x08\x09\x00\x00\x00", wire.CondFramingError, "offset"},
		"performative cut off":  {"\x00\x00\x00\x0e\x02\x00\x00\x00\x00\x53\x11\xc0\x40\x04", wire.CondDecodeError, "malformed"},
		"channel without begin": {"\x00\x00\x00\x0c\x02\x00\x00\x07\x00\x53\x17\x45", wire.CondIllegalState, "channel 7"},
	} {
		t.Run(name, func(t *testing.T) {
			open := wire.AppendFrame([]byte(wire.HeaderAMQP), wire.FrameAMQP, 0, &wire.Open{ContainerID: "faulty", MaxFrameSize: 4096})
			refusal := readClose(t, dialAndWrite(t, r.Address("ME1"), string(open)+c.frame))
			if refusal == nil || refusal.Condition != c.condition {
				t.Fatalf("closed with %v, want %s", refusal, c.condition)
			}
			wantMentions(t, refusal.Description, c.phrase)
			wantWorking(t, bystander)
		})
	}
}

func TestAnotherProtocolIsAnsweredWithTheAMQPHeaderAndDropped(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	bystander := r.Session("ME1")
	for name, greeting := range map[string]string{"HTTP": "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "AMQP 0-9-1": "AMQP\x00\x00\x09\x01"} {
		t.Run(name, func(t *testing.T) {
			answer, err := io.ReadAll(dialAndWrite(t, r.Address("ME1"), greeting))
			if err != nil || string(answer) != wire.HeaderAMQP && string(answer) != wire.HeaderSASL {
				t.Errorf("the answer was %q, then %v", answer, err)
			}
			wantWorking(t, bystander)
		})
	}
}

func TestABadAddressEndsOnlyItsOwnLink(t *testing.T) {
	t.Parallel()
	session := start(t, oneEngine).Session("ME1")
	for address, phrase := range map[string]string{
		"order":                  `did you mean "orders"`,
		"orders@Nowhere":         "Nowhere",
		"orders?colour=red":      "colour",
		"orders?reliability=max": "max",
		"orders%zz":              "%zz",
	} {
		_, sendErr := session.NewSender(rig.Context(t), address, nil)
		_, receiveErr := session.NewReceiver(rig.Context(t), address, nil)
		for _, err := range []error{sendErr, receiveErr} {
			refusal, ok := errors.AsType[*amqp.Error](err)
			if !ok || refusal.Condition != amqp.ErrCondNotFound {
				t.Fatalf("attaching to %s: %v", address, err)
			}
			wantMentions(t, refusal.Description, phrase)
		}
		wantWorking(t, session)
	}
}

// go-amqp will not send more than the engine says it takes, so this test writes its own frames.
func TestAnOversizeMessageEndsOnlyItsOwnLink(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	bystander := r.Session("ME1")
	socket := dialAndWrite(t, r.Address("ME1"), wire.HeaderAMQP)
	write := func(p wire.Performative, payload []byte) {
		frame, mark := wire.BeginFrame(nil, wire.FrameAMQP, 0)
		_, err := socket.Write(wire.EndFrame(append(p.Append(frame), payload...), mark))
		check(t, err)
	}
	write(&wire.Open{ContainerID: "greedy", MaxFrameSize: 4096}, nil)
	write(&wire.Begin{IncomingWindow: 100, OutgoingWindow: 1 << 20, HandleMax: 1}, nil)
	for handle, name := range []string{"oversize", "modest"} {
		write(&wire.Attach{Name: name, Handle: uint32(handle), Source: &wire.Source{}, Target: &wire.Target{Address: "orders"}}, nil)
		readUntil(t, socket, wire.DescFlow, &wire.Flow{})
	}

	const size = 101 << 20
	head := wire.AppendBinaryHead(wire.AppendDescriptor(nil, wire.DescData), size)
	write(&wire.Transfer{DeliveryID: wire.Some(0), DeliveryTag: []byte{0}, More: true}, head)
	piece := make([]byte, 128<<10)
	for left := size - len(piece); left >= 0; left -= len(piece) {
		write(&wire.Transfer{More: left > 0}, piece)
	}
	var detach wire.Detach
	readUntil(t, socket, wire.DescDetach, &detach)
	if detach.Error == nil || detach.Error.Condition != wire.CondMessageSizeExceeded {
		t.Fatalf("detached with %v", detach.Error)
	}
	wantMentions(t, detach.Error.Description, `"oversize"`, "limit")

	modest := wire.AppendString(wire.AppendDescriptor(nil, wire.DescValue), "modest")
	write(&wire.Transfer{Handle: 1, DeliveryID: wire.Some(1), DeliveryTag: []byte{1}}, modest)
	wantLines(t, r.URL("ME1"), "orders", "modest\n")
	wantWorking(t, bystander)
}

// wantWorking passes a message through the empty queue `orders`.
func wantWorking(t *testing.T, session *amqp.Session) {
	t.Helper()
	ctx := rig.Context(t)
	sender, err := session.NewSender(ctx, "orders", nil)
	check(t, err)
	check(t, sender.Send(ctx, &amqp.Message{Value: t.Name()}, nil))
	receiver, err := session.NewReceiver(ctx, "orders", nil)
	check(t, err)
	m, err := receiver.Receive(ctx, nil)
	check(t, err)
	if m.Value != t.Name() {
		t.Errorf("received %v, want %s", m.Value, t.Name())
	}
	check(t, errors.Join(receiver.AcceptMessage(ctx, m), receiver.Close(ctx), sender.Close(ctx)))
}

func dialAndWrite(t *testing.T, address, bytes string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(rig.Patience)))
	_, err = io.WriteString(socket, bytes)
	check(t, err)
	return socket
}

// readUntil skips frames until one has the given descriptor, and decodes that into p.
func readUntil(t *testing.T, socket net.Conn, descriptor uint64, p wire.Performative) {
	t.Helper()
	for {
		frame, err := rig.ReadFrame(socket)
		check(t, err)
		if body := wire.NewReader(frame[wire.FrameHeaderSize:]); len(frame) > wire.FrameHeaderSize && body.Descriptor() == descriptor {
			p.Decode(&body)
			check(t, body.Err())
			return
		}
	}
}

func readClose(t *testing.T, socket net.Conn) *wire.Error {
	t.Helper()
	var closing wire.Close
	readUntil(t, socket, wire.DescClose, &closing)
	return closing.Error
}
