package apitest_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starflow-lang/starflow"
)

func compileWaits(t testing.TB, src string, options ...starflow.Option) *starflow.Program {
	t.Helper()
	prog, err := starflow.Compile("flow.star", src, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(prog.Close)
	return prog
}

func TestSleepersNeedNoGoroutineEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		prog := compileWaits(t, `main = workflow([
    loop([when(True, sleep("1h")), lambda ctx: ctx.variables["item"]], over = range(10000), parallel = True),
    lambda ctx: ctx.variables["loop_outputs"] == list(range(10000))])`)
		before := runtime.NumGoroutine()
		began := time.Now()
		handle := prog.Start(t.Context())
		synctest.Wait()
		if more := runtime.NumGoroutine() - before; more > 100 {
			t.Errorf("the sleeping run holds %d goroutines", more)
		}
		result, err := handle.Wait()
		if err != nil || result.Output != true || time.Since(began) != time.Hour {
			t.Errorf("got %v and %v after %s", result.Output, err, time.Since(began))
		}
	})
}

func TestASleeperGivesUpItsPlaceAndTakesOneAgain(t *testing.T) {
	for _, nap := range []string{`sleep("1h")`, `workflow([sleep("1h")])`} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var running, most int
			work := func() {
				mu.Lock()
				running++
				most = max(most, running)
				mu.Unlock()
				time.Sleep(time.Second)
				mu.Lock()
				running--
				mu.Unlock()
			}
			src := fmt.Sprintf(`main = loop([%s, lambda ctx: work()], over = range(20), parallel = True, max_workers = 2)`, nap)
			began := time.Now()
			_, err := compileWaits(t, src, starflow.Func("work", work)).Run(t.Context())
			if took := time.Since(began); err != nil || most != 2 || took != time.Hour+10*time.Second {
				t.Errorf("%s: got %v after %s, with %d at once", nap, err, took, most)
			}
		})
	}
}

func TestASleeperWakesInTime(t *testing.T) {
	for src, want := range map[string]time.Duration{
		`parallel([[sleep(1), lambda ctx: note()], lambda ctx: time.sleep(100)])`:                                       time.Second,
		`parallel([sleep(100), [lambda ctx: time.sleep(1), sleep(1), lambda ctx: note()]], max_workers = 1)`:            2 * time.Second,
		`workflow([parallel([sleep(100), workflow([sleep(100)])])], timeout = 3, cleanup = lambda ctx: note())`:         3 * time.Second,
		`workflow([parallel([sleep(100), [sleep(4), lambda ctx: 1 // 0]], on_failure = "fail_fast")], cleanup = noted)`: 4 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			var got time.Duration
			note := starflow.Func("note", func() { got = time.Since(began) })
			_, _ = compileWaits(t, "noted = lambda ctx: note()\nmain = "+src, note).Run(t.Context())
			if got != want {
				t.Errorf("%s went on after %s, want %s", src, got, want)
			}
		})
	}
}

// BenchmarkSleepers compares steps that sleep with handlers that do.
func BenchmarkSleepers(b *testing.B) {
	for name, step := range map[string]string{"step": `sleep(1)`, "handler": `lambda ctx: time.sleep(1)`} {
		b.Run(name, func(b *testing.B) {
			prog := compileWaits(b, fmt.Sprintf(`main = loop(%s, over = range(10000), parallel = True, max_workers = 10000)`, step))
			for b.Loop() {
				handle := prog.Start(b.Context())
				time.Sleep(700 * time.Millisecond)
				var memory runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapInuse+memory.StackInuse)/1e6, "MB-held")
				b.ReportMetric(float64(runtime.NumGoroutine()), "goroutines")
				if _, err := handle.Wait(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
