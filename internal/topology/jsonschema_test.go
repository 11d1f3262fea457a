package topology_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"busway/internal/topology"
)

// validateBySchema checks each document of a file as an editor would.
func validateBySchema(t *testing.T, file []byte) (err error) {
	t.Helper()
	text, _ := json.Marshal(topology.JSONSchema())
	source, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	compiler := jsonschema.NewCompiler()
	addErr := compiler.AddResource("bus.json", source)
	schema, err := compiler.Compile("bus.json")
	if err := errors.Join(addErr, err); err != nil {
		t.Fatal(err)
	}
	for documents := yaml.NewDecoder(bytes.NewReader(file)); err == nil; {
		var document any
		if err = documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = schema.Validate(document)
		}
	}
	return err
}

func TestTheJSONSchemaAcceptsEveryExample(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/*.yaml")
	deeper, _ := filepath.Glob("../../examples/*/*.yaml")
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range append(paths, deeper...) {
		file, err := os.ReadFile(path)
		if err := errors.Join(err, validateBySchema(t, file)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestTheJSONSchemaFindsMistakesAndAllowsEachSpelling(t *testing.T) {
	const start = "bus: 7\nengines: {A: {address: [a:1, b:2]}}\n"
	for rest, mistake := range map[string]string{
		"queues: {q: , r: {max-depth: '${N}', strict-order: yes, max-bytes: 1.5GiB, redelivery-delays: 1h30m, priority: 9}}": "",
		"queues: {q: {max-dept: 1}}":                "max-dept",
		"queues: {q: {max-depth: 0}}":               "minimum",
		"queues: {q: {on-failure: drop}}":           "'block', 'exception'",
		"queues: {q: {max-reliability: assured}}":   "assured-persistent",
		"queues: {q: {redelivery-delays: [5]}}":     "redelivery-delays",
		"foreign-buses: {B: {link: {remote: a:1}}}": "gateway",
		"mediations: {q: {steps: {drop: 'true'}}}":  "want array",
	} {
		if err := validateBySchema(t, []byte(start+rest)); (err == nil) != (mistake == "") || err != nil && !strings.Contains(err.Error(), mistake) {
			t.Errorf("%s: got %v, want %q", rest, err, mistake)
		}
	}
}
