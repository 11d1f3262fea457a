package wire

import (
	"bytes"
	"reflect"
	"testing"
)

var fuzzCodings = []Coding{{CCSID: 819}, {BigEndian: true, CCSID: 500}, {CCSID: CCSIDUTF8}}

// spells reports whether a name that was read can be written again. It cannot if a byte of it stood for nothing.
func spells(c Coding, name string, width int) bool {
	return c.Text(c.AppendText(nil, name, width)) == name
}

func FuzzASegmentThatIsReadCanBeSentOn(f *testing.F) {
	for _, c := range fuzzCodings {
		terms := Terms{Level: 11, BatchSize: 50, TransmissionSize: 32000, Heartbeat: 300, Channel: "QM1.TO.BUS", Manager: "QM1"}
		for _, s := range []Segment{
			{Type: Initial, Body: terms.Append(nil, c)},
			{Type: Initial, Body: terms.Append(nil, c)[:shortestTerms]},
			{Type: Message, Flags: Whole, LUWID: LUWID{1}, Body: append(Part{1, 1, 0, 1}.Append(nil, c), 'x')},
			{Type: Status, Body: AppendNumbers(nil, c, uint32(SequenceError), 7)},
		} {
			s.Coding = c
			f.Add(s.Append(nil, nil))
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if len(b) < SegmentHeaderSize {
			return
		}
		size, err := SegmentSize(b, len(b))
		if err != nil {
			return
		}
		s, err := ReadSegment(b[:size])
		if err != nil {
			return
		}
		c, written := s.Coding, s.Append(nil, nil)
		again, err := ReadSegment(written)
		if n, sizeErr := SegmentSize(written, size); n != size || err != nil || !reflect.DeepEqual(again, s) {
			t.Fatalf("%+v comes back as %+v, %v, %v", s, again, err, sizeErr)
		}
		if terms, err := s.Terms(); err == nil && spells(c, terms.Channel, 20) && spells(c, terms.Manager, 48) {
			if again, err := (&Segment{Coding: c, Body: terms.Append(nil, c)}).Terms(); err != nil || again != terms {
				t.Fatalf("%+v come back as %+v, %v", terms, again, err)
			}
		}
		if part, piece, err := s.Part(); err == nil && !bytes.Equal(append(part.Append(nil, c), piece...)[4:], s.Body[4:]) {
			t.Fatalf("%+v is not what the body has", part)
		}
		if second, ok := s.Number(1); ok && !bytes.Equal(AppendNumbers(nil, c, uint32(s.Code()), second)[4:], s.Body[4:12]) {
			t.Fatalf("%v and %d are not what the body has", s.Code(), second)
		}
	})
}
