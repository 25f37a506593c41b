package apitest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/starflow-lang/starflow"
)

// outcome compiles and runs a script, and returns whichever error came first.
func outcome(t *testing.T, src string, options ...starflow.Option) error {
	prog, err := starflow.Compile("flow.star", src, options...)
	if err == nil {
		defer prog.Close()
		_, err = prog.Run(t.Context())
	}
	return err
}

// inStep returns a script whose one step evaluates an expression, and does all it can to go on.
func inStep(expression string) string {
	return `main = workflow([task(lambda ctx: catch(lambda: ` + expression + `)[0], on_error = "continue", max_retries = 9), lambda ctx: fail("went on")])`
}

func TestALimitRefusesAndCanBeRaised(t *testing.T) {
	const deep = "def f(n):\n    return n and f(n - 1)\n"
	files := starflow.AllowReadFS(fstest.MapFS{"big.star": {Data: []byte("x = 1 #" + strings.Repeat("-", 2000))}})
	for _, c := range []struct {
		limit     string
		low, high starflow.Limits
		scripts   []string
	}{
		{"source size", starflow.Limits{SourceSize: 1000}, starflow.Limits{SourceSize: 3000}, []string{
			"main = workflow([]) #" + strings.Repeat("-", 2000), "load('big.star', 'x')\nmain = workflow([])",
		}},
		{"step", starflow.Limits{Steps: 5000}, starflow.Limits{Steps: 500_000}, []string{
			"[i for i in range(5000)]\nmain = workflow([])", inStep("[i for i in range(5000)]"),
		}},
		{"call depth", starflow.Limits{}, starflow.Limits{CallDepth: 7000}, []string{deep + "f(6000)\nmain = workflow([])", deep + inStep("f(6000)")}},
		{"task", starflow.Limits{Tasks: 50}, starflow.Limits{Tasks: 100}, []string{
			"main = workflow([lambda ctx: 1] * 51)",
			"main = workflow([loop(loop(lambda ctx: 1, over = lambda ctx: range(9)), over = range(9), parallel = True)])",
			"main = workflow([repeat(task(lambda ctx: 1, on_error = 'continue'), max_iterations = 60)])",
			"main = workflow([loop(loop(when('false', lambda ctx: 1), over = lambda ctx: range(8)), over = range(8))])",
		}},
		{"value size", starflow.Limits{ValueSize: 1000}, starflow.Limits{ValueSize: 10_000}, []string{
			inStep("'x' * 2000"), inStep("[0] * 100"), inStep("len(fs.read('big.star'))"), inStep("step_result(variables = {'v': 'x' * 2000})"),
			"main = workflow([], variables = {'v': 'x' * 2000})", "main = workflow([loop(lambda ctx: 'x' * 600, over = [1, 2])])",
		}},
	} {
		for _, src := range c.scripts {
			err := outcome(t, src, files, starflow.WithLimits(c.low))
			if text := fmt.Sprint(err); !errors.Is(err, starflow.ErrLimit) || !strings.Contains(text, c.limit+" limit exceeded") || strings.Contains(text, "went on\n") {
				t.Errorf("%.200s\ngot %.300s, want the %s limit", src, text, c.limit)
			}
			if err := outcome(t, strings.Replace(src, `fail("went on")`, "1", 1), files, starflow.WithLimits(c.high)); err != nil {
				t.Errorf("%.200s\nwith %+v: %.300s", src, c.high, err)
			}
		}
	}
}

func TestLoopsThatMustPassTheTaskLimitNeverBegin(t *testing.T) {
	const nested = "s = lambda ctx: work()\nfor i in range(%d):\n    s = loop(%s, over = range(100))\nmain = workflow([s])"
	for _, c := range []struct {
		depth, tasks, calls int
		body                string
	}{
		{5, 0, 0, "s"},
		{12, 0, 0, "workflow([s])"}, // past what an int holds
		{2, 9999, 0, "s"},
		{2, 10_000, 10_000, "s"},
		{1, 199, 0, "parallel(s, s)"},
		{1, 100, 0, "when('false', [s, s])"},
	} {
		calls := 0
		err := outcome(t, fmt.Sprintf(nested, c.depth, c.body), starflow.Func("work", func() { calls++ }), starflow.WithLimits(starflow.Limits{Tasks: c.tasks}))
		if refused := c.tasks%100 != 0 || c.tasks == 0; calls != c.calls || refused != strings.Contains(fmt.Sprint(err), "task limit exceeded") {
			t.Errorf("%+v: got %d calls, and %v", c, calls, err)
		}
	}
}

func TestFixedLimitsNameThemselves(t *testing.T) {
	files := starflow.AllowReadFS(fstest.MapFS{
		"line.txt": {Data: []byte(strings.Repeat("x", 16<<20+3))},
		"wide.csv": {Data: []byte(strings.Repeat("a,", 100_001))},
	})
	const grow = "x = %s\nfor i in range(%d):\n    x = %s\n"
	for _, c := range [][2]string{
		{fmt.Sprintf(grow, "lambda ctx: 1", 6, "parallel([x])"), "Maximum nesting depth (5) exceeded"},
		{fmt.Sprintf(grow, "lambda ctx: 1", 200, "workflow([x])"), "may nest 200 deep"},
		{fmt.Sprintf(grow, "lambda ctx: 1", 20, "workflow([x, x])"), "may hold 1000000 steps"},
		{fmt.Sprintf(grow, "[]", 1000, "[x]") + "main = workflow([lambda ctx: x])", "1000 levels"},
		{fmt.Sprintf(grow, "['x' * 1000000]", 11, "[x, x]") + "str(x)", "may hold 1073741824 bytes"},
		{"x = " + strings.Repeat("[", 1001) + strings.Repeat("]", 1001), "nest"},
		{"x = 1" + strings.Repeat("+1", 10_001), "may nest 10000 deep"},
		{`list(fs.lines("line.txt"))`, "a line may hold 16777216 bytes"},
		{`list(csv.rows("wide.csv"))`, "a row may have 100000 cells"},
		{`task(run = "x" * (1 << 20) + "x")`, "a command may have 1048576 bytes"},
		{`task(run = "a;" * 10 + "(a)|" * 20001 + "a")`, "20000 brackets and operators"},
		{`re.search("x" * (1 << 20) + "x", "")`, "a pattern may hold 1048576 bytes"},
		{`when("a" * 65537, [])`, "65536"},
		{`when("(" * 101 + "a" + ")" * 101, [])`, "100"},
		{`json.decode("1" * 100001)`, "100000"},
		{`yaml.decode("a0: &a0 [1]\n" + "".join(["a%d: &a%d [*a%d, *a%d]\n" % (i + 1, i + 1, i, i) for i in range(30)]))`, "alias"},
	} {
		err := outcome(t, c[0], files)
		if fault, ok := errors.AsType[*starflow.Error](err); !ok || !strings.Contains(fault.Message, c[1]) {
			t.Errorf("%.100s\ngot %.300s, want %q", c[0], fmt.Sprint(err), c[1])
		}
	}
}
