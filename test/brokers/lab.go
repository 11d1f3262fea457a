// Package brokers installs and runs other brokers on loopback, for the tests and the benchmark.
package brokers

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 3 * time.Minute
)

// A Lab owns the processes and the data of one benchmark or test.
type Lab struct {
	cache string // installed peers, kept between runs
	dir   string // everything else
	ports map[int]bool
	stops []func()
}

// NewLab makes a lab with a folder under parent.
func NewLab(parent string) (*Lab, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "busway-bench-")
	return &Lab{cache: filepath.Join(cache, "busway-bench"), dir: dir, ports: map[int]bool{}}, err
}

// Close stops what the lab started, and removes its data.
func (l *Lab) Close() error {
	l.StopAll()
	return os.RemoveAll(l.dir)
}

// StopAll stops what the lab started, latest first.
func (l *Lab) StopAll() {
	for _, stop := range slices.Backward(l.stops) {
		stop()
	}
	l.stops = nil
}

// Path returns a path in the lab's folder.
func (l *Lab) Path(parts ...string) string { return filepath.Join(l.dir, filepath.Join(parts...)) }

// Write makes a file in the lab's folder.
func (l *Lab) Write(name, content string) error {
	path := l.Path(name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

// FreePorts finds loopback ports that are free now, and that the lab has not handed out before.
func (l *Lab) FreePorts(n int) ([]int, error) {
	var ports []int
	for len(ports) < n {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		if port := listener.Addr().(*net.TCPAddr).Port; !l.ports[port] {
			l.ports[port] = true
			ports = append(ports, port)
		}
	}
	return ports, nil
}

// HostPort returns the loopback address with a port.
func HostPort(port int) string { return fmt.Sprintf("%s:%d", loopback, port) }

// command prepares a program in a process group of its own, which ends whole with ctx: peers start through scripts.
func command(ctx context.Context, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// Execute runs a program to its end.
func Execute(ctx context.Context, env []string, program string, args ...string) error {
	if output, err := command(ctx, env, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, lastLines(string(output)))
	}
	return nil
}

// A Server is a running process.
type Server struct {
	PID  int
	Kill func() // with SIGKILL; it returns when the process has gone
}

// A Broker is a server that can be killed and started again on the same data.
type Broker struct {
	*Server
	launch func(context.Context) (*Server, error)
}

func startBroker(ctx context.Context, launch func(context.Context) (*Server, error)) (*Broker, error) {
	b := &Broker{launch: launch}
	return b, b.Start(ctx)
}

// Start starts a broker that has been killed, and waits until it is ready.
func (b *Broker) Start(ctx context.Context) (err error) {
	b.Server, err = b.launch(ctx)
	return err
}

// Launch starts a server that runs until the lab stops it, and waits until its output holds the word ready.
func (l *Lab) Launch(ctx context.Context, name, ready string, env []string, program string, args ...string) (*Server, error) {
	output, err := os.Create(l.Path(name + ".log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	exited := make(chan struct{})
	cmd := command(life, env, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = l.dir, output, output
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	printed := func() string {
		text, _ := os.ReadFile(output.Name()) // an unreadable log looks like a silent server
		return string(text)
	}
	go func() {
		defer close(exited)
		if err := cmd.Wait(); life.Err() == nil {
			log.Printf("%s ended (%v):\n%s", name, err, lastLines(printed()))
		}
	}()
	s := &Server{PID: cmd.Process.Pid, Kill: func() {
		kill()
		<-exited
	}}
	l.stops = append(l.stops, s.Kill)

	timeout := time.After(startTimeout)
	for !strings.Contains(printed(), ready) {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-exited:
			return nil, fmt.Errorf("%s did not start", name)
		case <-timeout:
			return nil, fmt.Errorf("%s was not ready after %s:\n%s", name, startTimeout, lastLines(printed()))
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return s, nil
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

// Install has fill put a peer into a folder of the cache, unless an earlier run finished doing so.
func (l *Lab) Install(name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(l.cache, name)
	finished := filepath.Join(dir, ".installed")
	if _, err := os.Stat(finished); err == nil {
		return dir, nil
	}
	log.Printf("installing %s", dir)
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(l.cache, 0o755)); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(finished, nil, 0o644)
}

// ErrMissing is wrapped by the error for a program that the machine lacks.
var ErrMissing = errors.New("is not on the PATH")

// need checks that programs are on the PATH.
func need(programs ...string) error {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s %w", program, ErrMissing)
		}
	}
	return nil
}
