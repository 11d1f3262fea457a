package mq

import (
	"bytes"
	"log/slog"
	"net"
	"testing"

	"busway/internal/mq/wire"
)

// Tracing takes each segment through the parser of its type.
func FuzzSegmentsAreReadWholeOrRefused(f *testing.F) {
	for _, c := range []wire.Coding{{BigEndian: true, CCSID: 500}, {CCSID: 819}} {
		terms := wire.Terms{Level: 11, Channel: "QM1.TO.BUS", Manager: "QM1"}
		data, _ := wire.MQMD.Append(wire.BeginTransmissionHeader(nil, c, "Q", "BUS"), c)
		part := wire.Part{Sequence: 1, Size: uint32(len(data)), Total: uint32(len(data))}
		var b []byte
		for _, s := range []wire.Segment{
			{Type: wire.Initial, Coding: c, Body: terms.Append(nil, c)},
			{Type: wire.Message, Flags: wire.Whole, Coding: c, Body: append(part.Append(nil, c), data...)},
			{Type: wire.Status, Coding: c, Body: wire.AppendNumbers(nil, c, uint32(wire.SequenceError), 7)},
		} {
			b = s.Append(b, nil)
		}
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		near, far := net.Pipe()
		go func(b []byte) {
			_, _ = far.Write(b) // the reader may refuse the rest
			_ = far.Close()
		}(b)
		c := newConn(t.Context(), near, 0)
		defer c.close()
		c.trace = slog.New(slog.DiscardHandler)
		for s, err := c.read(); err == nil; s, err = c.read() {
			size := wire.SegmentHeaderSize + len(s.Body)
			if size > min(len(b), maxTransmission) || !bytes.Equal(s.Body, b[wire.SegmentHeaderSize:size]) {
				t.Fatalf("read the body %x from %x", s.Body, b)
			}
			b = b[size:]
		}
	})
}
