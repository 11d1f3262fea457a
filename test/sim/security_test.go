package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/crypto/bcrypt"

	"busway/test/sim"
)

// guarded has no TLS. No application in a simulation is on loopback.
const guarded = `
bus: X
engines: {A: {address: 127.0.0.1:1}}
queues: {q: {}}
roles:
  connector: [Everyone]
  sender: {q: [Everyone]}
  receiver: {q: [Everyone]}
`

func TestNoPasswordIsAskedForInTheClearBeyondLoopback(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	noError(t, err)
	sim.Run(t, guarded+fmt.Sprintf("users: {alice: {password: %q}}\n", hash), func(t *testing.T, w *sim.World) {
		socket, err := w.Engine("A").Socket(t.Context())
		noError(t, err)
		_, err = amqp.NewConn(t.Context(), socket, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("alice", "secret")})
		mentions(t, fmt.Sprint(err), "no supported auth mechanism")
		w.Engine("A").Send("q", sim.Message("anonymous"))
	})
}

func TestAConsumerThatDoesNotAnswerLosesItsMessagesWithItsRole(t *testing.T) {
	sim.Run(t, guarded, func(t *testing.T, w *sim.World) {
		a, held := w.Engine("A"), sim.Message("held")
		a.Send("q", held)
		a.Connect().Consumer("q", 1).Next()
		w.Net.Mute("A", sim.Apps)
		w.Reload("A", edit(guarded, "receiver: {q: [Everyone]}", ""))
		time.Sleep(25 * time.Second) // less than either end's idle timeout
		equal(t, "connections", a.Status().Engines[0].Connections, 0)
		w.Net.Heal("A", sim.Apps)
		w.Reload("A", guarded)
		sim.Expect(t, a.Take("q"), held)
	})
}
