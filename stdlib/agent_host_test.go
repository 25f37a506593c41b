package stdlib_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

func TestStarlarkTools(t *testing.T) {
	const src = `def stock(sku, count = 1):
    """Counts stock.

    Args:
        sku (str): The code.
    """
    if sku == "none":
        fail("no such product")
    return {"left": 12 // count}
main = workflow(task(agent = agent("clerk", "Help", tools = [stock], max_turns = 3), retry_delay = 0))`
	for arguments, told := range map[string]string{
		`{"sku": "A", "count": 2}`: `{"left":6}`,
		`{"sku": "none"}`:          "Error: no such product",
		`{"sku": 1}`:               "string",
		`{"sku": "A", "size": 1}`:  "size",
		`{}`:                       "sku",
		`{"sku`:                    "Error:",
	} {
		d := converse(t, src, []reply{{Tool: "stock", Text: arguments}, {Text: "done"}})
		d.want(2, starflow.Completed, "done")
		d.wantPrompt(1, told)
		described := string(d.requests[0].Tools[0].Function)
		if !strings.Contains(described, `"description":"Counts stock.`) ||
			!strings.Contains(described, `{"sku":{"type":"string","description":"The code."},"count":{"type":"integer"}},"required":["sku"]`) {
			t.Fatal(described)
		}
	}
	converse(t, src, []reply{{Tool: "sell"}, {Text: "done"}}).wantPrompt(1, `no tool named "sell"`)
	converse(t, src, []reply{{Tool: "stock", Text: `{"sku": "A"}`}}).want(3, starflow.Failed, "max_turns = 3")
	converse(t, src, []reply{{Tool: "stock", Text: `{"sku": "A", "count": 0}`}}).want(1, starflow.Failed, "flow.star:10:")
}

func TestGoTools(t *testing.T) {
	type query struct {
		City string `json:"city" jsonschema:"Where to look"`
		Days int    `json:"days,omitempty"`
	}
	functions := []starflow.Option{
		starflow.Tool("forecast", "Tells the weather.", func(_ context.Context, q *query) (string, error) {
			if q.City == "" {
				return "", errors.New("which city?")
			}
			return fmt.Sprint(q.City, q.Days), nil
		}),
		starflow.Func("join", func(separator string, parts ...string) string { return strings.Join(parts, separator) }),
		starflow.Func("ping", func() bool { return true }),
	}
	for call, told := range map[reply]string{
		{Tool: "forecast", Text: `{"city": "Oslo", "days": 2}`}:   "Oslo2",
		{Tool: "forecast", Text: `{"city": ""}`}:                  "Error: which city?",
		{Tool: "forecast", Text: `null`}:                          "Error:",
		{Tool: "join", Text: `{"arg2": ["a", "b"], "arg1": "-"}`}: "a-b",
		{Tool: "join", Text: `{"arg2": []}`}:                      "arg1",
		{Tool: "ping"}:                                            "true",
	} {
		d := converse(t, `main = workflow(task(agent = a, tools = [forecast, join, ping]))`, []reply{call, {Text: "done"}}, functions...)
		d.want(2, starflow.Completed, "done")
		d.wantPrompt(1, told)
		if described := string(d.requests[0].Tools[0].Function); !strings.Contains(described, "Tells the weather.") || !strings.Contains(described, "Where to look") {
			t.Fatal(described)
		}
	}
}

func TestHostsModel(t *testing.T) {
	type key struct{}
	fault := errors.New("busy")
	for name, c := range map[string]struct {
		reply starflow.ModelReply
		err   error
		calls int
	}{
		"an error is retried":   {err: fault, calls: 4},
		"unless it says not":    {err: starflow.Permanent(fault), calls: 1},
		"a cut-off reply fails": {reply: starflow.ModelReply{FinishReason: "length"}, calls: 1},
	} {
		calls := 0
		model := starflow.ModelFunc(func(ctx context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
			if calls++; ctx.Value(key{}) != name || r.Model != "lab/m" {
				t.Errorf("%s: got the value %v and the request %+v", name, ctx.Value(key{}), r)
			}
			c.reply.Usage.PromptTokens = 2
			return c.reply, c.err
		})
		prog := compile(t, `main = workflow(task(action = "Hi", retry_delay = 0), model = "lab/m")`, starflow.WithModel(model))
		result, err := prog.Run(context.WithValue(t.Context(), key{}, name))
		if err == nil || errors.Is(err, fault) != (c.err != nil) || calls != c.calls || result.Usage.TotalTokens != 2*calls {
			t.Errorf("%s: got %v after %d calls, and %+v", name, err, calls, result.Usage)
		}
	}
}

func TestAWrapperSeesEachCall(t *testing.T) {
	var seen []string
	trace := starflow.WrapModel(func(inner starflow.Model) starflow.Model {
		return starflow.ModelFunc(func(ctx context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
			got, err := inner.Complete(ctx, r)
			seen = append(seen, fmt.Sprintln(got.Provider, got.Model, got.FinishReason, got.Usage.TotalTokens, err != nil))
			return got, err
		})
	})
	converse(t, `main = workflow(task(agent = a, retry_delay = 0))`, []reply{{Status: 503}, {Finish: "length"}}, trace).want(2, starflow.Failed, "cut off")
	if got, want := strings.Join(seen, ""), "openai gpt-5.4-mini  0 true\nopenai gpt-5.4-mini length 10 true\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCancellingAModelCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	defer close(ended)
	server := modeltest.Start(t, func(modeltest.Request) reply {
		cancel()
		<-ended
		return reply{}
	})
	result, _ := compile(t, `main = workflow(task(action = "Hi", on_error = "continue"))`, providerAt(server)).Run(ctx)
	if result.Status != starflow.Cancelled || len(server.Requests()) != 1 {
		t.Errorf("got %s after %d requests", result.Status, len(server.Requests()))
	}
}

func TestSecretsStayOutOfPrompts(t *testing.T) {
	d := converse(t, `def peek(): return env.get("TOKEN")
token = secret("TOKEN")
main = workflow(task(agent = agent("a", "Know " + peek(), tools = peek), action = "{{s}} {{t}}"), variables = {"s": token, "t": peek()})`,
		[]reply{{Tool: "peek"}, {Text: "done"}}, starflow.AllowEnv(environment("TOKEN", "dummy-token-1234")))
	d.want(2, starflow.Completed, "done")
	if sent := fmt.Sprint(d.requests[1].Messages); strings.Contains(sent, "dummy") {
		t.Error(sent)
	}
}

func TestStreamReplies(t *testing.T) {
	const whole = "<think>Hm, well.</think>\n\nThe key is dummy-key-1234 today."
	for name, c := range map[string]struct {
		pieces bool
		want   string
	}{
		"in pieces": {true, "The |key |is |*** |today.\n"},
		"whole":     {false, "The key is *** today.\n"},
	} {
		answer := starflow.ModelFunc(func(_ context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
			for i := 0; c.pieces && i < len(whole); i++ {
				r.OnText(whole[i : i+1])
			}
			return starflow.ModelReply{Message: starflow.ModelMessage{Content: whole}}, nil
		})
		var shown []string
		prog := compile(t, `main = workflow(agent("a", "Help", api_key = "dummy-key-1234"))`, starflow.WithModel(answer))
		_, err := prog.Run(t.Context(), starflow.StreamReplies(), starflow.Observe(func(e starflow.Event) {
			if e.Kind == starflow.ReplyText {
				shown = append(shown, e.Text())
			}
		}))
		if got := strings.Join(shown, "|"); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
