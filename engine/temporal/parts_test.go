package temporal

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starflow-lang/starflow"
)

const prelude = `
def echo(ctx):
    return "%s<%s" % (ctx.variables.get("item"), str(ctx.previous_result)[-12:])

def add(ctx):
    return step_result(ctx.variables.get("loop_index"), {"n": ctx.variables.get("n", 0) + 1})

def mark(ctx):
    return step_result(variables = {"last": ctx.variables.get("item")})

def look(ctx):
    return {name: str(v)[:40] for name, v in ctx.variables.items()}

def odd(ctx):
    if ctx.variables.get("loop_index", 0) % 2:
        fail("odd", is_retryable = False)
    return (1, b"two", set([3]))

tolerated = task(odd, name = "tolerated", on_error = "continue")
skipped = task(echo, name = "skipped", should_run = False)
`

// bubble runs test under each of the sizes, on virtual time.
func bubble(t *testing.T, test func(*testing.T, sizes)) {
	for name, sizes := range eachSizes {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, sizes) }) })
	}
}

func TestResultsEqualLocalOnes(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"rows.csv": "a,b\n" + strings.Repeat("1,2\n", 11), "ragged.csv": "a,b\n" + strings.Repeat("1,2\n", 6) + "1,2,3\n4,5\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, steps := range map[string]string{
		"sequential loop":   `echo, loop([add, echo], over = range(23), output_variable = "all"), look`,
		"parallel loop":     `echo, loop([mark, echo], over = range(41), parallel = True, max_workers = 5), look`,
		"nested loops":      `loop(loop(echo, over = range(6), parallel = True), over = range(7), parallel = True), look`,
		"long sequence":     `[add, echo, skipped][i % 3] for i in range(30)`,
		"long repeat":       `repeat([add, echo], until = "{{n}} == 19", max_iterations = 99), look`,
		"exhausted repeat":  `repeat(add, until = lambda ctx: False, max_iterations = 12)`,
		"wide parallel":     `parallel([[echo, mark]] * 13), look`,
		"failures":          `loop([tolerated, echo], over = range(15), parallel = True), look`,
		"halt in order":     `loop([echo, task(odd, should_run = "{{item}} > 8")], over = range(20))`,
		"max failures":      `loop(tolerated, over = range(30), max_failures = 7)`,
		"stop":              `loop(lambda ctx: step_result(ctx.variables["item"], stop_workflow = ctx.variables["item"] == 13), over = range(30)), echo`,
		"lost update":       `loop(task(add, should_run = "{{item}} == 1 or {{item}} == 17"), over = range(20), parallel = True)`,
		"lost update below": `parallel(loop(add, over = range(9)), repeat(add, max_iterations = 9))`,
		"team":              `team([task(mark, name = "a"), loop(task(look, context = "a"), over = range(9)), task(echo, name = "b")], parallel = True)`,
		"csv":               `loop(echo, from_csv = "rows.csv", parallel = True), loop(echo, over = csv.rows("rows.csv"))`,
		"ragged csv":        `loop(echo, from_csv = "ragged.csv")`,
		"missing csv":       `loop(echo, from_csv = "none.csv")`,
		"empty":             `loop(echo, over = []), parallel([]), when(True, []), look`,
		"large values":      `lambda ctx: [str(i) * 3000 for i in range(9)], loop(lambda ctx: ctx.variables["item"] * 2, over = "previous_output"), lambda ctx: hash.sha256(ctx.previous_result), look`,
		"not utf-8":         `lambda ctx: "é"[:1], task(lambda ctx: fail("é"[:1]), max_retries = 0)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bubble(t, func(t *testing.T, sizes sizes) {
				source, files := prelude+"main = workflow(["+steps+"])", starflow.AllowReadFiles(folder)
				c := newTestCluster(t, sizes, files)
				checkAsLocal(t, run(t.Context(), t, c.cluster, source), source, files)
				if sizes == usualSizes && len(c.children) > 0 || sizes == noRoom && len(c.children) == 0 && name != "missing csv" {
					t.Errorf("it had %d children", len(c.children))
				}
			})
		})
	}
}

// randomStep has no policy whose result depends on timing.
func randomStep(r *rand.Rand, depth int) string {
	if depth == 0 || r.IntN(4) == 0 {
		return []string{"echo", "echo", "add", "mark", "look", "tolerated", "tolerated", "skipped", "odd"}[r.IntN(9)]
	}
	steps := func() string {
		all := make([]string, 1+r.IntN(3))
		for i := range all {
			all[i] = randomStep(r, depth-1)
		}
		return "[" + strings.Join(all, ", ") + "]"
	}
	switch r.IntN(7) {
	case 0:
		return fmt.Sprintf("loop(%s, over = range(%d))", steps(), r.IntN(7))
	case 1:
		return fmt.Sprintf("loop(%s, over = range(%d), parallel = True, max_workers = %d)", steps(), r.IntN(7), 1+r.IntN(5))
	case 2:
		return fmt.Sprintf("parallel([%s, %s], on_failure = %q)", steps(), steps(), []string{"partial_ok", "fail_all"}[r.IntN(2)])
	case 3:
		return fmt.Sprintf("repeat(%s, max_iterations = %d)", steps(), 1+r.IntN(4))
	case 4:
		return fmt.Sprintf(`when("{{loop_index | default(0)}} < 2", %s, %s)`, steps(), steps())
	case 5:
		return fmt.Sprintf("team(%s, parallel = True)", steps())
	}
	return fmt.Sprintf("workflow(%s, cleanup = %s)", steps(), steps())
}

func TestRandomGraphsEqualLocalOnes(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		source := fmt.Sprintf("%smain = workflow([%s, %s, look])", prelude, randomStep(r, 3), randomStep(r, 3))
		synctest.Test(t, func(t *testing.T) {
			checkAsLocal(t, run(t.Context(), t, newTestCluster(t, littleRoom).cluster, source), source)
		})
	}
}

// A gauge is a function for scripts that takes a while, and notes how many calls of it overlap.
type gauge struct {
	mu        sync.Mutex
	now, most int
	begun     []time.Time
}

func (g *gauge) work() {
	g.mu.Lock()
	g.now++
	g.most, g.begun = max(g.most, g.now), append(g.begun, time.Now())
	g.mu.Unlock()
	time.Sleep(10 * time.Millisecond)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now--
}

func TestBoundsHoldAcrossWorkflows(t *testing.T) {
	for name, test := range map[string]struct {
		steps              string
		maxParallel, calls int
		most               int
	}{
		"max_workers":  {`loop(one, over = range(40), parallel = True, max_workers = 5)`, 0, 40, 5},
		"max_parallel": {`parallel([loop(one, over = range(12), parallel = True)] * 3)`, 4, 36, 4},
		"one at once":  {`parallel([loop([one, one], over = range(6), parallel = True)] * 2)`, 1, 24, 1},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, sizes sizes) {
				var g gauge
				work := starflow.Func("work", g.work)
				source := "one = lambda ctx: work()\nmain = workflow([" + test.steps + "])"
				result := run(t.Context(), t, newTestCluster(t, sizes, work).cluster, source, work, starflow.MaxParallel(test.maxParallel))
				reached := g.most == test.most || test.maxParallel > 0 && sizes != usualSizes // a child may leave its share unused
				if result.Err() != nil || len(g.begun) != test.calls || g.most > test.most || !reached {
					t.Errorf("%d calls, %d at once, error %v; want %d and %d", len(g.begun), g.most, result.Err(), test.calls, test.most)
				}
			})
		})
	}
}

func TestFailFastReachesOtherWorkflows(t *testing.T) {
	bubble(t, func(t *testing.T, sizes sizes) {
		// The loop goes on after its failure, but the branch beside it must stop at once.
		source := `
def first(ctx):
    if ctx.variables["item"] == 0:
        fail("first", is_retryable = False)
    time.sleep(600)

def beside(ctx):
    time.sleep(60)
    late()

main = workflow([parallel([loop(first, over = range(2), parallel = True), beside], on_failure = "fail_fast")])`
		late := starflow.Func("late", func() { t.Error("the other branch was not cancelled") })
		checkAsLocal(t, run(t.Context(), t, newTestCluster(t, sizes, late).cluster, source, late), source, late)
	})
}

func TestTaskLimitCountsEveryWorkflow(t *testing.T) {
	bubble(t, func(t *testing.T, sizes sizes) {
		source, limit := prelude+`main = workflow([repeat(loop(echo, over = range(5)), max_iterations = 9)])`, starflow.WithLimits(starflow.Limits{Tasks: 22})
		result := run(t.Context(), t, newTestCluster(t, sizes).cluster, source, limit)
		if checkAsLocal(t, result, source, limit); len(result.Errors) != 1 {
			t.Errorf("errors are %v, want that of the limit", result.Errors)
		}
	})
}

func TestAFullHistoryHaltsTheRunAndLeavesRoomForCleanup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const source = `main = workflow([task(lambda ctx: fail("again"), max_retries = 99999, retry_delay = 0.001)], cleanup = [repr])`
		result := run(t.Context(), t, newTestCluster(t, usualSizes).cluster, source)
		checkError(t, result.Err(), "history limit exceeded")
		if steps := result.Steps(); steps[0].Retries < 4000 || steps[1].Status != starflow.Completed {
			t.Errorf("the steps are %+v", steps)
		}
	})
}
