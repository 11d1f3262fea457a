package docs

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"busway/internal/topology"
	"busway/test/rig"
)

var (
	// otherYAML is how a block shows that it is for Kubernetes, Compose or Prometheus.
	otherYAML  = regexp.MustCompile(`(?m)^(apiVersion|services|scrape_configs):`)
	variable   = regexp.MustCompile(`\$\{(\w+)}`)
	elidedHash = regexp.MustCompile(`\$2a\$[^"]*…`)
	engineName = regexp.MustCompile(`\bME\d\b`)
	foreignBus = regexp.MustCompile(`@(\w+)`)
)

func TestEveryBusFileLoads(t *testing.T) {
	hash := strings.TrimSpace(rig.Command{Args: []string{"password"}, Stdin: "wonderland\n"}.Output(t))
	for _, b := range blocksIn(t, allPages(t), "yaml", "yml") {
		if otherYAML.MatchString(b.text) {
			continue
		}
		t.Run(b.String(), func(t *testing.T) {
			for _, match := range variable.FindAllStringSubmatch(b.text, -1) {
				t.Setenv(match[1], sampleValue(match[1]))
			}
			text := completed(t, elidedHash.ReplaceAllLiteralString(b.text, hash))
			if _, err := topology.Parse("block", []byte(text)); err != nil {
				t.Errorf("%v\nin:\n%s", err, text)
			}
		})
	}
}

func sampleValue(variable string) string {
	if strings.HasSuffix(variable, "_URL") {
		return "postgres://busway@127.0.0.1/busway"
	}
	return "sample"
}

// completed gives a part of a bus file the sections that it takes for granted: a bus, and the engines, queues and
// foreign buses that it names. A whole file gets nothing.
func completed(t *testing.T, text string) string {
	var sections map[string]any
	check(t, yaml.Unmarshal([]byte(text), &sections))
	if sections["bus"] != nil {
		return text
	}
	onME1 := map[string]string{"member": "ME1"}
	engines, queues, buses := map[string]any{}, map[string]any{"*": onME1}, map[string]any{}
	for _, name := range append(engineName.FindAllString(text, -1), "ME1") {
		engines[name] = map[string]string{"address": fmt.Sprintf("127.0.0.1:567%c", name[2])}
	}
	mediations, _ := sections["mediations"].(map[string]any)
	for name := range mediations {
		queues[name] = onME1
	}
	for _, match := range foreignBus.FindAllStringSubmatch(text, -1) {
		buses[match[1]] = map[string]any{"link": map[string]string{"gateway": "ME1"}}
	}
	granted := map[string]any{"bus": "Sample", "engines": engines, "queues": queues, "foreign-buses": buses}
	for name := range sections {
		delete(granted, name)
	}
	rest, err := yaml.Marshal(granted)
	check(t, err)
	return text + string(rest)
}
