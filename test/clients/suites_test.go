package clients

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"busway/test/rig"
)

// compileJava builds the Maven project once for all tests, and lists its libraries in target/classpath.
var compileJava = sync.OnceValue(func() error {
	cmd := exec.Command("mvn", "--batch-mode", "--quiet", "test-compile", "dependency:build-classpath", "-Dmdep.outputFile=target/classpath")
	cmd.Dir = "jms"
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot compile the Java tests: %w\n%s", err, out)
	}
	return nil
})

func TestQpidJMS(t *testing.T) {
	r := startBusesFor(t, "java")
	check(t, compileJava())
	args := []string{"--batch-mode", "--no-transfer-progress", "surefire:test"}
	for _, buses := range []*rig.Rig{r, startMQBuses(t)} {
		for _, engine := range buses.Engines() {
			args = append(args, "-Dbusway.url."+engine+"="+buses.URL(engine))
		}
	}
	runSuite(t, r, "jms", "mvn", args...)
}

func TestQpidProtonForPython(t *testing.T) {
	runSuite(t, startBusesFor(t, "python"), "proton", rig.Path(".tools/venv/bin/python"), "-B", "-m", "unittest", "--verbose")
}

func TestRhea(t *testing.T) {
	runSuite(t, startBusesFor(t, "node"), "rhea", "npm", "test")
}

// startBusesFor is startBuses for a suite in another language.
func startBusesFor(t *testing.T, language string) *rig.Rig {
	t.Helper()
	t.Parallel()
	needTools(t, language)
	return startBuses(t)
}

// needTools skips the test if a language's tools are missing. Only CI must have them.
func needTools(t *testing.T, language string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), rig.Path("scripts/prepare"), language).CombinedOutput(); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("the %s tools are not ready (%v): %s", language, err, out)
	}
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
