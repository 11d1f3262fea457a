package docs

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"busway/test/rig"
)

// A console block is a transcript: commands after "$ ", each with all that it prints. A line of "…" stands for any
// lines. A yaml block that starts with "# NAME" is a file that the reader saves.

// examplesOf has the bus that a page's transcripts take to be running.
var examplesOf = map[string]string{"docs/aliases.md": "examples/aliases.yaml"}

var (
	savedAs   = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	prompt    = regexp.MustCompile(`(?m)^\$ `)
	onlyLooks = regexp.MustCompile(`^busway (status|find|route|browse)\b`)
	// varying is times, ages, random IDs, and the ports that clients come from.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\d [\d:.]+|\b(\d+m)?\d+s\b|\b[A-Z2-7]{26}\b( at \S+)?`)
)

func TestTheTutorialPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	follow(openTerminal(t), "docs/tutorial.md")
}

func TestTranscriptsOfTheExamplesPrintWhatTheyShow(t *testing.T) {
	t.Parallel()
	for name, example := range examplesOf {
		term := openTerminal(t)
		term.save(example, readFile(t, example))
		term.succeed("busway run " + example + " &")
		follow(term, name)
	}
}

func TestTheReadmesFirstCommandsDeliverAMessage(t *testing.T) {
	t.Parallel()
	term, readme := openTerminal(t), readPage(t, "README.md")
	term.save("examples/two-buses.yaml", rig.TwoBuses(t))
	firstScreen, _, _ := strings.Cut(readme.prose, "\n## ")
	var sent, received string
	for _, b := range blocksIn(t, []page{readme}, "sh") {
		if b.line > lineAt(firstScreen, len(firstScreen)) {
			break
		}
		for _, line := range commandLines(b) {
			switch {
			case strings.HasSuffix(line, "go install ./cmd/busway"), line == "scripts/test":
			case !strings.HasPrefix(line, "busway "):
				t.Fatalf("%v: cannot try %s", b, line)
			case strings.HasPrefix(line, "busway send "):
				sent += line + term.succeed(line)
			case strings.HasPrefix(line, "busway receive "):
				received = strings.TrimSpace(term.succeed(line))
			default:
				term.succeed(line)
			}
		}
	}
	if received == "" || !strings.Contains(sent, received) {
		t.Errorf("received %q after %q", received, sent)
	}
}

func follow(term *terminal, name string) {
	for _, b := range blocksIn(term.t, []page{readPage(term.t, name)}, "console", "yaml") {
		if file := savedAs.FindStringSubmatch(b.text); file != nil {
			term.save(file[1], b.text)
		}
		for _, step := range prompt.Split(b.text, -1)[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			expect(term, b, command, shown)
		}
	}
}

// expect repeats a command that only looks, since messages may still be on their way.
func expect(term *terminal, b block, command, shown string) {
	wanted := regexp.MustCompile(`^` + strings.ReplaceAll(regexp.QuoteMeta(steady(shown)), "…\n", `(?:.*\n)*`) + `$`)
	for deadline := time.Now().Add(rig.Patience); ; time.Sleep(50 * time.Millisecond) {
		printed, ok := term.enter(command)
		if wanted.MatchString(steady(printed)) && ok != strings.HasPrefix(shown, "busway: ") {
			return
		}
		if !onlyLooks.MatchString(command) || time.Now().After(deadline) {
			term.t.Fatalf("%v: %s (success: %t) prints\n%s\nbut the page shows\n%s", b, command, ok, printed, shown)
		}
	}
}

// steady leaves out what differs between runs, and the widths of columns, which follow from that.
func steady(output string) string {
	var lines strings.Builder
	for line := range strings.Lines(varying.ReplaceAllString(output, "_")) {
		lines.WriteString(singleSpaced(line) + "\n")
	}
	return lines.String()
}
