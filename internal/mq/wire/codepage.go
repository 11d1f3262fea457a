package wire

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// A codePage is a character set with one byte for each character.
type codePage struct {
	runes  [256]rune     // utf8.RuneError for a byte that stands for nothing
	latin  [256]int16    // the byte for each of the first runes, or -1
	others map[rune]byte // and for the rest
	blanks []byte
}

func newCodePage(runes [256]rune) *codePage {
	p := &codePage{runes: runes, others: map[rune]byte{}}
	for r := range p.latin {
		p.latin[r] = -1
	}
	for code, r := range runes {
		if int(r) < len(p.latin) {
			p.latin[r] = int16(code)
		} else if r != utf8.RuneError {
			p.others[r] = byte(code)
		}
	}
	p.blanks = bytes.Repeat([]byte{byte(p.latin[' '])}, 48)
	return p
}

func runesOf(m *charmap.Charmap) (runes [256]rune) {
	for code := range runes {
		runes[code] = m.DecodeByte(byte(code))
	}
	return runes
}

func (p *codePage) code(r rune) (byte, bool) {
	if int(r) < len(p.latin) {
		return byte(p.latin[r]), p.latin[r] >= 0
	}
	code, ok := p.others[r]
	return code, ok
}

// decode appends text as UTF-8, and reports whether every byte stood for a character.
func (p *codePage) decode(b, text []byte) (out []byte, valid bool) {
	valid = true
	for _, code := range text {
		if r := p.runes[code]; r < utf8.RuneSelf {
			b = append(b, byte(r))
		} else {
			b, valid = utf8.AppendRune(b, r), valid && r != utf8.RuneError
		}
	}
	return b, valid
}

// nationalPages are the EBCDIC code pages that move some of the characters of 37: codes[i] stands for the i-th of
// characters. Each has a twin with the euro sign in place of the currency sign.
var nationalPages = []struct {
	ccsid, euroCCSID  int
	codes, characters string
}{
	{273, 1141, "\x43\x4a\x4f\x59\x5a\x5f\x63\x6a\x7c\xa1\xb0\xb5\xba\xbb\xc0\xcc\xd0\xdc\xe0\xec\xfc", "{Ä!~Ü^[ö§ß¢@¬|ä¦ü}Ö\\]"},
	{277, 1142, "\x47\x4a\x4f\x5a\x5b\x5f\x67\x6a\x70\x7b\x7c\x80\x9c\x9e\x9f\xa1\xb0\xba\xbb\xc0\xd0\xdc", "}#!¤Å^$ø¦ÆØ@{[]ü¢¬|æå~"},
	{278, 1143, "\x43\x47\x4a\x4f\x51\x5a\x5b\x5f\x63\x67\x6a\x71\x79\x7b\x7c\x9f\xa1\xb0\xb5\xba\xbb\xc0\xcc\xd0\xdc\xe0\xec", "{}§!`¤Å^#$ö\\éÄÖ]ü¢[¬|ä¦å~É@"},
	{280, 1144, "\x44\x48\x4a\x4f\x51\x54\x58\x5a\x5f\x6a\x79\x7b\x7c\x90\xa1\xb0\xb1\xb5\xba\xbb\xc0\xcd\xd0\xdd\xe0", "{\\°!]}~é^òù£§[ì¢#@¬|à¦è`ç"},
	{284, 1145, "\x49\x4a\x5a\x69\x6a\x7b\xa1\xb0\xba\xbb\xbd", "¦[]#ñÑ¨¢^!~"},
	{285, 1146, "\x4a\x5b\xa1\xb0\xb1\xba\xbc", "$£¯¢[^~"},
	{297, 1147, "\x44\x48\x4a\x4f\x51\x54\x5a\x5f\x6a\x79\x7b\x7c\x90\xa0\xa1\xb0\xb1\xb5\xba\xbb\xbd\xc0\xd0\xdd\xe0", "@\\°!{}§^ùµ£à[`¨¢#]¬|~éè¦ç"},
	{500, 1148, "\x4a\x4f\x5a\x5f\xb0\xba\xbb", "[!]^¢¬|"},
	{871, 1149, "\x4a\x4f\x5a\x5f\x79\x7c\x8c\x8e\x9c\x9e\xa1\xac\xae\xb0\xba\xbb\xbe\xc0\xcc\xd0\xe0\xec", "Þ!ÆÖðÐ`{}]ö@[¢¬|\\þ~æ´^"},
}
