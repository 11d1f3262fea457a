package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"busway/test/pki"
)

func checkFiles(paths ...string) (string, error) {
	var out strings.Builder
	cmd := newCheckCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(paths)
	err := cmd.Execute()
	return out.String(), err
}

func TestCheckSummarisesEachBus(t *testing.T) {
	const want = "Bus1: ok, 3 engines, 1 queue, linked to Bus2\nBus2: ok, 2 engines, 1 queue, linked to Bus1\n"
	if got, err := checkFiles("../../examples/two-buses.yaml"); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestCheckPrintsOnlyMistakesIfThereAreAny(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"good.yaml": `{bus: A, engines: {ME1: {address: 127.0.0.1:1}}, queues: {"*": {}}, topic-spaces: {S: {}}}`,
		"bad.yaml":  `{bus: B, engines: {ME1: {addrss: 127.0.0.1:2}}}`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := checkFiles("good.yaml"); err != nil || got != "A: ok, 1 engine, 0 queues, 1 queue pattern, 1 topic space\n" {
		t.Errorf("got %q, %v", got, err)
	}
	const want = `bad.yaml:1: engines.ME1: unknown key "addrss"; did you mean "address"?`
	if got, err := checkFiles("good.yaml", "bad.yaml"); got != "" || err == nil || err.Error() != want {
		t.Errorf("got %q, %v; want only the error %q", got, err, want)
	}
}

func TestCheckOpensTheCertificatesThatAreHere(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "bus.yaml")
	check := func(cert, key, ca string) (string, error) {
		text := fmt.Sprintf(`{bus: A, engines: {ME1: {address: 127.0.0.1:1}, ME2: {address: 127.0.0.1:2}}, tls: {cert: %q, key: %q, ca: %q}}`, cert, key, ca)
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return operate(t.Context(), "check", file)
	}
	ours, theirs := pki.NewAuthority(dir, "ours"), pki.NewAuthority(dir, "theirs")
	own, other := ours.Issue("own", "A"), theirs.Issue("other", "A")

	if got, err := check(own.Cert, own.Key, ours.Cert); err != nil || strings.Contains(got, "not checked") {
		t.Errorf("sound files: got %q, %v", got, err)
	}
	if got, err := check(own.Cert, "away.key", "away.pem"); err != nil || strings.Count(got, "not checked") != 2 || !strings.Contains(got, "A: ok") {
		t.Errorf("two files elsewhere: got %q, %v", got, err)
	}
	_, err := check(other.Cert, other.Key, ours.Cert)
	wantError(t, err, other.Cert, "the other engines would refuse it")
	_, err = check(own.Cert, other.Key, "away.pem")
	wantError(t, err, other.Key)
	_, err = check("away.pem", "away.key", file)
	wantError(t, err, file, "PEM")
}
