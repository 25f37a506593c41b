package stdlib_test

import (
	"context"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/starflow-lang/starflow"
)

const praisonaiImports = `load("praisonai", "Agent", "AgentFlow", "AgentTeam", "Agents", "If", "Loop", "MAX_NESTING_DEPTH", "MCP", "Parallel", "Pipeline",
    "Repeat", "Route", "StepResult", "Task", "Workflow", "WorkflowContext", "if_", "include", "loop", "parallel", "repeat", "route", "when")
`

func TestPraisonAISpellings(t *testing.T) {
	for src, want := range map[string]string{
		`AgentFlow(steps = [Agent("n", "Poet", "Delight", "Old", "Rhyme", "m", verbose = True, memory = False)])`:                                 "m|Your role: Poet\n\nYour goal: Delight\n\nOld\n\nRhyme",
		`Workflow("name", "about", [Agent(instructions = "Rhyme", output = "silent")], default_llm = "m")`:                                        "m|Rhyme",
		`Pipeline([Agent(instructions = "Rhyme", llm = {"model": "m", "temperature": 0})], output = "verbose")`:                                   "m|Rhyme",
		`AgentTeam([a], [Task("Write", "A poem", a, "write", async_execution = False)])`:                                                          "gpt-5.4-mini|Help|Write\n\nExpected output: A poem",
		`Agents(agents = [a], tasks = [Task(action = "On {{x}}")], variables = {"x": 1}, llm = "m")`:                                              "m|Help|On 1",
		`AgentTeam(agents = [a], process = "parallel")`:                                                                                           "gpt-5.4-mini|Help|Help",
		`AgentTeam([Task(name = "b", action = "B", depends_on = ["c"]), Task(name = "c", handler = lambda ctx: "C", action = "Note")])`:           "gpt-5.4-mini|B\n\nOutput of c:\nC",
		`AgentFlow(steps = [Task(action = "On {{x}}", agent_config = {"role": "R"}, loop_over = "xs", loop_var = "x")], variables = {"xs": [7]})`: "gpt-5.4-mini|Your role: R|On 7",
		`AgentFlow(steps = [repeat(include(workflow = AgentFlow(steps = [a])), lambda ctx: True, 2)])`:                                            "gpt-5.4-mini|Help",
		`AgentTeam([Task(handler = lambda ctx: 1)], process = "hierarchical", manager_llm = "boss")`:                                              "boss|You review",
	} {
		d := converse(t, praisonaiImports+"main = "+src, texts(`{"approved": true}`))
		if d.Status != starflow.Completed || len(d.requests) != 1 {
			t.Fatalf("%s: got %v after %d requests", src, d.Err(), len(d.requests))
		}
		got := d.requests[0].Model
		for _, message := range d.requests[0].Messages {
			got += "|" + message.Content
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: sent %q, want %q", src, got, want)
		}
	}
}

func TestPraisonAIScriptsRunAsWritten(t *testing.T) {
	var printed []string
	compile(t, praisonaiImports+`
def greet(ctx):
    return StepResult("hello " + ctx.input, False, {"n": 1})
print(greet(WorkflowContext(input = "you")).output)
result = Workflow(steps = [greet, if_("{{n}} == 1", [Agent(name = "echo", tools = MCP("server", args = ["a b"]))])]).run("all", verbose = True)
print(result["variables"]["echo_output"].split("\n")[0])
print(Agent(instructions = "Help").chat("Hi"), MCP(command = "server", args = ["-v"]), MCP("https://tools.example/mcp"))`,
		starflow.MockModel(), starflow.Print(func(line string) { printed = append(printed, line) }),
		starflow.Log(func(level, _ string) { printed = append(printed, level) }))
	if got, want := strings.Join(printed, "|"), `hello you|warn|[mock] all|[mock] Hi mcp("server -v") mcp(url = "https://tools.example/mcp")`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPraisonAIFeaturesThatAreMissingSaySo(t *testing.T) {
	for src, want := range map[string]string{
		`Agent(instructions = "x", memory = True)`:      "memory is not supported",
		`Agent(instructions = "x", output = "out.md")`:  `unexpected keyword argument "output"`,
		`Agent(llm = "a", model = "b")`:                 "two names",
		`Task(action = "x", async_execution = True)`:    "use parallel",
		`Task(action = "x", max_retires = 1)`:           "max_retries",
		`include("recipe")`:                             "only include(workflow",
		`AgentTeam([Agent("a")], process = "circular")`: "got the process",
	} {
		if _, err := starflow.Compile("flow.star", praisonaiImports+src); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "flow.star:3:") {
			t.Errorf("%s: got %v, want %q at the script's own line", src, err, want)
		}
	}
}

func TestPythonsMainGuardHoldsOnlyInTheFileThatIsRun(t *testing.T) {
	files := fstest.MapFS{"lib/steps.star": {Data: []byte("name = __name__")}}
	const src = `load("lib/steps.star", "name")
main = workflow([lambda ctx: __name__ + " " + name])`
	prog, err := starflow.Compile("flow.star", src, starflow.AllowReadFS(files))
	if err != nil {
		t.Fatal(err)
	}
	defer prog.Close()
	if result, err := prog.Run(t.Context()); err != nil || result.Text() != "__main__ steps" {
		t.Errorf("got %q, %v", result.Text(), err)
	}
}

func TestRunTakesAModelForThatRunAlone(t *testing.T) {
	var asked []string
	model := starflow.ModelFunc(func(_ context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
		asked = append(asked, r.Model)
		return starflow.ModelReply{Message: starflow.ModelMessage{Content: "ok"}}, nil
	})
	const src = `
flow = AgentFlow(steps = [Agent("a"), Agent("b", llm = "own")], llm = "usual", history = True)
flow.run("x", llm = "other", verbose = True)
if len(flow.get_history()) != 2:
    fail("no history")
flow.run("x")`
	prog, err := starflow.Compile("flow.star", praisonaiImports+src, starflow.WithModel(model))
	if err != nil {
		t.Fatal(err)
	}
	defer prog.Close()
	if got := strings.Join(asked, " "); got != "other own usual own" {
		t.Errorf("asked %s", got)
	}
}

func TestPraisonAIHabitsGetAHint(t *testing.T) {
	for src, want := range map[string]string{
		`AgentFlow(steps = []).variables = {}`:         "flow.start(variables = {...})",
		`AgentFlow(steps = []).variables["n"] = 1`:     "flow.start(variables = {...})",
		`load("praisonai", "TaskExecutionConfig")`:     "as keyword arguments",
		`load("praisonai", "WorkflowHooksConfig")`:     "hooks = {",
		`load("praisonai", "WorkflowManager")`:         "call flow.start()",
		`AgentFlow(steps = [], on_step_start = print)`: "hooks = {",
	} {
		if _, err := starflow.Compile("flow.star", praisonaiImports+src); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", src, err, want)
		}
	}
}
