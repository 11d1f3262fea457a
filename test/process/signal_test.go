package process

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/test/rig"
)

func TestASignalStopsAnEngineCleanlyAndKeepsReliablePersistentMessages(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]os.Signal{"SIGINT": os.Interrupt, "SIGTERM": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.TwoBuses(t))
			r.Start("ME1", "ME3Gateway")
			connected := r.Connect("ME1", nil)
			messages := numbered("kept", 500)
			sendLines(t, r.URL("ME1"), "replies?reliability=reliable-persistent", messages)
			sendLines(t, r.URL("ME1"), "Q1@Bus2?reliability=reliable-persistent", messages)

			for _, engine := range []string{"ME1", "ME3Gateway"} {
				if state := r.Signal(engine, signal); !state.Success() {
					t.Errorf("%s ended with %v", engine, state)
				}
			}
			// Clients take this condition as the sign to reconnect.
			rig.Receive(t, "the connection to end", connected.Done())
			if e, ok := errors.AsType[*amqp.Error](connected.Err()); !ok || e.Condition != amqp.ErrCondConnectionForced {
				t.Errorf("the application was told %v", connected.Err())
			}

			r.StartAll()
			wantLines(t, r.URL("ME1"), "replies", messages)
			wantLines(t, r.URL("ME5"), "Q1", messages)
		})
	}
}
