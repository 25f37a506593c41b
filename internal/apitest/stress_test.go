package apitest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/starflow-lang/starflow"
)

const stressScript = `
def spin(ctx):
    while True:
        pass

def cancel_and_wait(ctx):
    cancel()
    time.sleep("1h")

def cyclic(ctx):
    ring = [ctx.input]
    ring.append(ring)
    return ring

def recurse(ctx):
    return recurse(ctx)

def once(handler):
    return workflow([lambda ctx: meet(), parallel(lambda ctx: 1, task(handler, max_retries = 0))])

plain = workflow([lambda ctx: ctx.input * 2, lambda ctx: ctx.previous_result * 3])
squares = workflow([
    lambda ctx: meet(),
    loop(lambda ctx: ctx.input * ctx.variables["item"], over = [1, 2, 3], parallel = True),
    lambda ctx: sum(ctx.variables["loop_outputs"]),
])
rows = workflow([
    lambda ctx: meet(),
    loop(task(lambda ctx: step_result(ctx.input * 6, stop_workflow = True), timeout = "1h"), from_csv = "rows.csv"),
], timeout = "1h")
busy = once(spin)
cancelled = once(cancel_and_wait)
cycle = once(cyclic)
recursion = once(recurse)
panics = once(lambda ctx: explode())
command = once(lambda ctx: sh.run("true"))
write = once(lambda ctx: fs.write("made.txt", ""))
environment = once(lambda ctx: env.get("HOME"))
`

// A stressRun is a workflow of stressScript, and a part of its error, or "" if it
// gives six times its input.
type stressRun struct{ flow, fault string }

var quickRuns = []stressRun{
	{"squares", ""}, {"rows", ""}, {"cycle", "cyclic"}, {"panics", "explode: panic: broken"}, {"recursion", "call depth limit"},
	{"command", "not granted"}, {"write", "not granted"}, {"environment", "not granted"}, {"cancelled", "cancel"},
}

// A stressCall is what the host's functions find in a run's context.
type stressCall struct{ meet, cancel func() }

func stressProgram(t *testing.T) *starflow.Program {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "rows.csv"), []byte("id\n1\n2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	callOf := func(ctx context.Context) *stressCall { return ctx.Value(stressRun{}).(*stressCall) }
	return compile(t, stressScript, starflow.AllowReadFiles(folder),
		starflow.WithLimits(starflow.Limits{Steps: 300_000, CallDepth: 20}),
		starflow.Func("meet", func(ctx context.Context) { callOf(ctx).meet() }),
		starflow.Func("cancel", func(ctx context.Context) { callOf(ctx).cancel() }),
		starflow.Func("explode", func() { panic("broken") }))
}

func (s stressRun) check(t *testing.T, prog *starflow.Program, input int, meet func()) {
	// The test's context outlives the run, as a server's would.
	call := &stressCall{meet: meet}
	ctx := context.WithValue(t.Context(), stressRun{}, call)
	if s.flow == "cancelled" {
		ctx, call.cancel = context.WithCancel(ctx)
	}
	result, err := prog.Run(ctx, starflow.Flow(s.flow), starflow.Input(input))
	if s.fault == "" && (err != nil || result.Text() != fmt.Sprint(6*input)) || s.fault != "" && (err == nil || !strings.Contains(err.Error(), s.fault)) {
		t.Errorf("%s of %d: got %v, %v; want the fault %q", s.flow, input, result.Output, err, s.fault)
	}
}

// expectNoLeak runs work, and checks that it leaves behind no goroutine, no
// descriptor, and at most slack bytes of heap.
func expectNoLeak(t *testing.T, slack int, work func()) {
	t.Helper()
	descriptors := func() int {
		open, _ := os.ReadDir("/dev/fd") // none on Windows
		return len(open)
	}
	heap := func() int {
		runtime.GC()
		runtime.GC() // the first only ages what pools hold
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	running, heapBefore := goleak.IgnoreCurrent(), heap()
	openBefore := descriptors()
	work()
	goleak.VerifyNone(t, running)
	// Counted before a collection, which would close forgotten files.
	if open := descriptors(); open > openBefore {
		t.Errorf("%d descriptors are open, up from %d", open, openBefore)
	}
	grown := heap() - heapBefore
	if t.Logf("the heap grew by %d bytes", grown); grown > slack {
		t.Errorf("the heap may grow by %d bytes", slack)
	}
}

func TestFaultyRunsAmong200FailAlone(t *testing.T) {
	prog := stressProgram(t)
	kinds := append([]stressRun{{"busy", "step limit"}}, quickRuns...)
	wave := func() {
		const runs = 200
		var begun, ended sync.WaitGroup
		begun.Add(runs)
		for i := range runs {
			arrive := sync.OnceFunc(begun.Done)
			ended.Go(func() {
				defer arrive()
				kinds[i%len(kinds)].check(t, prog, i, func() { arrive(); begun.Wait() })
			})
		}
		ended.Wait()
	}
	wave() // Go keeps the records of goroutines that have ended
	expectNoLeak(t, 512<<10, wave)
}

func TestNothingIsLeftOf100000Runs(t *testing.T) {
	prog := stressProgram(t)
	serve := func(runs int) {
		const workers = 4
		var ended sync.WaitGroup
		for worker := range workers {
			ended.Go(func() {
				for i := worker; i < runs && !t.Failed(); i += workers {
					kind := stressRun{flow: "plain"}
					if i%10 == 0 {
						kind = quickRuns[i/10%len(quickRuns)]
					}
					kind.check(t, prog, i, func() {})
				}
			})
		}
		ended.Wait()
	}
	serve(1000)
	expectNoLeak(t, 256<<10, func() { serve(100_000) })
}
