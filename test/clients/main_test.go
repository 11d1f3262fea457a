// Package clients runs unmodified AMQP 1.0 clients against the two-bus example, with each engine in its own process.
package clients

import (
	"strings"
	"testing"

	"busway/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// bus1Queues are patterns, so that each test has queues of its own.
var bus1Queues = []string{
	`"near.*": {member: ME1, redelivery-delays: 0s}`,
	`"second.*": {member: ME2}`,
	`"third.*": {member: ME3Gateway}`,
	`"fragile.*": {member: ME1, max-deliveries: 3, redelivery-delays: 0s, exception: failed}`,
	`"slow.*": {member: ME1, redelivery-delays: [0s, 400ms]}`,
	`"blocking.*": {member: ME1, max-deliveries: 2, redelivery-delays: 20ms, on-failure: block}`,
	`"strict.*": {member: ME1, max-deliveries: 2, redelivery-delays: 20ms, strict-order: true}`,
	`"keyed.*": {member: ME1, deduplicate: {key: order_id}}`,
	`"unique.*": {member: ME1, deduplicate: {}}`,
	`"small.*": {member: ME1, max-depth: 2}`,
	`"weak.*": {member: ME1, max-reliability: express-nonpersistent}`,
	`failed: {member: ME3Gateway}`,
}

const bus1TopicSpaces = `topic-spaces:
  prices: {redelivery-delays: 0s}
  fragile: {max-deliveries: 2, redelivery-delays: 0s, exception: failed}
  small: {max-depth: 2, when-full: exception, exception: failed}
`

// startBuses runs the example with more destinations. ME1 is the subscription home of Bus1, and far.* is on ME5.
func startBuses(t *testing.T) *rig.Rig {
	t.Helper()
	file := rig.WithQueues(t, rig.TwoBuses(t), "Bus1", bus1Queues...)
	file = strings.Replace(file, "bus: Bus1\n", "bus: Bus1\n"+bus1TopicSpaces, 1)
	r := rig.New(t, rig.WithQueues(t, file, "Bus2", `"far.*": {member: ME5}`))
	r.StartAll()
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
