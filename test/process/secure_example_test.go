package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"busway/test/rig"
)

// The manual's commands run as they are written, but for their ports and a wait for the engines.
func TestTheSecureExampleDoesWhatTheManualSays(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the example makes its certificates with openssl")
	}
	manual, err := os.ReadFile(rig.Path("docs/security.md"))
	check(t, err)
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(string(manual))[1]
	script = strings.Replace(script, " &\n", " >log &\ntrap 'kill $!; wait' EXIT\nuntil grep -qs ready log; do kill -0 $!; sleep 0.1; done\n", 1)
	var ports []string
	for _, port := range []string{":5671", ":5681", ":8671", ":8681"} {
		ports = append(ports, port, strings.TrimPrefix(rig.FreeAddress(t), "127.0.0.1"))
	}
	move, dir := strings.NewReplacer(ports...), t.TempDir()
	check(t, os.MkdirAll(filepath.Join(dir, "examples/secure"), 0o700))
	for _, name := range []string{"shop.yaml", "bank.yaml", "make-certificates.sh"} {
		text, err := os.ReadFile(rig.Path("examples/secure/" + name))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, "examples/secure", name), []byte(move.Replace(string(text))), 0o700))
	}
	output := rig.Shell(t, dir, move.Replace(script))
	for _, want := range []string{`(?m)^pay 10$`, `Bank +ME1 +running`} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("the output lacks %s:\n%s", want, output)
		}
	}
}
