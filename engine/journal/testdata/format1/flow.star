# The script of the runs in runs.db. An edit makes them refuse to resume.
TOKEN = secret("TOKEN")

def every_type():
    lines = env.get("TOKEN").split("\n")
    return [
        None, True, False, -7, 1 << 70, 1.5, "text", b"\xff", (1,), set([2, 1]), {3: "x", "k": []}, struct(a = 1), range(1, 9, 2),
        time.time(year = 2020, month = 2, day = 3, location = "UTC"), time.parse_duration("90s"), [{"row": n} for n in range(4)], "large" * 300,
        TOKEN, env.get("TOKEN"), json.encode(env.get("TOKEN")), base64.encode(env.get("TOKEN")), lines[1],
    ]

def make(ctx):
    note("make")
    return step_result(every_type(), variables = {"set": ctx.input})

def flaky(ctx):
    note("flaky" + ctx.variables["item"])
    if ctx.attempt == 1 or ctx.variables["item"] == "b" and not is_on("mended"):
        fail("not yet")
    return ctx.variables["item"]

def push(ctx):
    note("push")

def verify(ctx):
    return [ctx.variables["make_output"] == every_type(), ctx.variables["set"], ctx.variables["loop_outputs"]]

def race(ctx):
    if ctx.variables["item"] == 0:
        time.sleep(60)
    return step_result("won", stop_workflow = True)

main = workflow([
    task(make, guardrail = lambda result: True),
    workflow([lambda ctx: note("inner")], cleanup = [lambda ctx: note("tidy")]),
    loop(task(flaky, max_retries = 1, retry_delay = 0, on_error = "continue"), from_file = "rows.txt"),
    approval("First?", name = "first"),
    task(push, max_retries = 0),
    approval("Second?", name = "second"),
    verify,
])

halted = workflow([loop(race, over = [0, 1], parallel = True)], cleanup = [lambda ctx: note("tidy")])

mended = workflow([repeat([], until = lambda ctx: is_on("mended"), max_iterations = 1)], cleanup = [lambda ctx: note("tidy")])

overwrites = workflow([
    loop(lambda ctx: ctx.variables["item"], from_file = "inbox.txt"),
    lambda ctx: fs.write("inbox.txt", "new\n"),
    lambda ctx: ctx.variables["loop_outputs"] if is_on("mended") else fail("not yet", False),
])
