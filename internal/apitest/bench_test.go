package apitest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

const readsVariable = `
def handler(ctx):
    return ctx.variables["n"]
`

func chainOf(steps int) string {
	return readsVariable + fmt.Sprintf(`main = workflow([task(handler, name = "t%%d" %% i) for i in range(%d)], variables = {"n": 1})`, steps)
}

func loopsOf(side int) string {
	return readsVariable + fmt.Sprintf(`main = workflow([loop(loop(handler, over = range(%d)), over = range(%[1]d)), lambda ctx: None], variables = {"n": 1})`, side)
}

// bareCalls returns a function that makes n calls of the handler, with no engine.
func bareCalls(b *testing.B) func(n int) {
	thread := new(starlark.Thread)
	globals, err := starlark.ExecFileOptions(script.Dialect(), thread, "bare.star", readsVariable, nil)
	if err != nil {
		b.Fatal(err)
	}
	variables := value.Dict(value.Entry{Key: "n", Value: starlark.MakeInt(1)})
	handler, args := globals["handler"], starlark.Tuple{starlarkstruct.FromStringDict(starlarkstruct.Default, starlark.StringDict{"variables": variables})}
	return func(n int) {
		for range n {
			if _, err := starlark.Call(thread, handler, args, nil); err != nil {
				b.Fatal(err)
			}
		}
	}
}

// BenchmarkStep reports a step's cost in bare calls of its handler, timing the two by turns.
func BenchmarkStep(b *testing.B) {
	for _, shape := range []struct {
		name, src string
		steps     int
	}{
		{"chain", chainOf(100), 100}, {"chain", chainOf(1000), 1000}, {"chain", chainOf(100_000), 100_000},
		{"loops", loopsOf(10), 100}, {"loops", loopsOf(100), 10_000}, {"loops", loopsOf(1000), 1_000_000},
	} {
		b.Run(fmt.Sprint(shape.name, "/", shape.steps), func(b *testing.B) {
			prog, bare := compile(b, shape.src), bareCalls(b)
			var ours, floor time.Duration
			for b.Loop() {
				began := time.Now()
				if _, err := prog.Run(b.Context()); err != nil {
					b.Fatal(err)
				}
				ran := time.Now()
				bare(shape.steps)
				ours, floor = ours+ran.Sub(began), floor+time.Since(ran)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(ours)/float64(b.N*shape.steps), "ns/step")
			b.ReportMetric(float64(ours)/float64(floor), "calls/step")
		})
	}
}

// BenchmarkCancel reports the time from cancelling a run to its result.
func BenchmarkCancel(b *testing.B) {
	for _, wait := range []struct{ name, body string }{
		{"backoff", `fail("again")`}, {"sleep", `time.sleep(60)`}, {"busy", `while True: pass`},
	} {
		b.Run(wait.name, func(b *testing.B) {
			begun := make(chan bool)
			prog := compile(b, "def handler(ctx):\n  begin()\n  "+wait.body+"\nmain = workflow([loop(parallel([handler]), over = [1])])",
				starflow.Func("begin", func() { begun <- true }))
			var total, worst time.Duration
			for b.Loop() {
				run := prog.Start(context.Background())
				<-begun
				time.Sleep(2 * time.Millisecond)
				cancelled := time.Now()
				run.Cancel()
				if result, _ := run.Wait(); result.Status != starflow.Cancelled {
					b.Fatalf("status is %s", result.Status)
				}
				took := time.Since(cancelled)
				total, worst = total+took, max(worst, took)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total.Seconds()*1000/float64(b.N), "mean-ms")
			b.ReportMetric(worst.Seconds()*1000, "worst-ms")
		})
	}
}
