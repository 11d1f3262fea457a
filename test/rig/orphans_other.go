//go:build !linux

package rig

import "syscall"

// endWithParent asks for nothing: only Linux can tie a process to its parent.
func endWithParent() *syscall.SysProcAttr { return nil }
