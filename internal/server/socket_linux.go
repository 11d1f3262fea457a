package server

import (
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// farBuffer is the send buffer that a long, fast line needs. All that is on its way must fit.
	farBuffer = 16 << 20
	// maxUnsent keeps that buffer from filling with bytes that only wait, ahead of more urgent ones.
	maxUnsent = 512 << 10
)

// sendBuffer is what to ask for, or 0 if the kernel lets its own tuning go further than a program may.
var sendBuffer = sync.OnceValue(func() int {
	var least, first, tuned, allowed int
	own, _ := os.ReadFile("/proc/sys/net/ipv4/tcp_wmem")
	limit, _ := os.ReadFile("/proc/sys/net/core/wmem_max")
	_, err := fmt.Sscan(string(own)+string(limit), &least, &first, &tuned, &allowed)
	if allowed = min(allowed, farBuffer); err != nil || 2*allowed <= tuned { // the kernel doubles what is asked
		return 0
	}
	return allowed
})

// tuneSocket is for sockets that dial, and for those that listen, from which accepted ones inherit. A socket works without it.
func tuneSocket(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		if unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) == nil && sendBuffer() > 0 {
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, sendBuffer())
		}
	})
}
