// Package postgres runs a PostgreSQL server of its own on loopback, for the tests and the benchmark.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// Password is that of the user busway, who owns each database and has no other privilege, and of the superuser.
const Password = "s3cret-of-the-store"

const startTimeout = 90 * time.Second

// ErrMissing means that the machine has no PostgreSQL server.
var ErrMissing = errors.New("PostgreSQL is not installed: initdb is neither on the PATH nor under /usr/lib/postgresql")

// A Server is a cluster with default settings, in a folder of its own.
type Server struct {
	Address string

	bin, dir string
	account  *syscall.Credential // nil for the caller's own
	process  *os.Process         // nil while it is stopped
	exited   chan struct{}
}

// New makes a cluster in a new folder under parent, and starts it on a loopback address. Close must follow.
func New(ctx context.Context, parent, address string) (_ *Server, err error) {
	s := &Server{Address: address}
	if s.bin, err = findPrograms(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp(parent, "busway-postgres-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := errors.Join(s.leaveRoot(), os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644)); err != nil {
		return nil, err
	}
	initdb := s.command("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	if err := s.Start(ctx); err != nil {
		return nil, err
	}
	return s, s.Exec(ctx, "postgres", "CREATE USER busway PASSWORD '"+Password+"'")
}

func findPrograms() (dir string, err error) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb) // not every program beside it need have a link
		return filepath.Dir(initdb), err
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is sound
	if len(debian) == 0 {
		return "", ErrMissing
	}
	return filepath.Dir(debian[len(debian)-1]), nil
}

// leaveRoot gives the folder to nobody if the caller is root, as whom PostgreSQL refuses to run.
func (s *Server) leaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, badUser := strconv.Atoi(nobody.Uid)
	gid, badGroup := strconv.Atoi(nobody.Gid)
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(badUser, badGroup, os.Chown(s.dir, uid, gid))
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.account}
	endWithParent(cmd.SysProcAttr)
	return cmd
}

// EnableChecksums turns on data checksums in a server that was stopped cleanly.
func (s *Server) EnableChecksums() error {
	if out, err := s.command("pg_checksums", "--enable", "--no-sync", "--pgdata=data").CombinedOutput(); err != nil {
		return fmt.Errorf("pg_checksums: %w\n%s", err, out)
	}
	return nil
}

// Start starts a server that is stopped, and waits until it takes connections.
func (s *Server) Start(ctx context.Context) error {
	host, port, err := net.SplitHostPort(s.Address)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // the process has its own copy
	cmd := s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "")
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // its log says why
		close(exited)
	}()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if err = s.Exec(ctx, "postgres", "SELECT"); err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, said)
	}
}

// Stop is a fast shutdown, which ends the sessions and writes a checkpoint.
func (s *Server) Stop() { s.signal(syscall.SIGINT) }

// Crash is an immediate shutdown, which loses the WAL that is still in memory.
func (s *Server) Crash() { s.signal(syscall.SIGQUIT) }

func (s *Server) signal(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal) // it may have exited already
		<-s.exited
		s.process = nil
	}
}

// Close stops the server and removes its folder.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// URL returns the address of a database, for the user busway.
func (s *Server) URL(database string) string { return s.url("busway", database) }

func (s *Server) url(user, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", user, Password, s.Address, database)
}

// Create makes an empty database, whose name needs no quoting.
func (s *Server) Create(ctx context.Context, database string) error {
	return s.Exec(ctx, "postgres", "CREATE DATABASE "+database+" OWNER busway")
}

// Exec runs a statement as the superuser. With results, it is a query for one row.
func (s *Server) Exec(ctx context.Context, database, sql string, results ...any) error {
	conn, err := pgx.Connect(ctx, s.url("postgres", database))
	if err != nil {
		return err
	}
	if len(results) > 0 {
		err = conn.QueryRow(ctx, sql).Scan(results...)
	} else {
		_, err = conn.Exec(ctx, sql)
	}
	return errors.Join(err, conn.Close(ctx))
}

// StoreBytes returns the disk that Busway's tables take in a database, with their indexes and large values.
func (s *Server) StoreBytes(ctx context.Context, database string) (size uint64, err error) {
	err = s.Exec(ctx, database,
		"SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relnamespace = 'busway'::regnamespace AND relkind = 'r'", &size)
	return size, err
}
