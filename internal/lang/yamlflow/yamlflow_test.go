package yamlflow_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/starflow-lang/starflow"
)

var files = fstest.MapFS{
	"rows.csv":       {Data: []byte("id,name\n007,Ann\n8,Bo\n")},
	"tools.star":     {Data: []byte(toolsFile)},
	"lines.txt":      {Data: []byte("a\n\nb\n")},
	"lib/shout.yaml": {Data: []byte("steps:\n  - action: '{{input | upper}}!'\n")},
	"lib/twice.star": {Data: []byte("main = workflow([lambda ctx: ctx.input * 2])")},
	"lib/bad.yaml":   {Data: []byte("steps:\n  - runn: x\n")},
}

// echo answers with the first paragraph of its prompt, or for "who" with its settings.
// As a judge, it rejects the word "wrong".
func echo(_ context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
	prompt := r.Messages[len(r.Messages)-1].Content
	answer, _, _ := strings.Cut(prompt, "\n\n")
	switch {
	case strings.Contains(fmt.Sprint(r.Messages), `"approved"`):
		answer = fmt.Sprintf(`{"approved": %t, "reason": "judged by %s"}`, !strings.Contains(prompt, "wrong"), r.Model)
	case answer == "who":
		answer = fmt.Sprintf("%s|%s|%d tools", r.Model, r.Messages[0].Content, len(r.Tools))
	}
	return starflow.ModelReply{Message: starflow.ModelMessage{Content: answer}}, nil
}

func options(warnings *strings.Builder) []starflow.Option {
	return []starflow.Option{
		starflow.WithModel(starflow.ModelFunc(echo)), starflow.AllowReadFS(files), starflow.AllowCommands(nil),
		starflow.AllowEnv(func(string) (string, bool) { return "made-up-token", true }),
		isShort,
		starflow.Log(func(_, message string) { fmt.Fprintln(warnings, message) }),
	}
}

var isShort = starflow.Func("is_short", func(r struct{ Output string }) bool { return len(r.Output) < 5 })

var runID = regexp.MustCompile(`"run_id":"\w+"`)

// outcome returns a run's output or error, and all of its result.
func outcome(t *testing.T, name, source string) (shown, whole string) {
	t.Helper()
	var warnings strings.Builder
	prog, err := starflow.Compile(name, source, options(&warnings)...)
	if err != nil {
		return err.Error(), ""
	}
	defer prog.Close()
	result, err := prog.Run(t.Context())
	encoded, _ := result.MarshalJSON()
	if shown = warnings.String() + result.Text(); err != nil {
		shown += err.Error()
	}
	return shown, runID.ReplaceAllString(string(encoded), "")
}

const agents = "agents: {a: {instructions: A}, b: {instructions: B}}\n"

var workflows = []struct{ yaml, want string }{
	// The workflow's keys.
	{"{name: n, description: d, input: 1.10, history: yes, verbose: true, framework: praisonai, process: workflow, steps: [action: '{{input}}']}", "1.10"},
	{"input: i\nworkflow: {variables: {v: [1, {k: null}]}, verbose: true, planning: false, steps: [action: '{{input}} {{v}}']}", `i [1,{"k":null}]`},
	{"variables: {v: [3.9, 3.10, 1e3, 0x1F, 007, no, -2]}\nsteps: [action: '{{v}}']", `[3.9,"3.10","1e3","0x1F","007","no",-2]`},
	{"variables: {limit: 0.80}\nsteps: [{if: '{{limit}} == 0.8 and {{limit}} < 1', action: number}]", "number"},
	{"{process: hierarchical, manager_llm: boss, steps: [action: fine]}", "fine"},
	{"{steps: [action: kept], cleanup: [action: dropped], timeout: 1h}", "kept"},

	// Agents.
	{"agents: {w: {name: W, role: R, goal: G, backstory: S, llm: m, temperature: '0.2', tools: [is_short], verbose: no}}\nsteps: [{agent: w, action: who}]", "m|Your role: R\n\nYour goal: G\n\nS|1 tools"},
	{agents + "workflow: {default_llm: d}\nsteps: [{agent: b, description: who}]", "d|B|0 tools"},
	{agents + "input: who\nsteps: [a, {agent: b, action: '<{{a_output}}>', description: a comment}]", "<|A|0 tools>"},
	{"agents: {task: , 2nd one: , if: }\ninput: x\nsteps: [task, 2nd one, if]", "x"},
	{agents + "steps: [{agent: ab, action: x}]", "flow.yaml:2: the agent \"ab\" is not defined (did you mean \"a\"?); it gets default instructions\nx"},

	// Task options.
	{"steps: [{action: x, name: first}, {action: y}, {action: '{{first_output}}', context: first}]", "x"},
	{agents + "input: x\nsteps: [a, {action: '{{a_output}}!', context: [a]}]", "x!"},
	{"steps: [{action: x, output_variable: v, expected_output: e}, {action: y, should_run: '{{v}} != x'}, {action: z, should_run: no}]", "x"},
	{`steps: [{action: '{"n": 2}', output_json: {type: object, properties: {n: {minimum: 0.50}}}, name: j}, action: '{{j_output.n}}']`, "2"},
	{"steps: [{action: x, guardrails: [is_short, It is right.], max_retries: '2', retry_delay: 0, timeout: 90, on_error: retry}]", "x"},
	{"steps: [{action: x, rate_limit: &l {count: 9, per: 1s}}, {action: y, rate_limit: *l}, {action: z, rate_limit: 100}]", "z"},
	{"steps:\n  - &base {action: x, name: m}\n  - {<<: *base, action: '{{m_output}}y'}", "xy"},

	// Patterns.
	{"variables: {xs: [1, 2]}\nsteps: [loop: {over: xs, steps: [action: 'a{{item}}']}]", "a1\na2"},
	{"variables: {xs: [1, 2]}\nsteps: [{loop: {over: '{{xs}}', var_name: x}, steps: [action: 'b{{x}}']}]", "b1\nb2"},
	{agents + "steps: [{loop: {over: [3.10, 2], parallel: yes, max_workers: 2}, agent: a, action: '{{item}}', output_variable: v}, action: '{{v}}']", `["3.10","2"]`},
	{agents + "input: x\nsteps: [loop: {over: [1, 2], step: a}]", "x\nx"},
	{"steps: [{loop: {from_csv: rows.csv}, step: {action: '{{item.id}}'}}]", "007\n8"},
	{"steps: [{loop: {from_file: lines.txt}, action: '{{loop_index}}{{item}}'}]", "0a\n1b"},
	{"steps: [{parallel: [action: x, [action: y, action: '{{previous_output}}z']], max_workers: 1, on_failure: fail_fast}]", "x\n---\nyz"},
	{"steps: [parallel: {steps: [action: x, steps: [action: y, action: z]], name: both}]", "x\n---\nz"},
	{"steps: [action: 'Yes.', route: {no: [action: n], yes: {action: y}, default: [action: d]}]", "y"},
	{"input: '404'\nsteps: [{route: {200: [action: ok], 404: [action: gone]}, on: '{{input}}', name: r}]", "gone"},
	{"steps: [action: x, {route: {y: [action: y]}, default: [action: d]}]", "d"},
	{"variables: {n: 9}\nsteps: [if: {condition: '{{n}} > 80', then: [action: t], else: [action: e]}]", "e"},
	{"variables: {n: 90}\nsteps: [{when: '{{n}} > 80', then_steps: [action: t], else_steps: [action: e]}]", "t"},
	{"steps: [action: x, {if: false, action: y}]", "x"},
	{"steps: [action: x, {repeat: 3, action: '{{previous_output}}.'}]", "x..."},
	{"steps: [action: x, repeat: {until: '{{previous_output}} == x..', steps: [action: '{{previous_output}}.']}]", "x.."},
	{"steps: [{repeat: {until: all done}, action: 'ALL DONE, then'}, action: '{{repeat_iterations}}']", "1"},
	{"steps: [{repeat: {until: done, max_iterations: 2, on_exhausted: continue}, action: 'undone, not done'}, action: '{{repeat_iterations}}']", "2"},

	// Includes.
	{"steps: [action: x, include: lib/shout, {include: lib/twice.star, name: again}]", "X!X!"},
	{"steps: [{loop: [a, b], include: {recipe: lib/shout.yaml, input: '<{{item}}>'}}]", "<A>!\n<B>!"},

	// Commands, and text that Starlark must quote.
	{"steps:\n  - run: |\n      echo \"$A\" '\\\"' \"\"\"\"\n      echo \"$T\" {{input}}\n    env: {A: 1.10, T: {secret: T}}\ninput: \"'\"", "1.10 \\\" \n*** '"},
	{"steps:\n  - run: |-\n      echo a\n      echo \"\\\\\"", "a\n\\"},
	{`steps: [{run: 'echo "\\" "\""; exit 3', ok_codes: [3]}]`, `\ "`},
	{"steps:\n  # A comment.\n  - run: true # Another.\n  #\n  # \"\"\" \\\n  - {run: cat, stdin: 010}", "010"},
}

func TestWorkflowsRunAsTheirStarlarkDoes(t *testing.T) {
	for _, c := range append(workflows, roleWorkflows...) {
		shown, whole := outcome(t, "flow.yaml", c.yaml)
		if shown != c.want {
			t.Errorf("%s\n got %q\nwant %q", c.yaml, shown, c.want)
			continue
		}
		converted, err := starflow.ConvertYAML("flow.yaml", c.yaml, starflow.AllowReadFS(files), isShort)
		if shown, again := outcome(t, "flow.star", converted); err != nil || shown != c.want || again != whole {
			t.Errorf("%s\n%s\n got %q, %v, %s\nwant %s", c.yaml, converted, shown, err, again, whole)
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for _, c := range [][2]string{
		{"", "1:1: got nothing, want a workflow"},
		{"name: x\n", "1:1: the workflow has no steps"},
		{"name: x\nstep: [a]\n", `2:1: unknown key "step" for workflow (did you mean "steps"?)`},
		{"steps:\n\t- run: x\n", "2:1: invalid YAML: found character that cannot start any token; indent with spaces"},
		{"steps:\n  - run: {{x}}\n", "2:11: invalid YAML: a key cannot be a map; text that starts with {{ must be in quotes"},
		{"steps:\n  - run: x\n    run: y\n", `3:5: invalid YAML: duplicate key "run"`},
		{"steps: [a]\nworkflow:\n  steps: [b]\n", "3:3: steps is given twice: also at line 1"},
		{"steps: [a]\nworkflow:\n  planning: true\n", `3:3: planning is not supported: Starflow has no such feature`},
		{"steps: [a]\nmetadat: x\n", `2:1: unknown key "metadat" for workflow`},
		{"topic: news of {{today}}\nsteps: [a]\n", "1:8: topic is not a template"},
		{"roles:\n  a:\n    tasks:\n      t: Write it\n", `4:10: got "Write it", want a task`},
		{"roles:\n  a:\n    tasks:\n      t:\n        expected_output: x\n", "4:7: the task has no description"},
		{"roles:\n  a:\n    tasks:\n      t:\n        descrlption: x\n", `5:9: unknown key "descrlption" for task (did you`},
		{"agents:\n  - role: R\n", "2:5: an agent in a list needs a name"},
		{"agents:\n  a:\n    tools: [task]\nsteps: [a]\n", `3:13: unknown tool "task"`},
		{"agents:\n  a:\n    temperature: hot\nsteps: [a]\n", "3:18: agent: for parameter temperature"},
		{"agents: {a: }\nsteps:\n  - run: 'true'\n  - a\n", "4:5: the agent has nothing to answer"},
		{"steps:\n  - make all\n", "2:5: want a step here"},
		{"steps:\n  - action: Close ticket #{{id}}\n", `2:13: YAML takes "#{{id}}" for a comment`},
		{"steps:\n  - name: x\n", "2:5: the step has nothing to do"},
		{"steps:\n  - run: x\n    max_retires: 1\n", `3:5: unknown key "max_retires" for task (did you mean "max_retries"?)`},
		{"steps:\n  - run: x\n    on_error: go\n", "3:15: task: for parameter on_error"},
		{"steps:\n  - run: x\n    context: [y]\n", `3:15: no earlier task is named "y"`},
		{"steps:\n  - action: x\n    guardrail: check_length\n", `3:16: unknown function "check_length"`},
		{"steps:\n  - action: too long\n    guardrail: is_short\n    max_retries: 0\n", "2:5: the output was rejected: it did not pass the guardrail is_short"},
		{"steps:\n  - name: x\n    run: |\n      echo\n      echo {{inptu}}\n", `5:12: unknown variable "inptu"`},
		{"steps:\n  - name: x\n    run: exit 3\n", "3:5: command failed with exit code 3"},
		{"process: hierarchical\nmanager_llm: boss\nsteps:\n  - action: wrong\n", "4:5: the manager rejected the output of step_1: judged by boss"},
		{"steps:\n  - loop:\n      over: xs\n    run: x\n", `3:13: unknown variable "xs"`},
		{"steps:\n  - loop: [1]\n    repeat: 2\n    run: x\n", "3:5: a step has one pattern"},
		{"steps:\n  - run: x\n    repeat:\n", "3:5: repeat is empty"},
		{"steps:\n  - if: status == ok\n    run: x\n", "2:9: the condition names no variable"},
		{"steps:\n  - run: x\n    should_run:\n", "3:16: got nothing, want a condition"},
		{"steps:\n  - if: '{{input}}'\n", "2:5: if has no steps"},
		{"steps:\n  - if: '{{input}} >'\n    run: x\n", "2:10: when: for parameter condition"},
		{"steps:\n  - route: [a]\n", "2:12: got a list, want a map from keys to steps"},
		{"steps:\n  - include: nowhere\n", "2:14: cannot load nowhere.yaml"},
	} {
		if shown, _ := outcome(t, "flow.yaml", c[0]); !strings.Contains(shown, "flow.yaml:"+c[1]) {
			t.Errorf("%s\n got %s\nwant %s", c[0], shown, c[1])
		}
	}
	if shown, _ := outcome(t, "flow.yaml", "steps: [include: lib/bad]"); !strings.Contains(shown, "lib/bad.yaml:2:5") || !strings.Contains(shown, "2 |   - runn: x") {
		t.Errorf("a fault in an included file shows as %s", shown)
	}
}

func TestFileAsWindowsSavesIt(t *testing.T) {
	const source = "steps:\r\n  - run: |\r\n      echo é\r\n      echo b\r\n"
	inUTF16 := []byte{0xff, 0xfe}
	for _, r := range source {
		inUTF16 = append(inUTF16, byte(r), byte(r>>8))
	}
	for _, saved := range []string{source, "\ufeff" + source, string(inUTF16)} {
		if shown, _ := outcome(t, "FLOW.YML", saved); shown != "é\nb" {
			t.Errorf("%q: got %q", saved, shown)
		}
	}
}

func TestConvertedStarlarkIsReadable(t *testing.T) {
	got, err := starflow.ConvertYAML("flow.yaml", `# Tells the news.
agents:
  # Has the last word.
  chief editor: {instructions: Say "no".}
steps:
  - {name: fetch, run: cat news.txt}
  # One at a time.
  - loop: [1, 2]
    agent: chief editor
    context: fetch
`)
	const want = `# Tells the news.

# Has the last word.
chief_editor = agent("chief editor", instructions = 'Say "no".')

fetch = task(name = "fetch", run = "cat news.txt")

main = workflow(
    steps = [
        fetch,
        # One at a time.
        loop(over = [1, 2], steps = [task(agent = chief_editor, context = [fetch])]),
    ],
)
`
	if got != want {
		t.Errorf("got %v\n%s", err, got)
	}
}

// FuzzConvert checks that whatever is translated is Starlark. It runs no step.
func FuzzConvert(f *testing.F) {
	for _, c := range append(workflows, roleWorkflows...) {
		f.Add(c.yaml)
	}
	f.Fuzz(func(t *testing.T, source string) {
		converted, err := starflow.ConvertYAML("flow.yaml", source)
		if err != nil {
			return
		}
		prog, err := starflow.Compile("flow.star", converted)
		if err == nil {
			prog.Close()
		} else if text := err.Error(); strings.Contains(text, ": syntax error: ") || strings.Contains(text, ": undefined: ") {
			t.Errorf("%s\n%v", converted, err)
		}
	})
}

// BenchmarkCompile loads 10,000 steps from YAML, and from the Starlark that it stands for.
func BenchmarkCompile(b *testing.B) {
	for name, step := range map[string]string{
		"commands": "  - name: s%d\n    run: echo %d\n    max_retries: 1\n",
		"prompts":  "  - {name: s%d, action: 'Do {{input}}', context: s%d}\n",
	} {
		var source strings.Builder
		source.WriteString("steps:\n  - {name: s0, run: 'true'}\n")
		for i := range 10_000 {
			fmt.Fprintf(&source, step, i+1, i)
		}
		converted := must(starflow.ConvertYAML("flow.yaml", source.String()))
		for file, text := range map[string]string{name + ".yaml": source.String(), name + ".star": converted} {
			b.Run(file, func(b *testing.B) {
				for b.Loop() {
					must(starflow.Compile(file, text)).Close()
				}
			})
		}
	}
}
