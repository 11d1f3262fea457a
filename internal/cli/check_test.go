package cli

import (
	"os"
	"strings"
	"testing"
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
