package apitest_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/starflow-lang/starflow"
)

// work waits for a while that differs between steps, so that branches end out of
// order, and gives a digest of all that it can see.
const work = `
def work(seed, **options):
    def handler(ctx):
        v = ctx.variables
        seen = hash.sha256(str([seed, ctx.previous_result, v.get("item"), v.get("loop_index"), v.get("loop_outputs"), v.get("parallel_outputs"), v.get("w_output"), ctx.context]))
        time.sleep(int(seen[0], 16))
        if seen[1] == "0" or seen[1] == "1" and ctx.attempt == 1:
            fail("failure " + seen[:6])
        return None if seen[2] == "0" else ["red", "blue", "green"][int(seen[2], 16) % 3] + " " + seen[:6]
    return task(handler, name = options.pop("name", "w"), max_retries = 1, on_error = "continue", **options)
`

// randomStep writes a step whose loops are parallel if PARALLEL is.
func randomStep(r *rand.Rand, depth int) string {
	steps := func() string {
		list := make([]string, 1+r.IntN(3))
		for i := range list {
			list[i] = randomStep(r, depth-1)
		}
		return "[" + strings.Join(list, ", ") + "]"
	}
	if depth == 0 {
		return fmt.Sprintf("work(%d)", r.Int32())
	}
	switch r.IntN(9) {
	case 0, 1, 2:
		return fmt.Sprintf("loop(%s, over = range(%d), parallel = PARALLEL, max_workers = %d)", steps(), r.IntN(5), 1+r.IntN(4))
	case 3:
		return fmt.Sprintf("parallel(%s, max_workers = None if PARALLEL else 1)", steps())
	case 4:
		return fmt.Sprintf(`route({"red": %s, "blue": %s})`, steps(), steps())
	case 5:
		return fmt.Sprintf(`when("red in {{previous_output | default('')}}", %s, %s)`, steps(), steps())
	case 6:
		return fmt.Sprintf("repeat(%s, max_iterations = 2)", steps())
	case 7:
		return fmt.Sprintf(`workflow(team([work(%d, name = "c", context = ["a", "b"]), work(%d, name = "a"), work(%d, name = "b")], parallel = PARALLEL))`, r.Int32(), r.Int32(), r.Int32())
	}
	return randomStep(r, 0)
}

func TestParallelNeverChangesAResult(t *testing.T) {
	statuses := map[starflow.Status]int{}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		flow := work + fmt.Sprintf("main = workflow([%s, %s])", randomStep(r, 4), randomStep(r, 2))
		synctest.Test(t, func(t *testing.T) {
			var results [2]string
			for i, parallel := range []string{"False", "True"} {
				result, _ := compile(t, "PARALLEL = "+parallel+flow).Run(t.Context())
				results[i] = strings.ReplaceAll(string(resultJSON(t, result)), result.RunID, "")
				statuses[result.Status]++
			}
			if results[0] != results[1] {
				t.Errorf("seed %d:\n%s\nin order:    %s\nin parallel: %s", seed, flow, results[0], results[1])
			}
		})
	}
	if statuses[starflow.Completed] < 50 || statuses[starflow.Failed] < 50 {
		t.Errorf("the workflows are too much alike: %v", statuses)
	}
}

func TestNoValueChangesHowTextIsParsed(t *testing.T) {
	prog := compile(t, `
def holds(condition):
    return when(condition, lambda ctx: True, lambda ctx: False)

main = workflow(
    [
        parallel([
            lambda ctx: ctx.render("<{{v}}|{{ row.v }}|{{secret}}>"),
            holds("{{v}} == {{row.v}}"),
            holds("{{v}} == approved"),
            holds("not ({{v}} != approved and {{secret}} == hidden)"),
            holds("{{v}} in {{list}}"),
        ]),
        lambda ctx: ctx.variables["parallel_outputs"],
    ],
    variables = {"secret": "hidden"},
)`)
	pieces := []string{
		"{{", "}}", "{{secret}}", "{{v}}", " or ", " and ", "not ", "true", " == ", " != ", " > ", " in ", " contains ",
		`"`, "'", `\`, "(", ")", "[", "]", "|", "1", " ", "\n", "\x00", "approved", "é", "%s", "$x",
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var v string
		for range 1 + r.IntN(7) {
			v += pieces[r.IntN(len(pieces))]
		}
		result, err := prog.Run(t.Context(), starflow.Vars(map[string]any{"v": v, "row": map[string]any{"v": v}, "list": []string{v}}))
		approved := strings.TrimSpace(v) == "approved"
		if want := []any{"<" + v + "|" + v + "|hidden>", true, approved, approved, true}; err != nil || !reflect.DeepEqual(result.Output, want) {
			t.Fatalf("with %q: got %q, %v; want %q", v, result.Output, err, want)
		}
	}
}
