package sim_test

import (
	"crypto/x509"
	"fmt"
	"io"
	"testing"
	"time"

	"busway/internal/mq"
	"busway/test/pki"
	"busway/test/sim"
)

func TestSilentCallersCannotKeepAQueueManagerOut(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		w.carry(w.qm1, w.qm1.message("before", 100))
		w.Net.Break(w.qm1.name, w.qm1.gateway.Name)
		strangers, dropped := w.Machine("strangers"), make(chan error, 3*mq.MaxCallers)
		for range cap(dropped) {
			socket, err := strangers.Dial(t.Context(), "127.0.0.1:5558")
			noError(t, err)
			go func() { _, err := io.Copy(io.Discard, socket); dropped <- err }()
		}
		w.Net.Heal(w.qm1.name, w.qm1.gateway.Name)
		w.carry(w.qm1, w.qm1.message("among them", 100))
		time.Sleep(time.Minute)
		equal(t, "dropped", len(dropped), cap(dropped))
	})
}

func TestATricklingTLSHandshakeIsDropped(t *testing.T) {
	ca := pki.NewAuthority(t.TempDir(), "ca")
	own := ca.Issue("engine", "X", func(c *x509.Certificate) { c.NotBefore = time.Unix(0, 0) }) // simulated time starts in 2000
	sim.Run(t, guarded+fmt.Sprintf("tls: {cert: %q, key: %q, ca: %q}\n", own.Cert, own.Key, ca.Cert), func(t *testing.T, w *sim.World) {
		socket, err := w.Engine("A").Socket(t.Context())
		noError(t, err)
		ended := make(chan error, 1)
		go func() { _, err := io.Copy(io.Discard, socket); ended <- err }()
		for n, b := range []byte("\x16\x03\x01\x10\x00\x01 hello") {
			if n == 9 {
				equal(t, "dropped early", len(ended), 0)
			}
			_, _ = socket.Write([]byte{b}) // it may have been dropped
			time.Sleep(time.Second)
		}
		equal(t, "dropped", len(ended), 1)
	})
}
