package wire

import (
	"bytes"
	"fmt"
	"slices"
)

// A Field is a place in a Structure.
type Field struct{ offset, width int }

// Width returns how many bytes the field takes.
func (f Field) Width() int { return f.width }

func integer(offset int) Field { return Field{offset, 4} }

// Every structure starts with these.
var (
	structureTag     = Field{0, 4}
	structureVersion = integer(4)
)

// A Layout is a kind of Structure.
type Layout struct {
	Name   string
	Format string // by which the structure before it announces it

	tag             string
	version         int32
	size            int     // of the fixed part
	integers, texts []Field // but for the tag and the version; what is in neither is bytes
	// Where it describes what follows it.
	encoding, ccsid, format Field
}

// A Structure is a view of a descriptor or a header. Working on the bytes, and not on a decoded copy, keeps every
// byte that is not set on purpose.
type Structure struct {
	*Layout
	Coding Coding
	Data   []byte
}

// Bytes returns a field, aliasing the structure.
func (s Structure) Bytes(f Field) []byte {
	return s.Data[f.offset : f.offset+f.width : f.offset+f.width]
}

// Int reads an integer field.
func (s Structure) Int(f Field) int32 { return int32(s.Coding.Uint32(s.Bytes(f))) }

// Text reads a text field.
func (s Structure) Text(f Field) string { return s.Coding.Text(s.Bytes(f)) }

// AppendField appends what Text would return.
func (s Structure) AppendField(b []byte, f Field) []byte {
	return s.Coding.appendDecodedField(b, s.Bytes(f))
}

// SetInt writes an integer field.
func (s Structure) SetInt(f Field, v int32) { s.Coding.AppendUint32(s.Bytes(f)[:0], uint32(v)) }

// SetText writes a text field, as Coding.AppendText does.
func (s Structure) SetText(f Field, text string) { s.Coding.AppendText(s.Bytes(f)[:0], text, f.width) }

// Append appends a structure with blank texts and zero integers. The view is good until more is appended.
func (l *Layout) Append(b []byte, c Coding) ([]byte, Structure) {
	b = append(b, make([]byte, l.size)...)
	s := Structure{l, c, b[len(b)-l.size:]}
	s.SetText(structureTag, l.tag)
	s.SetInt(structureVersion, l.version)
	for _, f := range l.texts {
		s.SetText(f, "")
	}
	return b, s
}

// AppendAs appends a copy of the structure in another coding. The view is good until more is appended.
func (s Structure) AppendAs(b []byte, c Coding) ([]byte, Structure) {
	b = append(b, s.Data...)
	to := Structure{s.Layout, c, b[len(b)-len(s.Data):]}
	if c.BigEndian != s.Coding.BigEndian {
		slices.Reverse(to.Bytes(structureVersion))
		for _, f := range s.integers {
			slices.Reverse(to.Bytes(f))
		}
	}
	if c.CCSID != s.Coding.CCSID {
		to.SetText(structureTag, s.tag)
		for _, f := range s.texts {
			// Not Text: a program may keep data behind a NUL.
			var room [64]byte
			to.SetText(f, string(s.Coding.appendDecoded(room[:0], s.Bytes(f))))
		}
	}
	return b, to
}

// read finds the fixed part of a structure at the start of data.
func (l *Layout) read(data []byte, c Coding) (Structure, error) {
	if len(data) < l.size {
		return Structure{}, fmt.Errorf("the %s is cut short: %d bytes of %d", l.Name, len(data), l.size)
	}
	s := Structure{l, c, data[:l.size:l.size]}
	if !c.HasTag(data, l.tag) {
		return Structure{}, fmt.Errorf("the %s starts with % x, not with %q", l.Name, s.Bytes(structureTag), l.tag)
	}
	if version := s.Int(structureVersion); version != l.version {
		return Structure{}, fmt.Errorf("the %s has version %d, not %d", l.Name, version, l.version)
	}
	return s, nil
}

// Content describes what follows a structure: another header, or the body.
type Content struct {
	Format          string
	Encoding, CCSID int32
}

// The formats of a body.
const (
	FormatNone   = ""
	FormatString = "MQSTR"
)

// The CCSIDs that stand for that of the structure in which they appear.
const (
	ccsidOfManager = 0
	ccsidInherited = -2
)

// Coding returns how the content's integers and text are written.
func (c Content) Coding() Coding {
	return Coding{BigEndian: c.Encoding&0xf != encodingReversed&0xf, CCSID: int(c.CCSID)}
}

// Next describes what follows the structure, with an inherited CCSID or an undefined encoding made explicit.
func (s Structure) Next() Content {
	next := Content{Encoding: s.Int(s.encoding), CCSID: s.Int(s.ccsid)}
	if next.CCSID == ccsidOfManager || next.CCSID == ccsidInherited {
		next.CCSID = int32(s.Coding.CCSID)
	}
	if next.Encoding == 0 {
		next.Encoding = int32(s.Coding.Encoding())
	}
	var room [24]byte
	if format := s.AppendField(room[:0], s.format); bytes.Equal(format, []byte(FormatString)) {
		next.Format = FormatString // the usual one, without allocating
	} else {
		next.Format = string(format)
	}
	return next
}

// SetNext describes what follows the structure.
func (s Structure) SetNext(next Content) {
	s.SetInt(s.encoding, next.Encoding)
	s.SetInt(s.ccsid, next.CCSID)
	s.SetText(s.format, next.Format)
}

// Content describes the structure itself, for the one before it.
func (s Structure) Content() Content {
	return Content{s.Format, int32(s.Coding.Encoding()), int32(s.Coding.CCSID)}
}
