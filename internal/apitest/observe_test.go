package apitest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/starflow-lang/starflow"
)

func TestWatchGetsTheOutline(t *testing.T) {
	var progress *starflow.Progress
	var got []string
	prog := compile(t, `
def work(ctx):
    if ctx.variables["item"] == 700:
        look()
        fail("no", False)

main = workflow([loop(task(work, on_error = "continue"), over = range(1000)), task(lambda ctx: 1, name = "last")])`,
		starflow.Func("look", func() { got = append(got, fmt.Sprint(progress.Running())) }))
	watch := starflow.Watch(func(p *starflow.Progress) func(starflow.Event) {
		progress = p
		return func(e starflow.Event) {
			if got = append(got, e.Path()); e.Kind == starflow.LoopEnded {
				got = append(got, fmt.Sprint(e.Loop().Ended.Load(), e.Loop().Failed.Load()))
			}
		}
	})
	want := []string{"loop", "[{loop[700]/work 1}]", "loop[700]/work", "loop", "1000 1", "last", "last"}
	for _, options := range [][]starflow.RunOption{{watch}, {watch, starflow.Observe(func(starflow.Event) {})}} {
		got = nil
		result, _ := prog.Run(t.Context(), options...)
		if tally := fmt.Sprint(result.Tally()); !slices.Equal(got, want) || len(progress.Running()) > 0 || tally != "map[completed:1000 failed:1]" {
			t.Errorf("got %q and %s, want %q", got, tally, want)
		}
	}
}

func TestSpansNestUnderTheHosts(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
	prog := compile(t, `
def fetch(ctx):
    query()
    if ctx.attempt == 1:
        fail("again")

main = workflow([
    loop(repeat(loop(task(fetch, retry_delay = 0), over = [1], name = "inner"), max_iterations = 1), over = [1, 2], parallel = True, name = "outer"),
    when(lambda ctx: query() == None, [agent("writer", "Write.")]),
    task(fetch, name = "never", should_run = "false"),
], name = "orders")`, starflow.Trace(provider), starflow.MockModel(), starflow.Func("query", func(ctx context.Context) {
		_, span := provider.Tracer("host").Start(ctx, "query")
		span.End()
	}))
	ctx, request := provider.Tracer("host").Start(t.Context(), "request")
	if _, err := prog.Run(ctx); err != nil {
		t.Fatal(err)
	}
	request.End()

	lineage := map[trace.SpanID]string{}
	var got []string
	for _, span := range recorder.Started() {
		lineage[span.SpanContext().SpanID()] = lineage[span.Parent().SpanID()] + "/" + span.Name()
		got = append(got, strings.TrimPrefix(lineage[span.SpanContext().SpanID()], "/request/invoke_workflow orders"))
	}
	want := slices.Concat([]string{"/request", "", "/outer", "/query", "/writer", "/writer/chat mock"},
		slices.Repeat([]string{"/outer/inner", "/outer/inner/fetch", "/outer/inner/fetch/query", "/outer/inner/fetch/query"}, 2))
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) || len(recorder.Ended()) != len(got) {
		t.Errorf("got %q, of which %d ended; want %q", got, len(recorder.Ended()), want)
	}
}

func TestSpansHoldNoSecretAndMessagesOnlyIfAsked(t *testing.T) {
	const key = `made-up "key" 123`
	for _, messages := range []bool{false, true} {
		recorder := tracetest.NewSpanRecorder()
		options := []starflow.Option{
			starflow.Trace(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))),
			starflow.AllowEnv(func(name string) (string, bool) { return key, name == "KEY" }),
			starflow.WithModel(starflow.ModelFunc(func(_ context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
				return starflow.ModelReply{Message: starflow.ModelMessage{Content: "the key is " + r.APIKey}}, nil
			})),
		}
		if messages {
			options = append(options, starflow.TraceMessages())
		}
		_, _ = compile(t, `main = workflow([
    task(agent = agent("teller", api_key = secret("KEY")), action = "a private question"),
    task(lambda ctx: fail(ctx.previous_result), max_retries = 1, retry_delay = 0),
])`, options...).Run(t.Context())
		all := ""
		for _, span := range recorder.Ended() {
			attributes := span.Attributes()
			for _, event := range span.Events() {
				attributes = append(attributes, event.Attributes...)
			}
			for _, a := range attributes {
				all += fmt.Sprintln(a.Key, a.Value.String())
			}
			all += fmt.Sprintln("status", span.Status().Description)
		}
		const answer = `gen_ai.output.messages [{"role":"assistant","parts":[{"type":"text","content":"the key is ***"}],"finish_reason":"stop"}]`
		if strings.Contains(all, "made-up") || !strings.Contains(all, "status the key is ***") || !strings.Contains(all, "starflow.error the key is ***") ||
			strings.Contains(all, "a private question") != messages || strings.Contains(all, answer) != messages {
			t.Errorf("messages = %v:\n%s", messages, all)
		}
	}
}
