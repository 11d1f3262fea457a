package netns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// A namespace is a network namespace with no name. Only its descriptor, sockets and processes keep it, so it ends with
// the test however that ends.
type namespace struct{ *os.File }

func newNamespace() (n namespace, err error) {
	err = away(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		n.File, err = os.Open(threadNamespace)
		return err
	})
	return n, err
}

// away calls do on a thread that leave has taken to another namespace. The thread is brought back rather than ended,
// since its end would kill the processes that it has started.
func away(leave, do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		return err
	}
	defer func() { _ = home.Close() }()
	if err := leave(); err != nil {
		return fmt.Errorf("cannot enter a network namespace: %w", err)
	}
	defer func() {
		if err := (namespace{home}).enter(); err != nil {
			panic(err) // other goroutines would run in the wrong namespace
		}
	}()
	return do()
}

func (n namespace) enter() error {
	raw, err := n.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = unix.Setns(int(fd), unix.CLONE_NEWNET) })
	return errors.Join(closed, err)
}

// within gives the namespace the sockets and processes that do makes, but not those of goroutines that it starts.
func (n namespace) within(do func() error) error { return away(n.enter, do) }

// path is how another process names the namespace.
func (n namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.Fd()) }

// dial takes an IP address, for which the dialler starts no goroutine.
func (n namespace) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = n.within(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// run runs a program to its end, and returns what it printed.
func (n namespace) run(input, program string, args ...string) (string, error) {
	var output strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &output, &output
	if err := n.within(cmd.Run); err != nil {
		return "", fmt.Errorf("%v: %w\n%s\n%s", cmd, err, input, &output)
	}
	return output.String(), nil
}
