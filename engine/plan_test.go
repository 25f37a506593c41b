package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

func TestEveryKindHasItsRules(t *testing.T) {
	for kind, rules := range kinds {
		if rules.name == "" || rules.walk == nil {
			t.Errorf("kind %d has no name, or cannot be walked", kind)
		}
	}
}

func TestPlaces(t *testing.T) {
	unnamed := task("", fatal)
	plan := planOf(t, flow(task("", fatal, unnamed, flow(unnamed)), unnamed, parallel(ok("a/b"), ok("a/b"))))
	var got []string
	for _, step := range plan.Steps[1:] {
		place := step.Place()
		if step.Undo {
			place += " (undo)"
		}
		got = append(got, place)
	}
	want := []string{
		"step_1", "step_1/undo (undo)", "step_1/workflow (undo)", "step_1/workflow/step_1",
		"step_2", "parallel", "parallel/a%2Fb", "parallel/a%2Fb#2",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestCheckFindsUnknownVariables(t *testing.T) {
	uses := func(template string) *Node { return task("uses", mustParse(ParseTemplate, template)) }
	keyed := func(key string) *Node {
		n := loop(inTurn, items())
		n.Key = mustParse(ParseTemplate, key)
		return n
	}
	needsRunID := flow()
	needsRunID.Workflow.Params = append(needsRunID.Workflow.Params, Param{Name: varRunID})
	for i, c := range []struct {
		workflow *Node
		fault    string
	}{
		{flow(uses("{{run_id}} {{idempotency_key}} {{previous_output}}")), ""},
		{flow(needsRunID), `unknown variable "run_id"`},
		{flow(uses("{{failure_reason}}")), `unknown variable "failure_reason"`},
		{cleaned(flow(), uses("{{failure_reason}} {{status}}")), ""},
		{flow(loop(inTurn, items(), ok("a", uses("{{a_output}} {{item}} {{failure_reason}}")))), ""},
		{flow(ok("a", uses("{{b_output}}")), ok("b")), "b_output is used before"},
		{flow(ok("a", ok("un")), uses("{{un_output}}")), "un_output is used before"},
		{flow(keyed("{{item}}{{loop_index}}")), ""},
		{flow(keyed("{{itme}}")), `unknown variable "itme"`},
		{flow(parallel(ok("a"), uses("{{a_output}}"))), "a_output is used before"},
		{flow(repeat(2, uses("{{a_output}}"), ok("a"))), ""},
	} {
		got := ""
		if faults := planOf(t, c.workflow).Check(nil); faults != nil {
			got = faults[0].Message
		}
		if c.fault == "" && got != "" || !strings.Contains(got, c.fault) {
			t.Errorf("case %d: got %q, want %q", i, got, c.fault)
		}
	}
}

func TestATeamsCycleIsNamed(t *testing.T) {
	needing := func(name, needed string) *Node {
		return taskOf(name, Task{Body: fatal, Context: []Dependency{{Name: needed}}})
	}
	_, faults := NewPlan(flow(forked(KindTeam, Fork{}, needing("a", "b"), needing("b", "c"), needing("c", "b"))))
	if faults == nil || !strings.HasSuffix(faults[0].Message, "b -> c -> b") {
		t.Errorf("got %v", faults.Err())
	}
}

func TestMeasureRefusesAGraphThatDoubles(t *testing.T) {
	n := ok("a")
	for range 64 {
		n = &Node{Kind: KindWorkflow, Branches: [][]*Node{{n, n}, nil}}
		if err := n.Measure(); err != nil {
			if !errors.Is(err, value.ErrLimit) || !n.Incomplete {
				t.Errorf("got %v", err)
			}
			return
		}
	}
	t.Error("no graph was too large")
}

func TestWhatACallReads(t *testing.T) {
	var reads []string
	body := code(func(_ context.Context, c *Call) Outcome {
		c.OnRead = func(name string) { reads = append(reads, name) }
		name := c.StepName()
		c.OnRead = nil
		seen := starlark.Tuple{name, lookUp(c, reads[0]), lookUp(c, varRunID), lookUp(c, varIdempotencyKey)}
		return Outcome{Value: append(seen, starlark.Bool(slices.Contains(c.Names(), varRunID)))}
	})
	options := usualOptions
	options.Variables = []value.Entry{{Key: varIdempotencyKey, Value: starlark.String("mine")}}
	got := runOn(t, flow(task("a", body)), options, unwrapped).Output.String()
	if want := `("a", "a", "run-1", "mine", False)`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
