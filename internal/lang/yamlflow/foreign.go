package yamlflow

import (
	"slices"
	"strings"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
)

// A treatment is what becomes of a key of PraisonAI's that has no counterpart.
type treatment int

const (
	// ignored is for a key that only affects display, or asks for what happens anyway.
	ignored treatment = iota
	// warned is for a key whose absence leaves the result as it is.
	warned
	// refused is for a key that would change the result.
	refused
)

// foreignKeys are keys of PraisonAI's that are treated alike. A key that is empty or switched
// off is always accepted.
type foreignKeys struct {
	keys      string // separated by spaces
	builtin   string // the one that they stand among the options of, or "" for a workflow, an agent or a task
	treatment treatment
	advice    string
}

const noSuchFeature = "Starflow has no such feature, so remove the key"

// foreignTable serves both the translator and the JSON Schema. The first row that fits counts.
var foreignTable = []foreignKeys{
	{"verbose stream markdown description", "", ignored, ""},
	{"output", "workflow", ignored, ""},
	{"create_directory", "task", ignored, ""},

	{"metadata version author license tags requires", "workflow", warned, "it only describes the file"},
	{"dependencies", "workflow", warned, "tasks run in the order written, and context names the outputs that one needs"},
	{"callbacks", "workflow", warned, "hooks need Starlark, which `starflow convert` prints"},
	{"approve", "workflow", warned, "no tool waits for approval"},
	{"function_calling_llm", "agent", warned, "the agent's own model calls its tools"},
	{"message_steering", "agent", warned, "nothing sends messages to a running agent"},
	{"output_file context expected_output", "agent", warned, "move it to a task"},
	{"async_execution", "task", warned, "steps run in order, unless they stand under parallel"},
	{"config", "task", warned, "give the task its options directly"},
	{"cache", "", warned, "to reuse replies, run with --cache"},

	{"planning planning_llm", "", refused, noSuchFeature + ", or add a first step that writes a plan"},
	{"reasoning", "", refused, noSuchFeature + ", or give an agent reasoning_effort"},
	{"memory memory_config knowledge web", "", refused, noSuchFeature + ", or give the agent a tool"},
	{"reflection self_reflect reflect_llm min_reflect max_reflect", "", refused, "give the step a guardrail"},
	{"allow_delegation handoff handoffs", "", refused, "choose the next agent with route"},
	{"allow_code_execution autonomy skills", "agent", refused, "give the agent a tool"},
	{"system_template prompt_template response_template", "agent", refused, "put the text in instructions or action"},
	{"max_execution_time", "", refused, "use timeout on the step"},
	{"tool_choice", "agent", refused, "put it under options"},
	{"agent", "agent", refused, "an agent answers in text; for other media, use a tool or a step with run"},
	{"cli_backend", "", refused, "run that program in a step with run"},
	{"api_type aws_region", "agent", refused, "name a server that speaks OpenAI's or Anthropic's protocol in api_base"},
	{"tools_run_on run_on", "", refused, "tools run on this machine; start a container from a tool in " + toolsFile},
	{"context", "workflow", refused, noSuchFeature},
	{"output_pydantic", "task", refused, "use output_json with a JSON Schema"},
	{"callback hooks handler", "", refused, "functions need Starlark, which `starflow convert` prints"},
}

func (row foreignKeys) appliesTo(builtin string) bool {
	if row.builtin != "" {
		return row.builtin == builtin
	}
	// A remark or a display setting may stand anywhere.
	return row.treatment == ignored || builtin == "workflow" || builtin == "agent" || builtin == "task"
}

// foreignRow returns the row for a key among the options of builtin.
func foreignRow(builtin, key string) (foreignKeys, bool) {
	for _, row := range foreignTable {
		if row.appliesTo(builtin) && slices.Contains(strings.Fields(row.keys), key) {
			return row, true
		}
	}
	return foreignKeys{}, false
}

// treatForeign warns of a key or refuses it, as its row says.
func (t *translator) treatForeign(row foreignKeys, p pair) {
	switch {
	case isOff(p.Value):
	case row.treatment == warned:
		t.warnf(p.Key, "%s has no effect: %s", p.Key.Text, row.advice)
	case row.treatment == refused:
		t.errorf(p.Key, "%s is not supported: %s", p.Key.Text, row.advice)
	}
}

// isOff reports whether a value is empty, or a switch that is off.
func isOff(n *node) bool {
	on, isSwitch := asBool(n)
	return isEmpty(n) || isSwitch && !bool(on)
}

func isEmpty(n *node) bool {
	if n.Kind == yamlvalue.Scalar {
		return isNull(n) || n.Text == ""
	}
	return len(n.Items) == 0 && len(n.Pairs) == 0
}

// A synonym is PraisonAI's word for a parameter of a builtin.
type synonym struct{ builtin, word, parameter string }

var synonyms = []synonym{
	{"workflow", "llm", "model"},
	{"workflow", "default_llm", "model"},
	{"agent", "base_url", "api_base"},
	{"agent", "max_iter", "max_turns"},
	{"agent", "max_rpm", "rate_limit"},
}

// parameterFor returns the parameter of builtin that a key stands for.
func parameterFor(builtin, key string) string {
	for _, s := range synonyms {
		if s.builtin == builtin && s.word == key {
			return s.parameter
		}
	}
	return key
}
