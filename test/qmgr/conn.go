package qmgr

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"time"
)

const bufferSize = 128 << 10

// A conn is one connection of a channel. One goroutine uses it.
type conn struct {
	Config // as it was when the connection began
	ctx    context.Context
	socket net.Conn
	in     *bufio.Reader
	out    *bufio.Writer
	tape   *tape // nil unless it is recorded
	close  func()

	terms   terms // what is offered, and then what is agreed
	writer  writer
	scratch []byte
}

// adopt wraps a socket, which closes when ctx ends.
func (m *Manager) adopt(ctx context.Context, socket net.Conn, dialled bool) *conn {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	m.mu.Lock()
	defer m.mu.Unlock()
	c := &conn{Config: m.config, ctx: ctx, socket: socket, close: cancel, tape: m.config.Recorder.newTape(dialled)}
	c.in, c.out = bufio.NewReaderSize(impatient{c}, bufferSize), bufio.NewWriterSize(impatient{c}, bufferSize)
	c.terms, c.writer.Coding = c.offer(), c.Coding
	return c
}

// impatient gives up on a partner that misses two heartbeats.
type impatient struct{ *conn }

func (c impatient) deadline() time.Time { return time.Now().Add(2 * c.terms.interval()) }

func (c impatient) Read(b []byte) (int, error) {
	_ = c.socket.SetReadDeadline(c.deadline()) // Read fails too if this does
	return c.socket.Read(b)
}

func (c impatient) Write(b []byte) (int, error) {
	_ = c.socket.SetWriteDeadline(c.deadline()) // likewise
	return c.socket.Write(b)
}

// begin starts a transmission, whose body the caller may add to before end.
func (c *conn) begin(s Segment) *writer {
	w, order, encoding := &c.writer, byte(1), c.writer.Encoding()
	if w.LittleEndian {
		order = 2
	}
	w.b = w.b[:0]
	w.tag("TSH")
	w.b = append(w.b, 0, 0, 0, 0, order, s.Type, s.Flags, 0)
	w.b = append(w.b, s.LUWID[:]...)
	w.long(&encoding)
	w.short(&w.CCSID)
	w.b = append(w.b, 0, 0)
	if s.Words != nil {
		for _, word := range append([]int32{int32(4 + 4*len(s.Words))}, s.Words...) {
			w.long(&word)
		}
	}
	w.raw(s.body)
	return w
}

// end buffers the transmission. The next flush reports any failure.
func (c *conn) end() {
	b := c.writer.b
	binary.BigEndian.PutUint32(b[4:], uint32(len(b)))
	if c.Tamper != nil {
		b = c.Tamper(b)
	}
	c.tape.record(true, b)
	_, _ = c.out.Write(b)
}

func (c *conn) send(s Segment) error {
	c.begin(s)
	c.end()
	return c.out.Flush()
}

func (c *conn) ask(s Segment) (Segment, error) {
	s.Flags |= FlagConfirm
	if err := c.send(s); err != nil {
		return Segment{}, err
	}
	return c.receive()
}

// receive returns the next segment, whose body lasts until the next call. A status that ends the channel is a Refusal.
func (c *conn) receive() (s Segment, err error) {
	head, err := c.in.Peek(8)
	if err != nil {
		return s, err
	}
	length := int(binary.BigEndian.Uint32(head[4:]))
	if length < HeaderSize || length > int(c.terms.transmission) {
		return s, faultf(CodeBadLength, "a transmission has %d bytes, and the limit is %d", length, c.terms.transmission)
	}
	c.scratch = slices.Grow(c.scratch[:0], length)[:length]
	if _, err := io.ReadFull(c.in, c.scratch); err != nil {
		return s, err
	}
	c.tape.record(false, c.scratch)
	if s, err = parseSegment(c.scratch); err != nil {
		return s, err
	}
	if s.Type == TypeStatus && s.has(FlagError|FlagClose) {
		var words [2]int32
		copy(words[:], s.Words)
		return s, Refusal{Code: words[0], Value: words[1]}
	}
	return s, nil
}

func parseSegment(b []byte) (Segment, error) {
	s := Segment{Type: b[9], Flags: b[10], LUWID: LUWID(b[12:20]), body: b[HeaderSize:]}
	s.coding.LittleEndian = b[8] == 2
	s.coding.CCSID = s.coding.order().Uint16(b[24:])
	r := reader{Coding: s.coding, b: b}
	if r.tag("TSH"); r.err != nil {
		return s, r.err
	}
	if b[8] != 1 && b[8] != 2 || b[11]|b[26]|b[27] != 0 || int32(s.coding.order().Uint32(b[20:])) != s.coding.Encoding() {
		return s, faultf(CodeBadData, "a TSH is % x", b[:HeaderSize])
	}
	var err error
	switch s.Type {
	case TypeStatus:
		err = s.readWords(0, 2)
	case TypeResync, TypeReset:
		err = s.readWords(1, 1)
	case TypeHeartbeat:
		err = s.readWords(0, 0)
	}
	return s, err
}

// hangUp ends a connection. If the partner was at fault, it is told so and the fault is kept.
func (m *Manager) hangUp(c *conn, why error) {
	defer c.close()
	if f, ok := errors.AsType[Fault](why); ok {
		m.locked(func() { m.faults = append(m.faults, f) })
		_ = c.send(Segment{Type: TypeStatus, Flags: FlagError | FlagClose, Words: []int32{f.Code, f.Value}}) // it may have gone
	}
}
