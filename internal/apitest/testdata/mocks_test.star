"""What holds under starflow test: mocks, virtual time, isolation and assert."""

seen = []
limit = rate_limit(2, per = "1h")

def took(work):
    began = time.now()
    work()
    return (time.now() - began) // time.second

def sleeper(seconds):
    return lambda ctx: time.sleep(seconds)

def test_isolation():
    assert.eq([seen, fs.exists("note")], [[], False])
    seen.append(1)
    fs.write("note", "")
    assert.eq(took(task(lambda ctx: 1, rate_limit = limit).start), 0)

test_isolation_again = test_isolation
test_isolation_once_more = test_isolation

def test_policies_stay():
    push = task(name = "push", run = "git push", max_retries = 1, guardrails = lambda r: r.output > 1, output_file = "out/n")
    assert.eq(push.start(mocks = {"push": lambda ctx: ctx.attempt})["output"], 2)
    assert.eq(fs.read("out/n"), "2")
    once = task(name = "push", run = "git push").start(mocks = {"push": lambda ctx: fail("down")})
    assert.eq([once["status"], once["steps"][0]["retries"]], ["failed", 0])

def test_values():
    flow = workflow([task(run = "a"), task(run = "b"), lambda ctx: [ctx.variables["v"], ctx.previous_result]])
    assert.eq(flow.start(mocks = {"step_1": step_result(variables = {"v": 1}), "step_2": None})["output"], [1, None])
    assert.fails(lambda: flow.start(mocks = {"stp_1": 1}), 'did you mean "step_1"')

def test_nested_workflow():
    inner = workflow([task(name = "deep", run = "a")], name = "inner")
    first = task(lambda ctx: "in", name = "first")
    flow = workflow([first, loop(inner, over = [1, 2]), task(lambda ctx: ctx.previous_result, context = [first])], history = True)
    assert.eq(flow.start(mocks = {"deep": "d"})["output"], "d\nd")
    assert.eq(flow.start(mocks = {"inner": lambda ctx: ctx.input + "!"})["output"], "in!\nin!")
    assert.eq([a["step"] for a in flow.get_history()], ["first", "inner", "inner", "step_2"])

def test_agents():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    count = task(agent = agent("counter"), action = "Count.", output_json = schema, guardrails = "It is honest.")
    flow = workflow([count], process = "hierarchical")
    mocks = {"counter": {"n": 1}, "counter.guardrail": True, "manager_review": True}
    assert.eq(flow.start(mocks = mocks)["output"], {"n": 1})
    assert.eq(flow.start(mocks = mocks | {"counter": '{"n": 2}'})["output"], {"n": 2})
    for change in [{"counter": {"m": 1}}, {"counter.guardrail": "it lies"}, {"manager_review": False}]:
        assert.eq(flow.start(mocks = mocks | change)["status"], "failed", change)
    assert.fails(lambda: flow.start(mocks = {"counter": {"n": 1}}), '"counter.guardrail": True')

def test_waits():
    assert.eq(took(task(lambda ctx: fail("down"), max_retries = 7).start), 1 + 2 + 4 + 8 + 16 + 32 + 60)
    assert.eq(took(parallel([sleeper(60), [sleeper(50), sleeper(40)]]).start), 90)
    assert.eq(took(loop(sleeper(60), over = range(100), parallel = True, max_workers = 10).start), 600)
    assert.eq(took(loop(task(lambda ctx: 1, rate_limit = limit), over = range(6), parallel = True).start) // 3600, 2)

def test_timeouts():
    assert.eq(took(task(sleeper(600), timeout = 60, max_retries = 1).start), 60 + 1 + 60)
    assert.eq(task(sleeper(59), timeout = 60).start()["status"], "completed")
    assert.eq(took(workflow([sleeper(600)], timeout = 100, cleanup = sleeper(7)).start), 107)

def test_a_cancelled_sleep_takes_no_time():
    fails_soon = [sleeper(5), task(lambda ctx: fail("no"), max_retries = 0)]
    for _ in range(50):
        assert.eq(took(parallel([sleeper(600), fails_soon, sleeper(700)], on_failure = "fail_fast").start), 5)

def test_max_parallel():
    # The test that runs this file allows 20 tasks at once.
    assert.eq(took(parallel([sleeper(60)] * 41).start), 180)

def test_a_busy_loop_times_out():
    def spin(ctx):
        while True:
            time.now()

    assert.contains(task(spin, timeout = "20ms", max_retries = 0).start()["failure_reason"], "timed out")

def test_approvals():
    flow = workflow([lambda ctx: "plan", approval("Ship?", name = "gate")])
    assert.eq(flow.start()["status"], "waiting")
    assert.eq(flow.start(mocks = {"gate": True})["output"], "plan")
    assert.eq(flow.start(mocks = {"gate": False})["status"], "failed")
