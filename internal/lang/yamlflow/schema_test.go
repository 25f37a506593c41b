package yamlflow_test

import (
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/lang/yamlflow"
	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/value"
)

var update = flag.Bool("update", false, "rewrite docs/workflow.schema.json")

const schemaPath = "../../../docs/workflow.schema.json"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestSchemaIsCurrent(t *testing.T) {
	want := must(yamlflow.Schema(builtins.Globals()))
	if *update {
		if err := os.WriteFile(schemaPath, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if strings.ReplaceAll(string(must(os.ReadFile(schemaPath))), "\r\n", "\n") != string(want) {
		t.Error("docs/workflow.schema.json is stale: run go generate ./internal/lang/yamlflow")
	}
}

// newValidator returns a function that checks YAML text against the schema.
func newValidator(t *testing.T) func(source string) error {
	var schema jsonschema.Schema
	if err := json.Unmarshal(must(yamlflow.Schema(builtins.Globals())), &schema); err != nil {
		t.Fatal(err)
	}
	resolved := must(schema.Resolve(nil))
	return func(source string) error {
		var document any
		if err := json.Unmarshal(must(value.AppendJSON(nil, must(yamlvalue.Parse(source)))), &document); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(document)
	}
}

func TestAcceptedFilesFitTheSchema(t *testing.T) {
	samples := []string{string(must(os.ReadFile("../../../scripts/newsletter.yaml")))}
	for _, c := range append(workflows, roleWorkflows...) {
		samples = append(samples, c.yaml)
	}
	manual := string(must(os.ReadFile("../../../docs/yaml.md")))
	for _, example := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		samples = append(samples, example[1])
	}
	validate := newValidator(t)
	for _, sample := range samples {
		if err := validate(sample); err != nil {
			t.Errorf("%s\n%v", sample, err)
		}
	}
}

func TestSchemaRefusesWhatTheTranslatorDoes(t *testing.T) {
	validate := newValidator(t)
	for _, source := range []string{
		"stpes: [a]",
		"steps: [{run: x, max_retires: 1}]",
		"steps: [{run: x, max_retries: many}]",
		"steps: [loop: {over: [1], steps: [{runn: x}]}]",
		"steps: [route: [a]]",
		"{steps: [a], history: perhaps}",
		"{steps: [a], workflow: {planning: true}}",
		"roles: {a: {gaol: x}}",
		"roles: {a: {llm: {aws_region: north}}}",
		"roles: {a: {tools: [{command: x}], tasks: {t: {descrlption: x}}}}",
	} {
		if validate(source) == nil {
			t.Errorf("the schema accepts %s", source)
		}
		if _, whole := outcome(t, "flow.yaml", source); whole != "" {
			t.Errorf("the translator accepts %s", source)
		}
	}
}
