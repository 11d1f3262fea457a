package process

import (
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"busway/test/rig"
)

func TestABadBusFileIsReportedWithEachLineAndFix(t *testing.T) {
	t.Parallel()
	r := rig.New(t, oneEngine)
	text, err := os.ReadFile(r.File)
	check(t, err)
	check(t, os.WriteFile(r.File, append(text, "  returns: {max-dept: 5}\n  refunds: {member: me1}\n"...), 0o600))
	for _, args := range [][]string{r.RunArgs("ME1"), {"check", r.File}} {
		wantFailure(t, args, "buses.yaml:6", `did you mean "max-depth"`, "buses.yaml:7", `did you mean "ME1"`)
	}
}

func TestABusyPortIsReportedWithTheKeyToChange(t *testing.T) {
	t.Parallel()
	r := rig.New(t, oneEngine)
	for key, address := range map[string]string{"`address`": r.Address("ME1"), "`admin`": r.Admin("ME1")} {
		occupant, err := net.Listen("tcp", address)
		check(t, err)
		wantFailure(t, r.RunArgs("ME1"), "ME1", address, "already in use", "stop that program", key)
		check(t, occupant.Close())
	}
}

func TestALockedStoreIsReportedAndItsEngineGoesOn(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	sendLines(t, r.URL("ME1"), "orders", "before\n")
	wantFailure(t, r.RunArgs("ME1"), filepath.Join(r.Data, "Shop", "ME1"), "already running", "--data")
	sendLines(t, r.URL("ME1"), "orders", "after\n")
	wantLines(t, r.URL("ME1"), "orders", "before\nafter\n")
}

func TestAnotherEnginesStoreIsRefusedAndLeftIntact(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.TwoBuses(t))
	r.Start("ME1")
	sendLines(t, r.URL("ME1"), "replies", "mine\n")
	r.Signal("ME1", syscall.SIGTERM)

	own, other := filepath.Join(r.Data, "Bus1", "ME1"), filepath.Join(r.Data, "Bus1", "ME2")
	check(t, os.Rename(own, other))
	wantFailure(t, r.RunArgs("ME2"), other, "belongs to ME1@Bus1", "move it back")

	check(t, os.Rename(other, own))
	r.Start("ME1")
	wantLines(t, r.URL("ME1"), "replies", "mine\n")
}
