package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
)

// Character sets that have a part in the protocol.
const (
	CCSIDUTF8   = 1208
	ccsidASCII  = 367
	ccsidEBCDIC = 37
)

// A charset is what a CCSID stands for. UTF-8 has neither a page nor a multibyte encoding.
type charset struct {
	page      *codePage
	multibyte encoding.Encoding
	ebcdic    bool // its page is
	asciiSafe bool // it writes ASCII as ASCII does
	wide      bool // UTF-16, in the byte order of the integers beside it
}

var (
	charsets = allCharsets()
	ascii    = charsets[ccsidASCII]
)

// allCharsets returns a table by CCSID, and not a map, because every text field needs a look-up.
func allCharsets() []*charset {
	sets := []*charset{CCSIDUTF8: {asciiSafe: true}, 1200: {wide: true}, 13488: {wide: true}, 17584: {wide: true}}
	addPage := func(ccsid int, runes [256]rune) {
		ebcdic := runes[0x40] == ' '
		sets[ccsid] = &charset{page: newCodePage(runes), ebcdic: ebcdic, asciiSafe: !ebcdic}
	}
	for ccsid, m := range map[int]*charmap.Charmap{
		ccsidEBCDIC: charmap.CodePage037, 1047: charmap.CodePage1047, 1140: charmap.CodePage1140,
		437: charmap.CodePage437, 850: charmap.CodePage850, 852: charmap.CodePage852, 858: charmap.CodePage858,
		866: charmap.CodePage866, 819: charmap.ISO8859_1, 912: charmap.ISO8859_2, 915: charmap.ISO8859_5,
		813: charmap.ISO8859_7, 920: charmap.ISO8859_9, 923: charmap.ISO8859_15,
		1250: charmap.Windows1250, 1251: charmap.Windows1251, 1252: charmap.Windows1252,
		5346: charmap.Windows1250, 5347: charmap.Windows1251, 5348: charmap.Windows1252,
	} {
		addPage(ccsid, runesOf(m))
	}
	sevenBit := runesOf(charmap.ISO8859_1)
	for code := utf8.RuneSelf; code < len(sevenBit); code++ {
		sevenBit[code] = utf8.RuneError
	}
	addPage(ccsidASCII, sevenBit)
	for _, national := range nationalPages {
		runes := runesOf(charmap.CodePage037)
		for i, r := range []rune(national.characters) {
			runes[national.codes[i]] = r
		}
		addPage(national.ccsid, runes)
		runes[slices.Index(runes[:], '¤')] = '€'
		addPage(national.euroCCSID, runes)
	}
	for ccsid, e := range map[int]encoding.Encoding{
		932: japanese.ShiftJIS, 943: japanese.ShiftJIS, 954: japanese.EUCJP, 970: korean.EUCKR, 1363: korean.EUCKR,
		950: traditionalchinese.Big5, 1386: simplifiedchinese.GBK, 5488: simplifiedchinese.GB18030,
	} {
		sets[ccsid] = &charset{multibyte: e, asciiSafe: true}
	}
	return sets
}

func (c Coding) charset() *charset {
	if c.CCSID < 0 || c.CCSID >= len(charsets) {
		return nil
	}
	return charsets[c.CCSID]
}

// Convertible reports whether a message's text can be read and written in the CCSID.
func (c Coding) Convertible() bool { return c.charset() != nil }

func (c Coding) multibyte(set *charset) encoding.Encoding {
	switch {
	case !set.wide:
		return set.multibyte
	case c.BigEndian:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
}

// Decode returns text as UTF-8, which may alias it. It reports false unless Encode would give the same bytes back.
func (c Coding) Decode(text []byte) ([]byte, bool) {
	switch set := c.charset(); {
	case set == nil:
		return nil, false
	case c.CCSID == CCSIDUTF8:
		return text, utf8.Valid(text)
	case set.asciiSafe && isASCII(text):
		return text, true
	case set.page != nil:
		return set.page.decode(make([]byte, 0, len(text)+len(text)/8), text)
	default:
		decoded, err := c.multibyte(set).NewDecoder().Bytes(text)
		// U+FFFE is a byte order mark that contradicts the encoding.
		if err != nil || bytes.HasPrefix(decoded, []byte("\ufffe")) {
			return nil, false
		}
		again, err := c.Encode(decoded)
		return decoded, err == nil && bytes.Equal(again, text)
	}
}

// Encode returns UTF-8 text in the CCSID, or says why it cannot be written so. The result may alias it.
func (c Coding) Encode(text []byte) ([]byte, error) {
	set := c.charset()
	switch {
	case set == nil:
		return nil, fmt.Errorf("character set %d is not one that Busway can write", c.CCSID)
	case set.asciiSafe && isASCII(text):
		return text, nil
	case !utf8.Valid(text):
		return nil, errors.New("the text is not valid UTF-8")
	case c.CCSID == CCSIDUTF8:
		return text, nil
	case set.page == nil:
		encoded, err := c.multibyte(set).NewEncoder().Bytes(text)
		if err != nil {
			return nil, fmt.Errorf("character set %d lacks a character of the text", c.CCSID)
		}
		return encoded, nil
	}
	b := make([]byte, 0, len(text))
	for at, size := 0, 0; at < len(text); at += size {
		r := rune(text[at])
		if size = 1; r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[at:])
		}
		code, ok := set.page.code(r)
		if !ok {
			return nil, fmt.Errorf("character set %d lacks the character %U", c.CCSID, r)
		}
		b = append(b, code)
	}
	return b, nil
}

func isASCII(text []byte) bool {
	var bits uint64
	for ; len(text) >= 8; text = text[8:] {
		bits |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		bits |= uint64(c)
	}
	return bits&0x8080808080808080 == 0
}
