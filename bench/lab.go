package main

import (
	"context"
	"errors"
	"fmt"

	"busway/test/brokers"
)

// A lab owns the processes and the data of one benchmark.
type lab struct {
	*brokers.Lab
	stops []func() // of what is not a process
	qpid  string   // the address of the Java client, once that runs
}

// A server is a running process.
type server struct {
	pid  int
	kill func()
}

var execute, hostPort = brokers.Execute, brokers.HostPort

func newLab(parent string) (*lab, error) {
	l, err := brokers.NewLab(parent)
	return &lab{Lab: l}, err
}

func (l *lab) close() error {
	for _, stop := range l.stops {
		stop()
	}
	return l.Close()
}

func (l *lab) launch(ctx context.Context, name, ready string, env []string, program string, args ...string) (*server, error) {
	s, err := l.Launch(ctx, name, ready, env, program, args...)
	if err != nil {
		return nil, err
	}
	return &server{s.PID, s.Kill}, nil
}

// serve is launch, for a server that needs no more attention.
func (l *lab) serve(ctx context.Context, name, ready string, env []string, program string, args ...string) error {
	_, err := l.Launch(ctx, name, ready, env, program, args...)
	return err
}

func withHint(err error) error {
	if errors.Is(err, brokers.ErrMissing) {
		return fmt.Errorf("%w: install it, or leave this system out with --systems", err)
	}
	return err
}
