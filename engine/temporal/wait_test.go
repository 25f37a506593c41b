package temporal

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine"
)

func TestOneSignalReleasesOneWaitInAnyWorkflow(t *testing.T) {
	const source = `main = workflow([
    ask("How many?", schema = {"type": "integer"}),
    loop(wait_for(["paid", "gone"]), over = range(3), parallel = True),
    lambda ctx: sorted(ctx.variables["loop_outputs"]),
])`
	bubble(t, func(t *testing.T, sizes sizes) {
		ctx := t.Context()
		c := newTestCluster(t, sizes).cluster
		result := run(ctx, t, c, source)
		id := result.RunID
		signal := func(name, value string) {
			t.Helper()
			if err := c.Signal(ctx, id, name, "ann", []byte(value)); err != nil {
				t.Fatal(err)
			}
		}
		if waits := result.Waits(); len(waits) != 1 || waits[0].Kind != starflow.WaitAsk || waits[0].Schema == nil {
			t.Fatalf("got the waits %+v, want the ask", waits)
		}
		signal("paid", "1")
		_, err := c.Answer(ctx, id, "", engine.Answer{Value: []byte(`"six"`)})
		checkError(t, err, "does not fit the schema")
		_, err = c.Answer(ctx, id, "", engine.Answer{Approved: true})
		checkError(t, err, "not waiting for an approval")
		if _, err := c.Answer(ctx, id, "", engine.Answer{Value: []byte("6")}); err != nil {
			t.Fatal(err)
		}

		result, _ = starflow.Follow(ctx, c, id)
		if len(result.Waits()) != 2 {
			t.Fatalf("got %s, want two waits after the early signal", resultText(t, result))
		}
		signal("gone", "2")
		signal("paid", "3")
		result, err = starflow.Follow(ctx, c, id)
		if err != nil || result.Text() != "[1,2,3]" {
			t.Errorf("got %s and %v", result.Text(), err)
		}
	})
}

func TestAWaitHoldsNoWorkersPlace(t *testing.T) {
	const source = `main = workflow([loop(approval("{{item}}"), over = range(3), parallel = True, max_workers = 1)])`
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, usualSizes)
		result := run(t.Context(), t, c.cluster, source)
		var asked []string
		for _, wait := range result.Waits() {
			asked = append(asked, wait.Message)
		}
		if !slices.Equal(asked, strings.Fields("0 1 2")) {
			t.Errorf("got the questions %q", asked)
		}
		c.env.CancelWorkflow()
		<-c.closed
	})
}
