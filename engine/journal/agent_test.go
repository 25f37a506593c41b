package journal

import (
	"context"
	"fmt"
	"testing"

	"github.com/starflow-lang/starflow"
)

func TestANewRowCostsOneRequest(t *testing.T) {
	for _, steps := range []string{
		`loop(sort, over = "rows_output")`,
		`loop(sort, over = lambda ctx: ctx.previous_result)`,
		`task(guide, should_run = False), loop(sort, over = "rows_output")`,
		`guide, loop(sort, over = "rows_output")`,
	} {
		requests := 0
		answer := starflow.ModelFunc(func(context.Context, *starflow.ModelRequest) (starflow.ModelReply, error) {
			requests++
			return starflow.ModelReply{Message: starflow.ModelMessage{Content: "ok"}}, nil
		})
		b := newBench(t, fmt.Sprintf(`def rows(ctx): return ["pear", "leek"]
def guide(ctx): return "Be brief."
sort = task(name = "sort", action = "Sort {{item}}")
main = workflow([rows, %s])`, steps), starflow.WithModel(answer))
		b.want(starflow.Completed, "ok\nok", "")
		b.edit(`["pear"`, `["fig", "pear"`)
		b.want(starflow.Completed, "ok\nok\nok", "", resume, starflow.Force())
		if requests != 3 {
			t.Errorf("%s: got %d requests", steps, requests)
		}
	}
}
