// Package rig runs the real busway binary for tests: one process for each engine of a bus file, on free loopback
// ports. It sees only what a user sees: commands, signals and sockets.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	_ "busway/internal/cli" // so that a change to the product invalidates cached test results
)

var executable string

// Main builds the binary, runs a package's tests and exits. Call it from TestMain.
func Main(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (code int, err error) {
	dir, err := os.MkdirTemp("", "busway-rig")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	executable = filepath.Join(dir, "busway")
	build := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-o", executable, "busway/cmd/busway")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as a release is
	if out, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("cannot build busway: %w\n%s", err, out)
	}
	return m.Run(), nil
}

// Path returns where a file of the repository is.
func Path(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", filepath.FromSlash(name))
}

// A Command is one run of busway, to its end.
type Command struct {
	Args  []string
	Env   []string // NAME=value, on top of the test's own
	Stdin string
}

// A Result is what a command printed, and its exit code.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs the command, and fails the test only if it does not end by itself.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := command(ctx, c.Args...)
	cmd.Env = append(cmd.Env, c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		t.Fatalf("busway %q: %v\n%s", c.Args, errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Output runs a command that must succeed, and returns what it printed.
func (c Command) Output(t testing.TB) string {
	t.Helper()
	result := c.Run(t)
	if result.Code != 0 {
		t.Fatalf("busway %q: exit code %d\n%s", c.Args, result.Code, result.Stderr)
	}
	return result.Stdout
}

// Busway is Output, for a command that has only arguments.
func Busway(t testing.TB, args ...string) string {
	t.Helper()
	return Command{Args: args}.Output(t)
}

// Shell runs a script that must succeed, with busway on its path, and returns all that it printed.
func Shell(t testing.TB, dir, script string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	cmd := program(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "PATH="+filepath.Dir(executable)+string(os.PathListSeparator)+os.Getenv("PATH"))
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("the script fails: %v\n%s", err, output)
	}
	return string(output)
}

func command(ctx context.Context, args ...string) *exec.Cmd { return program(ctx, executable, args...) }

func program(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = endWithParent()
	// The developer's own settings could point a command at a real bus.
	for _, setting := range os.Environ() {
		if !strings.HasPrefix(setting, "BUSWAY_") {
			cmd.Env = append(cmd.Env, setting)
		}
	}
	return cmd
}
