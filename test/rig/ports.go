package rig

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// These ports are below those that systems give to outgoing connections, one of which could otherwise take the port
// of an engine while it is down.
const firstPort, portCount = 20000, 10000

// FreeAddress returns a loopback address that no other rig, in any process, is given before the test ends.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := "127.0.0.1:" + strconv.Itoa(firstPort+rand.IntN(portCount))
		// The UDP port of the same number serves as the reservation.
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = reservation.Close() })
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}
