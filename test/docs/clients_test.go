package docs

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// test/clients runs the files.
func TestTheClientsPageShowsTheExamplesAsTheyAre(t *testing.T) {
	shown := blocksIn(t, []page{readPage(t, "docs/clients.md")}, "java", "go", "python", "js")
	for _, name := range glob(t, "examples/clients/java/src/main/java/busway/example/*.java", "examples/clients/go/*.go",
		"examples/clients/python/*.py", "examples/clients/node/*.mjs") {
		program := readFile(t, name)
		if i := slices.IndexFunc(shown, func(b block) bool { return b.text == program }); i >= 0 {
			shown = slices.Delete(shown, i, i+1)
		} else {
			t.Errorf("docs/clients.md does not show %s as it is", name)
		}
	}
	for _, b := range shown {
		t.Errorf("%v is not a file of examples/clients", b)
	}
}

func TestTheClientsPageNamesTheVersionsThatAreTested(t *testing.T) {
	pom := singleSpaced(readFile(t, "examples/clients/java/pom.xml"))
	for _, b := range blocksIn(t, []page{readPage(t, "docs/clients.md")}, "xml") {
		if !strings.Contains(pom, singleSpaced(b.text)) {
			t.Errorf("%v is not in the example's pom.xml", b)
		}
	}
	text := readFile(t, "docs/clients.md")
	for _, client := range []struct{ install, manifest, version string }{
		{"go get github.com/Azure/go-amqp@", "go.mod", `Azure/go-amqp (\S+)`},
		{"pip install python-qpid-proton==", "test/clients/proton/requirements.txt", `proton==(\S+)`},
		{"npm install rhea@", "test/clients/rhea/package.json", `"rhea": "(.+)"`},
	} {
		version := regexp.MustCompile(client.version).FindStringSubmatch(readFile(t, client.manifest))
		if version == nil || !strings.Contains(text, client.install+version[1]+"\n") {
			t.Errorf("docs/clients.md must have %q with the version in %s", client.install, client.manifest)
		}
	}
}
