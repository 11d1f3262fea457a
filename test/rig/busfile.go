package rig

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	loopbackAddress = regexp.MustCompile(`(127\.0\.0\.1|localhost):\d+`)
	remoteKey       = regexp.MustCompile(`remote: *(\[[^]]*]|[^\s,}]+)`)
)

// TwoBuses returns the text of examples/two-buses.yaml.
func TwoBuses(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(Path("examples/two-buses.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// WithQueues returns a bus file in which one bus has more queues, each a line such as `small: {max-depth: 5}`.
func WithQueues(t testing.TB, busFile, bus string, queues ...string) string {
	t.Helper()
	place := regexp.MustCompile(`(?ms)^bus: ` + regexp.QuoteMeta(bus) + `$.*?^queues:\n`).FindStringIndex(busFile)
	if place == nil {
		t.Fatalf("the bus file has no queues for %s to add to", bus)
	}
	return busFile[:place[1]] + "  " + strings.Join(queues, "\n  ") + "\n" + busFile[place[1]:]
}

// onFreePorts moves each loopback address to a free one. Those that were equal stay equal.
func onFreePorts(t testing.TB, busFile string) string {
	moved := map[string]string{}
	return loopbackAddress.ReplaceAllStringFunc(busFile, func(address string) string {
		if moved[address] == "" {
			moved[address] = FreeAddress(t)
		}
		return moved[address]
	})
}

// divertLinks gives each link's remote a new address, and returns what each new address stands for.
func divertLinks(t testing.TB, busFile string) (diverted string, targets map[string]string) {
	targets = map[string]string{}
	return remoteKey.ReplaceAllStringFunc(busFile, func(remote string) string {
		return loopbackAddress.ReplaceAllStringFunc(remote, func(target string) string {
			address := FreeAddress(t)
			targets[address] = target
			return address
		})
	}), targets
}
