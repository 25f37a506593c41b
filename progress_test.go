package starflow_test

import (
	"fmt"
	"slices"
	"testing"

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
