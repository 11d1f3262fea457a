package wire

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf8"
)

// An Element is a piece of the markup in which folders, maps and streams are written. That only looks like XML: it
// may hold control characters and undeclared prefixes, which an XML parser refuses, and it has no comments or CDATA.
// Every field aliases the text that was read.
type Element struct {
	Name       []byte
	Attributes []byte // all that follows the name in the start tag
	Content    []byte // still escaped
	Whole      []byte
}

var errMarkup = errors.New("the markup is malformed")

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func trimSpace(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	return text
}

// ReadDocument reads text that is one element.
func ReadDocument(text []byte) (Element, error) {
	elements := Elements{rest: text}
	e, ok := elements.Next()
	if !ok || len(trimSpace(elements.rest)) > 0 {
		return Element{}, errMarkup
	}
	return e, nil
}

// Elements reads a run of elements.
type Elements struct {
	rest []byte
	err  error
}

// Children returns the elements inside e.
func (e Element) Children() Elements { return Elements{rest: e.Content} }

// Err says whether Next stopped at something other than the end.
func (r *Elements) Err() error { return r.err }

// Next reads an element. It counts the tags nested in it, and leaves checking them to whoever reads its children.
func (r *Elements) Next() (e Element, ok bool) {
	text := trimSpace(r.rest)
	if r.rest = nil; len(text) == 0 {
		return e, false
	}
	contentStart := 0
	for at, depth := 0, 0; text[0] == '<'; {
		open, end := findTag(text, at)
		if end < 0 {
			break
		}
		tag, closing := text[open+1:end-1], text[open+1] == '/'
		switch {
		case closing:
			depth--
		case text[end-2] == '/':
			tag = tag[:len(tag)-1]
		default:
			depth++
		}
		if at == 0 {
			e.Name, e.Attributes = cutName(tag)
			contentStart = end
		}
		if at = end; depth > 0 {
			continue
		}
		if depth < 0 || len(e.Name) == 0 {
			break
		}
		if closing {
			if name, _ := cutName(tag[1:]); !bytes.Equal(name, e.Name) {
				break
			}
			e.Content = text[contentStart:open]
		}
		e.Whole, r.rest = text[:end], text[end:]
		return e, true
	}
	r.err = errMarkup
	return Element{}, false
}

// findTag returns the bounds of the next tag. end is negative if there is none.
func findTag(text []byte, from int) (open, end int) {
	if open = bytes.IndexByte(text[from:], '<'); open < 0 {
		return 0, -1
	}
	open += from
	var quote byte
	for i := open + 1; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '>':
			return open, i + 1
		case c == '"' || c == '\'':
			quote = c
		}
	}
	return 0, -1
}

func cutName(tag []byte) (name, rest []byte) {
	for i, c := range tag {
		if isSpace(c) || c == '=' {
			return tag[:i], tag[i:]
		}
	}
	return tag, nil
}

// Attribute returns the value of an attribute, still escaped, or nil if there is none.
func (e Element) Attribute(name string) []byte {
	for rest := e.Attributes; len(rest) > 0; {
		key, after := cutName(trimSpace(rest))
		start := bytes.IndexAny(after, `"'`)
		if start < 0 {
			break
		}
		var value []byte
		if value, rest, _ = bytes.Cut(after[start+1:], after[start:start+1]); string(key) == name {
			return value
		}
	}
	return nil
}

// Text returns the element's content, unescaped. It may alias the element.
func (e Element) Text() []byte { return Unescape(e.Content) }

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}

// Unescape replaces references by their characters. An ampersand that starts none stays. The result may alias text.
func Unescape(text []byte) []byte {
	if bytes.IndexByte(text, '&') < 0 {
		return text
	}
	const longestReference = len("#x0010FFFF;")
	b := make([]byte, 0, len(text))
	for {
		before, after, found := bytes.Cut(text, []byte{'&'})
		if b = append(b, before...); !found {
			return b
		}
		name, _, ended := bytes.Cut(after[:min(len(after), longestReference)], []byte{';'})
		if r, ok := referent(name); ok && ended {
			b, text = utf8.AppendRune(b, r), after[len(name)+1:]
		} else {
			b, text = append(b, '&'), after
		}
	}
}

func referent(name []byte) (rune, bool) {
	digits, numeric := bytes.CutPrefix(name, []byte{'#'})
	if !numeric {
		r, ok := entities[string(name)]
		return r, ok
	}
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte{'x'}); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(string(digits), base, 31)
	return rune(n), err == nil && utf8.ValidRune(rune(n))
}

// AppendEscaped appends text as an element's content. Control characters stay: IBM's classes refuse references to them.
func AppendEscaped[T string | []byte](b []byte, text T) []byte {
	for i := range len(text) {
		switch c := text[i]; c {
		case '&':
			b = append(b, "&amp;"...)
		case '<':
			b = append(b, "&lt;"...)
		case '>':
			b = append(b, "&gt;"...)
		default:
			b = append(b, c)
		}
	}
	return b
}

// AppendAttribute appends a blank and an attribute.
func AppendAttribute(b []byte, name string, value []byte) []byte {
	b = append(append(append(b, ' '), name...), `="`...)
	for {
		before, after, found := bytes.Cut(value, []byte{'"'})
		if b = AppendEscaped(b, before); !found {
			return append(b, '"')
		}
		b, value = append(b, "&quot;"...), after
	}
}

// AppendElement appends an element that holds text. attributes is empty, or starts with a blank.
func AppendElement[N, T string | []byte](b []byte, name N, attributes []byte, text T) []byte {
	b = append(append(append(append(b, '<'), name...), attributes...), '>')
	return append(append(append(AppendEscaped(b, text), "</"...), name...), '>')
}
