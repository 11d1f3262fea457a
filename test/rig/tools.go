package rig

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
)

// Lacking skips a test that this machine cannot run, saying why. In CI, which must run them all, it fails the test.
func Lacking(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// NeedTools prepares the tools of a language that scripts/prepare knows.
func NeedTools(t testing.TB, language string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), Path("scripts/prepare"), language).CombinedOutput(); err != nil {
		Lacking(t, "the %s tools are not ready (%v): %s", language, err, out)
	}
}

// CompileJava compiles the Qpid JMS tests, once.
var CompileJava = sync.OnceValue(func() error {
	cmd := exec.Command("mvn", "--batch-mode", "--quiet", "test-compile", "dependency:build-classpath", "-Dmdep.outputFile=target/classpath")
	cmd.Dir = Path("test/clients/jms")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot compile the Java tests: %w\n%s", err, out)
	}
	return nil
})

// Java returns a command that runs a class of the Qpid JMS tests until the test ends.
func Java(t testing.TB, class string, args ...string) *exec.Cmd {
	t.Helper()
	if err := CompileJava(); err != nil {
		t.Fatal(err)
	}
	libraries, err := os.ReadFile(Path("test/clients/jms/target/classpath"))
	if err != nil {
		t.Fatal(err)
	}
	classes := Path("test/clients/jms/target/test-classes") + string(os.PathListSeparator) + string(libraries)
	return program(t.Context(), "java", append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classes, "busway.jms." + class}, args...)...)
}
