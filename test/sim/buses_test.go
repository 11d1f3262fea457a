package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/message"
)

// oneEngine is a bus whose engine A has the given queues, and the least memory that it may.
func oneEngine(queues string) string {
	return fmt.Sprintf(`
bus: X
engines: {A: {address: "127.0.0.1:1", max-memory: 1MiB}}
queues: {%s}
`, queues)
}

// twoEngines is a bus with the engines A and B.
func twoEngines(queues string) string {
	return fmt.Sprintf(`
bus: X
engines: {A: {address: "127.0.0.1:1"}, B: {address: "127.0.0.1:2"}}
queues: {%s}
`, queues)
}

// linked is A of the bus X, which dials B of the bus Y, which has the given queues.
func linked(queues string) string {
	return fmt.Sprintf(`
bus: X
engines: {A: {address: "127.0.0.1:1"}}
foreign-buses: {Y: {link: {gateway: A, remote: "127.0.0.1:2"}}}
---
bus: Y
engines: {B: {address: "127.0.0.1:2"}}
queues: {%s}
foreign-buses: {X: {link: {gateway: B}}}
`, queues)
}

// figure is ME1 and ME2, their gateway ME3, the foreign gateway ME4, and ME5 with the queues Q1 and Q2.
const figure = `
bus: Bus1
idle-timeout: 1s
engines:
  ME1: {address: "127.0.0.1:1", max-memory: 1MiB}
  ME2: {address: "127.0.0.1:2", max-memory: 1MiB}
  ME3: {address: "127.0.0.1:3", max-memory: 1MiB}
foreign-buses:
  Bus2: {link: {gateway: ME3, remote: "127.0.0.1:4"}}
---
bus: Bus2
idle-timeout: 1s
engines:
  ME4: {address: "127.0.0.1:4", max-memory: 1MiB}
  ME5: {address: "127.0.0.1:5", max-memory: 1MiB}
queues:
  Q1: {member: ME5}
  Q2: {member: ME5}
foreign-buses:
  Bus1: {link: {gateway: ME4, remote: "127.0.0.1:3"}}
`

// edit replaces each old text in a bus file with the new one that follows it.
func edit(busFile string, oldAndNew ...string) string {
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(busFile, oldAndNew[i]) {
			panic("the bus file has no " + oldAndNew[i])
		}
	}
	return strings.NewReplacer(oldAndNew...).Replace(busFile)
}

func at(address string, level message.Level) string {
	return address + "?reliability=" + level.String()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t *testing.T, text any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(text), want) {
		t.Fatalf("%q does not mention %q", text, want)
	}
}

func excepted(t *testing.T, m *amqp.Message, reason message.Reason, text string) {
	t.Helper()
	equal[any](t, "reason", m.ApplicationProperties["JMS_IBM_ExceptionReason"], int32(reason))
	mentions(t, m.ApplicationProperties["JMS_IBM_ExceptionMessage"], text)
}

func earlierDeliveries(m *amqp.Message) uint32 { return m.Header.DeliveryCount }
