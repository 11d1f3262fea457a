package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// clockTick is the unit of CPU time in /proc, whatever the kernel's own rate.
const clockTick = 10 * time.Millisecond

// memory returns what the process has resident.
func (s *server) memory() string { return s.statusSize("VmRSS:") }

// peakMemory returns the most that the process has had resident.
func (s *server) peakMemory() string { return s.statusSize("VmHWM:") }

// statusSize returns one of the process's sizes, which only Linux tells.
func (s *server) statusSize(label string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	_, field, _ := strings.Cut(string(status), label)
	var kibibytes uint64
	if _, err := fmt.Sscan(field, &kibibytes); err != nil {
		return "unknown"
	}
	return humanize.IBytes(kibibytes << 10)
}

// cpuDuring returns the CPU time, user and system, that the engines use while work runs.
func (s *site) cpuDuring(engines []string, work func() error) (time.Duration, error) {
	before, err := s.cpuTime(engines)
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := s.cpuTime(engines)
	return after - before, err
}

func (s *site) cpuTime(engines []string) (total time.Duration, err error) {
	for _, engine := range engines {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.running[engine].pid))
		if err != nil {
			return 0, fmt.Errorf("the CPU time of %s, which only Linux tells: %w", engine, err)
		}
		// These are the 14th and 15th fields. The second, the program's name, has no spaces.
		fields := strings.Fields(string(stat))
		var user, system int64
		if _, err := fmt.Sscan(strings.Join(fields[min(13, len(fields)):], " "), &user, &system); err != nil {
			return 0, fmt.Errorf("the CPU time of %s: %w", engine, err)
		}
		total += time.Duration(user+system) * clockTick
	}
	return total, nil
}

// ownCPU returns the CPU time that this process has used.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
