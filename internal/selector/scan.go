package selector

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	symbolToken           // an operator, a bracket or a keyword
	nameToken
	stringToken
	numberToken
)

type token struct {
	kind   tokenKind
	value  string // without quotes; a keyword in upper case
	offset int
}

// A scanner cuts a selector into tokens. The first error sticks, and from then on the token is the end.
type scanner struct {
	text        string
	lastLineEnd int // its offset, or -1
	pos         int // just past token
	token       token
	err         *Error
}

const lineEnds = "\r\n"

func newScanner(text string) scanner {
	return scanner{text: text, lastLineEnd: strings.LastIndexAny(text, lineEnds)}
}

var (
	keywords = []string{"AND", "OR", "NOT", "BETWEEN", "IN", "LIKE", "ESCAPE", "IS", "NULL", "TRUE", "FALSE"}
	symbols  = []string{"<>", "<=", ">=", "=", "<", ">", "+", "-", "*", "/", "%", "(", ")", ","}
)

func (s *scanner) failf(offset int, format string, args ...any) {
	if s.err == nil {
		s.err = errorAt(s.text, offset, format, args...)
	}
	s.pos = len(s.text)
	s.token = token{offset: s.pos}
}

// expected fails at the current token.
func (s *scanner) expected(what string) {
	if s.token.kind == endToken {
		s.failf(s.token.offset, "expected %s, found the end", what)
	} else {
		s.failf(s.token.offset, "expected %s, found %.40q", what, s.text[s.token.offset:s.pos])
	}
}

func (s *scanner) at(symbol string) bool {
	return s.token.kind == symbolToken && s.token.value == symbol
}

// take passes over the current token if it is the given symbol.
func (s *scanner) take(symbol string) bool {
	found := s.at(symbol)
	if found {
		s.next()
	}
	return found
}

func (s *scanner) next() {
	s.skipBlanks()
	s.token = token{offset: s.pos}
	rest := s.text[s.pos:]
	switch first, _ := utf8.DecodeRuneInString(rest); {
	case rest == "":
	case first == '\'':
		s.scanQuoted(stringToken)
	case first == '"':
		s.scanQuoted(nameToken)
	case isDigit(rest[0]), first == '.' && len(rest) > 1 && isDigit(rest[1]):
		s.emit(numberToken, rest[:numberLength(rest)])
	case startsName(first):
		s.scanWord()
	case strings.HasPrefix(rest, "!="):
		s.failf(s.pos, `expected "<>", found "!="`)
	default:
		for _, symbol := range symbols {
			if strings.HasPrefix(rest, symbol) {
				s.emit(symbolToken, symbol)
				return
			}
		}
		s.failf(s.pos, "expected a name, a literal or an operator, found %q", string(first))
	}
}

func (s *scanner) emit(kind tokenKind, value string) {
	s.token.kind, s.token.value = kind, value
	s.pos += len(value)
}

// skipBlanks passes over white space and comments.
func (s *scanner) skipBlanks() {
	for {
		rest := strings.TrimLeft(s.text[s.pos:], " \t\f\r\n")
		s.pos = len(s.text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				s.failf(s.pos, `expected "*/" to end this comment`)
				return
			}
			s.pos += end + len("/**/")
		case strings.HasPrefix(rest, "--") && s.pos < s.lastLineEnd && strings.IndexByte("0123456789.(", rest[2]) < 0:
			// JMS has no comments: before a number or a bracket, or with no line end to follow, these are minus signs.
			s.pos += strings.IndexAny(rest, lineEnds)
		default:
			return
		}
	}
}

// scanQuoted reads up to the closing quote. A doubled quote stands for one.
func (s *scanner) scanQuoted(kind tokenKind) {
	quote := s.text[s.pos : s.pos+1]
	for end := s.pos + 1; ; end++ {
		i := strings.Index(s.text[end:], quote)
		if i < 0 {
			s.failf(s.pos, "expected a closing %s for this one", quote)
			return
		}
		if end += i + 1; !strings.HasPrefix(s.text[end:], quote) {
			s.token.kind, s.token.value = kind, strings.ReplaceAll(s.text[s.pos+1:end-1], quote+quote, quote)
			s.pos = end
			return
		}
	}
}

func (s *scanner) scanWord() {
	word := s.text[s.pos:]
	if end := strings.IndexFunc(word, func(r rune) bool { return !continuesName(r) }); end >= 0 {
		word = word[:end]
	}
	for _, keyword := range keywords {
		// Equal lengths keep out the letters beyond ASCII that fold to K and S.
		if len(word) == len(keyword) && strings.EqualFold(word, keyword) {
			s.emit(symbolToken, keyword)
			return
		}
	}
	s.emit(nameToken, word)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// startsName and continuesName follow Java's rules for identifiers.
func startsName(r rune) bool { return unicode.In(r, unicode.L, unicode.Nl, unicode.Sc, unicode.Pc) }

func continuesName(r rune) bool {
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Cf)
}
