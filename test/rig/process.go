package rig

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// shownLogLines is how much of each engine's log a failed test shows.
const shownLogLines = 60

type process struct {
	cmd    *exec.Cmd
	ready  chan bool // whether it said so before it exited
	exited chan struct{}
}

// StartAll starts every engine.
func (r *Rig) StartAll() {
	r.t.Helper()
	r.Start(r.Engines()...)
}

// Start starts a process for each of the engines, and waits until all are ready.
func (r *Rig) Start(engines ...string) {
	r.t.Helper()
	for _, name := range engines {
		if r.running[name] != nil {
			r.t.Fatalf("%s is already running", name)
		}
		p, err := r.launch(name)
		if err != nil {
			r.t.Fatalf("cannot start %s: %v", name, err)
		}
		r.running[name] = p
	}
	for _, name := range engines {
		if !Receive(r.t, name+" to be ready", r.running[name].ready) {
			r.t.Fatalf("%s exited before it was ready", name)
		}
	}
}

// RunArgs returns the arguments that run one engine.
func (r *Rig) RunArgs(engine string) []string {
	return []string{"run", r.File, "--engine", engine, "--data", r.Data}
}

func (r *Rig) launch(name string) (*process, error) {
	log, err := os.OpenFile(r.logPath(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the process has its own copy
	line := slices.Concat(r.Launcher, []string{executable}, r.RunArgs(name))
	p := &process{cmd: program(context.Background(), line[0], line[1:]...), ready: make(chan bool, 1), exited: make(chan struct{})}
	p.cmd.Stderr = log
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if r.Place != nil {
		err = r.Place(name, p.cmd.Start)
	} else {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	go func() {
		ready := false
		for lines := bufio.NewScanner(stdout); !ready && lines.Scan(); {
			ready = strings.Contains(lines.Text(), "ready")
		}
		p.ready <- ready
		_, _ = io.Copy(io.Discard, stdout)
		_ = p.cmd.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	return p, nil
}

// PID returns the process ID of a running engine.
func (r *Rig) PID(engine string) int { return r.running[engine].cmd.Process.Pid }

// CheckAlive ends the test if an engine has exited by itself.
func (r *Rig) CheckAlive() {
	r.t.Helper()
	for name, p := range r.running {
		select {
		case <-p.exited:
			delete(r.running, name)
			r.t.Fatalf("%s has ended by itself, with %v", name, p.cmd.ProcessState)
		default:
		}
	}
}

// Kill is kill -9. It fails the test if the engine had already exited.
func (r *Rig) Kill(engine string) {
	r.t.Helper()
	if state := r.Signal(engine, os.Kill); state.Exited() {
		r.t.Errorf("%s had ended by itself, with %v", engine, state)
	}
}

// Signal sends an engine a signal that ends it, and returns how it ended.
func (r *Rig) Signal(engine string, signal os.Signal) *os.ProcessState {
	r.t.Helper()
	r.signal(engine, signal)
	return r.AwaitExit(engine)
}

// AwaitExit waits for a running engine to end, and returns how it did.
func (r *Rig) AwaitExit(engine string) *os.ProcessState {
	r.t.Helper()
	p := r.running[engine]
	Receive(r.t, engine+" to exit", p.exited)
	delete(r.running, engine)
	return p.cmd.ProcessState
}

// Notify sends an engine a signal that does not end it.
func (r *Rig) Notify(engine string, signal os.Signal) {
	r.t.Helper()
	r.signal(engine, signal)
}

func (r *Rig) signal(engine string, signal os.Signal) {
	r.t.Helper()
	p := r.running[engine]
	if p == nil {
		r.t.Fatalf("%s is not running", engine)
		return
	}
	if err := p.cmd.Process.Signal(signal); err != nil {
		r.t.Errorf("cannot signal %s: %v", engine, err)
	}
}

func (r *Rig) logPath(engine string) string { return filepath.Join(r.logs, engine+".log") }

func (r *Rig) end() {
	for name := range r.running {
		r.Kill(name)
	}
	if !r.t.Failed() {
		return
	}
	for _, name := range r.Engines() {
		log, _ := os.ReadFile(r.logPath(name)) // one that never ran has none
		if len(log) == 0 {
			continue
		}
		lines := strings.SplitAfter(string(log), "\n")
		r.t.Logf("the end of %s's log:\n%s", name, strings.Join(lines[max(len(lines)-shownLogLines, 0):], ""))
	}
}
