package apitest_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/starflow-lang/starflow"
)

// everywhere runs test in this process, and isolated.
func everywhere(t *testing.T, test func(t *testing.T, where ...starflow.Option)) {
	t.Run("in process", func(t *testing.T) { test(t) })
	t.Run("isolated", func(t *testing.T) { test(t, starflow.Isolated(starflow.Isolation{})) })
}

func TestEventsAsJSON(t *testing.T) {
	const src = `
print("top")
def fetch(ctx):
    print("key", env.get("API_KEY"))
    if ctx.attempt == 1:
        log.warn("slow")
        fail("no " + env.get("API_KEY"))
    return {"key": env.get("API_KEY"), "ratio": float("nan")}
main = workflow([loop(task(fetch, retry_delay = 0.001), over = ["a"], name = "items")],
    variables = {"key": secret("API_KEY")})`
	want := []string{
		`1,"path":"items","kind":"loop_started","payload":{"step":"items","items":1}}`,
		`2,"path":"items[0]/fetch","kind":"task_started","payload":{"step":"fetch"}}`,
		`3,"path":"items[0]/fetch","kind":"printed","payload":{"step":"fetch","text":"key ***"}}`,
		`4,"path":"items[0]/fetch","kind":"logged","payload":{"step":"fetch","level":"warn","text":"slow"}}`,
		`5,"path":"items[0]/fetch","kind":"task_retrying","payload":{"step":"fetch","attempt":1,"wait_seconds":0.001,"error":"no ***"}}`,
		`6,"path":"items[0]/fetch","kind":"printed","payload":{"step":"fetch","text":"key ***"}}`,
		`7,"path":"items[0]/fetch","kind":"task_ended","payload":{"step":"fetch","status":"completed","attempt":2,` +
			`"total_tokens":0,"replayed":false,"output":{"key":"***","ratio":"nan"}}}`,
		`8,"path":"items","kind":"iteration_ended","payload":{"step":"items","status":"completed","index":0}}`,
		`9,"path":"items","kind":"loop_ended","payload":{"step":"items","status":"completed","iterations":1}}`,
	}
	everywhere(t, func(t *testing.T, where ...starflow.Option) {
		var printed []string
		var events []starflow.Event
		prog := compile(t, src, append(where,
			starflow.AllowEnv(func(name string) (string, bool) { return "hunter2-hunter2", name == "API_KEY" }),
			starflow.Print(func(line string) { printed = append(printed, line) }))...)
		last := time.Now()
		result, err := prog.Run(t.Context(), starflow.Observe(func(e starflow.Event) { events = append(events, e) }))
		if err != nil {
			t.Fatal(err)
		}
		varying := regexp.MustCompile(`^\{"run_id":"` + result.RunID + `","sequence":|"time":"[\d-]+T[\d:.]+Z",`)
		var got []string
		for _, e := range events {
			text, err := json.Marshal(e)
			if err != nil || e.Time.Before(last) {
				t.Errorf("%s follows %v: %v", text, last, err)
			}
			last = e.Time
			got = append(got, varying.ReplaceAllString(string(text), ""))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		if !slices.Equal(printed, []string{"top", "key ***", "key ***"}) {
			t.Errorf("printed %q", printed)
		}
	})
}

func TestConcurrentRunsPrintApart(t *testing.T) {
	everywhere(t, func(t *testing.T, where ...starflow.Option) {
		const items = 20
		prog := compile(t, fmt.Sprintf(`
main = workflow([loop(task(lambda ctx: print(ctx.run_id, "each[%%d]/say" %% ctx.variables["item"]), name = "say"),
    over = range(%d), parallel = True, name = "each")])`, items), where...)
		var running sync.WaitGroup
		for range 4 {
			running.Go(func() {
				var lines int
				var last int64
				_, err := prog.Run(t.Context(), starflow.Observe(func(e starflow.Event) {
					if e.Sequence != last+1 || e.Kind == starflow.Printed && e.Text() != e.RunID+" "+e.Path() {
						t.Errorf("after %d came %d, of %s at %s: %s", last, e.Sequence, e.RunID, e.Path(), e.Text())
					}
					last = e.Sequence
					if e.Kind == starflow.Printed {
						lines++
					}
				}))
				if err != nil || lines != items {
					t.Errorf("got %d lines, %v", lines, err)
				}
			})
		}
		running.Wait()
	})
}
