load("helpers.star", "failing", "gives", "output", "previous", "reads", "run", "sets", "statuses")
load("praisonai", "Agent", "AgentFlow", "MAX_NESTING_DEPTH", "StepResult", "Task")

def test_the_result():
    result = run(gives(1, name = "a"), failing(name = "b"))
    assert.eq(list(result), ["status", "output", "steps", "errors", "failure_reason", "variables", "usage", "run_id"])
    assert.eq(result["steps"][1], {"step": "b", "path": "b", "status": "failed", "output": None, "error": "broken", "retries": 0})
    assert.eq(result["errors"], [{"step": "b", "path": "b", "error": "broken"}])
    assert.eq((result["output"], result["failure_reason"]), (None, "step b failed: broken"))

def test_the_default_input():
    flow = workflow(reads("input"), input = "default")
    assert.eq((flow.start()["output"], flow.start("given")["output"]), ("default", "given"))

def test_params_are_checked_before_any_step():
    ran = []
    flow = workflow(lambda ctx: ran.append(1), variables = {"n": param(type = int), "stage": param("dev", choices = ["dev", "live"])})
    assert.fails(flow.start, "variable n: it is required")
    assert.fails(lambda: flow.start(variables = {"n": "1"}), "variable n: got string, want int")
    assert.fails(lambda: flow.start(variables = {"n": 1, "stage": "prod"}), "variable stage: .*one of")
    assert.eq(ran, [])

def test_runs_share_no_variables():
    flow = workflow([lambda ctx: step_result(variables = {"n": ctx.variables["n"] + 1}), reads("n")], variables = {"n": 0})
    assert.eq((flow.start()["output"], flow.start()["output"]), (1, 1))

def test_a_workflow_as_a_step():
    inner = workflow([sets(mine = 1), lambda ctx: [ctx.input, ctx.variables.get("outer"), ctx.variables["asked"]]], variables = {"asked": param()})
    result = run(gives("handed"), inner, outer = 1, asked = 2)
    assert.eq((result["output"], "mine" in result["variables"]), (["handed", None, 2], False))

def test_a_workflow_starts_a_new_count_of_depth():
    step = gives("deep")
    for _ in range(3):
        for _ in range(MAX_NESTING_DEPTH):
            step = parallel([step])
        step = workflow(step)
    assert.eq(output(step), "deep")

def test_cleanup_leaves_the_output_and_the_first_error():
    assert.eq(workflow(gives("kept"), cleanup = gives("other")).start()["output"], "kept")
    result = workflow(failing(name = "first"), cleanup = failing(name = "second")).start()
    assert.eq(result["failure_reason"], "step first failed: broken")
    assert.eq(workflow(gives(1), cleanup = failing()).start()["status"], "failed")

def test_cleanup_has_a_limit_of_its_own():
    hang = lambda ctx: time.sleep(3600)
    result = workflow(hang, timeout = 1, cleanup = [lambda ctx: time.sleep(5), hang], cleanup_timeout = 10).start()
    assert.eq([status for _, status in statuses(result)], ["cancelled", "completed", "cancelled"])
    assert.eq([e["error"] for e in result["errors"]], ["the workflow timed out after 1s", "cleanup timed out after 10s"])

def test_a_failing_hook_does_not_fail_the_run():
    assert.eq(workflow(gives(1), hooks = {"on_step_start": lambda event: fail("hook")}).start()["status"], "completed")

def test_history():
    flow = workflow(lambda ctx: "é" * 600 if ctx.attempt == 2 else fail("once"), history = True)
    flow.start()
    flow.start()
    first, second = flow.get_history()
    assert.eq((first["attempt"], first["success"], first["error"], first["output"]), (1, False, "once", None))
    assert.eq((second["attempt"], second["success"], second["output"]), (2, True, "é" * 500))
    assert.true(re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", first["timestamp"]))

    quiet = workflow(previous)
    quiet.start()
    assert.eq(quiet.get_history(), [])

def test_praisonai_spellings():
    flow = AgentFlow(steps = [Task(name = "a", handler = lambda ctx: StepResult(output = "early", stop_workflow = True)), failing()])
    assert.eq(flow.start("")["output"], "early")

def test_triggers():
    flow = workflow(gives(1), triggers = [schedule("0 2 * * *", tz = "Europe/Berlin"), schedule("@hourly", catch_up = "none")])
    assert.eq(flow.start()["output"], 1)
    assert.fails(lambda: schedule("daily"), "want five fields")
    assert.fails(lambda: schedule("@daily", catch_up = "some"), "catch_up")
    assert.fails(lambda: webhook("a key"), "want a secret")
    assert.fails(lambda: workflow(gives(1), triggers = ["@daily"]), "got string in the list")
    assert.fails(lambda: workflow(gives(1), triggers = [schedule("@daily"), schedule("@daily")]), "comes twice")

def test_the_cache_under_praisonai_names():
    assert.fails(lambda: Agent(cache = "soon"), "True, False or an age")
    assert.fails(lambda: AgentFlow(cache = "soon"), "True, False or an age")
    assert.fails(lambda: Agent(caching = True), "cache = True")
    assert.fails(lambda: Task("a", cache = True), "give it to an Agent")
