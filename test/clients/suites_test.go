package clients

import (
	"os"
	"os/exec"
	"testing"

	"busway/test/rig"
)

func TestQpidJMS(t *testing.T) {
	r := startBusesFor(t, "java")
	args := []string{"--batch-mode", "--no-transfer-progress", "test"}
	for _, engine := range r.Engines() {
		args = append(args, "-Dbusway.url."+engine+"="+r.URL(engine))
	}
	runSuite(t, r, "jms", "mvn", args...)
}

func TestQpidProtonForPython(t *testing.T) {
	runSuite(t, startBusesFor(t, "python"), "proton", rig.Path(".tools/venv/bin/python"), "-B", "-m", "unittest", "--verbose")
}

func TestRhea(t *testing.T) {
	runSuite(t, startBusesFor(t, "node"), "rhea", "npm", "test")
}

// startBusesFor is startBuses for a suite in another language. Only CI must have that language's tools.
func startBusesFor(t *testing.T, language string) *rig.Rig {
	t.Helper()
	t.Parallel()
	if out, err := exec.CommandContext(t.Context(), rig.Path("scripts/prepare"), language).CombinedOutput(); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("the %s tools are not ready (%v): %s", language, err, out)
	}
	return startBuses(t)
}

// runSuite runs a test command in a folder of this package, with each engine's URL in URL_<engine>.
func runSuite(t *testing.T, r *rig.Rig, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, os.Environ()
	for _, engine := range r.Engines() {
		cmd.Env = append(cmd.Env, "URL_"+engine+"="+r.URL(engine))
	}
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	check(t, err)
}
