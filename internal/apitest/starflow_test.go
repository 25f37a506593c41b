package apitest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/starflow-lang/starflow"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestConcurrentRunsShareNothing(t *testing.T) {
	prog := compile(t, `
FACTORS = [1, 2, 3]
def scale(ctx):
    return [f * ctx.variables["n"] for f in FACTORS][ctx.variables["loop_index"]]
main = workflow([loop(scale, over = FACTORS, parallel = True)])`)
	var runs sync.WaitGroup
	for n := range 50 {
		runs.Go(func() {
			result, err := prog.Run(t.Context(), starflow.Vars(map[string]any{"n": n}))
			if want := fmt.Sprintf("%d\n%d\n%d", n, 2*n, 3*n); err != nil || result.Output != want {
				t.Errorf("got %q, %v; want %q", result.Output, err, want)
			}
		})
	}
	runs.Wait()
}

func TestAScriptsOwnRunsMayMutateGlobals(t *testing.T) {
	var printed string
	compile(t, `
counts = {"n": 0}
def count(ctx):
    for _ in range(2000):
        counts["n"] += 1
    time.sleep(0.001)
workflow([loop(count, over = range(50), parallel = True)]).start()
print(counts["n"])`, starflow.Print(func(line string) { printed = line }))
	if printed != "100000" {
		t.Errorf("counted %s, want 100000", printed)
	}
}

func TestClosuresThatReferToThemselvesAreFrozen(t *testing.T) {
	prog := compile(t, `
def make():
    calls = []
    def again(ctx):
        calls.append(again)
    return {"handlers": [again]}
main = workflow(make()["handlers"])`)
	_, err := prog.Run(t.Context())
	wantError(t, err, "frozen list")
}

type order struct {
	ID    int      `json:"id"`
	Items []string `json:"items"`
}

func TestFuncConvertsBothWays(t *testing.T) {
	type tenant struct{}
	prog := compile(t, `main = workflow([lambda ctx: add(ctx.input, "b", "c"), lambda ctx: add({"id": ident(id = 7), "items": ctx.previous_result["items"]})])`,
		starflow.Func("ident", func(o order) int { return o.ID }),
		starflow.Func("add", func(ctx context.Context, o order, items ...string) (order, error) {
			return order{o.ID, slices.Concat(o.Items, items, []string{ctx.Value(tenant{}).(string)})}, nil
		}))
	result, err := prog.Run(context.WithValue(t.Context(), tenant{}, "t"), starflow.Input(order{1, []string{"a"}}))
	var got order
	if err = errors.Join(err, result.Decode(&got)); err != nil || !reflect.DeepEqual(got, order{7, []string{"a", "b", "c", "t", "t"}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

type slowDown struct{ error }

func (slowDown) RetryAfter() time.Duration { return time.Minute }

func TestFuncErrors(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "x", Err: fs.ErrNotExist}
	for _, c := range []struct {
		name  string
		fn    func() error
		calls int
		takes time.Duration
	}{
		{"plain", func() error { return cause }, 4, 7 * time.Second},
		{"permanent", func() error { return starflow.Permanent(cause) }, 1, 0},
		{"retry after", func() error { return errors.Join(cause, slowDown{cause}) }, 4, 3 * time.Minute},
		{"panic", func() error { panic(cause) }, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls, began := 0, time.Now()
			_, err := compile(t, `main = workflow([loop(lambda ctx: f(), over = [1], parallel = True)])`,
				starflow.Func("f", func() error { calls++; return c.fn() })).Run(t.Context())
			step, _ := errors.AsType[*starflow.StepError](err)
			if !errors.Is(err, fs.ErrNotExist) || step == nil || step.Path != "loop[0]/step_1" || calls != c.calls || time.Since(began) != c.takes {
				t.Errorf("%s: got %v after %d calls and %s", c.name, err, calls, time.Since(began))
			}
		})
	}
}

func TestFuncMustBeAFunction(t *testing.T) {
	_, err := starflow.Compile("flow.star", "", starflow.Func("f", 3))
	wantError(t, err, "function f: got int, want a func")
}

func TestCancellationEndsEveryWait(t *testing.T) {
	for _, body := range []string{`fail("again")`, `time.sleep(3600)`, `while True: pass`, `block()`, `catch(time.sleep, 3600)`} {
		begun := make(chan bool)
		run := compile(t, "def handler(ctx):\n  begin()\n  "+body+`
main = workflow([task(handler, retry_delay = "1h", on_error = "continue"), lambda ctx: 1])`,
			starflow.WithLimits(starflow.Limits{Steps: 1 << 60}),
			starflow.Func("begin", func() { close(begun) }),
			starflow.Func("block", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }),
		).Start(t.Context())
		<-begun
		run.Cancel()
		result, err := run.Wait()
		if steps := result.Steps(); !errors.Is(err, context.Canceled) || result.RunID != run.RunID() || len(steps) != 1 || steps[0].Status != starflow.Cancelled {
			t.Errorf("%s: got %v, %v", body, steps, err)
		}
	}
}

func TestMaxParallelHoldsOverAllDepths(t *testing.T) {
	for _, limit := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			var running, over atomic.Int64
			began := time.Now()
			_, err := compile(t, `main = workflow([loop(parallel([lambda ctx: hold()] * 3), over = range(4), parallel = True)])`,
				starflow.Func("hold", func() {
					if running.Add(1) > int64(limit) {
						over.Add(1)
					}
					time.Sleep(time.Second)
					running.Add(-1)
				})).Run(t.Context(), starflow.MaxParallel(limit))
			if took := time.Since(began); err != nil || over.Load() > 0 || took != 12*time.Second/time.Duration(limit) {
				t.Errorf("limit %d: passed %d times, took %s, %v", limit, over.Load(), took, err)
			}
		})
	}
}

func TestEvents(t *testing.T) {
	var got []string
	names := map[starflow.EventKind]string{
		starflow.TaskStarted: "start", starflow.TaskRetrying: "retry", starflow.TaskEnded: "end",
		starflow.LoopStarted: "loop", starflow.IterationEnded: "iteration", starflow.LoopEnded: "done",
	}
	_, err := compile(t, `main = workflow([loop(task(lambda ctx: ctx.attempt == 2 or fail("once"), name = "t", retry_delay = 0), over = [1])])`).
		Run(t.Context(), starflow.Observe(func(e starflow.Event) { got = append(got, fmt.Sprint(names[e.Kind], " ", e.Path(), " ", e.Output())) }))
	want := []string{"loop loop <nil>", "start loop[0]/t <nil>", "retry loop[0]/t <nil>", "end loop[0]/t true", "iteration loop <nil>", "done loop <nil>"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestNothingIsGrantedByDefault(t *testing.T) {
	for _, step := range []string{
		`lambda ctx: fs.read("go.mod")`, `lambda ctx: fs.exists("go.mod")`, `lambda ctx: fs.glob("*")`, `lambda ctx: fs.write("x", "")`,
		`loop(print, from_csv = "go.mod")`, `loop(print, from_file = "go.mod")`, `task(lambda ctx: "", output_file = "x")`,
		`lambda ctx: env.get("HOME")`, `lambda ctx: sh.run("true")`, `task(run = "true")`,
		`lambda ctx: http.get("http://service.invalid")`, `agent("a", "Answer.", model = "m")`,
	} {
		_, err := compile(t, "main = workflow(["+step+"])").Run(t.Context())
		wantError(t, err, "not granted")
	}
	_, err := starflow.Compile("flow.star", `load("testdata/mocks_test.star", "run")`)
	wantError(t, err, "not granted")
}

func TestFilesStayUnderTheirRoot(t *testing.T) {
	outside := t.TempDir()
	root := filepath.Join(outside, "root")
	if err := errors.Join(os.Mkdir(root, 0o700), os.WriteFile(filepath.Join(outside, "private.star"), []byte("x = 1"), 0o600), os.Symlink(outside, filepath.Join(root, "link"))); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"../private.star", "link/private.star", filepath.Join(outside, "private.star")} {
		for _, src := range []string{`fs.read(%q)`, `fs.write(%q, "")`, `load(%q, "x")`} {
			if _, err := starflow.Compile("flow.star", fmt.Sprintf(src, path), starflow.AllowFiles(root)); err == nil {
				t.Errorf(src+" left the root", path)
			}
		}
	}
}

func TestLoad(t *testing.T) {
	files := fstest.MapFS{
		"flows/main.star":  {Data: []byte("\uFEFFload('lib/a.star', 'a')\r\nload('lib/b.star', 'b')\r\nmain = workflow([lambda ctx: a + b])\r\n")},
		"flows/lib/a.star": {Data: []byte("load('b.star', 'b')\na = b + 1")},
		"flows/lib/b.star": {Data: []byte("print('b')\nb = 1")},
		"x.star":           {Data: []byte("load('y.star', 'y')")},
		"y.star":           {Data: []byte("load('x.star', 'x')")},
	}
	loads := 0
	prog, err := starflow.Load(files, "flows/main.star", starflow.Print(func(string) { loads++ }))
	if err != nil {
		t.Fatal(err)
	}
	defer prog.Close()
	if result, err := prog.Run(t.Context()); result.Output != 3 || loads != 1 {
		t.Errorf("got %v, %v, with b loaded %d times", result.Output, err, loads)
	}
	_, err = starflow.Load(files, "x.star")
	wantError(t, err, "load cycle: x.star -> y.star -> x.star")
}

func TestChoosingAWorkflow(t *testing.T) {
	const two = "a = workflow([lambda ctx: 'a'])\nb = workflow([lambda ctx: 'b'], name = 'second')\n"
	for _, c := range []struct{ src, flow, want string }{
		{two + "main = b", "", "b"}, {two, "a", "a"}, {two, "second", "b"}, {"only = workflow([lambda ctx: 'c'])", "", "c"},
	} {
		if result, err := compile(t, c.src).Run(t.Context(), starflow.Flow(c.flow)); result.Output != c.want {
			t.Errorf("got %v, %v; want %s", result.Output, err, c.want)
		}
	}
	_, err := compile(t, two).Run(t.Context())
	if wantError(t, err, "several workflows (a, b)"); !errors.Is(err, starflow.ErrRefused) {
		t.Errorf("%v is no refusal", err)
	}
}

// The team's first member never runs, so the records of the others end out of order.
func TestEachVisitToATeamKeepsItsRecords(t *testing.T) {
	result, _ := compile(t, `
prepare = task(lambda ctx: 1, name = "prepare")
ask = workflow(approval(name = "ask"))
gate = when(True, [task(lambda ctx: 2, name = "gate", context = prepare), ask])
ship = task(lambda ctx: 3, name = "ship", context = "gate")
main = workflow(loop(team([ship, gate, prepare]), over = [0, 1], parallel = True, max_workers = 1))`).Run(t.Context())
	var got []string
	for _, step := range result.Steps() {
		got = append(got, step.Step)
	}
	if want := []string{"gate", "ask", "prepare", "gate", "ask", "prepare"}; result.Status != starflow.Waiting || !slices.Equal(got, want) {
		t.Errorf("got %s and %q, want waiting and %q", result.Status, got, want)
	}
}
