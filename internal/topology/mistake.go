package topology

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An origin is a place in a document.
type origin struct {
	line, column int
	path         string // the keys that lead there, such as queues.Q1.member
	field        any    // the pointer to the schema field being read there, if any
	secret       bool
}

// quote quotes a value that is written there, unless it may be a secret.
func (o origin) quote(value string) string {
	if o.secret || looksSecret(value) {
		return "the text"
	}
	return quote(value)
}

// looksSecret matches a user and password before a host, and PEM.
var looksSecret = regexp.MustCompile(`:.*@|-----BEGIN`).MatchString

func (o origin) moved(n *yaml.Node) origin {
	o.line, o.column = n.Line, n.Column
	return o
}

func (o origin) inside(key string, field any) origin {
	if key == "" || len(key) > maxQuotedBytes || !printable(key) {
		key = quote(key)
	}
	if o.path != "" {
		key = o.path + "." + key
	}
	o.path, o.field = key, field
	return o
}

// A mistake is one thing wrong with a document.
type mistake struct {
	origin
	text string
	// local marks what is wrong only on a machine that runs an engine which needs that field: an environment
	// variable, or an address to listen on.
	local bool
}

func (d *document) report(at origin, format string, args ...any) {
	d.mistakes = append(d.mistakes, mistake{at, fmt.Sprintf(format, args...), false})
}

func (d *document) reportLocal(at origin, format string, args ...any) {
	d.mistakes = append(d.mistakes, mistake{at, fmt.Sprintf(format, args...), true})
}

// where gives a field's position as file:line.
func (d *document) where(field any) string {
	return fmt.Sprintf("%s:%d", d.file, d.origins[field].line)
}

// matters reports whether m stands in the way of running these engines of d.
func (d *document) matters(m mistake, running []*Engine) bool {
	if !m.local || m.field == any(&d.spec.Bus) { // without its name, a bus cannot be told from the others
		return true
	}
	user, private := d.onlyFor[m.field]
	return slices.ContainsFunc(running, func(e *Engine) bool { return !private || e.Name == user })
}

// listMistakes returns an error with a line for each mistake, in file order, or nil. If running is not nil, it leaves
// out the mistakes that do not matter to those engines.
func listMistakes(documents []*document, running map[*Bus][]*Engine) error {
	var lines []string
	for _, d := range documents {
		slices.SortStableFunc(d.mistakes, func(a, b mistake) int { return cmp.Or(a.line-b.line, a.column-b.column) })
		said := map[mistake]bool{} // one under an anchor is met again at each alias
		for _, m := range d.mistakes {
			gist := mistake{origin: origin{line: m.line, column: m.column}, text: m.text}
			if said[gist] || running != nil && !d.matters(m, running[d.bus]) {
				continue
			}
			said[gist] = true
			line := d.file
			if m.line > 0 {
				line += fmt.Sprintf(":%d", m.line)
			}
			if m.path != "" {
				line += ": " + m.path
			}
			lines = append(lines, line+": "+strings.ReplaceAll(m.text, "\n", `\n`))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}
