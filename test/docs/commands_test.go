package docs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"busway/test/rig"
)

var (
	comment    = regexp.MustCompile(`(^|\s)#.*`)
	quoted     = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	invocation = regexp.MustCompile(`(?:^|[|;&(] *)(?:sudo |\w+=\S+ )*busway ([^|;&()<>]*)`)
	flag       = regexp.MustCompile(`--[a-z][a-z-]*`)
	listed     = regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`)
	offered    = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
)

// commandLines returns a block's commands, without comments, prompts or output.
func commandLines(b block) (lines []string) {
	for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", "")) {
		line, prompted := strings.CutPrefix(strings.TrimSpace(comment.ReplaceAllString(line, "")), "$ ")
		if line != "" && (prompted || b.language == "sh") {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestEveryCommandAndFlagExists(t *testing.T) {
	t.Parallel()
	pages, helps := allPages(t), helps{}
	for _, b := range blocksIn(t, pages, "sh", "console") {
		for _, line := range commandLines(b) {
			helps.check(t, b.String(), line)
		}
	}
	for _, p := range pages {
		for _, at := range inlineCode.FindAllStringIndex(p.prose, -1) {
			helps.check(t, fmt.Sprintf("%s:%d", p.name, lineAt(p.prose, at[0])), singleSpaced(p.prose[at[0]+1:at[1]-1]))
		}
	}
}

// helps keeps what --help prints for each command.
type helps map[string]string

// lists returns the subcommands or the flags that a command's help has under a title.
func (h helps) lists(t *testing.T, command []string, title string, item *regexp.Regexp) (items []string) {
	name := strings.Join(command, " ")
	if h[name] == "" {
		h[name] = rig.Busway(t, append(slices.Clone(command), "--help")...)
	}
	_, section, _ := strings.Cut(h[name], title+":\n")
	for _, match := range item.FindAllStringSubmatch(section, -1) {
		items = append(items, match[1])
	}
	return items
}

func (h helps) check(t *testing.T, place, line string) {
	for _, match := range invocation.FindAllStringSubmatch(quoted.ReplaceAllString(line, "TEXT"), -1) {
		var command []string
		for _, word := range strings.Fields(match[1]) {
			subcommands := h.lists(t, command, "Available Commands", listed)
			if len(subcommands) == 0 || word[0] < 'a' || word[0] > 'z' {
				break
			}
			if !slices.Contains(subcommands, word) {
				t.Errorf("%s: %s: there is no command %q", place, line, word)
				return
			}
			command = append(command, word)
		}
		for _, name := range flag.FindAllString(match[1], -1) {
			if !slices.Contains(h.lists(t, command, "Flags", offered), name) {
				t.Errorf("%s: %s: there is no flag %s", place, line, name)
			}
		}
	}
}

// referencePages take for granted the two-bus example, with the destinations of referenceBuses.
var referencePages = []string{"docs/commands.md", "docs/operations.md", "docs/runbook.md"}

func referenceBuses(t *testing.T) string {
	return strings.Replace(rig.WithQueues(t, rig.TwoBuses(t), "Bus1", `"*": {member: ME1}`), "bus: Bus1\n",
		"bus: Bus1\ntopic-spaces: {prices: {}}\naliases: {billing: {target: Q1@Bus2}}\n", 1)
}

var (
	// triable is a line of nothing but busway and its input.
	triable = regexp.MustCompile(`^((seq|echo) [^|]*\| )?busway [^|]*$`)
	// untriable needs what a test has not got: other engines, files or hosts, or an ID from the reader.
	untriable = regexp.MustCompile(`busway run|\.yaml|\.pem|://|[ >]/| [A-Z]{2,}( |$)`)
	// smaller keeps the load light, fills in placeholders, and has backups made in the terminal's own folder.
	smaller = strings.NewReplacer("1000000", "100", "100000", "100", "--timeout 2s", "--timeout 200ms",
		"busway bench", "BUSWAY_COUNT=100 busway bench", "POINT", "queue:orders:ME1", "NUMBER", "1042", " /var/", " var/")
)

func TestTheReferencesCommandsSucceed(t *testing.T) {
	t.Parallel()
	var pages []page
	for _, name := range referencePages {
		pages = append(pages, readPage(t, name))
	}
	for _, b := range blocksIn(t, pages, "sh") {
		var lines []string
		for _, line := range commandLines(b) {
			if tried := smaller.Replace(line); triable.MatchString(line) && !untriable.MatchString(tried) {
				lines = append(lines, tried)
			}
		}
		if len(lines) == 0 {
			continue
		}
		t.Run(b.String(), func(t *testing.T) {
			t.Parallel()
			term := openTerminal(t)
			term.save("buses.yaml", referenceBuses(t))
			term.save("scan.pdf", "%PDF-1.7")
			term.succeed("busway run buses.yaml &")
			expect(term, b, "busway status", "…\nME1 running\nME2 running\nME3Gateway running\n…\nBus2 ME3Gateway running\n…\n")
			for _, line := range lines {
				if strings.Contains(line, " orders") || strings.Contains(line, ":orders:") {
					term.succeed("busway send orders order --count 1100 --property region=eu")
				}
				if strings.HasPrefix(line, "busway receive") && !strings.Contains(line, "--count") {
					line = "BUSWAY_TIMEOUT=200ms " + line // in place of the reader's interrupt
				}
				term.succeed(line)
			}
		})
	}
}
