package stdlib_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
)

// TestLlama needs a real llama.cpp server, which .ci/models starts. Its model's
// words are noise, but the protocols, the counts and the errors are real.
func TestLlama(t *testing.T) {
	address := os.Getenv("STARFLOW_TEST_LLAMA")
	if address == "" {
		t.Skip("run .ci/models for this test")
	}
	run := func(t *testing.T, api, steps string, options ...starflow.Option) *starflow.Result {
		src := fmt.Sprintf(`def look(n = 1): return n
def make(**settings): return agent("a", "Help.", api = %q, temperature = 0, **settings)
def ask(action = "Hi", **settings): return task(agent = make(**settings), action = action, retry_delay = 0)
main = workflow([%s])`, api, steps)
		env := environment("OPENAI_BASE_URL", address+"/v1", "OPENAI_API_KEY", "dummy-key-1234")
		result, _ := compile(t, src, append(options, starflow.AllowModels(env))...).Run(t.Context())
		return result
	}
	wantFailure := func(t *testing.T, result *starflow.Result, want string) {
		t.Helper()
		if !strings.Contains(fmt.Sprint(result.Err()), want) {
			t.Errorf("got %q and %v, want an error with %q", result.Text(), result.Err(), want)
		}
	}
	// Sampling at random, with a seed, lets a reply end.
	const sampled = `options = {"temperature": 1, "seed": 1}`
	for _, api := range []string{"chat", "responses", "messages"} {
		t.Run(api, func(t *testing.T) {
			for _, steps := range []string{
				`ask(` + sampled + `)`,
				`ask(tools = look, reasoning_effort = "low", ` + sampled + `)`,
				`lambda ctx: make(` + sampled + `).start("More", history = [
    {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])`,
			} {
				result := run(t, api, steps)
				if result.Err() != nil || result.Usage.PromptTokens == 0 || result.Usage.CompletionTokens == 0 {
					t.Errorf("%s: got %v and %+v", steps, result.Err(), result.Usage)
				}
			}

			shown := ""
			streamed := run(t, api, `ask(`+sampled+`)`, starflow.StreamReplies(), starflow.Observe(func(e starflow.Event) {
				if e.Kind == starflow.ReplyText {
					shown += e.Text()
				}
			}))
			if streamed.Err() != nil || !strings.HasSuffix(shown, streamed.Text()+"\n") || streamed.Usage.CompletionTokens == 0 {
				t.Errorf("showed %q of %q, with %v and %+v", shown, streamed.Text(), streamed.Err(), streamed.Usage)
			}

			wantFailure(t, run(t, api, `ask(max_tokens = 1, `+sampled+`)`), "cut off")
			wantFailure(t, run(t, api, `ask(max_tokens = 1, `+sampled+`)`, starflow.StreamReplies()), "cut off")
			wantFailure(t, run(t, api, `ask("long " * 9000)`), "context")
			refused := run(t, api, `loop(ask(api_key = "wrong"), over = range(3), on_failure = "partial_ok")`)
			wantFailure(t, refused, "HTTP 401")
			if len(refused.Errors) != 1 {
				t.Errorf("a refused key gave %d errors", len(refused.Errors))
			}
		})
	}

	const schema = `{"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"], "additionalProperties": False}`
	typed := run(t, "chat", `task(agent = make(`+sampled+`), output_json = `+schema+`, max_retries = 0)`)
	if !strings.HasPrefix(typed.Text(), `{"ok":`) {
		t.Errorf("under a schema, got %q and %v", typed.Text(), typed.Err())
	}
	vectors := run(t, "chat", `lambda ctx: [len(v) for v in embed(["high tide", "low tide"])]`)
	if vectors.Text() != "[64,64]" {
		t.Errorf("embed gave %q and %v", vectors.Text(), vectors.Err())
	}
}
