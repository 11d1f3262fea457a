package topology

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 16 << 20

// A document is one bus as it was written, mistakes included. One with no spec carries a mistake in the file as
// a whole.
type document struct {
	file     string
	spec     *busSpec
	bus      *Bus // built as far as the mistakes allow
	mistakes []mistake

	// These are keyed by pointers into spec.
	origins map[any]origin // of every struct, and of each field whose key is there
	unclear map[any]bool   // structs with a key that was not understood, which may stand for one that is missing
	onlyFor map[any]string // fields that just one engine needs, and its name

	unsound map[fullName]bool // aliases that were left out of bus, for a mistake that has been reported
}

func (d *document) has(field any) bool {
	_, ok := d.origins[field]
	return ok
}

func fileMistake(file string, line int, text string) *document {
	return &document{file: file, mistakes: []mistake{{origin: origin{line: line}, text: text}}}
}

func readFiles(paths []string) []*document {
	var documents []*document
	for _, path := range paths {
		text, err := readFile(path)
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		if errors.Is(err, syscall.EISDIR) {
			err = fmt.Errorf("it is a folder; name the files in it, as in %s", filepath.Join(path, "*.yaml"))
		}
		if err != nil {
			documents = append(documents, fileMistake(path, 0, "cannot read the bus file: "+err.Error()))
			continue
		}
		documents = append(documents, readDocuments(path, text)...)
	}
	return documents
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	return text, errors.Join(err, f.Close())
}

// readDocuments validates each document of a file alone. It returns at least one.
func readDocuments(file string, text []byte) []*document {
	if len(text) > maxFileBytes {
		return []*document{fileMistake(file, 0, "a bus file may have at most 16MiB; declare similar queues with a pattern")}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return []*document{fileMistake(file, 0, err.Error())}
	}
	var documents []*document
	roots, err := parseYAML(text)
	for _, root := range roots {
		d := &document{file: file, origins: map[any]origin{}, unclear: map[any]bool{}, onlyFor: map[any]string{}}
		(&decoder{document: d}).value(root, reflect.ValueOf(&d.spec).Elem(), "", origin{}.moved(root))
		d.build()
		documents = append(documents, d)
	}
	if err != nil {
		return append(documents, syntaxMistake(file, text, err))
	}
	if len(documents) == 0 {
		return []*document{fileMistake(file, 0, `the file describes no bus; start it with "bus: NAME" and "engines:"`)}
	}
	return documents
}

// parseYAML returns the documents that are not empty, up to the first syntax error.
func parseYAML(text []byte) (roots []*yaml.Node, err error) {
	parser := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var n yaml.Node
		if err := parser.Decode(&n); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, err
		}
		if root := n.Content[0]; !isNull(root) {
			roots = append(roots, root)
		}
	}
}

var (
	syntaxErrorForm = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	noBreakSpace    = regexp.MustCompile(`(?m)^[^#"'\n]*\x{A0}`) // outside comments and quotes
)

// syntaxFixes gives advice by the look of the line at fault. The first match is used.
var syntaxFixes = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile("^ *```"), "remove the lines of backticks, which are Markdown"},
	{regexp.MustCompile(`[{\[][^"']*\$\{`), `inside {} or [], put "${NAME}" in quotes`},
	{regexp.MustCompile(`(^|[{,])\s*\*\S*:`), "put a pattern that starts with * in quotes"},
	{regexp.MustCompile(`[^"']\[[0-9a-fA-F:]+\]:\d`), "put an IPv6 address in quotes"},
}

var mayBeSecret = regexp.MustCompile(`(?i)password|credentials|\$2[a-z]?\$|://.*@|remote:.*@|-----BEGIN`)

func quoteLine(line []byte) string {
	if mayBeSecret.Match(line) {
		return "this line"
	}
	return quote(string(bytes.TrimSpace(line)))
}

// syntaxMistake finds the line at fault. The parser names the line where the enclosing block starts, which may
// be far above, so this looks for the fewest lines from the top that fail in the same way.
func syntaxMistake(file string, text []byte, err error) *document {
	parts := syntaxErrorForm.FindStringSubmatch(err.Error())
	named, _ := strconv.Atoi(parts[1])
	problem := parts[2]
	ends := []int{0} // of each line, numbered from 1
	for line := range bytes.Lines(text) {
		if !utf8.Valid(line) {
			return fileMistake(file, len(ends), quoteLine(line)+" is not UTF-8; save the file as UTF-8")
		}
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line := sort.Search(len(ends)-1, func(n int) bool {
		if n < max(named, 1) {
			return false
		}
		_, err := parseYAML(text[:ends[n]])
		return err != nil && syntaxErrorForm.FindStringSubmatch(err.Error())[2] == problem
	})
	// YAML takes a no-break space for text, and trips over it only on a later line.
	if at := noBreakSpace.FindIndex(text[:ends[line]]); at != nil {
		return fileMistake(file, sort.SearchInts(ends, at[1]), "the line has a no-break space (U+00A0); use plain spaces")
	}
	found := text[ends[line-1]:ends[line]]
	if mayBeSecret.Match(found) {
		problem, _, _ = strings.Cut(problem, " '") // the parser quotes an anchor's name
	}
	fix := "check the indentation, colons, brackets and quotes here and just above"
	for _, f := range syntaxFixes {
		if f.line.Match(found) {
			fix = f.fix
			break
		}
	}
	return fileMistake(file, line, quoteLine(found)+" is not valid YAML ("+problem+"); "+fix)
}
