//go:build linux

// Package install checks that Busway works where it has been installed, away from its source.
package install

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"busway/internal/topology"
	"busway/test/rig"
)

func run(t *testing.T, dir string, line ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "env", line...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", line, err, output)
	}
	return string(output)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// crossTwoBuses does the README's job with an installed program and example.
func crossTwoBuses(t *testing.T, program, example string) {
	binary, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = binary.Close() }()
	if binary.Section(".interp") != nil {
		t.Error("the program is not static")
	}
	r, elsewhere := rig.New(t, string(read(t, example))), t.TempDir()
	r.Launcher = []string{"sh", "-c", `shift; cd / && exec "$0" "$@"`, program}
	r.StartAll()
	run(t, elsewhere, program, "send", "Q1@Bus2", "hello", "--url", r.URL("ME1"))
	if got := run(t, elsewhere, program, "receive", "Q1", "--url", r.URL("ME5"), "--count", "1", "--timeout", "1m"); got != "hello\n" {
		t.Errorf("received %q", got)
	}
	if got := run(t, elsewhere, program, "version"); !strings.HasPrefix(got, "busway version v") {
		t.Errorf("the version is %q", got)
	}
}

func TestInstalledFromTheDeb(t *testing.T) {
	if _, err := exec.LookPath("dpkg"); err != nil {
		rig.Lacking(t, "this needs dpkg: %v", err)
	}
	rig.NeedTools(t, "release")
	dist, root := t.TempDir(), t.TempDir()
	run(t, dist, rig.Path("scripts/release"), dist, "linux/"+runtime.GOARCH)
	if checked := run(t, dist, "sha256sum", "--check", "SHA256SUMS"); strings.Count(checked, ": OK") != 3 {
		t.Errorf("there should be an archive, a deb and an rpm:\n%s", checked)
	}
	run(t, root, "mkdir", "-p", "var/lib/dpkg", "etc")
	run(t, dist, "sh", "-c", `PATH=$PATH:/usr/sbin:/sbin dpkg --root="$0" --log=/dev/null --force-not-root --force-script-chrootless --install *.deb`, root)

	program := filepath.Join(root, "usr/bin/busway")
	crossTwoBuses(t, program, filepath.Join(root, "usr/share/busway/examples/two-buses.yaml"))
	run(t, root, program, "check", "etc/busway/bus.yaml")
	for path, text := range map[string]string{
		"usr/lib/systemd/system/busway.service":        "ExecStart=/usr/bin/busway run /etc/busway/bus.yaml",
		"usr/share/bash-completion/completions/busway": "__start_busway",
		"usr/share/busway/bus.schema.json":             "foreign-buses",
		"usr/share/doc/busway/LICENSE":                 "Apache License",
		"usr/share/doc/busway/THIRD-PARTY":             "cockroachdb/pebble",
	} {
		if !strings.Contains(string(read(t, filepath.Join(root, path))), text) {
			t.Errorf("%s lacks %q", path, text)
		}
	}
}

func TestInstalledFromAGitURL(t *testing.T) {
	if _, err := os.Stat(rig.Path(".git")); err != nil {
		rig.Lacking(t, "this needs a git checkout: %v", err)
	}
	clone, home := t.TempDir(), t.TempDir()
	run(t, home, "git", "clone", "--quiet", "--depth=1", "file://"+rig.Path("."), clone)
	run(t, clone, "CGO_ENABLED=0", "GOBIN="+home, "GOFLAGS=-trimpath -buildvcs=true", "go", "install", "./cmd/busway") // the flag shares others' builds
	run(t, clone, "cp", "examples/two-buses.yaml", home)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	crossTwoBuses(t, filepath.Join(home, "busway"), filepath.Join(home, "two-buses.yaml"))
}

func TestTheKubernetesExampleHasASoundBusFile(t *testing.T) {
	var configMap struct{ Data map[string]string }
	if err := yaml.Unmarshal(read(t, rig.Path("packaging/kubernetes.yaml")), &configMap); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "bus.yaml")
	if err := os.WriteFile(path, []byte(configMap.Data["bus.yaml"]), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := topology.Load([]string{path}, []string{"busway-1"}); err != nil {
		t.Error(err)
	}
}
