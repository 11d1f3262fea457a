package qmgr_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"busway/test/qmgr"
)

// pair returns A, a mainframe, with a channel on loopback to B, a PC that has the queue Q.
func pair(t testing.TB, tamper func([]byte) []byte) (a, b *qmgr.Manager) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	a = qmgr.New(qmgr.Config{Name: "A", Coding: qmgr.Mainframe, Address: "127.0.0.1:0", Tamper: tamper})
	b = qmgr.New(qmgr.Config{Name: "B", Coding: qmgr.PC, Converts: true, Listen: func(context.Context, string) (net.Listener, error) {
		return listener, nil
	}})
	check(t, b.Run("define qlocal(q)\nDEFINE CHANNEL('a.to.b') CHLTYPE(RCVR)"))
	check(t, a.Run(fmt.Sprintf(`* The way to B.
DEFINE QLOCAL(B) USAGE(XMITQ) TRIGGER TRIGDATA('a.to.b')
DEFINE CHANNEL('a.to.b') CHLTYPE(SDR) +
       XMITQ(B) CONNAME('127.0.0.1(%d)')`, listener.Addr().(*net.TCPAddr).Port)))
	for _, m := range []*qmgr.Manager{b, a} {
		check(t, m.Start())
		t.Cleanup(m.Stop)
	}
	return a, b
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A judge that passes everything proves nothing.
func TestTheReceiverFindsEachKindOfFault(t *testing.T) {
	const msh, xqh = qmgr.HeaderSize, qmgr.HeaderSize + 20
	for want, offset := range map[string]int{
		"a TSH is": 11, "was due": msh + 7, "has the MSH": msh + 11, `"XQH" belongs`: xqh, "versions": xqh + 111,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			struck := false
			a, b := pair(t, func(b []byte) []byte {
				if b[9] == qmgr.TypeMessage && !struck {
					b[offset], struck = b[offset]+1, true
				}
				return b
			})
			sent := qmgr.NewMessage(qmgr.Mainframe, "m", bytes.Repeat([]byte("data"), 100))
			check(t, a.Put("Q", "B", sent))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := b.AwaitDepth(ctx, "Q", func(depth int) bool { return depth > 0 })
			check(t, err)
			if faults := b.TakeFaults(); len(faults) != 1 || !strings.Contains(faults[0].Text, want) {
				t.Errorf("the faults are %v", faults)
			}
			if got := b.Take("Q"); len(got) != 1 || got[0].Descriptor != sent.Descriptor || !bytes.Equal(got[0].Data, sent.Data) {
				t.Errorf("the second try brought %v", got)
			}
		})
	}
}

func TestMistakesInMQSCAreRefused(t *testing.T) {
	for script, want := range map[string]string{
		"DEFINE QLOCAL(A) COLOUR(RED)":                          "COLOUR does not belong",
		"DEFINE QLOCAL(A)\nDEFINE QREMOTE(A) REPLACE":           "exists",
		"DEFINE QREMOTE(A) RNAME('Q@B')":                        "not an MQ name",
		"DEFINE CHANNEL(C) CHLTYPE(SDR) CONNAME('h(1)')":        "transmission queue",
		"DEFINE CHANNEL('c') CHLTYPE(RCVR)\nSTART CHANNEL(c)":   "no such channel",
		"DEFINE CHANNEL(C) CHLTYPE(SDR) CONNAME(localhost(14))": "cannot read",
	} {
		if err := qmgr.New(qmgr.Config{}).Run(script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func BenchmarkAChannel(b *testing.B) {
	from, to := pair(b, nil)
	m := qmgr.NewMessage(qmgr.Mainframe, "m", make([]byte, 1024))
	for sent := 0; sent < b.N; sent += 1000 {
		for range 1000 {
			check(b, from.Put("Q", "B", m))
		}
		_, err := to.AwaitDepth(b.Context(), "Q", func(depth int) bool { return depth == 1000 })
		check(b, err)
		to.Take("Q")
	}
}
