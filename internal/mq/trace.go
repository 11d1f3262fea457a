package mq

import (
	"encoding/hex"
	"fmt"
	"log/slog"

	"busway/internal/mq/convert"
	"busway/internal/mq/wire"
)

// maxTracedBytes is how much of a control segment's body a trace shows: all of the longest initial data.
const maxTracedBytes = 256

// traceSegment logs a segment, unless log is nil. Of a message it shows only the headers.
func traceSegment(log *slog.Logger, verb string, s *wire.Segment) {
	if log == nil {
		return
	}
	fields := []any{"type", s.Type, "flags", s.Flags, "luwid", s.LUWID, "big_endian", s.Coding.BigEndian, "ccsid", s.Coding.CCSID,
		"bytes", wire.SegmentHeaderSize + len(s.Body)}
	switch s.Type {
	case wire.Message:
		part, piece, _ := s.Part()
		if fields = append(fields, "part", fmt.Sprintf("%+v", part)); s.Flags.Has(wire.First) {
			fields = append(fields, "headers", convert.Describe(piece, s.Coding))
		}
	case wire.Initial:
		terms, _ := s.Terms()
		fields = append(fields, "terms", fmt.Sprintf("%+v", terms))
	case wire.Status:
		if s.Code() != 0 {
			fields = append(fields, "meaning", s.Code())
		}
	default:
	}
	// Segments of other types may hold passwords, or an exit's data.
	if t := s.Type; len(s.Body) > 0 && (t == wire.Initial || t == wire.Resync || t == wire.Reset || t == wire.Status) {
		fields = append(fields, "raw", hex.EncodeToString(s.Body[:min(len(s.Body), maxTracedBytes)]))
	}
	log.Info("MQ trace: "+verb, fields...)
}

// traceSegments logs the whole segments that the door has written.
func traceSegments(log *slog.Logger, verb string, b []byte) {
	for log != nil && len(b) > 0 {
		size, _ := wire.SegmentSize(b, len(b))
		s, _ := wire.ReadSegment(b[:size])
		traceSegment(log, verb, &s)
		b = b[size:]
	}
}
