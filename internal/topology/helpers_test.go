package topology

import (
	"fmt"
	"os"
	"testing"
)

// The starts of valid documents, of 2 and 4 lines.
const (
	oneEngine  = "bus: Bus1\nengines: {ME1: {address: 127.0.0.1:5672}}\n"
	twoEngines = "bus: Bus1\nengines:\n  ME1: {address: 127.0.0.1:5672}\n  ME2: {address: 127.0.0.1:5673}\n"
)

func mustParse(t testing.TB, text string) *Bus {
	t.Helper()
	buses, err := Parse("bus.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return buses[0]
}

func resolve(b *Bus, address string) (Route, error) {
	a, err := ParseAddress(address)
	if err != nil {
		return Route{}, err
	}
	return b.Resolve(a)
}

// writeFiles writes a.yaml, b.yaml and so on into a new working directory.
func writeFiles(t *testing.T, texts ...string) (paths []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i, text := range texts {
		paths = append(paths, fmt.Sprintf("%c.yaml", 'a'+i))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// wantError checks the whole text of an error, or that there is none if want is "".
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	var got string
	if err != nil {
		got = err.Error()
	}
	if got != want {
		t.Errorf("got error:\n%s\nwant:\n%s", got, want)
	}
}
