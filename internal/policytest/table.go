package policytest

import "time"

// script is filled in with the timeout, the outer and the inner pattern, the
// policy's steps, and its options for the workflow.
const script = `
TIMEOUT = %q

def step(name, body = None, **options):
    def handler(ctx):
        note(name)
        return body(ctx) if body else name
    return task(handler, name = name, **options)

def boom(ctx):
    fail("boom")

def fatal(ctx):
    fail("fatal", is_retryable = False)

def hang(ctx):
    time.sleep(3600)

def shows(ctx):
    note("saw:%%s" %% ctx.previous_result)

def member(steps):
    return steps if len(steps) == 1 else when(True, steps)

def last(ctx):
    note("last:" + ctx.variables.get("shared", "nothing"))
    return "last"

def cleanup(ctx):
    note("cleanup:" + ctx.variables["status"])

outer = lambda steps: %s
inner = lambda steps: %s
main = workflow([outer([inner([%s]), step("middle")]), last], cleanup = [cleanup], %s)
`

// A pattern runs the steps inside it once.
type pattern struct {
	name, around           string
	iterates, ownVariables bool
}

var patterns = []pattern{
	{name: "loop", around: `loop(steps, over = [0])`, iterates: true},
	{name: "parallel_loop", around: `loop(steps, over = [0], parallel = True)`, iterates: true},
	{name: "parallel", around: `parallel([steps])`},
	{name: "route", around: `route({"this": steps, "other": boom}, on = "this")`},
	{name: "when", around: `when(lambda ctx: False, boom, steps)`},
	{name: "repeat", around: `repeat(steps, until = "{{repeat_iterations}} == 1")`},
	{name: "team", around: `team(member(steps))`},
	{name: "parallel_team", around: `team(member(steps), parallel = True)`},
	{name: "workflow", around: `workflow(steps)`, ownVariables: true},
}

// A policy is some steps, and what must come of them wherever they stand.
type policy struct {
	name, steps, options string

	status   string
	halts    bool   // no later step runs
	ownError bool   // a pattern fails, which leaves no record
	notes    string // what the steps note, in any order
	records  string // in order: name, then :status unless completed, then +retries
	undos    string // like records, for the undos that the nearest workflow around the steps runs
	errors   []string
	takes    time.Duration
	shares   string // the variable shared, as later steps see it
	file     string // the contents of out/file.txt
	history  int
}

var policies = []policy{
	{
		name: "backoff", steps: `step("a", boom)`,
		status: "failed", halts: true, notes: "a a a a", records: "a:failed+3", errors: []string{"boom"},
		takes: 7 * time.Second,
	},
	{
		name: "backoff_is_capped", steps: `step("a", lambda ctx: ctx.attempt == 9 or fail("boom"), max_retries = 8)`,
		status: "completed", notes: "a a a a a a a a a", records: "a+8",
		takes: (1 + 2 + 4 + 8 + 16 + 32 + 60 + 60) * time.Second,
	},
	{
		name: "retry_delay", steps: `step("a", boom, max_retries = 2, retry_delay = 5, on_error = "retry")`,
		status: "failed", halts: true, notes: "a a a", records: "a:failed+2", errors: []string{"boom"},
		takes: 10 * time.Second,
	},
	{
		name: "sleep", steps: `step("a"), sleep(TIMEOUT), shows`,
		status: "completed", notes: "a saw:a", records: "a sleep shows", takes: time.Minute,
	},
	{
		name: "signal_times_out", steps: `wait_for("paid", timeout = TIMEOUT)`,
		status: "failed", halts: true, records: "wait_for:failed", errors: []string{"timed out waiting for the signal paid"},
		takes: time.Minute,
	},
	{
		name: "ask_times_out", steps: `step("a"), ask("Which?", timeout = TIMEOUT, on_error = "continue"), shows`,
		status: "failed", notes: "a saw:a", records: "a ask:failed shows", errors: []string{"timed out"},
		takes: time.Minute,
	},
	{
		name: "approval_times_out", steps: `approval(timeout = TIMEOUT)`,
		status: "failed", halts: true, records: "approval:failed", errors: []string{"timed out"},
		takes: time.Minute,
	},
	{
		name: "not_retryable", steps: `step("a", fatal, max_retries = 5)`,
		status: "failed", halts: true, notes: "a", records: "a:failed", errors: []string{"fatal"},
	},
	{
		name: "mistake", steps: `step("a", lambda ctx: {}["key"])`,
		status: "failed", halts: true, notes: "a", records: "a:failed", errors: []string{`"key" not in dict`},
	},
	{
		name:   "mistake_retried_on_request",
		steps:  `step("a", lambda ctx: {2: "ok"}[ctx.attempt], max_retries = 1, retry_delay = 0)`,
		status: "completed", notes: "a a", records: "a+1",
	},
	{
		name: "continue", steps: `step("a"), step("b", fatal, on_error = "continue"), shows`,
		status: "failed", notes: "a b saw:a", records: "a b:failed shows", errors: []string{"fatal"},
	},
	{
		name:   "error_variable",
		steps:  `step("a", fatal, on_error = "continue"), step("b", lambda ctx: note(ctx.render("{{a_error.kind}}:{{a_error.message}}")))`,
		status: "failed", notes: "a b permanent:fatal", records: "a:failed b", errors: []string{"fatal"},
	},
	{
		name: "skip_on_failure", steps: `step("a", fatal, skip_on_failure = True)`,
		status: "failed", notes: "a", records: "a:failed", errors: []string{"fatal"},
	},
	{
		name: "guardrail_feedback",
		steps: `step("a",
			lambda ctx: step_result(ctx.variables.get("validation_feedback"), {"shared": "try%d" % ctx.attempt}),
			guardrail = lambda result: (result.output == "again", "again")), shows`,
		status: "completed", notes: "a a saw:again", records: "a+1 shows", shares: "try2",
	},
	{
		name: "guardrail_sets_nothing",
		steps: `step("a", lambda ctx: step_result("", {"shared": "bad"}), guardrails = [lambda r: True,
			lambda r: (False, "empty")],
			max_retries = 1, on_error = "continue", output_file = "out/file.txt")`,
		status: "failed", notes: "a a", records: "a:failed+1", errors: []string{"empty"},
	},
	{
		name: "guardrail_raises", steps: `step("a", guardrail = boom)`,
		status: "failed", halts: true, notes: "a", records: "a:failed", errors: []string{"boom"},
	},
	{
		name: "outputs", steps: `step("file", output_file = "out/{{shared}}.txt", output_variable = "shared")`,
		status: "completed", notes: "file", records: "file", shares: "file", file: "file",
	},
	{
		name: "output_file_fails", steps: `step("a", lambda ctx: "../up", output_file = "out/{{a_output}}")`,
		status: "failed", halts: true, notes: "a", records: "a:failed", errors: []string{"output_file"},
	},
	{
		name: "context",
		steps: `step("a", fatal, on_error = "continue"), step("b", lambda ctx: json.encode(ctx.context), context = "a",
			on_error = "continue"), shows,
			step("c", context = "a")`,
		status: "failed", halts: true, notes: `a b saw:{"a":null}`, records: "a:failed b shows c:failed",
		errors: []string{"fatal"},
	},
	{
		name: "should_run", steps: `step("a"), step("b", should_run = "{{a_output}} == other"), shows`,
		status: "completed", notes: "a saw:a", records: "a b:skipped shows",
	},
	{
		name: "timeout", steps: `task(hang, timeout = TIMEOUT, max_retries = 1)`,
		status: "failed", halts: true, records: "hang:failed+1", errors: []string{"timed out"},
		takes: 2*time.Minute + time.Second,
	},
	{
		name: "workflow_timeout", steps: `workflow([task(hang, on_error = "continue")], timeout = TIMEOUT)`,
		status: "failed", halts: true, ownError: true, records: "hang:cancelled", errors: []string{"timed out"},
		takes: time.Minute,
	},
	{
		name: "rate_limit",
		steps: `step("a", lambda ctx: ctx.attempt == 3 or fail("boom"), retry_delay = 0,
			rate_limit = rate_limit(2, TIMEOUT))`,
		status: "completed", notes: "a a a", records: "a+2", takes: time.Minute,
	},
	{
		name: "stop_workflow", steps: `step("a", lambda ctx: step_result("early", stop_workflow = True))`,
		status: "completed", halts: true, notes: "a", records: "a",
	},
	{
		name: "cancellation", steps: `step("a", lambda ctx: cancel() or hang(ctx), on_error = "continue")`,
		status: "cancelled", halts: true, notes: "a", records: "a:cancelled",
	},
	{
		name: "partial_ok", steps: `parallel([step("a", fatal), step("b")], max_workers = 1)`,
		status: "failed", halts: true, notes: "a b", records: "a:failed b", errors: []string{"fatal"},
	},
	{
		name: "partial_ok_continues", steps: `parallel([step("a", fatal, on_error = "continue"), step("b")]), shows`,
		status: "failed", notes: "a b saw:b", records: "a:failed b shows", errors: []string{"fatal"},
	},
	{
		name:   "fail_all",
		steps:  `parallel([step("a", fatal, on_error = "continue"), step("b")], on_failure = "fail_all")`,
		status: "failed", halts: true, notes: "a b", records: "a:failed b", errors: []string{"fatal"},
	},
	{
		name: "fail_fast", steps: `parallel([hang, step("a", fatal, on_error = "continue")], on_failure = "fail_fast")`,
		status: "failed", halts: true, notes: "a", records: "hang:cancelled a:failed", errors: []string{"fatal"},
	},
	{
		name: "max_failures", steps: `loop(step("a", fatal, on_error = "continue"), over = range(9), max_failures = 2)`,
		status: "failed", halts: true, notes: "a a", records: "a:failed loop_0:failed a:failed loop_1:failed",
		errors: []string{"fatal", "fatal"},
	},
	{
		name: "lost_update",
		steps: `loop(step("a", lambda ctx: step_result(variables = {"n": ctx.variables.get("n", 0) + 1})),
			over = [0, 1], parallel = True)`,
		status: "failed", halts: true, ownError: true, notes: "a a", records: "a a", errors: []string{`"n"`},
	},
	{
		name: "pattern_error", steps: `step("a"), loop(boom, over = "a_output")`,
		status: "failed", halts: true, ownError: true, notes: "a", records: "a", errors: []string{"want a list"},
	},
	{
		name:   "inner_cleanup",
		steps:  `workflow([step("a", fatal)], cleanup = [step("b", boom, max_retries = 0), step("c")])`,
		status: "failed", halts: true, notes: "a b c", records: "a:failed b:failed c",
		errors: []string{"fatal", "boom"},
	},
	{
		name: "undo",
		steps: `step("a", undo = step("un_a", shows)), step("b", undo = [step("un_b", fatal), boom]),
			step("c", should_run = False, undo = boom), step("d", fatal, undo = boom)`,
		status: "failed", halts: true, notes: "a b d un_b un_a saw:a",
		records: "a b c:skipped d:failed", undos: "un_b:failed un_a", errors: []string{"fatal", "fatal"},
	},
	{
		name: "undo_sees_its_variables",
		steps: `loop(step("a", lambda ctx: step_result(variables = {"n": ctx.variables["item"] + 1}),
			undo = lambda ctx: note(ctx.render("{{item}}:{{n}}:") + ctx.variables["failure_reason"][-5:])),
			over = [1, 5]), step("b", fatal)`,
		status: "failed", halts: true, notes: "a a b 5:6:fatal 1:2:fatal",
		records: "a a b:failed", undos: "undo undo", errors: []string{"fatal"},
	},
	{
		name:   "undo_after_cancellation",
		steps:  `step("a", undo = step("un_a")), step("b", lambda ctx: cancel() or hang(ctx), undo = shows)`,
		status: "cancelled", halts: true, notes: "a b saw:None un_a", records: "a b:cancelled", undos: "shows un_a",
	},
	{
		name: "undo_after_timeout", steps: `step("a", hang, timeout = TIMEOUT, max_retries = 0, undo = step("un_a"))`,
		status: "failed", halts: true, notes: "a un_a", records: "a:failed", undos: "un_a",
		errors: []string{"timed out"}, takes: time.Minute,
	},
	{
		name: "undo_before_inner_cleanup",
		steps: `workflow([step("a", undo = step("un_a"))], cleanup = [step("b", undo = boom)]),
			workflow([step("c", undo = step("un_c")), step("d", fatal)], cleanup = [step("e")])`,
		status: "failed", halts: true, notes: "a b c d un_c e un_a", records: "a b c d:failed un_c e", undos: "un_a",
		errors: []string{"fatal"},
	},
	{
		name: "no_undo_past_a_failure", steps: `step("a", undo = boom), step("b", fatal, on_error = "continue")`,
		status: "failed", notes: "a b", records: "a b:failed", errors: []string{"fatal"},
	},
	{
		name:   "no_undo_after_stop_workflow",
		steps:  `step("a", lambda ctx: step_result("early", stop_workflow = True), undo = boom)`,
		status: "completed", halts: true, notes: "a", records: "a",
	},
	{
		name: "cleanup_sees_the_reason",
		steps: `workflow([step("a", fatal)], cleanup = [step("b",
			lambda ctx: note(ctx.variables["failure_reason"][-5:]))])`,
		status: "failed", halts: true, notes: "a b fatal", records: "a:failed b", errors: []string{"fatal"},
	},
	{
		name:   "key",
		steps:  `step("a"), loop(step("b"), over = [{"id": 1}, {"id": 2}], key = "{{a_output}}{{item.id}}")`,
		status: "completed", notes: "a b b", records: "a b b",
	},
	{
		name: "key_comes_twice", steps: `loop(boom, over = [{"id": 1}, {"id": 2}, {"id": 1}], key = "{{item.id}}")`,
		status: "failed", halts: true, ownError: true,
		errors: []string{`the key "1" comes twice, at the indexes 0 and 2`},
	},
	{
		name: "run_id_and_idempotency_key",
		steps: `step("a",
			lambda ctx: [ctx.render("{{run_id}} {{idempotency_key}}"), identity(), "run_id" in ctx.variables] ==
			[ctx.run_id + " " + ctx.idempotency_key] * 2 + [False]),
			when("{{run_id}} != ''", shows)`,
		status: "completed", notes: "a saw:True", records: "a shows",
	},
	{
		name: "silent_branch",
		steps: `workflow([step("a"), loop(when("{{item}} == 1", step("b")), over = [0, 1]),
			parallel([when(False, boom), parallel([])]),
			step("c",
			lambda ctx: note(json.encode([ctx.variables["loop_outputs"], ctx.variables["parallel_outputs"]])))])`,
		status: "completed", notes: `a b c [[null,"b"],[null,""]]`, records: "a b c",
	},
	{
		name: "shared_output_file",
		steps: `loop(workflow([step("a", output_file = "out/./file.txt")]), over = [0, 1], parallel = True,
			max_workers = 1)`,
		status: "failed", halts: true, ownError: true, notes: "a a", records: "a a",
		errors: []string{`"out/file.txt"`}, file: "a",
	},
	{
		name: "output_file_in_turn",
		steps: `parallel([workflow([loop(step("a", lambda ctx: "file.txt\n", output_file = "out/{{a_output}}\n"),
			over = [0, 1])])]),
			team([step("b", output_file = "out/file.txt"), step("c", output_file = "out/file.txt", context = "b")],
			parallel = True)`,
		status: "completed", notes: "a a b c", records: "a a b c", file: "c",
	},
	{
		name:   "output_file_with_a_control_character",
		steps:  `step("a", lambda ctx: "x\ty", output_file = "out/{{a_output}}")`,
		status: "failed", halts: true, notes: "a", records: "a:failed", errors: []string{"control character"},
	},
	{
		name: "hooks", steps: `step("a"), step("b", fatal)`,
		options: `hooks = {name: lambda e: note(e["event"] + ":" + e.get("step", "")) for name in
			["on_workflow_start", "on_step_start", "on_step_complete", "on_step_error", "on_workflow_complete"]}`,
		status: "failed", halts: true, records: "a b:failed", errors: []string{"fatal"},
		notes: `on_workflow_start: on_step_start:a a on_step_complete:a on_step_start:b b on_step_error:b
			on_step_start:cleanup on_step_complete:cleanup on_workflow_complete:`,
	},
	{
		name:  "history",
		steps: `step("a", lambda ctx: ctx.attempt == 2 or fail("boom"), retry_delay = 0)`, options: `history = True`,
		status: "completed", notes: "a a", records: "a+1", history: 5,
	},
}
