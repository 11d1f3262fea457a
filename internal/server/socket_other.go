//go:build !linux

package server

import "syscall"

func tuneSocket(_, _ string, _ syscall.RawConn) error { return nil }
