package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// printable escapes whatever a terminal would obey rather than show, so that others' text stays text, on one line.
func printable(s string) string { return escapeControls(s, "") }

// printableLines is like printable, but keeps line breaks and tabs.
func printableLines(s string) string { return escapeControls(s, "\n\t") }

func escapeControls(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(keep, r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// writeText writes text unchanged, unless it goes to a terminal.
func writeText(w io.Writer, text []byte) error {
	if isTerminal(w) {
		text = []byte(printableLines(string(text)))
	}
	_, err := w.Write(text)
	return err
}
