package docs

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"busway/test/rig"
)

var (
	inlineCode = regexp.MustCompile("`[^`]*`")
	link       = regexp.MustCompile(`]\(([^)\s]+)[^)]*\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	followed := 0
	for _, p := range allPages(t) {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(p.prose, ""), -1) {
			if strings.Contains(match[1], ":") {
				continue
			}
			followed++
			file, anchor, _ := strings.Cut(match[1], "#")
			target := p.name
			if file != "" {
				target = path.Join(path.Dir(p.name), file)
			}
			if _, err := os.Stat(rig.Path(target)); err != nil {
				t.Errorf("%s links to %s, but there is no %s", p.name, match[1], target)
			} else if anchor != "" && !anchors(readPage(t, target))[anchor] {
				t.Errorf("%s links to %s, but %s has no such heading", p.name, match[1], target)
			}
		}
	}
	if followed == 0 {
		t.Error("found no link")
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(p page) map[string]bool {
	taken := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(link.ReplaceAllString(match[1], "")), ""), " ", "-")
		anchor := slug
		for n := 1; taken[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", slug, n)
		}
		taken[anchor] = true
	}
	return taken
}
