package netns

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"busway/test/rig"
)

// The numbers of the machines that have no engine.
const appsMachine, operatorMachine = 100, 200

func ip(machine int) string { return fmt.Sprint("198.51.100.", machine) }

func address(machine, port int) string { return fmt.Sprint(ip(machine), ":", port) }

func needNamespaces(t *testing.T) {
	for _, program := range []string{"ip", "ss", "nft"} {
		if _, err := exec.LookPath(program); err != nil {
			rig.Lacking(t, "this needs iproute2 and nftables: %v", err)
		}
	}
	n, err := newNamespace()
	if err != nil {
		rig.Lacking(t, "this needs root: %v", err)
	}
	must(t, n.Close())
}

// A network is machines on one bridge. That is on the operator's machine, which no fault cuts off.
type network struct {
	t        *testing.T
	operator *machine
}

// A machine has one address, and a firewall for what arrives. So a sender learns nothing of a packet that is dropped.
type machine struct {
	namespace
	t        *testing.T
	name, ip string
	rules    []string
}

func newNetwork(t *testing.T) *network {
	n := &network{t, newMachine(t, "the operator", operatorMachine)}
	n.operator.configure("link add name switch type bridge")
	n.operator.bringUp("switch")
	return n
}

func newMachine(t *testing.T, name string, number int) *machine {
	space, err := newNamespace()
	must(t, err)
	t.Cleanup(func() { must(t, space.Close()) })
	return &machine{namespace: space, t: t, name: name, ip: ip(number)}
}

func (n *network) add(name string, number int) *machine {
	m, port := newMachine(n.t, name, number), fmt.Sprint("port", number)
	n.operator.configure("link add name "+port+" type veth peer name eth0 netns "+m.path(), "link set dev "+port+" master switch up")
	m.bringUp("eth0")
	m.output("add table ip faults; add counter ip faults harmed; add chain ip faults in { type filter hook input priority 0; }\n", "nft", "-f", "-")
	return m
}

func (m *machine) output(input, program string, args ...string) string {
	output, err := m.run(input, program, args...)
	must(m.t, err)
	return output
}

func (m *machine) configure(commands ...string) {
	m.output(strings.Join(commands, "\n")+"\n", "ip", "-batch", "-")
}

func (m *machine) bringUp(device string) {
	m.configure("address add "+m.ip+"/24 dev "+device, "link set dev "+device+" up", "link set dev lo up")
}

// What a firewall can do to a packet.
const (
	drop  = "drop"
	reset = "reject with tcp reset"
)

// harm does that to a share of the packets from another machine, until undo is called.
func (m *machine) harm(from *machine, percent int, verdict string) (undo func()) {
	rule := fmt.Sprintf("add rule ip faults in ip saddr %s ip protocol tcp numgen random mod 100 <= %d counter name harmed %s\n", from.ip, percent-1, verdict)
	m.setRules(append(m.rules, rule))
	return func() {
		i := slices.Index(m.rules, rule)
		m.setRules(slices.Delete(m.rules, i, i+1))
	}
}

func (m *machine) setRules(rules []string) {
	m.rules = rules
	m.output("flush chain ip faults in\n"+strings.Join(rules, ""), "nft", "-f", "-")
}

var packetCount = regexp.MustCompile(`packets (\d+)`)

// harmed returns how many packets the firewall has dropped or answered with a reset.
func (m *machine) harmed() int {
	count, err := strconv.Atoi(packetCount.FindStringSubmatch(m.output("", "nft", "list", "counter", "ip", "faults", "harmed"))[1])
	must(m.t, err)
	return count
}

// lingering lists the sockets that have been closed, and from which the kernel is still sending.
func (m *machine) lingering() string {
	return m.output("", "ss", "-Htn", "state", "fin-wait-1", "state", "closing", "state", "last-ack")
}
