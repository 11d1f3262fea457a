// Package docs holds the Markdown files to what they show: it runs their commands, loads their bus files and follows
// their links.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"busway/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A page is a Markdown file, named by its path in the repository.
type page struct {
	name   string
	prose  string // with blank lines in place of the blocks
	blocks []block
}

// A block is fenced code.
type block struct {
	page, language, text string
	line                 int
}

func (b block) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

func readPage(t *testing.T, name string) page {
	t.Helper()
	text := readFile(t, name)
	p := page{name: name, prose: fenced.ReplaceAllStringFunc(text, func(code string) string {
		return strings.Repeat("\n", strings.Count(code, "\n"))
	})}
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		p.blocks = append(p.blocks, block{page: name, language: text[at[2]:at[3]], text: text[at[4]:at[5]], line: lineAt(text, at[0])})
	}
	return p
}

func allPages(t *testing.T) (pages []page) {
	t.Helper()
	for _, name := range glob(t, "*.md", "docs/*.md") {
		pages = append(pages, readPage(t, name))
	}
	return pages
}

// blocksIn returns the blocks that are in one of the languages.
func blocksIn(t *testing.T, pages []page, languages ...string) (blocks []block) {
	t.Helper()
	for _, p := range pages {
		for _, b := range p.blocks {
			if slices.Contains(languages, b.language) {
				blocks = append(blocks, b)
			}
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("found no block of %q", languages)
	}
	return blocks
}

func glob(t *testing.T, patterns ...string) (names []string) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(rig.Path(pattern))
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s (%v)", pattern, err)
		}
		for _, path := range paths {
			names = append(names, strings.TrimPrefix(path, rig.Path(".")+"/"))
		}
	}
	return names
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(rig.Path(name))
	check(t, err)
	return string(text)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
