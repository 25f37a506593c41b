load("helpers.star", "failing", "gives", "output", "previous", "reads", "run", "sets", "statuses")
load("praisonai", "Loop")

def test_loop_sources():
    team = {"members": ["a", "b"]}
    for over in [["a", "b"], ("a", "b"), "team.members", "{{team.members}}", "text", '["a", "b"]', lambda ctx: ["a", "b"]]:
        assert.eq(output(loop(reads("item"), over = over), team = team, text = ' ["a", "b"]\n'), "a\nb")
    assert.eq(output(loop(reads("item"), over = range(1, 3))), "1\n2")

def test_an_empty_loop():
    result = run(gives("before"), loop(failing(), over = []))
    assert.eq((result["status"], result["output"], result["variables"]["loop_outputs"]), ("completed", "", []))

def test_a_loop_over_no_list_fails():
    for over in ["missing", "number", "word", "dict", "nothing"]:
        result = run(loop(previous, over = over), number = 1, word = "abc", dict = {"a": 1}, nothing = None)
        assert.eq((result["status"], len(result["errors"])), ("failed", 1))

def test_loop_variables_are_local():
    pair = lambda ctx: "%s%d" % (ctx.variables["item"], ctx.variables["loop_index"])
    result = run(loop([loop(pair, over = ["x"]), pair], over = ["a", "b"]), item = "outer")
    assert.eq((result["output"], result["variables"]["item"], "loop_index" in result["variables"]), ("a0\nb1", "outer", False))

def test_iterations_do_not_chain():
    steps = [task(lambda ctx: [ctx.previous_result, ctx.variables.get("a_output")], name = "a")]
    assert.eq(output(gives("before"), loop(steps, over = [1, 2], output_variable = "all"), reads("all")), [["before", None]] * 2)

def test_a_sequential_loop_can_accumulate():
    add = lambda ctx: step_result(variables = {"total": ctx.variables["total"] + ctx.variables["item"]})
    assert.eq(output(loop(add, over = [1, 2, 3]), reads("total"), total = 0), 6)

def test_joined_text_leaves_out_none():
    assert.eq(output(loop(reads("item"), over = [1, None, {"a": True}, ""])), '1\n{"a":true}\n')
    assert.eq(output(parallel(gives("a"), gives(None), [gives("b"), previous])), "a\n---\nb")

def test_a_branch_whose_last_step_failed_gives_none():
    broken = failing(on_error = "continue")
    branches = [[gives(1), broken], [gives(2), broken, previous], [gives(3), when(True, broken)], [gives(4), when(False, broken)]]
    assert.eq(output(parallel(branches), reads("parallel_outputs")), [None, 2, None, 4])

def test_the_highest_branch_wins():
    slow = lambda ctx: time.sleep(5) or step_result(variables = {"v": "slow"})
    assert.eq(output(parallel([slow, sets(v = "quick")]), reads("v")), "quick")
    assert.eq(output(parallel([sets(v = "quick"), slow]), reads("v")), "slow")

def test_branches_see_only_their_own_writes():
    late = lambda ctx: time.sleep(5) or ctx.variables["v"]
    assert.eq(output(parallel([[sets(v = "set"), reads("v")], late]), reads("parallel_outputs"), v = "before"), ["set", "before"])

def test_an_update_is_lost_through_nested_forks_too():
    bump = lambda ctx: step_result(variables = {"n": ctx.variables["n"] + 1})
    assert.contains(run(parallel([parallel([bump]), loop(bump, over = [1])]), n = 0)["failure_reason"], '"n"')
    assert.eq(output(parallel([bump, reads("n")]), reads("n"), n = 0), 1)

def test_max_workers():
    began = time.now()
    run(loop(lambda ctx: time.sleep(1), over = range(10), parallel = True, max_workers = 4))
    assert.eq(time.now() - began, 3 * time.second)

def test_route():
    routes = {key: gives(key) for key in ["approve", "approve later", "reject", "default"]}
    for text, key in [
        (" Approve\n", "approve"),
        ("We REJECT it.", "reject"),
        ("I approve later", "approve later"),
        ("Do not approve; reject", "reject"),
        ("don't approve", "default"),
        ("approve or reject", "default"),
        ("disapprove", "default"),
    ]:
        assert.eq(output(gives(text), route(routes)), key)
    assert.eq(output(route(routes, on = lambda ctx: "reject")), "reject")

def test_a_route_with_no_match_is_skipped():
    result = run(gives("x"), route({"a": failing()}, name = "pick"))
    assert.eq((result["output"], statuses(result)[1]), ("x", ("pick", "skipped")))

def test_repeat():
    double = lambda ctx: 2 * ctx.previous_result
    began = time.now()
    result = run(gives(1), repeat(double, until = "{{previous_output}} > 5", delay = 10))
    assert.eq((result["output"], result["variables"]["repeat_iterations"], time.now() - began), (8, 3, 20 * time.second))
    assert.eq(output(gives(1), repeat(double)), 1024)
    assert.eq(output(gives(1), repeat(double, until = False, max_iterations = 2, on_exhausted = "continue")), 4)

def test_a_team_runs_by_its_dependencies():
    order = []
    member = lambda name, **options: task(lambda ctx: order.append(name) or name, name = name, **options)
    result = team([member("c", context = "b"), member("a"), member("b")]).start()
    assert.eq((order, result["output"], [s["step"] for s in result["steps"]]), (["a", "b", "c"], "b", ["c", "a", "b"]))

def test_a_failure_reaches_only_dependents():
    for at_once in [False, True]:
        members = [failing(name = "a"), gives(1, name = "b", context = "a"), gives(2, name = "c", context = "b"), gives(3, name = "d")]
        result = run(team(members, parallel = at_once), gives(4))
        assert.eq(statuses(result), [("a", "failed"), ("b", "failed"), ("c", "failed"), ("d", "completed")])
        assert.eq([e["step"] for e in result["errors"]], ["a"])

def test_a_task_that_a_member_never_reached_has_failed_though_it_ran_before():
    check = lambda ctx: ctx.variables["repeat_iterations"] == 1 or fail("broken", False)
    build = gives("built", name = "build")
    for at_once in [False, True]:
        members = [when(True, [check, build]), gives("shipped", name = "ship", context = [build])]
        result = run(repeat(team(members, parallel = at_once), max_iterations = 2))
        assert.eq([status for name, status in statuses(result) if name == "ship"], ["completed", "failed"])

def test_a_parallel_team_starts_each_task_when_it_is_ready():
    waits = lambda name, seconds, **options: task(lambda ctx: time.sleep(seconds), name = name, **options)
    began = time.now()
    team([waits("a", 1), waits("b", 5), waits("c", 4, context = "a")], parallel = True).start()
    assert.eq(time.now() - began, 5 * time.second)

def test_parallel_takes_its_options_by_position():
    branches = [failing(name = "bad", on_error = "continue"), gives("b")]
    assert.eq(output(parallel(branches, 1)), "b")
    assert.contains(run(parallel(branches, None, "fail_all"))["failure_reason"], "broken")

def test_bare_words_that_name_no_variable_are_text():
    assert.eq(output(when("error in Fatal ERROR", gives("yes"))), "yes")
    assert.eq(output(when("{{state}} == done", gives("yes")), state = "done", done = 1), "yes")
    assert.eq(output(route({"bug": gives("yes")}, on = "bug")), "yes")

def test_a_dependency_that_failed_in_any_iteration_has_failed():
    check = task(lambda ctx: ctx.variables["item"] or fail("empty", False), name = "check", on_error = "continue")
    for items in [[0, 1], [1, 0], [1, 0, 1]]:
        for at_once in [False, True]:
            result = run(loop(check, over = items, parallel = at_once), gives("sent", name = "send", context = [check]))
            assert.eq(statuses(result)[-1], ("send", "failed"))

def test_loop_reads_an_array_in_a_code_fence():
    assert.eq(output(gives('Here they are:\n```json\n["a", "b"]\n```\n'), loop(reads("item"), over = "previous_output")), "a\nb")

def test_praisonai_loop_takes_its_items_by_position():
    assert.eq(output(Loop(reads("item"), "names"), names = ["a", "b"]), "a\nb")
