package stdlib_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

type reply = modeltest.Reply

// environment returns a lookup of names and values, given by turns.
func environment(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for pair := range slices.Chunk(pairs, 2) {
			if pair[0] == name {
				return pair[1], true
			}
		}
		return "", false
	}
}

func providerAt(server *modeltest.Server, more ...string) starflow.Option {
	return starflow.AllowModels(environment(append(more, "OPENAI_BASE_URL", server.URL)...))
}

// A dialogue is a run against a server that gives set replies, the last one for ever.
type dialogue struct {
	*starflow.Result
	t        *testing.T
	requests []modeltest.Request
}

// converse runs src, in which a is an agent.
func converse(t *testing.T, src string, replies []reply, options ...starflow.Option) dialogue {
	t.Helper()
	server := modeltest.Start(t, modeltest.Script(replies...))
	result, _ := compile(t, "a = agent('a', 'Help')\n"+src, append(options, providerAt(server))...).Run(t.Context())
	return dialogue{result, t, server.Requests()}
}

func texts(each ...string) (replies []reply) {
	for _, text := range each {
		replies = append(replies, reply{Text: text})
	}
	return replies
}

// want checks the number of requests, and the output or a part of the error.
func (d dialogue) want(requests int, status starflow.Status, text string) {
	d.t.Helper()
	matches := d.Text() == text
	if status != starflow.Completed {
		matches = strings.Contains(fmt.Sprint(d.Err()), text)
	}
	if len(d.requests) != requests || d.Status != status || !matches {
		d.t.Fatalf("got %d requests, %s, %q and %v; want %d, %s and %q", len(d.requests), d.Status, d.Text(), d.Err(), requests, status, text)
	}
}

func (d dialogue) wantPrompt(request int, parts ...string) {
	d.t.Helper()
	for _, part := range parts {
		if got := d.requests[request].Last(); !strings.Contains(got, part) {
			d.t.Errorf("request %d ends with %q, which lacks %q", request, got, part)
		}
	}
}

func TestPrompts(t *testing.T) {
	const before = `def first(ctx): return "ONE"
def second(ctx): return {"n": "{{input}}"}
def broken(ctx): fail("no", False)
`
	for steps, want := range map[string]string{
		`a`:                              "IN",
		`first, a`:                       "IN\n\nOutput of the previous step:\nONE",
		`task(agent = a, action = "Do")`: "Do\n\nInput:\nIN",
		`task(agent = a, description = "Do {{input}}")`:                           "Do IN",
		`first, task(agent = a, action = "Do")`:                                   "Do\n\nOutput of the previous step:\nONE",
		`second, task(agent = a, action = "Do {{previous_output}}")`:              `Do {"n":"{{input}}"}`,
		`first, task(action = "Do {{previous_output}}", context = first)`:         "Do ONE",
		`first, second, task(agent = a, action = "Do", context = first)`:          "Do\n\nOutput of first:\nONE",
		`first, second, task(action = "Do", context = [second, first])`:           "Do\n\nOutput of second:\n{\"n\":\"{{input}}\"}\n\nOutput of first:\nONE",
		`first, task(broken, on_error = "continue"), task(action = "Do")`:         "Do\n\nOutput of the previous step:\nONE",
		`task(action = "Do {{input}}", expected_output = "As {{input | lower}}")`: "Do IN\n\nExpected output: As in",
		`a, task(agent = a, action = "Again")`:                                    "Again\n\nOutput of the previous step:\nok",
		`lambda ctx: a.start("Raw {{input}}")`:                                    "Raw {{input}}",
		`team([first, broken, task(action = "Do")])`:                              "Do\n\nOutput of the previous step:\nONE",
		`team([first, a], parallel = True, max_workers = 1)`:                      "IN",
		`team(agents = [a, agent("b", "Help")])`:                                  "IN\n\nOutput of the previous step:\nok",
	} {
		d := converse(t, before+"main = workflow(["+steps+"], input = 'IN')", texts("ok"))
		if last := d.requests[len(d.requests)-1]; last.Last() != want || len(last.Messages) > 2 {
			t.Errorf("%s: got %q, want only %q", steps, last.Messages, want)
		}
	}
}

func TestWhoIsAsked(t *testing.T) {
	for src, want := range map[string]string{
		`workflow(agent("b", "Rhyme", role = "Poet", goal = "Delight", backstory = "Old"))`: "gpt-5.4-mini|Your role: Poet\n\nYour goal: Delight\n\nOld\n\nRhyme",
		`workflow(agent("b", "Rhyme", llm = "own"), model = "flow")`:                        "own|Rhyme",
		`workflow(workflow(loop(a, over = [1])), model = "outer")`:                          "outer|Help",
		`workflow(workflow(a, model = "inner"), model = "outer")`:                           "inner|Help",
		`workflow(lambda ctx: a.start("x"), model = "openai/flow")`:                         "flow|Help",
		`team([task(action = "Do")], agents = [a])`:                                         "gpt-5.4-mini|Help",
		`workflow(task(action = "Do"))`:                                                     "gpt-5.4-mini|Do",
	} {
		request := converse(t, "main = "+src, texts("ok")).requests[0]
		if got := request.Model + "|" + request.Messages[0].Content; got != want {
			t.Errorf("%s: got %q, want %q", src, got, want)
		}
	}
}

func TestProvidersGetTheirOwnKeys(t *testing.T) {
	for _, prefix := range []string{"openai", "anthropic", "gemini", "ollama", "groq", "openrouter"} {
		const key = "dummy-key-0123456789"
		server := modeltest.Start(t, func(r modeltest.Request) reply { return reply{Status: 401, Text: "bad key: " + r.Authorization} })
		name := strings.ToUpper(prefix)
		env := environment(name+"_BASE_URL", server.URL, name+"_API_KEY", key, "OPENAI_API_KEY", "other-key-0123456789", "STARFLOW_MODEL", prefix+"/lab/m")
		result, err := compile(t, `main = workflow(agent("a", "Help", api = "chat"))`, starflow.AllowModels(env)).Run(t.Context())
		if sent := server.Requests(); len(sent) != 1 || sent[0].Model != "lab/m" || sent[0].Authorization != "Bearer "+key {
			t.Errorf("%s: sent %+v", prefix, sent)
		}
		if shown := fmt.Sprint(err, string(resultJSON(t, result))); strings.Contains(shown, key) || !strings.Contains(shown, "bad key: Bearer ***") {
			t.Errorf("%s: showed %s", prefix, shown)
		}
	}
}

func TestWhichFailuresAreRetried(t *testing.T) {
	const src = `main = workflow(task(agent = a, retry_delay = 0))`
	for _, fault := range []reply{{Status: 408}, {Status: 409}, {Status: 500}, {Status: 529}, {Status: 200, Text: "<html>"}} {
		converse(t, src, []reply{fault, {Text: "ok"}}).want(2, starflow.Completed, "ok")
		converse(t, src, []reply{fault}).want(4, starflow.Failed, "model gpt-5.4-mini")
		converse(t, `main = workflow(task(agent = a, max_retries = 0))`, []reply{fault}).want(1, starflow.Failed, "model gpt-5.4-mini")
	}
	for want, fault := range map[string]reply{
		"HTTP 400": {Status: 400}, "HTTP 403": {Status: 403}, "HTTP 404": {Status: 404}, "HTTP 422": {Status: 422},
		"quota is exhausted": {Status: 429, Text: `{"error": {"message": "pay", "code": "insufficient_quota"}}`},
		"it refused: No":     {Status: 200, Text: `{"choices": [{"message": {"refusal": "No"}}]}`},
		"content_filter":     {Finish: "content_filter"},
		"cut off":            {Text: "Half", Finish: "length"},
	} {
		converse(t, src, []reply{fault, {Text: "ok"}}).want(1, starflow.Failed, want)
	}
	d := converse(t, src, []reply{{Status: 429, RetryAfter: "0.1"}, {Text: "ok"}})
	if waited := d.requests[1].At.Sub(d.requests[0].At); waited < 100*time.Millisecond {
		t.Errorf("waited %v, less than Retry-After", waited)
	}
}

func TestOutputJSON(t *testing.T) {
	const src = `rate = task(agent = a, retry_delay = "1h", max_retries = 2, output_json = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
main = workflow([rate, lambda ctx: ctx.previous_result["n"] + 1])`
	d := converse(t, src, texts("ninety", `{"n": "90"}`, "```json\n{\"n\": 90.0}\n```"))
	d.want(3, starflow.Completed, "91")
	d.wantPrompt(1, "\n\nPrevious attempt feedback: the reply is not one JSON value")
	d.wantPrompt(2, "\n\nPrevious attempt feedback: the reply does not fit the JSON schema", "integer")
	if system := d.requests[0].Messages[0].Content; !strings.Contains(system, `"required":["n"]`) {
		t.Errorf("the model was not shown the schema: %q", system)
	}
	if first := d.Steps()[0]; first.Usage.TotalTokens != 30 || first.Retries != 2 || d.Usage != first.Usage || d.Usage.PromptTokens != 21 {
		t.Errorf("got %+v in a run of %+v, want every attempt counted", first, d.Usage)
	}
	converse(t, src, texts("{}")).want(3, starflow.Failed, "the output was rejected")
}

func TestTextGuardrails(t *testing.T) {
	const src = `main = workflow(task(agent = a, guardrails = [lambda r: r.output != "No", "Mentions {{input}}"]), input = "tides")`
	d := converse(t, src, texts("No", "Moon", `{"approved": false, "reason": "Say tides"}`, "Tides", `{"approved": true}`))
	d.want(5, starflow.Completed, "Tides")
	d.wantPrompt(2, "Mentions tides", "Moon")
	d.wantPrompt(3, "Previous attempt feedback: Say tides")
	if d.Usage.TotalTokens != 50 {
		t.Errorf("got %+v, want the judge's tokens too", d.Usage)
	}
	converse(t, `main = workflow(task(lambda ctx: 1, guardrail = "Is odd", max_retries = 0))`, texts("Perhaps")).want(1, starflow.Failed, "unreadable")
}

func TestHierarchical(t *testing.T) {
	const approval = `{"approved": true}`
	flow := func(steps string) string {
		return `def draft(ctx): return "DRAFT"
main = workflow([` + steps + `], process = "hierarchical", manager_llm = "boss", input = "tides")`
	}
	d := converse(t, flow(`draft, task(agent = a, action = "Edit {{input}}")`), texts(approval, "EDITED", approval))
	d.want(3, starflow.Completed, "EDITED")
	d.wantPrompt(0, `"draft"`, "DRAFT")
	d.wantPrompt(2, "Edit tides", "EDITED")
	if d.requests[0].Model != "boss" || d.requests[1].Model == "boss" || len(d.Steps()) != 2 || d.Usage.TotalTokens != 30 {
		t.Errorf("got the requests %+v, the steps %+v and %+v", d.requests, d.Steps(), d.Usage)
	}
	converse(t, flow(`draft, a`), texts(`{"approved": false, "reason": "Too thin"}`)).want(1, starflow.Failed, "rejected the output of draft: Too thin")
	for _, verdict := range []string{"Looks fine", `Not {"approved": true}`, `{"approved": "yes"}`, `{"approved": true`, "approved: not really"} {
		converse(t, flow(`draft, a`), texts(verdict)).want(1, starflow.Failed, "unreadable")
	}
	// A pattern is one step, and a step with no output of its own has nothing to review.
	converse(t, flow(`loop(draft, over = [1, 2]), workflow([draft, draft])`), texts(approval)).want(2, starflow.Completed, "DRAFT")
	converse(t, flow(`when(False, a), draft, task(agent = a, should_run = False), workflow([])`), texts(approval)).want(1, starflow.Completed, "DRAFT")
	converse(t, flow(`draft, task(lambda ctx: fail("down", False), on_error = "continue")`), texts(approval)).want(1, starflow.Failed, "down")
}

func TestTokenBudget(t *testing.T) {
	const src = `main = workflow(loop(task(agent = a, on_error = "continue"), over = range(3)), cleanup = lambda ctx: None)`
	converse(t, src, texts("ok"), starflow.MaxTokens(30)).want(3, starflow.Completed, "ok\nok\nok")
	converse(t, src, texts("ok"), starflow.MaxTokens(20)).want(2, starflow.Failed, "is 20, and 20 are spent")
	converse(t, src, texts("ok"), starflow.MaxTokens(25)).want(3, starflow.Completed, "ok\nok\nok")
	converse(t, src, texts("ok"), starflow.MaxTokens(15)).want(2, starflow.Failed, "is 15, and 20 are spent")
	d := converse(t, `main = workflow(lambda ctx: [catch(a.start, "x") for _ in range(9)])`, texts("ok"), starflow.MaxTokens(5))
	if d.want(1, starflow.Failed, "budget"); !errors.Is(d.Err(), starflow.ErrLimit) || d.Usage.TotalTokens != 10 {
		t.Errorf("got %v and %+v", d.Err(), d.Usage)
	}

	server := modeltest.Start(t, modeltest.Script(reply{Text: "ok"}))
	prog := compile(t, `main = workflow(agent("a", "Help"))`, providerAt(server), starflow.MaxTokens(10))
	for range 2 {
		if _, err := prog.Run(t.Context()); err != nil {
			t.Errorf("each run should have a budget of its own: %v", err)
		}
	}
	_, err := starflow.Compile("flow.star", "a = agent('a', 'Help')\nworkflow(a).start()\na.start('x')", providerAt(server), starflow.MaxTokens(10))
	if !errors.Is(err, starflow.ErrLimit) || len(server.Requests()) != 3 {
		t.Errorf("a script and its runs should share a budget: got %v after %d requests", err, len(server.Requests()))
	}
}

func TestRateLimitsCountEveryRequest(t *testing.T) {
	for _, options := range [][2]string{{"rate_limit = limit", ""}, {"", "rate_limit = limit"}, {"rate_limit = limit", "rate_limit = limit"}} {
		t.Run(fmt.Sprint(options), func(t *testing.T) {
			t.Parallel()
			server := modeltest.Start(t, func(r modeltest.Request) reply {
				if r.Last() == "Go" {
					return reply{Tool: "look"}
				}
				return reply{Text: `{"approved": true}`}
			})
			prog := compile(t, fmt.Sprintf(`limit = rate_limit(3, per = 1)
def look(): return 1
main = workflow(loop(task(agent = agent("a", tools = look, %s), action = "Go", guardrail = "Fine", %s), over = [1, 2], parallel = True))`,
				options[0], options[1]), providerAt(server))
			if _, err := prog.Run(t.Context()); err != nil {
				t.Fatal(err)
			}
			wantWithinRate(t, server, 3, time.Second)
		})
	}
}

func TestMockModel(t *testing.T) {
	result, err := compile(t, `a = agent("a", "Help", tools = mcp("false"), rate_limit = rate_limit(1, per = "24h"))
schema = {"type": "array", "items": {"type": "integer", "minimum": 3}, "minItems": 2}
main = workflow([task(agent = a, output_json = schema), task(agent = a, action = "Add {{previous_output}}", guardrail = "Right")], process = "hierarchical")`,
		starflow.MockModel(), starflow.WrapModel(func(m starflow.Model) starflow.Model { return m })).Run(t.Context())
	if err != nil || result.Output != "[mock] Add [3,4]" || result.Usage.TotalTokens != 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAgentMistakesAreFoundEarly(t *testing.T) {
	for src, want := range map[string]string{
		`task(agent = "writer")`:                             "got string, want agent",
		`task(lambda ctx: 1, agent = agent("a"))`:            "has another body",
		`task(run = "true", output_json = {})`:               "has another body",
		`task(action = "a", description = "b")`:              "both action and description",
		`task(action = "{{a")`:                               "for parameter action",
		`task(action = "a", output_json = True)`:             "want a JSON Schema",
		`task(action = "a", output_json = {"score": "int"})`: `fields go under "properties"`,
		`task(action = "a", guardrail = " ")`:                "empty text",
		`agent("a", model = "m", llm = "m")`:                 "both model and llm",
		`agent("a", api_base = "localhost:1")`:               "starts with http://",
		`agent("a", api = "completions")`:                    "want one of",
		`agent("a", model = [])`:                             "at least one model",
		`agent("a", model = ["m", "groq/m"], api_key = "k")`: "both openai and groq",
		`agent("a", model = "{{m}}").start("x")`:             "only a task has variables",
		`agent("a", options = {"stream": True})`:             "the client's to set",
		`agent("a", price = 3)`:                              "want (input, output)",
		`agent("a", headers = {"A": 1})`:                     "want a string or a secret",
		`agent("a").start("x", history = ["Hi"])`:            "item 0 is not",
		`embed("one")`:                                   "want a list of strings",
		`embed(["one", " "])`:                            "item 1 is blank",
		`agent("a", api_key = 1)`:                        "want secret",
		`agent("a", temperature = -1)`:                   "from 0 up",
		`agent("a", tools = ["search"])`:                 "want a function or mcp",
		`agent("a", tools = [json.encode, json.encode])`: "two tools have the name",
		`agent("a").start()`:                             "nothing to answer",
		`agent("a").start("x")`:                          "has not granted",
		`team([task(action = "a")], agents = [agent("a"), agent("b")])`: "names no agent",
		`team(agents = [task(action = "a")])`:                           "want agent",
		`workflow([], process = "hierarchial")`:                         `did you mean`,
	} {
		if _, err := starflow.Compile("flow.star", src); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", src, err, want)
		}
	}
	d := converse(t, `main = workflow([a, task(action = "{{topc}}")], variables = {"topic": 1})`, texts("ok"))
	if len(d.requests) > 0 || !strings.Contains(d.FailureReason, `unknown variable "topc"`) {
		t.Errorf("got %q after %d requests", d.FailureReason, len(d.requests))
	}
}

func TestInstructionsFillInVariables(t *testing.T) {
	for settings, want := range map[string]string{
		`"Write of {{topic | upper}} for {{item}}"`:     "Write of TIDES for {{topic}}",
		`role = "Expert on {{ topic }}"`:                "Your role: Expert on tides",
		`"Keep {{name}} and {{if x}} in {{topic}}"`:     "Keep {{name}} and {{if x}} in tides",
		`'Be {{tone | default("plain")}}: {{"{{"}}x}}'`: "Be plain: {{x}}",
	} {
		src := `main = workflow(loop(agent("b", ` + settings + `), over = ["{{topic}}"]), input = "IN", variables = {"topic": "tides"})`
		if got := converse(t, src, texts("ok")).requests[0].Messages[0].Content; got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}
