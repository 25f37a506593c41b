package yamlflow_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/starflow-lang/starflow"
)

const toolsFile = `
def stock():
    """Returns the count in stock."""
    return 12

def loop():
    """Has the name of a builtin."""

def brief(result):
    return len(result.output) < 5
`

var roleWorkflows = []struct{ yaml, want string }{
	// Tasks under their agents.
	{"{topic: tides, roles: {a: {tasks: {one: {description: 'On {topic}', expected_output: 'a {topic} list'}}}}}", "On tides"},
	{"{topic: tides, roles: {a: {goal: 'Know {topic}', tasks: {one: {description: who}}}}}", "|Your goal: Know tides|0 tools"},
	{"agents: {b: {tasks: {z: {description: x}, y: {action: '{z_output}y'}}}, a: {tasks: [description: '{y_output}z']}}", "xyz"},
	{"roles: {a: {instructions: A}}", "A"},
	{"{agents: [{name: w, instructions: W, model: m}], steps: [{agent: w, action: who}]}", "m|W|0 tools"},
	{"{roles: {a: {tasks: {one: {description: x}}}}, includes: [lib/shout, {recipe: lib/twice.star}]}", "X!X!"},
	{"{roles: {a: {tasks: {one: {description: x}}}}, steps: [{agent: a, action: y}]}",
		"flow.yaml:1: the tasks of a do not run, because the file has steps\ny"},

	// The topic, and single braces.
	{"{topic: 1.10, steps: [action: '{input} {{topic}}']}", "1.10 1.10"},
	{"{topic: t, input: i, steps: [action: '{input} {topic}']}", "i t"},
	{"{topic: t, variables: {topic: v}, steps: [action: '{input} {topic}']}", "t v"},
	{"{input: i, roles: {a: {tasks: {one: {description: '{topic}'}}}}}", "i"},
	{`{variables: {v: 1}, steps: [action: '{v} {w} { v } {"k": {v}} {{"{v}"}} {topic}']}`, `1 {w} { v } {"k": 1} {v} {topic}`},
	{`{variables: {v: 1}, steps: [action: '{{"{{"}} {v}']}`, `{{ 1`},
	{"{variables: {v: 1}, steps: [run: \"echo '{v}'\"]}", "{v}"},
	{"steps: [{loop: [1], action: '{item}'}, action: '{previous_output} {item}']", `1 {item}`},

	// Models.
	{"{workflow: {llm: {model: m}}, agents: {a: {instructions: A}}, steps: [{agent: a, action: who}]}", "m|A|0 tools"},
	{"roles: {a: {instructions: A, llm: {model: m, temperature: 0.3}, max_iter: 3, max_rpm: 900, tasks: [action: who]}}", "m|A|0 tools"},

	// Tools and guardrails.
	{"roles: {a: {instructions: A, tools: [stock, '', loop], tasks: [{action: who, tools: []}]}}", "|A|2 tools"},
	{"steps: [{action: ok, guardrail: brief}]", "ok"},

	// Keys with no counterpart.
	{"roles: {a: {instructions: A, max_iter: , max_execution_time: , memory: False, tools: ['']}}\ndependencies: []", "A"},
	{"metadata: {author: me}\nframework: crewai\nsteps: [action: x]", "flow.yaml:1: metadata has no effect: it only describes the file\n" +
		"flow.yaml:2: the framework \"crewai\" is not used: Starflow runs the roles and tasks itself\nx"},

	{"steps: [action: x, {repeat: {until: done, on_exhausted: continue}, action: y}, action: '{{repeat_iterations}}']", "5"},
	{"# A note.\n%YAML 1.2\n---\nsteps: [action: '1.2']", "1.2"},
}

func TestTopicAndInputAreReplacedTogether(t *testing.T) {
	const source = "{topic: tides, steps: [action: '{topic} {input}']}"
	prog := must(starflow.Compile("flow.yaml", source, options(nil)...))
	defer prog.Close()
	for want, given := range map[string]map[string]any{
		"fog fog":   {"topic": "fog"},
		"rain rain": {"input": "rain"},
		"fog rain":  {"topic": "fog", "input": "rain"},
	} {
		if got := must(prog.Run(t.Context(), starflow.Vars(given))).Text(); got != want {
			t.Errorf("%v: got %q, want %q", given, got, want)
		}
	}
}

func TestMissingToolIsAWarningOnlyWithNoRealModel(t *testing.T) {
	const source = "roles: {a: {instructions: A, tools: [stok]}}"
	const message = `unknown tool "stok" (did you mean "stock"?)`
	if shown, _ := outcome(t, "flow.yaml", source); !strings.HasPrefix(shown, "flow.yaml:1:38: "+message) {
		t.Errorf("a real run gave %s", shown)
	}
	for _, lenient := range []starflow.Option{starflow.MockModel(), starflow.Inspect()} {
		var warnings strings.Builder
		log := starflow.Log(func(_, message string) { fmt.Fprintln(&warnings, message) })
		must(starflow.Compile("flow.yaml", source, lenient, log, starflow.AllowReadFS(files))).Close()
		if !strings.Contains(warnings.String(), message) {
			t.Errorf("got the warnings %q", warnings.String())
		}
	}
}

func TestGuardrailOfTheToolsFileRejects(t *testing.T) {
	shown, _ := outcome(t, "flow.yaml", "steps: [{action: too long, guardrail: brief, max_retries: 0}]")
	if !strings.Contains(shown, "did not pass the guardrail brief") {
		t.Errorf("got %s", shown)
	}
}

func TestToolsFileIsBesideTheWorkflowAndReportsItsOwnFaults(t *testing.T) {
	folder := fstest.MapFS{"crew/tools.star": {Data: []byte("import os\n")}}
	_, err := starflow.Compile("crew/flow.yaml", "roles: {a: {tools: [stock]}}", starflow.AllowReadFS(folder))
	if err == nil || !strings.Contains(err.Error(), "crew/tools.star:1:") {
		t.Errorf("got %v", err)
	}
}

func TestConditionOnAModelsAnswerShowsWhatToWrite(t *testing.T) {
	shown, _ := outcome(t, "flow.yaml", "steps: [action: Rate it, {if: '{{score}} > 80', action: high}]")
	_, schema, _ := strings.Cut(shown, "output_json ")
	schema, _, found := strings.Cut(schema, ", and write {{answer.score}}")
	if !found {
		t.Fatalf("got %s", shown)
	}
	advised := `steps: [{action: '{"score": 90}', output_variable: answer, output_json: ` + schema +
		`}, {if: '{{answer.score}} > 80', action: high}]`
	if shown, _ := outcome(t, "flow.yaml", advised); shown != "high" {
		t.Errorf("following the hint gave %s", shown)
	}
}
