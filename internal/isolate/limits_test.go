package isolate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/starflow-lang/starflow"
)

const recurse = "def f(n):\n    return f(n + 1)\n"

func TestHostileScriptsFailByTheirLimit(t *testing.T) {
	for _, c := range []struct{ expression, limit string }{
		{"list(range(1 << 40))", "memory"},
		{"list(range(1 << 50))", "value size"},
		{"max(range(1 << 50))", "time"},
		{"f(0)", "call depth"},
		{`"".join(["x" * 1000000] * 1000000)`, "memory"},
		{`["x" * 100000 + str(i) for i in range(1 << 30)]`, "memory"},
		{`len("x" * 1000000000)`, "memory"}, // one allocation, which is then garbage
	} {
		t.Run(c.expression, func(t *testing.T) {
			t.Parallel()
			if c.limit == "memory" {
				needKernelLimit(t)
			}
			limits, timeout := small, time.Duration(0)
			if c.limit == "time" {
				limits.Deadline = 300 * time.Millisecond
			}
			_, err := starflow.Compile("flow.star", recurse+"x = "+c.expression, starflow.Isolated(limits))
			wantLimit(t, err, c.limit)

			if limits = small; c.limit == "time" {
				limits.Grace, timeout = time.Second, 500*time.Millisecond
			}
			prog := isolated(t, recurse+"main = workflow([lambda ctx: "+c.expression+" if ctx.input else 'fine'])", starflow.Isolated(limits))
			result, err := prog.Run(t.Context(), starflow.Input("go"), starflow.Timeout(timeout))
			if wantLimit(t, err, c.limit); result.Status != starflow.Failed || errors.Is(err, starflow.ErrRefused) || result.RunID == "" {
				t.Errorf("got a %s run %q", result.Status, result.RunID)
			}
			if got := output(t, prog); got != "fine" {
				t.Errorf("the next run gave %q", got)
			}
		})
	}
}

func TestGarbageDoesNotCount(t *testing.T) {
	t.Parallel()
	prog := isolated(t, `
def churn(ctx):
    kept = "k" * (24 << 20)
    for i in range(150):
        dropped = "x" * (2 << 20)
    return len(kept) >> 20
main = workflow([churn])`)
	if got := output(t, prog); got != "24" {
		t.Errorf("got %q", got)
	}
}

func TestATopLevelCanStreamMoreThanItsMemory(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "rows.csv"), []byte(strings.Repeat("a,b\n", 200_000)), 0o600); err != nil {
		t.Fatal(err)
	}
	prog := isolated(t, "n = 0\nfor row in csv.rows('rows.csv'):\n    n += 1\nmain = workflow([lambda ctx: n])", starflow.AllowReadFiles(folder))
	if got := output(t, prog) + " " + output(t, prog); got != "199999 199999" {
		t.Errorf("got %q", got)
	}
}

func TestAChildCannotExhaustItsHost(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 3<<20)) }))
	t.Cleanup(site.Close)
	options := []starflow.Option{
		starflow.Isolated(starflow.Isolation{Memory: 128 << 20, Transfer: 2 << 20}), starflow.Print(func(string) {}),
		starflow.AllowHTTP(), starflow.AllowPrivateHosts(site.Listener.Addr().String()),
		starflow.Func("take", func(any) {}), starflow.Func("refuse", func() error { return errors.New(strings.Repeat("no", 5000)) }),
		starflow.Func("hang", func(ctx context.Context) { <-ctx.Done() }),
	}
	for name, steps := range map[string]string{
		"output":          `lambda ctx: "x" * (3 << 20)`,
		"shared parts":    `lambda ctx: [{}] * 10000`,
		"a range":         `lambda ctx: range(1000000)`,
		"a repeated key":  `lambda ctx: [{"k" * 10000: 1}] * 1000`,
		"a shared output": `lambda ctx: "x" * 100000, loop(lambda ctx: ctx.previous_result, over = range(100))`,
		"records":         `loop(lambda ctx: None, over = range(50000))`,
		"long paths":      `loop(task(lambda ctx: None, name = "n" * 10000, output_variable = "v"), over = range(1000))`,
		"a graph":         `parallel([parallel([lambda ctx: None] * 100)] * 100)`,
		"print":           `lambda ctx: print("x" * (3 << 20))`,
		"arguments":       `lambda ctx: take(range(1000000))`,
		"errors":          `lambda ctx: [catch(refuse) and 0 for i in range(1000)]`,
		"calls":           `loop(lambda ctx: hang(), over = range(1000), parallel = True, max_workers = 1000)`,
		"a reply":         `lambda ctx: http.get("` + site.URL + `").status`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := isolated(t, "main = workflow(["+steps+"])", options...).Run(t.Context())
			wantLimit(t, err, "transfer")
		})
	}
	t.Run("what has been handled does not count", func(t *testing.T) {
		t.Parallel()
		output(t, isolated(t, `main = workflow([loop(lambda ctx: take("x" * 100000) or print("x" * 100000), over = range(100))])`, options...))
	})
}

func TestCancellationCleansUpAndThenKills(t *testing.T) {
	t.Parallel()
	type key struct{}
	for work, cleans := range map[string]bool{"time.sleep(1000)": true, "wait()": true, "[0 for i in range(1 << 50) if False]": true, "max(range(1 << 50))": false} {
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "mine"))
		limits, cleaned := small, ""
		if limits.Grace = time.Minute; !cleans {
			limits.Grace = 10 * time.Millisecond
		}
		// The pulse shows that the task runs, so its builtin has most likely begun.
		stuck := starflow.Watch(func(p *starflow.Progress) func(starflow.Event) {
			go func() {
				for len(p.Running()) == 0 && ctx.Err() == nil {
					time.Sleep(time.Millisecond)
				}
				cancel()
			}()
			return func(starflow.Event) {}
		})
		result, err := isolated(t, `main = workflow([lambda ctx: `+work+`], cleanup = lambda ctx: clean(ctx.variables["status"]))`,
			starflow.Isolated(limits), starflow.Func("wait", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }),
			starflow.Func("clean", func(ctx context.Context, status string) {
				cleaned = fmt.Sprint(status, " ", ctx.Value(key{}), " ", ctx.Err())
			}),
		).Run(ctx, stuck)
		if result.Status != starflow.Cancelled || !errors.Is(err, context.Canceled) || cleans && cleaned != "cancelled mine <nil>" {
			t.Errorf("%s: got %s, %v, and the cleanup saw %q", work, result.Status, err, cleaned)
		}
		cancel()
	}
}

func TestNoStepFollowsACancellationByAFunction(t *testing.T) {
	t.Parallel()
	cancels := make(chan context.CancelFunc, 1)
	prog := isolated(t, `main = workflow([lambda ctx: stop(), lambda ctx: "too far"])`, starflow.Func("stop", func() { (<-cancels)() }))
	for range 50 {
		ctx, cancel := context.WithCancel(t.Context())
		cancels <- cancel
		if result, _ := prog.Run(ctx); result.Status != starflow.Cancelled || result.Tally()[starflow.Cancelled] != 1 {
			t.Fatalf("got %s: %v", result.Status, result.Steps())
		}
	}
}

func TestTheDeadlineWaitsForAnApproval(t *testing.T) {
	t.Parallel()
	limits := small
	limits.Deadline = 3 * time.Second
	prog := isolated(t, `main = workflow([approval(), lambda ctx: "approved"])`, starflow.Isolated(limits))
	output(t, prog, starflow.Ask(func(context.Context, starflow.Question) (*starflow.Answer, error) {
		time.Sleep(limits.Deadline + 100*time.Millisecond)
		return &starflow.Answer{Approved: true}, nil
	}))
}

func TestAKilledRunCountsItsTokens(t *testing.T) {
	t.Parallel()
	needKernelLimit(t)
	result, err := isolated(t, `main = workflow([agent("a", "Answer."), lambda ctx: list(range(1 << 40))])`,
		starflow.WithModel(starflow.ModelFunc(func(context.Context, *starflow.ModelRequest) (starflow.ModelReply, error) {
			usage := starflow.Usage{PromptTokens: 7, CompletionTokens: 3}
			return starflow.ModelReply{Message: starflow.ModelMessage{Content: "ok"}, Usage: usage}, nil
		}))).Run(t.Context())
	if wantLimit(t, err, "memory"); result.Usage.TotalTokens != 10 {
		t.Errorf("got %+v", result.Usage)
	}
}
