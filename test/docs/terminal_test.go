package docs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"busway/test/rig"
)

// A terminal is one shell in an empty folder, with busway on its path. Each loopback port in what it is given moves to
// a free one, and so do the defaults. Its jobs end with it.
type terminal struct {
	t     *testing.T
	dir   string
	ports map[string]string
	input io.Writer
	lines chan string
}

var (
	loopback   = regexp.MustCompile(`(?:127\.0\.0\.1|localhost):(\d+)`)
	background = regexp.MustCompile(`&( \w+=\$!)?$`)
	killing    = regexp.MustCompile(`^kill (?:-\w+ )?(.*)`)
	runDefault = regexp.MustCompile(`^busway run( 2>\S+)? &`)
)

const exitMark = "exit code of the command: "

func openTerminal(t *testing.T) *terminal {
	term := &terminal{t: t, dir: t.TempDir(), ports: map[string]string{}, lines: make(chan string)}
	binary := strings.TrimSpace(rig.Shell(t, term.dir, "command -v busway"))
	shell := exec.CommandContext(t.Context(), "bash")
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) }
	shell.Dir, shell.WaitDelay = term.dir, rig.Patience
	shell.Env = []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"),
		term.moved("BUSWAY_URL=127.0.0.1:5672"), term.moved("BUSWAY_ADMIN=127.0.0.1:8672")}
	var err error
	term.input, err = shell.StdinPipe()
	check(t, err)
	output, err := shell.StdoutPipe()
	check(t, err)
	check(t, shell.Start())
	t.Cleanup(func() {
		_ = shell.Wait() // it ends by the signal
		if t.Failed() {
			term.showLogs()
		}
	})
	go func() {
		defer close(term.lines)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			select {
			case term.lines <- lines.Text():
			case <-t.Context().Done():
			}
		}
	}()
	_, err = fmt.Fprintln(term.input, `exec 2>terminal.log; trap 'kill -9 $(jobs -p); wait' EXIT`)
	check(t, err)
	return term
}

func (term *terminal) showLogs() {
	paths, _ := filepath.Glob(filepath.Join(term.dir, "*.log")) // the pattern is well formed
	for _, path := range paths {
		log, err := os.ReadFile(path)
		check(term.t, err)
		term.t.Logf("%s:\n%s", filepath.Base(path), log)
	}
}

func (term *terminal) moved(text string) string {
	return loopback.ReplaceAllStringFunc(text, func(address string) string {
		_, port, _ := strings.Cut(address, ":")
		if term.ports[port] == "" {
			term.ports[port] = rig.FreeAddress(term.t)
		}
		return term.ports[port]
	})
}

// unmoved gives back the ports that the page has.
func (term *terminal) unmoved(text string) string {
	return loopback.ReplaceAllStringFunc(text, func(address string) string {
		for port, moved := range term.ports {
			if address == moved {
				return "127.0.0.1:" + port
			}
		}
		return address
	})
}

func (term *terminal) save(name, text string) {
	path := filepath.Join(term.dir, name)
	check(term.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(term.t, os.WriteFile(path, []byte(term.moved(text)), 0o600))
}

// enter types a command, and waits as a person would: for a job to be ready, and for one that is killed to end.
func (term *terminal) enter(command string) (printed string, ok bool) {
	term.t.Helper()
	typed, starting := command, background.MatchString(command)
	switch {
	case runDefault.MatchString(command):
		typed = "BUSWAY_LISTEN=127.0.0.1:5672 BUSWAY_ADMIN_LISTEN=127.0.0.1:8672 " + command
	case killing.MatchString(command):
		typed = killing.ReplaceAllString(command, "$0 && { wait $1; true; }")
	case !starting:
		typed = "{ " + command + "\n} </dev/null 2>&1"
	}
	_, err := fmt.Fprintf(term.input, "%s\necho %s$?\n", term.moved(typed), exitMark)
	check(term.t, err)

	var lines []string
	for ended := false; !ended || starting; {
		select {
		case line, open := <-term.lines:
			if !open {
				term.t.Fatalf("the shell has ended at %s", command)
			} else if code, found := strings.CutPrefix(line, exitMark); found {
				ended, ok = true, code == "0"
			} else {
				lines, starting = append(lines, line+"\n"), starting && !strings.HasPrefix(line, "ready")
			}
		case <-time.After(rig.Patience):
			term.t.Fatalf("gave up waiting for %s, which has printed %q", command, lines)
		}
	}
	return term.unmoved(strings.Join(lines, "")), ok
}

// succeed enters a command that must not fail.
func (term *terminal) succeed(command string) string {
	term.t.Helper()
	printed, ok := term.enter(command)
	if !ok {
		term.t.Fatalf("%s fails:\n%s", command, printed)
	}
	return printed
}
