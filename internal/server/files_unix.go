//go:build unix

package server

import (
	"math"
	"syscall"
)

// maxOpenFiles returns how many files and sockets the process may have.
func maxOpenFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
