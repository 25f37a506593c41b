package engine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"
)

func TestAParkedCallOfAnyRoleLeavesTheRunWaiting(t *testing.T) {
	failFast := Fork{Concurrent: true, OnFailure: FailFast}
	slow := task("slow", sleeps(time.Second))
	for name, c := range map[string]struct {
		step  *Node
		story string
	}{
		"body":        {taskOf("b", Task{Body: parks, MaxRetries: 3, RetryMistakes: true, Continue: true}), " b!waiting"},
		"should_run":  {taskOf("b", Task{Body: fatal, ShouldRun: parks}), " b!waiting"},
		"guardrail":   {taskOf("b", Task{Body: gives("b"), Guardrails: []Code{parks}, MaxRetries: 3}), " b!waiting"},
		"output_file": {taskOf("b", Task{Body: gives("b"), OutputFile: parks}), " b!waiting"},
		"condition":   {when(parks, ok("b")), ""},
		"items":       {loop(inTurn, parks, ok("b")), ""},
		"fail_fast":   {forked(KindParallel, failFast, task("b", parks), slow), " parallel/b!waiting parallel/slow"},
		"cleanup":     {cleaned(flow(), task("b", parks), ok("c")), " workflow/b!waiting"},
		"undo": {
			cleaned(flow(ok("b", ok("un")), ok("c", task("un", parks)), task("d", fatal)), ok("e")),
			" workflow/b workflow/c workflow/d!failed workflow/c/un!waiting",
		},
		"cleanup under fail_fast": {
			forked(KindParallel, failFast, slow, cleaned(flow(task("b", fatal)), task("c", parks))),
			" parallel/slow!cancelled parallel/workflow/b!failed parallel/workflow/c!waiting",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				result := runLocally(t, cleaned(flow(ok("a", ok("un")), c.step, ok("z")), ok("cleanup")))
				checkStory(t, result, "waiting: a"+c.story)
				if result.Reason != "not now" {
					t.Errorf("the reason is %q", result.Reason)
				}
			})
		})
	}
}

func TestAParkedHookIsIgnored(t *testing.T) {
	workflow := flow(ok("a"))
	workflow.Workflow.Hooks[OnStepStart] = parks
	checkStory(t, runLocally(t, workflow), "completed: a")
}

func TestAParkedCallIsTheReasonBeforeAnApproval(t *testing.T) {
	later := comesTo(Outcome{Failure: failure(Parked, "nor now")})
	result := runLocally(t, flow(parallel(task("ask", pending), task("a", parks), task("b", later))))
	if result.Reason != "not now" {
		t.Errorf("the reason is %q", result.Reason)
	}
}

func TestAnAbandonedRunUndoesAndCleansUpWhatHasBegun(t *testing.T) {
	// This is how a journal replays a run that was killed.
	replay := code(func(_ context.Context, c *Call) Outcome {
		switch lookUp(c, VarInput) {
		case starlark.String("done"):
			return Outcome{Value: starlark.String("a")}
		case starlark.String("begun"):
			return Outcome{Failure: failure(Parked, "no record"), Effected: true}
		}
		return Outcome{Failure: failure(Parked, "no record")}
	})
	status := task("c", renders("{{status}}"))
	inner := cleaned(flow(task("a", replay, ok("un")), task("ask", pending)), status)
	oneWorker := Fork{Concurrent: true, MaxWorkers: 1}
	each := loop(oneWorker, items("done", "begun", "new"), task("i", renders("{{item}}")), inner)
	options := usualOptions
	options.Abandoned = true

	result := runOn(t, cleaned(flow(ok("first", ok("un")), each), task("p", parks), status), options, unwrapped)
	checkStory(t, result, "cancelled: first"+
		" loop[0]/i=done loop[0]/workflow/a loop[0]/workflow/ask!cancelled loop[0]/workflow/a/un loop[0]/workflow/c=cancelled"+
		" loop[1]/i=begun loop[1]/workflow/a!cancelled loop[1]/workflow/a/un loop[1]/workflow/c=cancelled"+
		" loop[2]/i=new loop[2]/workflow/a!cancelled"+
		" first/un p!cancelled c=cancelled")
	if result.Reason != "the run was cancelled" || result.Undone != 3 {
		t.Errorf("got the reason %q, and %d tasks undone", result.Reason, result.Undone)
	}
}
