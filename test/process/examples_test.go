package process

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"busway/internal/admin/api"
	"busway/internal/topology"
	"busway/test/rig"
)

func TestEveryExampleIsValidAndDoesWhatItsHeaderSays(t *testing.T) {
	for _, pattern := range []string{"examples/*.yaml", "examples/*/*.yaml"} {
		files, err := filepath.Glob(rig.Path(pattern))
		if len(files) == 0 {
			t.Fatalf("nothing matches %s (%v)", pattern, err)
		}
		for _, file := range files {
			if filepath.Base(filepath.Dir(file)) == "secure" {
				continue // it has its own test
			}
			t.Run(strings.TrimPrefix(file, rig.Path("examples")+"/"), func(t *testing.T) {
				t.Parallel()
				rig.Busway(t, "check", file)
				tryExample(t, file)
			})
		}
	}
}

// tryExample follows an example's header on free ports. Commands go to the engine that had the default ones.
func tryExample(t *testing.T, file string) {
	text, err := os.ReadFile(file)
	check(t, err)
	r := rig.New(t, string(text))
	text, err = os.ReadFile(r.File) // the header's addresses have moved too
	check(t, err)
	engines, err := topology.Load([]string{file}, nil)
	check(t, err)
	first := engines[slices.IndexFunc(engines, func(s topology.Selection) bool { return s.Engine.Address == "127.0.0.1:5672" })].Engine.Name
	steps := transcript(string(text))
	if len(steps) == 0 {
		t.Fatal("the header has no commands")
	}
	for _, s := range steps {
		if s.words[0] != "busway" {
			return // test/clients has the tools for the rest
		}
		command := rig.Command{Args: s.words[1:], Env: []string{"BUSWAY_URL=" + r.URL(first), "BUSWAY_ADMIN=" + r.Admin(first)}}
		switch command.Args[0] {
		case "run":
			if named := rig.Path(command.Args[1]); named != file {
				t.Fatalf("the header runs %s", named)
			}
			runExample(r, command.Args[2:])
		case "status":
			// Messages may still be on their way.
			r.AwaitStatus(first, strings.Join(s.shown, ", "), func(api.Status) bool { return s.shows(command.Output(t)) })
		default:
			if output := command.Output(t); !s.shows(output) {
				t.Fatalf("%q printed\n%swant %q", s.words, output, s.shown)
			}
		}
	}
}

// runExample starts the engines that flags name. With none, it starts all, and gives them time to meet, as a person would.
func runExample(r *rig.Rig, flags []string) {
	if len(flags) > 0 {
		r.Start(slices.DeleteFunc(flags, func(word string) bool { return word == "--engine" })...)
		return
	}
	r.StartAll()
	for _, engine := range r.Engines() {
		if r.Admin(engine) != "" {
			r.AwaitStatus(engine, "every engine and link to be running", func(s api.Status) bool {
				return enginesRunning(s) &&
					!slices.ContainsFunc(s.Links, func(l api.Link) bool { return l.Kind == "link" && l.State != api.StateRunning })
			})
		}
	}
}

// A step is a header's line that starts with $, and the parts of its output that are shown beneath it.
type step struct{ words, shown []string }

var (
	headerStep = regexp.MustCompile(`(?m)^#   \$ (.*)\n((?:#   [^$].*\n)*)`)
	shellWord  = regexp.MustCompile(`'[^']*'|\S+`)
)

func transcript(busFile string) (steps []step) {
	for _, match := range headerStep.FindAllStringSubmatch(busFile, -1) {
		var s step
		for _, word := range shellWord.FindAllString(match[1], -1) {
			s.words = append(s.words, strings.Trim(word, "'"))
		}
		for line := range strings.Lines(match[2]) {
			s.shown = append(s.shown, singleSpaced(line[1:]))
		}
		steps = append(steps, s)
	}
	return steps
}

// shows reports whether the output has all that the header shows, in that order.
func (s step) shows(output string) bool {
	rest, found := singleSpaced(output), true
	for i := 0; found && i < len(s.shown); i++ {
		_, rest, found = strings.Cut(rest, s.shown[i])
	}
	return found
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }
