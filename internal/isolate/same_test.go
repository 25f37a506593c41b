package isolate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

var errBusy = errors.New("the shop is busy")

type order struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

// A transcript is all that a host hears of a script.
type transcript struct {
	mu    sync.Mutex
	lines []string
}

func (s *transcript) add(parts ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, fmt.Sprintln(parts...))
}

// everything grants all that can cross, and notes each use.
func (s *transcript) everything(t *testing.T, site string, provider trace.TracerProvider) []starflow.Option {
	models := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		s.add("model", r.Model, r.Authorization, r.Messages, len(r.Tools))
		if len(r.Tools) > 0 && len(r.Messages) == 2 {
			return modeltest.Reply{Tool: "price", Text: `{"item": "tea", "count": 2}`}
		}
		return modeltest.Reply{Text: `{"said": "made-up-key-12345"}`}
	})
	env := func(name string) (string, bool) {
		text, set := map[string]string{"TOKEN": "made-up token", "SITE": site, "OPENAI_BASE_URL": models.URL, "OPENAI_API_KEY": "made-up-key-12345"}[name]
		return text, set
	}
	return []starflow.Option{
		starflow.AllowEnv(env), starflow.AllowModels(env), starflow.AllowHTTP(), starflow.AllowPrivateHosts(strings.TrimPrefix(site, "http://")),
		starflow.AllowReadFS(fstest.MapFS{"lib.star": {Data: []byte("def twice(x):\n    return 2 * x")}, "data/a.csv": {Data: []byte("n\n1\n2\n")}}),
		starflow.Trace(provider), starflow.TraceMessages(),
		starflow.Print(func(line string) { s.add("print", line) }),
		starflow.Log(func(level, message string) { s.add(level, message) }),
		starflow.Tool("price", "Prices an order.", func(o order) []int { return []int{3 * o.Count} }),
		starflow.Func("echo", func(ctx context.Context, v ...any) []any {
			_, span := provider.Tracer("host").Start(ctx, "echo")
			span.End()
			return v
		}),
		starflow.Func("busy", func() error { return fmt.Errorf("shop: %w", errBusy) }),
		starflow.Func("closed", func() error { return starflow.Permanent(errBusy) }),
		starflow.Func("broken", func() { panic("a bug") }),
		starflow.Func("hang", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }),
		starflow.WrapModel(func(m starflow.Model) starflow.Model {
			return starflow.ModelFunc(func(ctx context.Context, r *starflow.ModelRequest) (starflow.ModelReply, error) {
				s.add("request", r.Temperature != nil, r.Schema)
				return m.Complete(ctx, r)
			})
		}),
		starflow.Ask(func(_ context.Context, q starflow.Question) (*starflow.Answer, error) {
			if s.add("ask", q.Path, q.Message); q.Message == "later" {
				return nil, nil
			}
			return &starflow.Answer{Approved: q.Message == "yes", By: "a test"}, nil
		}),
		starflow.OnStart(func(run starflow.RunInfo) error { s.add("start", run.Workflow, run.ByScript); return nil }),
		starflow.OnResult(s.result),
		starflow.Observe(func(e starflow.Event) { s.event("event", e) }),
		starflow.Watch(func(*starflow.Progress) func(starflow.Event) { return func(e starflow.Event) { s.event("outline", e) } }),
	}
}

func (s *transcript) event(as string, e starflow.Event) {
	s.add(as, e.Kind, e.Step(), e.Path(), e.Place(), e.Attempt, e.MaxAttempts(), e.Count, e.Status(), e.Output(), e.Failure(), e.Usage(), e.Text())
	if e.Kind == starflow.LoopEnded {
		s.add("counted", e.Loop().Ended.Load(), e.Loop().Failed.Load())
	}
}

func (s *transcript) result(r *starflow.Result) {
	text, err := r.MarshalJSON()
	s.add("result", string(text), err, r.Output, r.Steps(), r.Tally(), r.Halt() != nil && slices.Contains(r.Errors, r.Halt()))
	for _, a := range r.History() {
		s.add("attempt", a.Path, a.Number, a.Output, a.Error)
	}
}

func (s *transcript) error(err error) {
	_, located := errors.AsType[*starflow.Error](err)
	s.add("error", err, located)
	for _, known := range []error{errBusy, starflow.ErrLimit, starflow.ErrRefused, starflow.ErrWaiting, context.DeadlineExceeded} {
		s.add(errors.Is(err, known))
	}
}

// look asks all that can be asked of a program.
func (s *transcript) look(prog *starflow.Program) {
	faults, err := prog.Check(map[string]any{"n": 1})
	s.add(prog.Flows(), prog.HadEffects(), prog.Unfinished(), faults, err, prog.Doubts(nil))
	w, err := prog.Workflow("")
	if s.add(err); err == nil {
		s.add(w.Name, w.Description, fmt.Sprintf("%#v", w.Params))
		s.add(w.Draw("tree", 60))
		s.add(w.ParseVar("n", "12"))
		s.add(w.ParseVar("n", "twelve"))
		s.add(w.ParseVars(`{"n": 3.0}`))
	}
}

func transcribe(t *testing.T, name, src, site string, more ...starflow.Option) string {
	var s transcript
	recorder := tracetest.NewSpanRecorder()
	prog, err := starflow.Compile(name, src, append(s.everything(t, site, sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))), more...)...)
	if s.error(err); prog != nil {
		defer prog.Close()
		s.look(prog)
		_, err = prog.Run(t.Context(), starflow.Input("hello"))
		s.error(err)
	}
	lineage := map[trace.SpanID]string{}
	for _, span := range recorder.Started() {
		lineage[span.SpanContext().SpanID()] = lineage[span.Parent().SpanID()] + "/" + span.Name()
		s.add("span", lineage[span.SpanContext().SpanID()], span.SpanKind(), span.Status(), len(span.Attributes()), len(span.Events()), span.EndTime().IsZero())
	}
	return regexp.MustCompile(`\b[0-9a-f]{20}\b`).ReplaceAllString(strings.Join(s.lines, ""), "ID")
}

func TestAHostHearsTheSameAsInProcess(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Method)
		fmt.Fprint(w, r.URL, r.Header.Get("Authorization"))
	}))
	t.Cleanup(site.Close)
	for _, c := range []struct{ name, src, shows string }{
		{"values.star", `
def all(ctx):
    got = echo(1, 1 << 80, 2.5, "a", b"\xff", None, [True], {"k": (1,)}, time.parse_duration("1s"), ctx.variables)
    got.append(price(item = "tea", count = 2))
    return step_result(got, variables = {"z": set([1]), "a": struct(b = range(3))})
main = workflow([all, loop(parallel([lambda ctx: ctx.variables["item"]]), over = [1, 2])], name = "shop", description = "Sells.",
    variables = {"n": param(2, help = "How many", choices = [2, 3, 12]), "tags": ["x"]}, history = True)`, "1208925819614629174706176"},
		{"failures.star", `
def go(f, **options):
    return task(lambda ctx: f(), on_error = "continue", retry_delay = 0, max_retries = 1, **options)
main = workflow([go(busy), go(closed), go(broken), go(hang, timeout = 0.2), go(lambda: price(3)), go(lambda: sh.run("true")),
    loop(go(closed), over = [1]), task(lambda ctx: closed())], cleanup = lambda ctx: echo(ctx.variables["status"]),
    hooks = {"on_workflow_start": lambda e: fail("hook")})`, "shop: the shop is busy"},
		{"grants.star", `
load("lib.star", "twice")
print("top", twice(2))
def use(ctx):
    log.warn("token is " + env.get("TOKEN") + str(env.get("UNSET")))
    reply = http.post(env.get("SITE") + "/a b?c=d", headers = {"Authorization": secret("TOKEN")}, json = [1])
    print(reply.text, reply.status, reply.headers["seen"])
    return [env.get("TOKEN"), fs.glob("**/*.csv"), fs.exists("no"), catch(fs.read, "no"), catch(fs.read, "../up"), catch(fs.write, "a", "b")]
main = workflow([use, loop(lambda ctx: ctx.variables["item"], from_csv = "data/a.csv")])`, "print /a%20b?c=d*** 200 POST"},
		{"agents.star", `
clerk = agent("clerk", "Help.", tools = [price], temperature = 0)
main = workflow([clerk, task(agent = agent("b", "Answer."), output_json = {"type": "object"})])`, "{tool [6]}"},
		{"approvals.star", `main = workflow([approval("yes"), parallel([approval("no"), approval("later")], max_workers = 1)])`, "rejected by a test"},
		{"waits.star", `main = workflow([approval("later")])`, "waiting"},
		{"starts.star", `
seen = []
flow = workflow([lambda ctx: seen.append(echo(ctx.input))])
print(flow.start("a")["status"], flow.start("b")["status"], seen)`, `[["a"], ["b"]]`},
		{"top.star", "print(1)\nbusy()", "top.star:2:5"},
		{"syntax.star", "x = f'{a}'", "hint"},
		{"refused.star", `main = workflow([task(agent = agent("a", "b"), action = "{{nope}}")], variables = {"m": param(type = "int")})`, "variable m"},
		{"flow.yaml", "steps:\n  - name: greet\n    run: echo {{input}}\n", "run: echo"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for i, mode := range [][]starflow.Option{nil, {starflow.Inspect()}} {
				want := transcribe(t, c.name, c.src, site.URL, mode...)
				if i == 0 && !strings.Contains(want, c.shows) {
					t.Errorf("the script does not show %s:\n%s", c.shows, want)
				}
				got := transcribe(t, c.name, c.src, site.URL, append(mode, starflow.Isolated(small))...)
				gotLines, wantLines := strings.Split(got+"\nend", "\n"), strings.Split(want+"\nend", "\n")
				for at := range min(len(gotLines), len(wantLines)) {
					if gotLines[at] != wantLines[at] {
						t.Fatalf("mode %d, line %d:\nisolated:   %s\nin process: %s", i, at, gotLines[at], wantLines[at])
					}
				}
			}
		})
	}
}

func TestAGoFunctionKnowsItsCaller(t *testing.T) {
	identity := starflow.Func("identity", func(ctx context.Context) []string {
		return []string{starflow.RunID(ctx), starflow.IdempotencyKey(ctx)}
	})
	const src = `main = workflow([lambda ctx: identity() == [ctx.run_id, ctx.idempotency_key]])`
	if got := output(t, isolated(t, src, identity)); got != "true" {
		t.Errorf("got %s", got)
	}
}
