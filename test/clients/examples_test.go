package clients

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"busway/test/rig"
)

// The programs of docs/clients.md. test/docs checks that the page shows them as they are.

func TestTheJavaAndSpringExamples(t *testing.T) {
	t.Parallel()
	rig.NeedTools(t, "java")
	for _, class := range []string{"Hello", "SpringHello"} { // in turn, since they share a build
		tryClientExample(t, "java", func(url string) []string {
			return []string{"mvn", "--batch-mode", "--quiet", "compile", "exec:java", "-Dexec.mainClass=busway.example." + class, "-Dexec.args=" + url}
		})
	}
}

func TestTheGoExample(t *testing.T) {
	t.Parallel()
	tryClientExample(t, "go", func(url string) []string { return []string{"go", "run", "-buildvcs=false", ".", url} })
}

func TestThePythonExample(t *testing.T) {
	t.Parallel()
	rig.NeedTools(t, "python")
	tryClientExample(t, "python", func(url string) []string { return []string{rig.Path(".tools/venv/bin/python"), "hello.py", url} })
}

func TestTheNodeExample(t *testing.T) {
	t.Parallel()
	rig.NeedTools(t, "node")
	// Node looks for packages beside the program, so a copy runs beside those of the rhea tests.
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(rig.Path("examples/clients/node"))))
	check(t, os.Symlink(rig.Path("test/clients/rhea/node_modules"), filepath.Join(dir, "node_modules")))
	tryClientExample(t, "node", func(url string) []string { return []string{"node", filepath.Join(dir, "hello.mjs"), url} })
}

// tryClientExample puts a message ahead of the program's own. After a kill, that one must be gone and the program's kept,
// which shows that it has acknowledged the one and made the other persistent.
func tryClientExample(t *testing.T, folder string, command func(url string) []string) {
	t.Helper()
	r := rig.New(t, `{bus: Shop, engines: {ME1: {address: "127.0.0.1:5672"}}, queues: {orders: {default-reliability: express-nonpersistent}}}`)
	r.StartAll()
	url := r.URL("ME1")
	rig.Busway(t, "send", "orders", "ahead", "--url", url)

	line := command(url)
	var stderr bytes.Buffer
	program := exec.CommandContext(t.Context(), line[0], line[1:]...)
	program.Dir, program.Stderr = rig.Path("examples/clients/"+folder), &stderr
	if printed, err := program.Output(); err != nil || !bytes.Contains(printed, []byte("ahead\n")) {
		t.Fatalf("%q ended with %v, and printed:\n%s%s", line, err, printed, &stderr)
	}

	rig.Busway(t, "send", "orders", "behind", "--url", url) // its sync covers the acknowledgement
	r.Kill("ME1")
	r.Start("ME1")
	if left := rig.Busway(t, "browse", "orders", "--url", url); left != "hello\nbehind\n" {
		t.Errorf("after %q and a kill, orders holds:\n%s", line, left)
	}
}
