package wire

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// A Coding says how a structure's integers and names are written.
type Coding struct {
	BigEndian bool
	CCSID     int
}

// The values of an Encoding field. Its nibbles give the order of integers, decimals and floats, from the lowest.
const (
	encodingNormal   = 0x111
	encodingReversed = 0x222
)

// Known reports whether names can be read and written in the CCSID.
func (c Coding) Known() bool { return c.Convertible() && !c.charset().wide }

// EBCDIC reports whether the CCSID is an EBCDIC one.
func (c Coding) EBCDIC() bool { return c.names().ebcdic }

// names returns the character set for names. One that is not known is taken to agree with ASCII.
func (c Coding) names() *charset {
	if set := c.charset(); set != nil && set.page != nil {
		return set
	}
	return ascii
}

// Uint16 reads an integer from the start of b.
func (c Coding) Uint16(b []byte) uint16 {
	if c.BigEndian {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

// Uint32 reads an integer from the start of b.
func (c Coding) Uint32(b []byte) uint32 {
	if c.BigEndian {
		return binary.BigEndian.Uint32(b)
	}
	return binary.LittleEndian.Uint32(b)
}

// AppendUint16 appends an integer.
func (c Coding) AppendUint16(b []byte, v uint16) []byte {
	if c.BigEndian {
		return binary.BigEndian.AppendUint16(b, v)
	}
	return binary.LittleEndian.AppendUint16(b, v)
}

// AppendUint32 appends an integer.
func (c Coding) AppendUint32(b []byte, v uint32) []byte {
	if c.BigEndian {
		return binary.BigEndian.AppendUint32(b, v)
	}
	return binary.LittleEndian.AppendUint32(b, v)
}

// Encoding returns the byte order as an Encoding field gives it.
func (c Coding) Encoding() uint32 {
	if c.BigEndian {
		return encodingNormal
	}
	return encodingReversed
}

// Text reads a fixed-width field. A NUL ends it, and trailing blanks are dropped.
func (c Coding) Text(field []byte) string {
	var room [64]byte
	return string(c.appendDecodedField(room[:0], field))
}

func (c Coding) appendDecodedField(b, field []byte) []byte {
	if end := bytes.IndexByte(field, 0); end >= 0 {
		field = field[:end]
	}
	return c.appendDecoded(b, field)
}

// appendDecoded appends a field as UTF-8, without its trailing blanks.
func (c Coding) appendDecoded(b, field []byte) []byte {
	page := c.names().page
	for len(field) >= 8 && string(field[len(field)-8:]) == string(page.blanks[:8]) {
		field = field[:len(field)-8]
	}
	for len(field) > 0 && field[len(field)-1] == page.blanks[0] {
		field = field[:len(field)-1]
	}
	if c.CCSID == CCSIDUTF8 && utf8.Valid(field) {
		return append(b, field...)
	}
	b, _ = page.decode(b, field)
	return b
}

// AppendText appends s as a field of the given width, cut or padded with blanks. A character that the CCSID lacks
// becomes a question mark.
func (c Coding) AppendText(b []byte, s string, width int) []byte {
	page, end := c.names().page, len(b)+width
	for _, r := range s {
		if c.CCSID == CCSIDUTF8 {
			if len(b)+utf8.RuneLen(r) > end {
				break
			}
			b = utf8.AppendRune(b, r)
			continue
		}
		if len(b) == end {
			break
		}
		code, ok := page.code(r)
		if !ok {
			code, _ = page.code('?')
		}
		b = append(b, code)
	}
	for len(b) < end {
		b = append(b, page.blanks[:min(end-len(b), len(page.blanks))]...)
	}
	return b
}

// HasTag reports whether b starts with a four-character tag, in ASCII or in EBCDIC, whatever the CCSID.
func (c Coding) HasTag(b []byte, tag string) bool {
	var room [4]byte
	return len(b) >= len(room) &&
		(string(b[:4]) == tag || bytes.Equal(b[:4], Coding{CCSID: ccsidEBCDIC}.AppendText(room[:0], tag, 4)))
}
