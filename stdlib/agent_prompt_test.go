package stdlib_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

func TestWhatAPromptLeavesOut(t *testing.T) {
	const before = `def load_rows(ctx): return {"rows": ["pear"], "note": "ALL"}
def lines(ctx): return "pear\nALL"
def guide(ctx): return "GUIDE"
sort = task(action = "Sort {{item}}")
skipped = task(guide, should_run = False)
`
	const guided = "Sort pear\n\nOutput of the previous step:\nGUIDE"
	for steps, want := range map[string]string{
		`guide, task(action = "Do", context = [])`:                                                       "Do",
		`guide, task(action = "Do {{guide_output}}", context = guide)`:                                   "Do GUIDE",
		`guide, task(action = "Do {{previous_output}}", context = guide)`:                                "Do GUIDE",
		`guide, lines, task(action = "{{previous_output}}", context = guide)`:                            "pear\nALL",
		`guide, task(agent = agent("b", "Obey {{guide_output}}"), action = "Do")`:                        "Do",
		`task(agent = agent("b", "Obey {{input}}"), action = "Do")`:                                      "Do",
		`load_rows, loop(task(action = "Sort as {{input}}"), over = "load_rows_output.rows")`:            "Sort as IN\n\nItem:\npear",
		`guide, task(action = "Do {{guide_output}}")`:                                                    "Do GUIDE",
		`task(guide, output_variable = "g"), skipped, task(action = "Do {{g}}")`:                         "Do GUIDE",
		`loop(guide, over = [1]), task(action = "Do {{loop_outputs}}")`:                                  `Do ["GUIDE"]`,
		`lambda ctx: 0, loop(task(action = "Do {{loop_index}}"), over = [1])`:                            "Do 0\n\nOutput of the previous step:\n0",
		`load_rows, loop(sort, over = "load_rows_output.rows")`:                                          "Sort pear",
		`load_rows, loop(sort, over = "previous_output.rows")`:                                           "Sort pear",
		`load_rows, skipped, loop(when(True, sort), over = "load_rows_output.rows")`:                     "Sort pear",
		`load_rows, loop(loop(sort, over = ["fig"]), over = "load_rows_output.rows")`:                    "Sort fig",
		`load_rows, loop(repeat(sort, until = True), over = "load_rows_output.rows")`:                    "Sort pear",
		`load_rows, loop(sort, over = lambda ctx: ctx.previous_result["rows"])`:                          "Sort pear",
		`lines, loop(sort, over = lambda ctx: ctx.previous_result.split()[:1])`:                          "Sort pear",
		`loop(guide, over = [1]), loop(sort, over = "loop_outputs")`:                                     "Sort GUIDE",
		`load_rows, workflow(loop(sort, over = "input.rows"))`:                                           "Sort pear",
		`load_rows, loop(a, over = "load_rows_output.rows")`:                                             "IN\n\nItem:\npear",
		`load_rows, loop(workflow(sort, variables = {"item": param()}), over = "load_rows_output.rows")`: "Sort pear",
		`loop(a, over = ["pear"])`:                                                                       "IN\n\nItem:\npear",
		`loop(task(agent = a, context = []), over = ["pear"])`:                                           "IN\n\nItem:\npear",
		`guide, loop(a, over = ["pear"])`:                                                                "IN\n\nOutput of the previous step:\nGUIDE\n\nItem:\npear",
		`loop([guide, a], over = ["pear"])`:                                                              "IN\n\nOutput of the previous step:\nGUIDE",
		`loop(agent("b", "Sort {{item}}"), over = ["pear"])`:                                             "IN",
		`loop(agent("b", model = "{{item}}"), over = ["small"])`:                                         "IN",
		`load_rows, guide, loop(sort, over = "load_rows_output.rows")`:                                   guided,
		`load_rows, loop([guide, sort], over = "load_rows_output.rows")`:                                 guided,
		`guide, loop(sort, over = lambda ctx: ["pear"])`:                                                 guided,
	} {
		d := converse(t, before+"main = workflow(["+steps+"], input = 'IN')", texts("ok"))
		if len(d.requests) != 1 || d.requests[0].Last() != want {
			t.Errorf("%s: got %q and %v, want %q", steps, d.requests, d.Err(), want)
		}
	}
}

func TestBytesStayOutOfPrompts(t *testing.T) {
	for _, step := range []string{
		`a`, `task(action = "See {{photo_output}}")`, `task(action = "See", context = photo)`,
		`task(agent = agent("b", "See {{photo_output.data}}"), context = [])`,
		`lambda ctx: a.start(ctx.previous_result)`, `task(lambda ctx: b"x", guardrail = "Is fine")`,
	} {
		src := "def photo(ctx): return {'data': b'GIF89a'}\nmain = workflow([photo, " + step + "])"
		converse(t, src, texts("ok")).want(0, starflow.Failed, "attachments")
	}
}

// requestsOf runs src against a host's model, which gives the replies and then "ok".
func requestsOf(t *testing.T, src string, replies []starflow.ModelReply, options ...starflow.Option) (sent []starflow.ModelRequest, err error) {
	answer := starflow.ModelFunc(func(_ context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
		sent = append(sent, *r)
		if len(sent) <= len(replies) {
			return replies[len(sent)-1], nil
		}
		return starflow.ModelReply{Message: starflow.ModelMessage{Content: "ok"}}, nil
	})
	_, err = compile(t, src, append(options, starflow.WithModel(answer))...).Run(t.Context())
	return sent, err
}

func TestAttachments(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"a.pdf": "%PDF-1.7", "notes.png": "plain"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for step, want := range map[string]string{
		`task(action = "See", attachments = ["a.pdf", b"GIF89a"], context = [])`: "See application/pdf image/gif",
		`task(action = "See", attachments = "{{both_output}}")`:                  "See image/gif application/pdf",
		`lambda ctx: agent("a").start("See", attachments = ["a.pdf"])`:           "See application/pdf",
		`task(action = "See", attachments = "notes.png", context = [])`:          `"notes.png": it is not a PNG`,
		`task(action = "See", attachments = "gone.png", context = [])`:           "gone.png",
		`task(action = "See", attachments = "in/{{input}}")`:                     "leaves the folder",
	} {
		src := "def both(ctx): return [b'GIF89a', 'a.pdf']\nmain = workflow([both, " + step + "], input = '../a.pdf')"
		if strings.Contains(step, "{{input}}") {
			src = strings.Replace(src, "[both, ", "[", 1)
		}
		sent, err := requestsOf(t, src, nil, starflow.AllowFiles(folder))
		got := fmt.Sprint(err)
		if err == nil {
			got = sent[0].Messages[0].Content
			for _, attachment := range sent[0].Messages[0].Attachments {
				got += " " + attachment.MediaType
			}
		}
		if !strings.Contains(got, want) || err != nil && len(sent) > 0 {
			t.Errorf("%s: got %q, want %q", step, got, want)
		}
	}
}

func TestAToolsImageGoesBackAsAnImage(t *testing.T) {
	call := starflow.ModelReply{Message: starflow.ModelMessage{ToolCalls: []starflow.ModelToolCall{{Name: "shot"}}}}
	sent, err := requestsOf(t, `def shot(): return [b"GIF89a", b"\xff\x00", b"text"]
main = workflow(agent("a", "Look", tools = shot))`, []starflow.ModelReply{call})
	if err != nil {
		t.Fatal(err)
	}
	result := sent[1].Messages[3]
	if result.Content != `["[image/gif, attached]","[2 bytes, left out]","text"]` || len(result.Attachments) != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestSettingsReachTheModel(t *testing.T) {
	sent, err := requestsOf(t, `a = agent("a", "Help", model = "groq/{{size}}", api = "responses", reasoning_effort = "low",
    options = {"seed": 1}, headers = {"X-Key": "Key " + secret("TOKEN")}, price = (1, 2))
past = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": {"n": 1}}]
main = workflow([lambda ctx: a.start("More", history = past), task(action = "Do")], variables = {"size": "big"}, model = "x-{{size}}")`,
		nil, starflow.AllowEnv(environment("TOKEN", "dummy-token-1234")))
	if err != nil {
		t.Fatal(err)
	}
	r := sent[0]
	got := fmt.Sprintf("%s %s %s %s %v %v %s", r.Model, r.API, r.ReasoningEffort, r.Options, r.Headers, r.Price.Output, sent[1].Model)
	for _, m := range r.Messages {
		got += fmt.Sprintf("|%s: %s", m.Role, m.Content)
	}
	const want = `groq/big responses low {"seed":1} map[X-Key:Key dummy-token-1234] 2 x-big` +
		`|system: Help|user: Hi|assistant: {"n":1}|user: More`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhatCountsAsTheAnswer(t *testing.T) {
	const plain = `main = workflow(task(agent = a, retry_delay = 0))`
	converse(t, plain, texts(" <think>Hm.</think>\n\nYes")).want(1, starflow.Completed, "Yes")
	converse(t, plain, texts("Use <think>x</think>")).want(1, starflow.Completed, "Use <think>x</think>")
	converse(t, plain, texts(" \n", "<think>Hm", "<think>Hm</think>", "Yes")).want(4, starflow.Completed, "Yes")
	for answer, want := range map[string]string{
		`Here: {"n": 1}. Enjoy!`:                   `{"n":1}`,
		"As in [1]:\n```json\n[2]\n```\nSee [3].":  `[2]`,
		"```\n4\n```":                              "4",
		`"a {} b"`:                                 "a {} b",
		`Either {"n": 1} or {"n": 2}`:              "",
		`{"outer": {"n": 1}, "cut`:                 "",
		`I would say 4`:                            "",
		"Not this:\n```\n4\n```\nbut rather five.": "",
	} {
		d := converse(t, `main = workflow(task(agent = a, output_json = {}, max_retries = 0))`, texts(answer))
		if d.Text() != want {
			t.Errorf("%q: got %q and %v", answer, d.Text(), d.Err())
		}
	}
}

func TestEmbed(t *testing.T) {
	server := modeltest.Start(t, modeltest.Script(reply{}, reply{Status: 500}, reply{}))
	const src = `main = workflow(task(lambda ctx: [v[0] for v in embed(["x" * n for n in range(1, 151)])], retry_delay = 0))`
	result, err := compile(t, src, providerAt(server, "STARFLOW_MODEL", "talker")).Run(t.Context())
	sent := server.Requests()
	if err != nil || len(sent) != 3 || len(sent[2].Input) != 50 || sent[0].Model != "text-embedding-3-small" {
		t.Fatalf("got %v after %+v", err, sent)
	}
	if !strings.HasPrefix(result.Text(), "[1.0,2.0,") || !strings.HasSuffix(result.Text(), ",150.0]") {
		t.Errorf("got %s", result.Text())
	}
	result, _ = compile(t, src, providerAt(server), starflow.MaxTokens(1)).Run(t.Context())
	if !strings.Contains(result.FailureReason, "budget") || result.Usage.TotalTokens != 100 {
		t.Errorf("got %q and %+v", result.FailureReason, result.Usage)
	}
	const alike = `main = workflow(lambda ctx: [embed([x]) == embed(["a"]) for x in ["a", "b"]])`
	result, _ = compile(t, alike, starflow.MockModel()).Run(t.Context())
	if result.Text() != "[true,false]" {
		t.Errorf("the mock gave %s, %v", result.Text(), result.Err())
	}
}

func TestASecretAmongOptionsIsRefused(t *testing.T) {
	const step = `lambda ctx: agent("a", options = {"tools": [{"token": secret("T")}]}).start("x")`
	lookup := func(string) (string, bool) { return "hunter2-hunter2", true }
	sent, err := requestsOf(t, "main = workflow("+step+")", nil, starflow.AllowEnv(lookup))
	if len(sent) > 0 || !strings.Contains(fmt.Sprint(err), "only api_key and headers") {
		t.Errorf("got %d requests and %v", len(sent), err)
	}
}
