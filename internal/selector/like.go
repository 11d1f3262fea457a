package selector

import (
	"bytes"
	"unicode/utf8"
)

const noEscape rune = -1

// A pattern is that of a LIKE, cut at each %. It has at least one segment.
type pattern []segment

// A segment is text in which anyCharacter stands for each _. It always matches the same number of characters.
type segment []byte

// anyCharacter is a byte that UTF-8 never uses.
const anyCharacter = 0xff

// compilePattern fails if the source ends with its escape character.
func compilePattern(source string, escape rune) (p pattern, ok bool) {
	var s segment
	escaped := false
	for _, r := range source {
		switch {
		case escaped:
			s, escaped = utf8.AppendRune(s, r), false
		case r == escape:
			escaped = true
		case r == '%':
			p, s = append(p, s), nil
		case r == '_':
			s = append(s, anyCharacter)
		default:
			s = utf8.AppendRune(s, r)
		}
	}
	return append(p, s), !escaped
}

// matches pins the first and last segments to the ends of b, and takes each of the others at its first match. A later
// match would only leave less for the rest, so no choice is ever undone.
func (p pattern) matches(b []byte) bool {
	b, ok := p[0].cutPrefix(b)
	if !ok || len(p) == 1 {
		return ok && len(b) == 0
	}
	b, ok = p[len(p)-1].cutSuffix(b)
	for i := 1; ok && i < len(p)-1; i++ {
		b, ok = p[i].cutThrough(b)
	}
	return ok
}

func (s segment) cutPrefix(b []byte) (rest []byte, ok bool) {
	for _, c := range s {
		size := 1
		switch {
		case len(b) == 0:
			return nil, false
		case c == anyCharacter:
			_, size = utf8.DecodeRune(b)
		case c != b[0]:
			return nil, false
		}
		b = b[size:]
	}
	return b, true
}

func (s segment) cutSuffix(b []byte) (rest []byte, ok bool) {
	for i := len(s) - 1; i >= 0; i-- {
		size := 1
		switch {
		case len(b) == 0:
			return nil, false
		case s[i] == anyCharacter:
			_, size = utf8.DecodeLastRune(b)
		case s[i] != b[len(b)-1]:
			return nil, false
		}
		b = b[:len(b)-size]
	}
	return b, true
}

// cutThrough returns what follows the segment's first match in b.
func (s segment) cutThrough(b []byte) (rest []byte, ok bool) {
	if bytes.IndexByte(s, anyCharacter) < 0 {
		_, rest, ok = bytes.Cut(b, s)
		return rest, ok
	}
	for len(b) > 0 {
		if rest, ok = s.cutPrefix(b); ok {
			return rest, true
		}
		_, size := utf8.DecodeRune(b)
		b = b[size:]
	}
	return nil, false
}
