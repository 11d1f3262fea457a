// Package raw is an AMQP client that writes whatever frames a test gives it, for what no real client would do. It keeps no
// messages, so thousands can run at once.
package raw

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync"

	"busway/internal/amqp/wire"
)

// pieceSize is how much of a message goes in one frame.
const pieceSize = 250 << 10

// A Client is a connection with one session, on channel 0. One goroutine may use it. A failed write is not reported:
// what the engine said before it, and that the connection has ended, are in Heard.
type Client struct {
	socket     net.Conn
	out        []byte
	links      uint32
	deliveries uint32
	echoes     int
	listening  bool

	mu      sync.Mutex
	heard   Heard
	changed chan struct{}
}

// Heard is what the engine has said.
type Heard struct {
	Attached, Accepted, Transfers int
	Declared                      int
	Transaction                   []byte      // the last that was declared
	Credited                      int         // flows for links
	Refusals                      int         // errors in a close, detach or disposition
	Refusal                       *wire.Error // the first
	Ended                         bool

	echoes int
	limit  uint32 // how many messages the first link may have sent in all
}

// Open starts a connection and its session. It reads nothing until Await.
func Open(socket net.Conn, id string) *Client {
	c := &Client{socket: socket, out: []byte(wire.HeaderAMQP), changed: make(chan struct{}, 1)}
	c.Write(0, &wire.Open{ContainerID: id, MaxFrameSize: 256 << 10, ChannelMax: math.MaxUint16}, nil)
	c.Begin(0, math.MaxInt32)
	return c
}

// Close drops the socket.
func (c *Client) Close() { _ = c.socket.Close() }

// Write buffers a frame.
func (c *Client) Write(channel uint16, p wire.Performative, payload []byte) {
	out, mark := wire.BeginFrame(c.out, wire.FrameAMQP, channel)
	if c.out = wire.EndFrame(append(p.Append(out), payload...), mark); len(c.out) >= 32<<10 {
		_, _ = c.socket.Write(c.out)
		c.out = c.out[:0]
	}
}

// Flush sends what is buffered, and then any other bytes.
func (c *Client) Flush(more ...byte) {
	if out := slices.Concat(c.out, more); len(out) > 0 {
		_, _ = c.socket.Write(out)
	}
	c.out = nil
}

// Begin begins a session that takes so many transfers.
func (c *Client) Begin(channel uint16, window uint32) {
	c.Write(channel, &wire.Begin{IncomingWindow: window, OutgoingWindow: math.MaxInt32, HandleMax: math.MaxUint16}, nil)
}

// Attach attaches a link, and returns its handle. It makes up a name if there is none.
func (c *Client) Attach(a wire.Attach) uint32 {
	if a.Handle = c.links; a.Name == "" {
		a.Name = fmt.Sprint("link-", a.Handle)
	}
	c.links++
	c.Write(0, &a, nil)
	return a.Handle
}

// Producer attaches a link that sends.
func (c *Client) Producer(address string) uint32 {
	return c.Attach(wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Target: &wire.Target{Address: address}})
}

// Coordinator attaches a link for transactions.
func (c *Client) Coordinator() uint32 {
	return c.Attach(wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Coordinator: &wire.Coordinator{}})
}

// Consumer attaches a link that receives, and gives it credit.
func (c *Client) Consumer(source wire.Source, credit uint32) uint32 {
	handle := c.Attach(wire.Attach{Role: wire.Receiver, Source: &source, Target: &wire.Target{}})
	if credit > 0 {
		c.Write(0, &wire.Flow{IncomingWindow: math.MaxInt32, Handle: wire.Some(handle), LinkCredit: wire.Some(credit)}, nil)
	}
	return handle
}

// Start sends the start of a message, in a transaction unless that is nil. It is the whole unless there is more.
func (c *Client) Start(handle uint32, transaction, payload []byte, more bool) {
	t := wire.Transfer{Handle: handle, DeliveryID: wire.Some(c.deliveries), DeliveryTag: []byte{0}, State: wire.State{TxnID: transaction}}
	c.deliveries++
	for piece := range slices.Chunk(payload, pieceSize) {
		payload = payload[len(piece):]
		t.More = more || len(payload) > 0
		c.Write(0, &t, piece)
	}
}

// Send sends a whole message.
func (c *Client) Send(handle uint32, transaction, payload []byte) {
	c.Start(handle, transaction, payload, false)
}

// Declare asks for a transaction.
func (c *Client) Declare(coordinator uint32) {
	c.Send(coordinator, nil, append(wire.AppendDescriptor(wire.AppendDescriptor(nil, wire.DescValue), wire.DescDeclare), wire.CodeList0))
}

// Commit asks for a transaction to be committed.
func (c *Client) Commit(coordinator uint32, transaction []byte) {
	c.Send(coordinator, nil, wire.AppendAny(wire.AppendDescriptor(wire.AppendDescriptor(nil, wire.DescValue), wire.DescDischarge), []any{transaction}))
}

// Message returns a persistent message with a body of so many bytes, for an address unless that is "".
func Message(to string, size int) []byte {
	m := wire.AppendAny(wire.AppendDescriptor(nil, wire.DescHeader), []any{true})
	if to != "" {
		m = wire.AppendAny(wire.AppendDescriptor(m, wire.DescProperties), []any{nil, nil, to})
	}
	return append(wire.AppendBinaryHead(wire.AppendDescriptor(m, wire.DescData), size), make([]byte, size)...)
}

// Listen starts reading, unless it has.
func (c *Client) Listen() {
	if !c.listening {
		c.listening = true
		go c.read()
	}
}

// Await returns what has been heard once that is enough, the connection has ended, or ctx has.
func (c *Client) Await(ctx context.Context, enough func(Heard) bool) Heard {
	c.Listen()
	for c.Flush(); ; {
		c.mu.Lock()
		heard := c.heard
		c.mu.Unlock()
		if heard.Ended || enough(heard) || ctx.Err() != nil {
			return heard
		}
		select {
		case <-c.changed:
		case <-ctx.Done():
		}
	}
}

// Sync is Await until the engine has read all that was written.
func (c *Client) Sync(ctx context.Context) Heard {
	c.echoes++
	c.Write(0, &wire.Flow{IncomingWindow: math.MaxInt32, Echo: true}, nil)
	return c.Await(ctx, func(h Heard) bool { return h.echoes >= c.echoes })
}

// Refused is for Await.
func Refused(h Heard) bool { return h.Refusal != nil }

// SendAll sends count messages on the first link, which has sent none, as its credit allows. It returns once all are
// confirmed, or one is not.
func (c *Client) SendAll(ctx context.Context, transaction []byte, count int, message func(n int) []byte) Heard {
	before := c.Await(ctx, func(Heard) bool { return true }).Accepted
	for n := 0; n < count; {
		h := c.Await(ctx, func(h Heard) bool { return Refused(h) || h.limit > uint32(n) })
		if h.Ended || Refused(h) || ctx.Err() != nil {
			return h
		}
		for ; n < min(count, int(h.limit)); n++ {
			c.Send(0, transaction, message(n))
		}
	}
	return c.Await(ctx, func(h Heard) bool { return Refused(h) || h.Accepted >= before+count })
}

func (c *Client) read() {
	in := bufio.NewReaderSize(c.socket, 512)
	_, err := in.Discard(len(wire.HeaderAMQP))
	for err == nil {
		err = c.readFrame(in)
	}
	c.note(func(h *Heard) { h.Ended = true })
}

func (c *Client) readFrame(in *bufio.Reader) error {
	head, err := in.Peek(wire.FrameHeaderSize)
	if err != nil {
		return err
	}
	frame := make([]byte, binary.BigEndian.Uint32(head))
	if _, err = io.ReadFull(in, frame); err == nil && len(frame) > wire.FrameHeaderSize {
		r := wire.NewReader(frame[wire.FrameHeaderSize:])
		c.note(func(h *Heard) { h.add(&r) })
	}
	return err
}

func (c *Client) note(change func(*Heard)) {
	c.mu.Lock()
	change(&c.heard)
	c.mu.Unlock()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (h *Heard) add(r *wire.Reader) {
	switch r.Descriptor() {
	case wire.DescAttach:
		h.Attached++
	case wire.DescTransfer:
		h.Transfers++
	case wire.DescFlow:
		var p wire.Flow
		if p.Decode(r); !p.Handle.Set {
			h.echoes++
		} else if h.Credited++; p.Handle.Value == 0 {
			h.limit = p.DeliveryCount.Value + p.LinkCredit.Value
		}
	case wire.DescDisposition:
		var p wire.Disposition
		switch p.Decode(r); p.State.Outcome {
		case wire.Accepted:
			h.Accepted += int(p.Last-p.First) + 1
		case wire.Declared:
			h.Declared, h.Transaction = h.Declared+1, p.State.TxnID
		default:
			h.refuse(p.State.Error)
		}
	case wire.DescDetach:
		var p wire.Detach
		p.Decode(r)
		h.refuse(p.Error)
	case wire.DescClose:
		var p wire.Close
		p.Decode(r)
		h.refuse(p.Error)
		h.Ended = true
	}
}

func (h *Heard) refuse(err *wire.Error) {
	if err != nil {
		if h.Refusals++; h.Refusal == nil {
			h.Refusal = err
		}
	}
}
