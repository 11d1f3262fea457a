package pgstore_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"busway/test/postgres"
	"busway/test/rig"
)

// freezeHere, in a value, freezes a relay just before the end of its commit.
const freezeHere = "freeze here"

// syncMessage ends a round trip, and its transaction.
var syncMessage = []byte{'S', 0, 0, 0, 4}

// A relay carries a holder's sessions. Once frozen it passes on nothing more to the database, and closes nothing.
type relay struct {
	url        string
	frozen     atomic.Bool
	roundTrips atomic.Int64 // on the sessions that have carried freezeHere's first word
}

func newRelay(t *testing.T, server *postgres.Server) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &relay{url: strings.Replace(server.URL(rig.Database), server.Address, listener.Addr().String(), 1)}
	var carrying sync.WaitGroup
	t.Cleanup(carrying.Wait)
	closeAtEnd := func(c io.Closer) { context.AfterFunc(t.Context(), func() { _ = c.Close() }) }
	closeAtEnd(listener)
	carrying.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			closeAtEnd(near)
			if far, err := net.Dial("tcp", server.Address); err == nil {
				closeAtEnd(far)
				carrying.Go(func() { _, _ = io.Copy(near, far) })
				carrying.Go(func() { r.forward(far, near) })
			}
		}
	})
	return r
}

func (r *relay) forward(to io.Writer, from io.Reader) {
	counted := false
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || r.frozen.Load() {
			return
		}
		data := buffer[:n]
		if counted = counted || bytes.Contains(data, []byte("freeze")); counted {
			r.roundTrips.Add(int64(bytes.Count(data, syncMessage)))
		}
		if bytes.Contains(data, []byte(freezeHere)) {
			r.frozen.Store(true)
			data = bytes.TrimSuffix(data, syncMessage)
		}
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}
