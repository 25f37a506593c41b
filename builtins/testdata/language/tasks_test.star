load("helpers.star", "failing", "gives", "output", "previous", "reads", "run", "sets", "statuses")

def test_ctx():
    def handler(ctx):
        return [ctx.input, ctx.variables["input"], ctx.previous_result, ctx.current_step, ctx.attempt, ctx.context, ctx.render("<{{input}}>")]

    assert.eq(workflow(handler).start("in")["output"], ["in", "in", None, "handler", 1, {}, "<in>"])

def test_variables_is_a_mapping():
    def handler(ctx):
        v = ctx.variables
        return ["a" in v, "z" in v, v.get("z", 5), sorted(v), dict(v), len(v), dict(v.items())["a"]]

    assert.eq(output(handler, a = 1), [True, False, 5, ["a", "input"], {"a": 1, "input": ""}, 2, 1])

def test_names():
    result = run(previous, lambda ctx: 1, gives(2, name = "two"), lambda ctx: 3, previous)
    assert.eq([s["step"] for s in result["steps"]], ["previous", "step_2", "two", "step_4", "previous"])
    assert.eq([s["path"] for s in result["steps"]], ["previous", "step_2", "two", "step_4", "previous#2"])
    assert.eq(result["variables"]["step_4_output"], 3)

def test_outputs_keep_their_type():
    data = [None, True, 1 << 80, 1.0, "1", b"1", (1,), set([1]), {1: 2}, struct(a = 1), time.now(), time.second]
    assert.eq(repr(output(gives(data), previous)), repr(data))

def test_a_returned_global_stays_its_owners():
    seen = []
    result = run(lambda ctx: seen.append(1) or seen, lambda ctx: seen.append(2))
    assert.eq((result["steps"][0]["output"], seen), ([1], [1, 2]))

def test_idempotency_key():
    keys = []
    flow = workflow(loop(lambda ctx: keys.append(ctx.idempotency_key) or ctx.attempt == 2 or fail("again"), over = [1, 1]))
    flow.start()
    flow.start()
    assert.eq((len(keys), len(set(keys)), keys[0]), (8, 4, keys[1]))

def test_catch():
    assert.eq(catch(max, 1, 3, key = lambda n: -n), (1, None))
    for fn, message, retryable in [
        (lambda: fail("a"), "a", True),
        (lambda: fail("b", is_retryable = False), "b", False),
        (lambda: 1 // 0, "floored division by zero", False),
    ]:
        value, err = catch(fn)
        assert.eq((value, err.message, err.is_retryable), (None, message, retryable))

def test_a_timeout_cannot_be_caught():
    result = run(task(lambda ctx: catch(time.sleep, 60), timeout = 1, max_retries = 0))
    assert.eq(result["errors"][0]["error"], "timed out after 1s")

def test_a_failure_leaves_none_in_its_variable():
    result = run(failing(output_variable = "v", on_error = "continue"), reads("v"), v = "stale")
    assert.eq((result["status"], result["failure_reason"], result["variables"]["v"]), ("failed", None, None))

def test_feedback_belongs_to_one_task():
    first = task(lambda ctx: ctx.attempt, guardrails = lambda r: (r.output == 2, "more"))
    assert.eq(output(first, reads("validation_feedback")), None)

def test_context():
    a, b = gives(1, name = "a"), gives(2, name = "b")
    assert.eq(output(a, b, task(lambda ctx: ctx.context, context = [b, "a"])), {"b": 2, "a": 1})

def test_each_iteration_has_its_own_context():
    a = task(lambda ctx: ctx.variables["item"] or fail("zero", False), name = "a", on_error = "continue")
    b = task(lambda ctx: ctx.context["a"], name = "b", context = a, skip_on_failure = True)
    assert.eq(output(loop([a, b], over = [1, 0, 3], parallel = True), reads("loop_outputs")), [1, None, 3])

def test_should_run():
    result = run(sets(go = "no"), gives(1), gives(2, name = "a", should_run = "{{go}}"), task(previous, should_run = lambda ctx: True))
    assert.eq((result["output"], statuses(result)[2]), (1, ("a", "skipped")))

def test_a_rate_limit_is_shared():
    limit, began = rate_limit(2, per = 10), time.now()
    stamp = lambda ctx: (time.now() - began) // (10 * time.second)
    steps = [task(stamp, rate_limit = limit) for _ in range(5)]
    assert.eq(sorted(output(parallel(steps), reads("parallel_outputs"))), [0, 0, 1, 1, 2])

def test_a_caught_error_is_raised_again_as_it_was():
    for retryable in [True, False]:
        _, err = catch(fail, "broken", retryable)
        assert.eq(catch(fail, err)[1], err)
        assert.eq(catch(fail, err, not retryable)[1].is_retryable, not retryable)

def test_an_agent_may_stand_first_in_a_task():
    assert.eq(task(agent("writer"), action = "Write").name, "writer")
    assert.fails(lambda: task(agent("a"), agent = agent("b")), "multiple values for parameter agent")

def test_fail_can_ask_for_a_wait():
    _, err = catch(fail, "busy", retry_after = "1m30s")
    assert.eq(err.retry_after, 90 * time.second)
    assert.eq(catch(fail, err)[1], err)
    assert.eq(catch(fail, err, retry_after = 5)[1].retry_after, 5 * time.second)
    assert.eq(catch(fail, err, is_retryable = False)[1].retry_after, None)
    assert.fails(lambda: fail("busy", retry_after = "soon"), "retry_after")
