package clients

import (
	"fmt"
	"strings"
	"testing"

	"busway/test/rig"
)

// mqBus is a bus with one engine of its own name, which takes another such bus for a queue manager.
const mqBus = `bus: %[1]s
engines:
  %[1]s: {address: 127.0.0.1:1%[3]d}
queues:
  "Q.*": {}
foreign-buses:
  %[2]s:
    defaults: {mq-rfh2: %[5]t}
    mq-link:
      gateway: %[1]s
      sender: {channel: %[1]s.%[2]s, remote: 127.0.0.1:2%[4]d}
      receiver: {channel: %[2]s.%[1]s, listen: 127.0.0.1:2%[3]d}
`

// startMQBuses runs two pairs of buses that are joined by MQ channels: PlainA and PlainB, and, with MQRFH2s, Rfh2A and Rfh2B.
func startMQBuses(t *testing.T) *rig.Rig {
	t.Helper()
	names := []string{"PlainA", "PlainB", "Rfh2A", "Rfh2B"}
	var buses []string
	for i, name := range names {
		other := i ^ 1
		buses = append(buses, fmt.Sprintf(mqBus, name, names[other], i, other, strings.HasPrefix(name, "Rfh2")))
	}
	r := rig.New(t, strings.Join(buses, "---\n"))
	r.StartAll()
	return r
}
